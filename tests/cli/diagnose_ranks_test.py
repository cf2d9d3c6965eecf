"""`diagnose` on the logs of many ranks, and on files as they really arrive."""

import gzip
import re

from binary import ROOT, shardlab
from composed_logs import LogTest, banner, losses, megatron, npu_oom, time_out, torchrun, traceback, trainer

BAD_SAMPLE = traceback(["torch/utils/data/dataloader.py __next__"], "KeyError: 'image'", 11)
NODE_A = banner(16) + trainer(losses(20)) + "".join(map(time_out, range(8))) + torchrun(0, -6, "10:40:09")
NODE_B = BAD_SAMPLE + torchrun(11, 1)


class ManyRanks(LogTest):
    def test_the_first_failure_wins_however_the_logs_are_joined(self):
        self.save("logs/a.log", NODE_A)
        self.save("logs/b/stderr.log.gz", gzip.compress(NODE_B.encode()))
        self.save("logs/model.safetensors", "ValueError: no log")
        from_folder = self.document("diagnose", self.folder / "logs")
        for found in (from_folder, self.diagnosed(NODE_A + NODE_B), self.diagnosed(NODE_B + NODE_A)):
            self.assert_verdict(found, "peer_failed", 11, 21)
            self.assertIn('"Root Cause" names rank 0', " ".join(found["reasons"]))
        self.assertEqual([line["line"] for line in from_folder["evidence"][:2]], [2, 4])
        self.assertIn("model.safetensors", from_folder["notes"][0])

    def test_an_error_that_follows_a_time_out_is_not_the_cause(self):
        late = "[rank9]: 2026-03-01 10:41:00 closing\n" + traceback([], "OSError: closed", 9)
        self.assertEqual(self.diagnosed(NODE_A + late)["cause"], "hang")

    def test_an_error_on_every_rank_is_the_job_s(self):
        log = "".join(traceback([], "ValueError: no such column", rank) for rank in range(8)) + torchrun(0, 1)
        self.assertEqual(self.diagnosed(log)["cause"], "exception")

    def test_the_rank_at_fault_in_a_hang_is_silent_or_in_another_collective(self):
        start = banner(16) + trainer(losses(20))
        silent = "".join(time_out(rank) for rank in range(16) if rank != 13)
        self.assert_verdict(self.diagnosed(start + silent + torchrun(0, -6, "10:40:09")), "hang", 13, 21)
        self.assert_verdict(self.diagnosed(start + silent + time_out(13, "BROADCAST")), "hang", 13, 21)
        undecided = self.diagnosed(NODE_A)
        self.assert_verdict(undecided, "hang", None, 21)
        self.assertIn("node 1", undecided["reasons"][-1])

    def test_ascend_s_codes(self):
        for line, cause in {
            "EI0002: 2026-03-01-10:00:00.1 The wait timed out, remote rank: [3]": "hang",
            "Communication_Error_Get_Socket(EI0006): no link": "network",
            "EI0013: a transfer failed": "network",
            "EJ0001: no helper": "other_process",
            "EL0004: no memory": "out_of_memory",
            "RuntimeError: ACL stream synchronize failed, error code:507035": "device_error",
            "        Possible Cause: see EI0006": "unknown",
        }.items():
            wrapper = "[ERROR] 2026-03-01-10:00:00 (PID:1, Device:2, RankID:10) ERR00100 PTA call acl api failed\n"
            self.assertEqual(self.diagnosed(wrapper + line)["cause"], cause, line)

    def test_a_failed_link_comes_before_the_time_outs(self):
        link = "[rank9]: 2026-03-01 10:09:00 NCCL WARN NET/IB : Got completion from peer 10.0.0.1<5> with status=12\n"
        self.assert_verdict(self.diagnosed(NODE_A + link), "network", 9, 21)

    def test_cann_s_reason_outranks_the_time_out_that_reports_it(self):
        report = (
            "[rank9]: RuntimeError: error code is 507048\n[rank9]: EI0013: 2026-03-01-10:09:00.1 a transfer failed\n"
        )
        self.assert_verdict(self.diagnosed(NODE_A + report), "network", 9, 21)

    def test_a_file_s_name_gives_its_rank(self):
        self.save("logs/worker_0.log", megatron(losses(5)))
        self.save("logs/worker_12.log", npu_oom(allocated=40))
        self.assert_verdict(self.document("diagnose", self.folder / "logs"), "fragmentation", 12, 6)

    def test_errors_that_a_job_outlives_raise_no_alarm(self):
        noise = "UserWarning: this may cause CUDA out of memory.\n" + traceback([], "OSError: retrying a read")
        ending = "{'train_runtime': 40.0}\nException ignored in: <function __del__>\n" + traceback([], "TypeError: x")
        ending += traceback(["tbe/common/repository_manager/route.py run"], "EOFError")
        found = self.diagnosed(banner() + trainer(losses(10)) + noise + trainer(losses(20)[10:], 11) + ending)
        self.assert_verdict(found, "healthy")
        self.assertIn("an error that the job outlived", found["notes"][0])


