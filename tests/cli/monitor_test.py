"""run --monitor and smi. Every socket here is opened by the test itself, or by a run that it has started."""

import http.client
import json
import signal
import socket
import subprocess
import threading
import time

from binary import TINY, BinaryTest, command_line, needs, shardlab, start

# It finishes its first step at once, and then stands still for the rest of the test.
STALLED = ["--set", "checkpoint.every=1", "--set", "checkpoint.storage=1MB/s", "--set", "recovery.on_nan=rollback"]
STALLED += ["--pace", "20"]


def fetch(address, target, method="GET", headers=None):
    connection = http.client.HTTPConnection(*address, timeout=120)
    connection.request(method, target, headers=headers or {})
    with connection.getresponse() as reply:
        return reply.status, reply.read().decode()


class Watching(BinaryTest):
    def status_once(self, address, holds):
        while True:
            code, body = fetch(address, "/status")
            if code == 200 and holds(status := json.loads(body)):
                return status
            time.sleep(0.05)

    def after_one_step(self, *words):
        run, address = self.monitored(*words, *STALLED)
        return run, address, self.status_once(address, lambda status: status["step"] == 1)


class Endpoints(Watching):
    def test_status_has_the_estimates_figures(self):
        _, address, status = self.after_one_step("llama2-7b-zero3")
        self.assertEqual(address[0], "127.0.0.1")
        estimate = self.document("estimate", "llama2-7b-zero3")
        first = self.document("run", "llama2-7b-zero3", "--steps", "1")
        self.assertEqual(status["last_step"]["loss"], first["steps"][0]["loss"])
        card = status["cards"][5]
        self.assertEqual(card["hbm_bytes"]["allocated"], estimate["memory_bytes"]["resident"])
        self.assertEqual(card["hbm_bytes"]["reserved"], first["steps"][0]["peak_reserved_bytes"])
        self.assertEqual(card["hbm_bytes"]["outside"], estimate["memory_bytes"]["communicators"])
        working = (estimate["time_s"]["compute"] + estimate["time_s"]["update"]) / estimate["step_s"]
        self.assertAlmostEqual(card["usage"]["ai_core"], working, places=3)

    @needs("promtool")
    def test_promtool_accepts_the_metrics_whatever_the_names(self):
        card = self.new_folder() / 'a"b\\c\n卡.yaml'
        card.write_text("from: ascend-910b3\n")
        nan = ["--set", "faults=[{kind: nan_gradient, step: 1}]", "--set", "recovery.on_nan=[ignore, rollback]"]
        _, address = self.monitored("llama2-7b-zero3", "--set", f"cluster.card={json.dumps(str(card))}", *STALLED, *nan)
        self.status_once(address, lambda status: status["step"] == 1)
        code, metrics = fetch(address, "/metrics")
        self.assertEqual(code, 200)
        checked = start(["promtool", "check", "metrics"], stdin=None, input=metrics)
        self.assertEqual((checked.returncode, checked.stdout + checked.stderr), (0, ""))
        for line in ['gradient_norm{trained="miniature"} +Inf', 'events_total{kind="nan_gradient"} 1', "step 1"]:
            self.assertIn("shardlab_" + line, metrics.splitlines())
        self.assertIn(r'card_type="a\"b\\', metrics)

    def test_it_is_read_only_and_has_limits(self):
        _, address, _ = self.after_one_step("llama2-7b-zero3")
        self.assertEqual(fetch(address, "/status", "POST")[0], 405)
        self.assertEqual(fetch(address, "/status", "HEAD"), (200, ""))
        self.assertEqual(fetch(address, "/other")[0], 404)
        self.assertEqual(fetch(address, "/status?card=8")[0], 400)
        self.assertEqual(fetch(address, "/", headers={"Padding": "x" * 9000})[0], 431)
        self.assertEqual(fetch(address, "/", headers={"Host": "elsewhere.example"})[0], 403)
        self.assertEqual(fetch(address, "/status", headers={"Host": "localhost:1"})[0], 200)
        with socket.create_connection(address, timeout=120) as nonsense:
            nonsense.sendall(b"\x00\xff\r\n\r\n")
            self.assertIn(b" 400 ", nonsense.recv(100))
        idle = [self.enterContext(socket.create_connection(address, timeout=120)) for _ in range(50)]
        self.assertEqual(fetch(address, "/status")[0], 200)
        for connection in idle:
            self.assertEqual(connection.recv(1), b"")

    def test_bad_clients_change_no_result(self):
        job = [*TINY, "--steps", "20"]
        expected = self.document("run", *job)
        run, address = self.monitored(*job, "--pace", str(expected["clock_s"]["total"] / 3), ranks=2)
        for request in [b"GET / HTTP/1.1\r\n\r\n", b"GET /metr", b""] * 5:
            self.enterContext(socket.create_connection(address)).sendall(request)
            with socket.create_connection(address) as rude:
                rude.sendall(request)
        self.assertEqual(json.loads(run.communicate(timeout=300)[0]), expected)

    def test_a_port_in_use_is_refused_before_training(self):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            port = str(taken.getsockname()[1])
            for ranks in [0, 2]:
                self.assert_one_error(shardlab("run", *TINY, "--monitor", port, ranks=ranks), port, "already in use")
        self.assert_one_error(shardlab("run", *TINY, "--monitor", "70000"), "up to 65535")
        self.assert_one_error(shardlab("run", *TINY, "--pace", "0"), "--pace")

    def test_a_paced_run_stops_when_asked(self):
        run, _, _ = self.after_one_step("llama2-7b-zero3")
        run.send_signal(signal.SIGINT)
        self.assertEqual(json.loads(run.communicate(timeout=300)[0])["status"], "stopped")


