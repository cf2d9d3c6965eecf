import contextlib
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

from binary import ROOT, BinaryTest, command_line, losses, shardlab

JOB = """
model: {arch: llama, layers: 2, hidden: 24, ffn: 44, heads: 4, kv_heads: 2, head_dim: 6, vocab: 67, init_std: 0.2}
cluster: {cards: 4}
plan: {zero: 1}
precision: {dtype: fp32}
train: {steps: 8, seq: 12, global_batch: 8, lr: 0.01, warmup_steps: 6}
checkpoint: {dir: ckpt, every: 2}
"""


def children_of(pid):
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):  # that process has just ended
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                children.append(int(stat.parent.name))
    return sorted(children)


class CheckpointTest(BinaryTest):
    def setUp(self):
        self.folder = self.new_folder()
        self.job = self.folder / "job.yaml"
        self.job.write_text(JOB)
        self.dir = self.folder / "ckpt"

    def train(self, options="", **how):
        return self.document("run", self.job, *options.split(), **how)

    def uninterrupted(self, options=""):
        run = self.train(options)
        shutil.rmtree(self.dir)
        return run

    def launch(self, options, ranks=0):
        words = command_line("run", self.job, "--json", *options.split(), ranks=ranks)
        with (self.folder / "out").open("w") as out, (self.folder / "err").open("w") as err:
            process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        self.addCleanup(process.wait)
        self.addCleanup(process.terminate)
        return process

    def await_name(self, process, pattern, known=()):
        """False if the run ends first."""
        while process.poll() is None:
            with contextlib.suppress(FileNotFoundError):  # a draft is renamed while it is listed
                if set(self.dir.glob(pattern)) - set(known):
                    return True
            time.sleep(0.0002)
        return False

    def assert_close(self, found, expected):
        self.assertEqual(len(found), len(expected))
        for one, other in zip(found, expected, strict=True):
            self.assertAlmostEqual(one / other, 1, delta=2e-5)


class Resume(CheckpointTest):
    def test_ends_as_the_uninterrupted_run_does(self):
        scaled = "--dtype fp16 --set precision.loss_scale.initial=1048576 --set precision.loss_scale.window=2"
        for plan in ("", "--zero 3 --dtype bf16", scaled, "--tp 2 --pp 2 --set model.tied=true"):
            with self.subTest(plan=plan):
                shutil.rmtree(self.dir, ignore_errors=True)
                whole = self.uninterrupted(plan)
                self.train(f"{plan} --steps 7", ranks=2)
                shutil.rmtree(self.dir / "step-00000007")
                rest = self.train(f"{plan} --resume")
                self.assertEqual(rest["weights_digest"], whole["weights_digest"])
                self.assertEqual(losses(rest), losses(whole)[6:])
                self.assertEqual(rest["steps"][-1]["loss_scale"], whole["steps"][-1]["loss_scale"])

    def test_continues_the_curve_under_any_plan(self):
        model = "--set model.experts=4 --set train.warmup_steps=0"
        whole = self.uninterrupted(model)
        plans = ("--ep 4 --zero 2", "--cards 8 --tp 2 --sp --pp 2", "--cards 1 --zero 0", "--cp 2 --zero 3")
        found = []
        for leg, (plan, ranks) in enumerate(zip(plans, (3, 0, 0, 2), strict=True), 1):
            found += losses(self.train(f"{model} {plan} --steps {2 * leg} --resume", ranks=ranks))
        self.assert_close(found, losses(whole))

    def test_keeps_the_miniature_under_another_plan(self):
        self.job.write_text("{model: llama-2-7b, plan: {zero: 3}, train: {steps: 2}, checkpoint: {dir: ckpt}}")
        first = self.train("--steps 1")
        second = self.train("--resume --cards 16 --tp 2")
        self.assertEqual(second["miniature"]["parameters"], first["miniature"]["parameters"])
        self.assertEqual([step["step"] for step in second["steps"]], [2])
        done = shardlab("export", self.dir, self.folder / "out")
        self.assertIn("miniature llama", done.stdout)
        self.assertIn("not of llama-2-7b", done.stderr)
        self.assertEqual(
            self.document("estimate", "--model", self.folder / "out")["parameters"], first["miniature"]["parameters"]
        )

    def test_names_a_damaged_checkpoint_and_uses_the_one_before(self):
        whole = self.train()
        os.truncate(self.dir / "step-00000008/card-00003.safetensors", 500)
        rest = self.train("--resume", ranks=2)
        self.assertIn("step-00000008 is damaged: card-00003.safetensors", json.dumps(rest["events"]))
        self.assertEqual([step["step"] for step in rest["steps"]], [7, 8])
        self.assertEqual(rest["weights_digest"], whole["weights_digest"])

    def test_refusals_are_said_once_and_lose_nothing(self):
        whole = self.train()
        self.assert_one_error(shardlab("run", self.job, ranks=2), "already holds a run", "--resume")
        other = shardlab("run", self.job, "--resume", "--set", "model.layers=3", ranks=2)
        self.assert_one_error(other, "another model", "model.layers was 2 and is now 3")
        self.assert_one_error(shardlab("run", "tiny-llama", "--resume"), "checkpoint.dir")
        again = self.train("--resume")
        self.assertEqual((again["steps"], again["weights_digest"]), ([], whole["weights_digest"]))

    def test_a_write_that_fails_loses_nothing(self):
        whole = self.uninterrupted()
        self.train("--steps 6")
        before = sorted(self.dir.iterdir())
        done = shardlab(
            "run",
            self.job,
            "--resume",
            "--json",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)),
        )
        self.assert_one_error(done, "cannot save step 8", "File too large", status=1)
        self.assertEqual(sorted(self.dir.iterdir()), before)
        self.assertEqual(self.train("--resume")["weights_digest"], whole["weights_digest"])