class Files(LogTest):
    LOG = banner() + trainer(losses(20)) + traceback(["m.py forward"], npu_oom(allocated=40), 5)

    def test_the_way_it_was_saved_changes_nothing(self):
        def answer(found):
            return [found[key] for key in ("cause", "rank", "step", "reasons")], found["evidence"][-1]["line"]

        def each_line(form):
            return "".join(form.format(line) for line in self.LOG.split("\n"))

        clean = answer(self.diagnosed(self.LOG))
        self.assertEqual(clean[0][:3], ["fragmentation", 5, 21])
        for name, content in {
            "colours": each_line("\x1b[1;31m{}\x1b[0m\r\n"),
            "prefixes": each_line("3: [default3]:(Worker pid=7, ip=10.0.0.2) {}\n"),
            "gzip": gzip.compress(self.LOG.encode()),
            "no-break spaces": self.LOG.replace(" ", "\u00a0"),
            "utf-16": self.LOG.encode("utf-16"),
            "stray bytes": b"\0" * 5000 + self.LOG.encode().replace(b"\n", b"\n\xc3\0"),
            "a bar in the way": self.LOG.replace("[rank5]: Run", " 4%| | 20/500 [01:10<40:36,  2.00s/it][rank5]: Run"),
            "two ranks on a line": self.LOG.replace("[rank5]: Run", "[rank2]: waiting[rank5]: Run"),
        }.items():
            with self.subTest(name):
                self.assertEqual(answer(self.diagnosed(content)), clean)
        self.assertEqual(answer(self.document("diagnose", "-", stdin=None, input=self.LOG)), clean)

    def test_a_torn_number_is_not_read(self):
        whole = megatron([12.5] * 20)
        for torn in (
            " iteration 21/ 500 | learning rate: 3E-04 | lm loss: 9",
            " iteration 21/ 500 | lm loss: 99[rank1]: x",
        ):
            self.assertIn("between steps 1 and 20", self.diagnosed(whole + torn)["reasons"][0])

    def test_gzip_that_is_cut_short_is_read_as_far_as_it_goes(self):
        found = self.diagnosed(gzip.compress(megatron(losses(400)).encode())[:-300])
        self.assertEqual(found["cause"], "healthy")
        self.assertIn("cut short", found["notes"][0])

    def test_a_very_long_log_keeps_the_step_that_matters(self):
        values = [2.0 + step % 7 / 100 for step in range(130_000)]
        values[70_001] = 9.0
        found = self.diagnosed("".join(f"step: {step}, loss: {loss},\n" for step, loss in enumerate(values, 1)))
        self.assert_verdict(found, "loss_spike", step=70_002)
        self.assertIn("of so many steps", found["notes"][0])

    def test_log_text_cannot_drive_the_terminal(self):
        text = self.output("diagnose", self.save("train.log", b"ValueError: \x1b]0;title\x07\xc2\x9b2J \xff\x08end"))
        self.assertIn("ValueError: ]0;title2J \ufffdend\n", text)

    def test_what_is_no_log_is_refused_or_unknown(self):
        (self.folder / "empty").mkdir()
        for operands, cause in [
            ([], "name the job's log"),
            (["tiny-llama"], "takes a job alone"),
            ([self.save("a.log", "")], "is empty"),
            ([self.save("logs.zip", b"PK\3\4")], "unpack it"),
            ([self.folder / "empty"], "has no file"),
            (["NPU out of memory"], "to paste a message"),
        ]:
            self.assert_one_error(shardlab("diagnose", *operands), cause)
        self.assertEqual(self.diagnosed("Dear diary\n")["cause"], "unknown")

    def test_another_command_says_that_it_is_a_log(self):
        self.assert_one_error(shardlab("estimate", self.save("oom.txt", npu_oom())), "try `shardlab diagnose")


class Tables(LogTest):
    def test_every_cause_and_lesson_that_they_name_exists_and_is_in_the_manual(self):
        def named(pattern, *files):
            return {name for file in files for name in re.findall(pattern, file.read_text(), re.MULTILINE)}

        tables = sorted((ROOT / "configs/diagnose").iterdir())
        causes = named(r"^(\w+):", ROOT / "configs/diagnose/causes.yaml")
        signatures = [file for file in (ROOT / "configs/logs/signatures").iterdir() if file.name != "python.yaml"]
        possible = {name for names in named(r"possible: \[(.*)\]", *signatures) for name in names.split(", ")}
        self.assertLessEqual(named(r"^  cause: (\w+)", *signatures) | possible, causes)
        self.assertLessEqual(causes, named(r"`(\w+)`", ROOT / "docs/tasks/diagnosing.md"))
        lessons = {lesson["name"] for lesson in self.document("lesson")["lessons"]}
        self.assertLessEqual(named(r"lesson: (\S+)", *tables), lessons)