class Smi(Watching):
    def fields(self, *words):
        pairs = [line.split(" : ") for line in self.output("smi", *words).splitlines() if line.startswith("\t")]
        self.assertEqual({len(label) for label, _ in pairs}, {31})
        return {label.strip(): value for label, value in pairs}

    def test_a_straggler_shows_in_health_clock_and_use(self):
        fault = "faults=[{kind: straggler, step: 1, card: 3, factor: 1.5}]"
        _, (_, port), status = self.after_one_step("llama2-7b-zero3", "--set", fault)
        slow, peer = (self.fields(str(port), "-t", "common", "-i", card) for card in "32")
        self.assertEqual(
            (slow["Health"], slow["Aicore Freq(MHZ)"], slow["Aicore curFreq(MHZ)"]), ("Warning", "1800", "1200")
        )
        self.assertEqual((peer["Health"], peer["Aicore curFreq(MHZ)"]), ("OK", "1800"))
        use = [card["usage"]["ai_core"] for card in status["cards"]]
        self.assertAlmostEqual(use[3] / use[2], 1.5)
        self.assertEqual(
            self.fields(str(port), "-t", "usages", "-i", "2")["Aicore Usage Rate(%)"], f"{100 * use[2]:.0f}"
        )
        self.assertEqual(self.fields(str(port), "-t", "memory", "-i", "2")["HBM Capacity(MB)"], str(int(60.96 * 1024)))
        table = self.output("smi", f"localhost:{port}")
        self.assertEqual({len(line) for line in table.splitlines()}, {93})
        self.assertEqual((table.count("| OK"), table.count("slow_card")), (7, 1))
        self.assertNotRegex(table, "Power|Temp|Bus-Id")
        links = self.output("smi", str(port), "-t", "topo").splitlines()
        self.assertEqual(links[1:], self.output("smi", "--topo").splitlines()[1:])
        self.assert_one_error(shardlab("smi", str(port), "-i", "8"), "cards 0 to 7")

    def test_stages_differ_and_any_card_can_be_asked_for(self):
        _, (_, port), status = self.after_one_step("llama2-70b-3d", "--cards", "128")
        self.assertEqual([card["card"] for card in status["cards"]], [*range(65), 96])
        peaks = [card["hbm_bytes"]["peak_allocated"] for card in status["cards"] if card["card"] in (0, 32, 64)]
        self.assertEqual(peaks, sorted(set(peaks), reverse=True))
        self.assertEqual(self.document("smi", str(port), "-i", "127")["cards"][0]["stage"], 3)

    def test_a_lost_card_is_critical_while_the_others_wait(self):
        fault = ["--set", "faults=[{kind: card_loss, step: 1, card: 6}]", "--set", "recovery.timeout=10h"]
        _, address = self.monitored("llama2-7b-zero3", *fault, "--pace", "20")
        status = self.status_once(address, lambda status: status["events"])
        self.assertEqual([card["health"] for card in status["cards"]], ["OK"] * 6 + ["Critical", "OK"])

    def test_watch_ends_with_the_run(self):
        run, (_, port), _ = self.after_one_step("llama2-7b-zero3")
        with subprocess.Popen(
            command_line("smi", str(port), "--watch", "0.1"), stdout=subprocess.PIPE, text=True
        ) as smi:
            for _ in range(2):
                next(line for line in smi.stdout if "shardlab smi" in line)
            run.terminate()
            self.assertIn("no longer answers", smi.stdout.read())
        self.assertEqual(smi.returncode, 0)

    def port_that_answers_503_once(self, body):
        server = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        server.settimeout(120)

        def serve():
            with server.accept()[0] as connection:
                connection.recv(1 << 16)
                connection.sendall(f"HTTP/1.1 503 Busy\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
            server.shutdown(socket.SHUT_RDWR)  # it refuses from now on, and keeps the port

        thread = threading.Thread(target=serve)
        thread.start()
        self.addCleanup(thread.join)
        return str(server.getsockname()[1])

    def test_a_run_that_ends_in_its_set_up_is_no_answer(self):
        port = self.port_that_answers_503_once("the cards are still being set up\n")
        self.assert_one_error(shardlab("smi", port, "--json"), "no monitor answers")

    def test_it_does_not_wait_for_another_kind_of_server(self):
        self.assert_one_error(shardlab("smi", self.port_that_answers_503_once("closed today\n")), "says: closed today")

    def test_with_no_run_it_says_how_to_start_one(self):
        with socket.socket() as silent:
            silent.bind(("127.0.0.1", 0))
            self.assert_one_error(shardlab("smi", str(silent.getsockname()[1])), "no monitor answers", "--monitor")