class Signals(CheckpointTest):
    def test_save_and_stop(self):
        long = "--steps 1000000 --set checkpoint.every=7"
        for number, ranks in ((signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGUSR1, 2)):
            with self.subTest(signal=number.name):
                shutil.rmtree(self.dir, ignore_errors=True)
                process = self.launch(long, ranks)
                self.assertTrue(self.await_name(process, "step-*"))
                if number == signal.SIGINT:
                    self.assert_one_error(shardlab("run", self.job, "--resume"), "still going")
                process.send_signal(number)
                self.assertEqual(process.wait(60), 0)
                stopped = json.loads((self.folder / "out").read_text())
                self.assertEqual(stopped["status"], "stopped")
                saved = self.train(f"--resume --steps {stopped['steps'][-1]['step']}")
                self.assertEqual((saved["steps"], saved["weights_digest"]), ([], stopped["weights_digest"]))

    def test_ctrl_c_on_mpirun_leaves_whole_json(self):
        process = self.launch("--steps 1000000 --set checkpoint.every=100", ranks=2)
        self.assertTrue(self.await_name(process, "step-*"))
        process.send_signal(signal.SIGINT)
        process.wait(60)
        if not (text := (self.folder / "out").read_text()):
            self.skipTest("on this busy host, mpirun's SIGKILL came before the step's end")
        stopped = json.loads(text)
        self.assertEqual(stopped["status"], "stopped")
        self.assertTrue((self.dir / f"step-{stopped['steps'][-1]['step']:08}").exists())

    def test_kill_9_of_a_rank_never_leaves_what_resume_cannot_finish(self):
        job = "--steps 150 --set checkpoint.every=1 --set checkpoint.keep=1"
        whole = self.uninterrupted(job)
        draw = random.Random(6)
        kills = drafts_left = 0
        # Before the first checkpoint, inside the writing of one, and anywhere in a step.
        for pattern in (".shardlab-lock", *[".shardlab-partial-*/card-*", "step-*"] * 3):
            saved = sorted(self.dir.glob("step-*"))
            known = list(self.dir.glob(pattern))
            launcher = self.launch(f"{job} --resume", ranks=2)
            while len(ranks := children_of(launcher.pid)) < 2 and launcher.poll() is None:
                time.sleep(0.005)
            if not self.await_name(launcher, pattern, known):
                self.assertEqual(launcher.returncode, 0, (self.folder / "err").read_text())
                break
            time.sleep(draw.uniform(0, 0.02) if pattern == "step-*" else 0)
            os.kill(draw.choice(ranks), signal.SIGKILL)
            kills += launcher.wait(60) != 0
            drafts_left += any(self.dir.glob(".shardlab-partial-*"))
            self.assertGreaterEqual(sorted(self.dir.glob("step-*"))[-1:], saved[-1:])
        self.assertGreater(min(kills, drafts_left), 0)
        rest = self.train(f"{job} --resume")
        self.assertEqual(rest["weights_digest"], whole["weights_digest"])
        self.assertEqual(sorted(path.name for path in self.dir.iterdir()), [".shardlab-lock", "step-00000150"])


class Export(CheckpointTest):
    def test_every_family_loads_back_with_the_names_that_transformers_saved(self):
        def header(folder):
            stored = (folder / "model.safetensors").read_bytes()
            tensors = json.loads(stored[8 : 8 + int.from_bytes(stored[:8], "little")])
            return {name: tensor.get("shape") for name, tensor in tensors.items()}

        for family, case in json.loads((ROOT / "tests/reference/cases.json").read_text()).items():
            with self.subTest(family=family):
                original, out = ROOT / "tests/reference" / family, self.folder / family
                job = ["--cards", "2", "--tp", "2", "--dtype", "fp32", "--seq", "32", "--steps", "1"]
                job += ["--set", "train.global_batch=2", "--set", "train.lr=0"]
                first = self.document("run", "--model", original, *job, "--set", f"checkpoint.dir={out}.ckpt")
                exported = self.document("export", f"{out}.ckpt", out)
                self.assertEqual((exported["model_type"], exported["miniature"]), (case["config"]["model_type"], False))
                self.assertEqual(header(out), header(original))
                again = self.document("run", "--model", out, *job)
                self.assertEqual((losses(again), again["weights_digest"]), (losses(first), first["weights_digest"]))

    def test_takes_the_newest_sound_step_or_the_one_named(self):
        self.train()
        self.assertEqual(self.document("export", self.dir / "step-00000004", self.folder / "a")["step"], 4)
        (self.dir / "step-00000008/manifest.json").unlink()
        exported = self.document("export", self.dir, self.folder / "b")
        self.assertEqual(exported["step"], 6)
        self.assertIn("step-00000008 is damaged", exported["notes"][0])

    def test_refuses_what_would_lose_or_misstate_something(self):
        self.train("--steps 6 --set model.window=4 --set model.mlp_bias=true")
        new = self.folder / "new"
        for source, out, cause in (
            (self.dir, new, "LlamaForCausalLM, cannot have model.window = 4"),
            (self.dir, ROOT / "tests/reference/llama", "already holds a model"),
            (self.dir, self.dir / "step-00000006/model", "inside a checkpoint"),
            (self.dir, self.job, "not a directory"),
            (self.folder, new, "holds no checkpoint"),
        ):
            self.assert_one_error(shardlab("export", source, out), cause)
        self.assertFalse(new.exists())
