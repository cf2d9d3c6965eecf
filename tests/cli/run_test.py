import json
import os
import pty
import re
import resource
import tempfile
from pathlib import Path

from binary import MEMORY_FIELDS, MPIRUN, SHARDLAB, TINY, BinaryTest, command_line, shardlab, start


def on_terminal(command):
    """What the command writes to a terminal; little enough for the terminal's buffer."""
    screen, device = pty.openpty()
    start(command, stdout=device, stderr=device)
    os.write(device, b"END")
    shown = b""
    while not shown.endswith(b"END"):
        shown += os.read(screen, 1 << 16)
    os.close(screen)
    os.close(device)
    return shown.decode()


class Run(BinaryTest):
    def test_has_the_documented_fields(self):
        run = self.document("run", *TINY)
        self.assertEqual(run["status"], "completed")
        self.assertEqual([step["step"] for step in run["steps"]], [1, 2, 3])
        fields = {"step", "loss", "grad_norm", "lr", "loss_scale", "skipped", "step_s", "peak_reserved_bytes"}
        self.assertEqual(set(run["steps"][0]), fields)
        self.assertEqual(run["events"], [])
        self.assertIsNone(run["miniature"])
        self.assertLessEqual(MEMORY_FIELDS, set(run["memory_bytes"]))
        estimate = self.document("estimate", *TINY)
        self.assertEqual(run["memory_bytes"]["peak_allocated"], estimate["memory_bytes"]["peak_allocated"])
        self.assertEqual(run["sent_bytes"], estimate["sent_bytes"])

    def test_is_the_same_however_the_cards_are_dealt(self):
        for plan in (["--zero", "3"], ["--zero", "1", "--dtype", "fp16"]):
            alone = self.document("run", *TINY, *plan)
            self.assertTrue(alone["weights_digest"])
            for ranks in (1, 2, 3, 8):
                with self.subTest(plan=plan, ranks=ranks):
                    self.assertEqual(self.document("run", *TINY, *plan, ranks=ranks), alone)

    def test_is_the_same_on_every_axis_however_the_cards_are_dealt(self):
        for plan in ("--tp 2 --sp --pp 2 --zero 1", "--set model.experts=4 --ep 4 --cp 2 --zero 2"):
            alone = self.document("run", *TINY, *plan.split())
            self.assertTrue(alone["weights_digest"])
            for ranks in (3, 8):
                with self.subTest(plan=plan, ranks=ranks):
                    self.assertEqual(self.document("run", *TINY, *plan.split(), ranks=ranks), alone)

    def test_reports_the_imbalance_of_real_routing(self):
        routing = self.document("run", *TINY, "--set", "model.experts=4", "--ep", "2")["routing"]
        # With 2 of 4 experts for each token, none can get more than twice the mean.
        self.assertTrue(1 < routing["cards"] <= routing["experts"] <= 2, routing)

    def test_runs_from_a_hostfile(self):
        words = ["run", *TINY, "--tp", "2", "--pp", "2"]
        with tempfile.NamedTemporaryFile("w") as hosts:
            print("localhost slots=4", file=hosts, flush=True)
            done = start([*MPIRUN, "--hostfile", hosts.name, SHARDLAB, *words, "--json"])
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("in 4 processes", done.stderr)
        self.assertEqual(json.loads(done.stdout), self.document(*words))

    def test_digest_follows_the_seed_and_not_recompute(self):
        def digest(*words):
            return self.document("run", *TINY, *words)["weights_digest"]

        self.assertEqual(digest("--recompute", "full"), digest())
        self.assertNotEqual(digest("--seed", "1"), digest())

    def test_main_job_learns_and_prints_each_step_once(self):
        text = self.output("run", "llama2-7b-zero3", "--steps", "10", ranks=8)
        steps = re.findall(r"^ +(\d+) +(\d+\.\d+) .*\|.* s .*GiB .*GiB$", text, re.MULTILINE)
        self.assertEqual([int(step) for step, _ in steps], list(range(1, 11)))
        self.assertLess(float(steps[-1][1]), float(steps[0][1]))
        self.assertEqual(text.count("Really trained on this host: a miniature"), 1)

    def test_main_job_runs_out_of_memory_without_sharding(self):
        words = ["run", "llama2-7b-zero3", "--set", "plan.zero=0"]
        run = self.document(*words, status=3)
        failure = run["out_of_memory"]
        self.assertEqual(run["status"], "out_of_memory")
        self.assertLessEqual(failure["allocated_bytes"], failure["reserved_bytes"])
        self.assertLessEqual(failure["reserved_bytes"], failure["capacity_bytes"])
        text = self.output(*words, ranks=8, status=3)
        self.assertEqual(text.count("Out of emulated HBM on card"), 1)
        for fragment in (failure["op"], failure["tensor"], f"--set {failure['remedies'][0]['settings'][0]}"):
            self.assertIn(fragment, text)

    def test_the_page_has_the_remedies_where_a_fault_had_no_part(self):
        page = self.new_folder() / "run.html"
        words = ["run", "llama2-7b-zero3", "--zero", "0", "--set", "faults={kind: hang, step: 9}", "--report", page]
        for text in (self.output(*words, status=3), page.read_text()):
            self.assertIn("Changes that were checked and fit", text)

    def test_what_fills_the_card_names_each_tensor_once(self):
        job = ["--model", "llama-2-13b", "--cards", "8", "--framework", "mindspeed", "--zero", "1"]
        names = [(row["tensor"], row["owner"]) for row in self.document("estimate", *job)["out_of_memory"]["holders"]]
        self.assertIn(("layer gradients", "gradients"), names)
        self.assertEqual(len(names), len(set(names)))

    def test_a_frameworks_idle_buffers_take_no_host_memory(self):
        if b"__asan_init" in Path(SHARDLAB).read_bytes() or b"__tsan_init" in Path(SHARDLAB).read_bytes():
            self.skipTest("a sanitizer maps terabytes")
        job = [*TINY, "--framework", "deepspeed", "--cards", "32", "--global-batch", "32", "--steps", "1"]
        run = self.document("run", *job, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)))
        self.assertGreater(32 * run["memory_bytes"]["peak_allocated"], 20 * 2**30)

    def test_progress_bar_is_only_for_a_terminal(self):
        for ranks in (0, 2):
            with self.subTest(ranks=ranks):
                self.assertIn("] 2/3 steps", on_terminal(command_line("run", *TINY, ranks=ranks)))
                piped = shardlab("run", *TINY, ranks=ranks)
                self.assertNotIn("/3 steps", piped.stdout + piped.stderr)
