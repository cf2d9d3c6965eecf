"""Progress, Ctrl-C, other threads and mpirun."""

import contextlib
import io
import os
import signal
import sys
import threading
from unittest import mock

import shardlab
from binary import MPIRUN, BinaryTest, start
from calibrate_inputs_test import iteration
from installed_test import TINY_SETTINGS

SEVEN = {"model.from": "llama-2-7b", "plan.zero": 3}
ENDLESS = TINY_SETTINGS | {"train.steps": 10**6}


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


class LongCalls(BinaryTest):
    def setUp(self):
        # A job in the background starts with it ignored.
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))

    def endless_log(self):
        """A pipe that a Python thread keeps filling, as it can only while the reader has released the GIL."""
        pipe = self.new_folder() / "train.log"
        os.mkfifo(pipe)

        def fill():
            with contextlib.suppress(BrokenPipeError), pipe.open("w") as stream:
                while True:
                    stream.write(iteration(1, 1000) * 100)

        threading.Thread(target=fill, daemon=True).start()
        return pipe

    def test_ctrl_c_from_another_thread_stops_each_kind_of_work(self):
        calls = {
            "sweeping": lambda **more: shardlab.sweep(None, {"train.seq": range(1, 100_001)}, SEVEN, **more),
            "searching": lambda **more: shardlab.plan({"model": "llama-2-70b"}, sweep=range(64, 4097, 64), **more),
            "reading": lambda **more: shardlab.diagnose(self.endless_log(), **more),
            "training": lambda **more: shardlab.run("tiny-llama", ENDLESS, **more),
        }
        for stage, call in calls.items():
            seen, has_work = [], threading.Event()

            def note(progress, seen=seen, has_work=has_work):
                seen.append(progress)
                if progress.done > 0:
                    has_work.set()

            presser = threading.Thread(target=lambda has_work=has_work: has_work.wait() and press_ctrl_c(), daemon=True)
            with self.subTest(stage), self.assertRaises(KeyboardInterrupt):
                presser.start()
                call(progress=note)
            self.assertEqual(seen[-1].stage, stage)
            self.assertLess(seen[-1].done, seen[-1].total or sys.maxsize)
        self.assertTrue(shardlab.estimate(set=SEVEN).fits)

    def test_what_a_callback_raises_ends_the_call(self):
        with self.assertRaises(ZeroDivisionError):
            shardlab.sweep(None, {"train.seq": range(1, 100_001)}, SEVEN, progress=lambda _: 1 / 0)

    def test_an_interrupted_run_saves_and_resumes_to_the_unbroken_digest(self):
        settings = TINY_SETTINGS | {"train.steps": 6}
        saving = settings | {"checkpoint.dir": self.new_folder()}
        with self.assertRaises(KeyboardInterrupt):
            shardlab.run("tiny-llama", saving, on_step=lambda step: step.step == 2 and press_ctrl_c())
        resumed = shardlab.run("tiny-llama", saving, resume=True)
        self.assertIn(resumed.steps[0].step, (3, 4))
        self.assertEqual(resumed.weights_digest, shardlab.run("tiny-llama", settings).weights_digest)

    def test_the_status_line_is_shown_if_asked_for_and_erased(self):
        for progress, expected in ((True, r"^\rshardlab: training: 1 of 3 steps, \d+ s.*\r +\r$"), (None, "^$")):
            clock = mock.patch("shardlab.progress.time.monotonic", side_effect=range(100))
            with clock, contextlib.redirect_stderr(io.StringIO()) as stderr:
                shardlab.run("tiny-llama", TINY_SETTINGS, progress=progress)
            self.assertRegex(stderr.getvalue(), expected)

    def test_python_exits_cleanly_while_a_daemon_thread_is_in_a_call(self):
        for call in (f"sweep(None, {{'train.seq': range(1, 100_001)}}, {SEVEN}", f"run('tiny-llama', {ENDLESS}"):
            code = (
                "import shardlab, threading\nbegun = threading.Event()\n"
                f"work = lambda: shardlab.{call}, progress=lambda _: begun.set())\n"
                "threading.Thread(target=work, daemon=True).start()\nbegun.wait()"
            )
            done = start([sys.executable, "-c", code])
            self.assertEqual((done.returncode, done.stderr), (0, ""))

    def under_mpirun(self, code):
        return start(
            [*MPIRUN, "-np", "2", sys.executable, "-c", f"import os, shardlab\ntiny = {TINY_SETTINGS}\n{code}"]
        )

    def test_under_mpirun_the_ranks_share_each_run(self):
        done = self.under_mpirun("for _ in 1, 2: os.write(1, f'{shardlab.run(\"tiny-llama\", tiny)}\\n'.encode())")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(done.stdout.count(f"digest {shardlab.run('tiny-llama', TINY_SETTINGS).weights_digest}"), 4)
        self.assertEqual(done.stdout.count("in 2 processes"), 4)

    def test_under_mpirun_no_rank_waits_for_ever(self):
        unlike = self.under_mpirun("shardlab.run('tiny-llama', tiny | {'train.seed': os.environ['PMIX_RANK']})")
        self.assertIn("the same arguments", unlike.stderr)
        one_leaves = (
            "shardlab.run('tiny-llama', tiny)\nif os.environ['PMIX_RANK'] == '0': shardlab.run('tiny-llama', tiny)"
        )
        self.assertIn("has ended", self.under_mpirun(one_leaves).stderr)
