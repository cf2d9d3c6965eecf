"""What a resume takes from its checkpoint, and from those of the first release."""

import json
import shutil
import zlib
from pathlib import Path

from binary import ROOT, losses, shardlab
from checkpoint_test import JOB, CheckpointTest

RELEASE = ROOT / "tests/resilience/release-0.1"
BARE = JOB.split("precision")[0] + "checkpoint: {dir: ckpt}"
SMALL = "--seq 12 --global-batch 4"


class Resumed(CheckpointTest):
    def saved(self):
        return [int(step.name[5:]) for step in sorted(self.dir.glob("step-*"))]


class UnsetKeys(Resumed):
    def setUp(self):
        super().setUp()
        self.job.write_text(BARE)

    def test_keep_and_every_stay_until_they_are_set(self):
        self.train(f"{SMALL} --steps 8 --set checkpoint.every=2 --set checkpoint.keep=100")
        self.train("--resume --steps 11")
        self.train("--resume --steps 12", ranks=2)
        self.assertEqual(self.saved(), [2, 4, 6, 8, 10, 11, 12])
        self.train("--resume --steps 13 --set checkpoint.keep=2")
        self.assertEqual(self.saved(), [12, 13])

    def test_the_arithmetic_and_the_length_stay(self):
        recipe = f"{SMALL} --steps 8 --lr 0.02 --set train.seed=5 --set train.lr_schedule=cosine --set train.clip=0.5"
        recipe += " --set train.betas=[0.8,0.9] --set checkpoint.every=4"
        scaler = "--set precision.loss_scale.window=2 --set precision.loss_scale.initial=1024"
        profile = self.folder / "other.yaml"
        profile.write_text("{from: generic, defaults: {precision: {grad_dtype: same, loss_scale.rule: megatron}}}")
        for precision in (
            f"--framework generic --dtype fp16 {scaler}",
            f"--framework {profile} --dtype fp16 {scaler}",
            "--framework generic --dtype fp16 --set precision.loss_scale=128",
            "--framework generic --dtype fp32",
        ):
            for again in ("", f"--framework {profile}"):
                with self.subTest(precision=precision, again=again):
                    shutil.rmtree(self.dir, ignore_errors=True)
                    whole = self.train(f"{recipe} {precision}")
                    shutil.rmtree(self.dir / "step-00000008")
                    rest = self.train(f"--resume {again}")
                    self.assertEqual(losses(rest), losses(whole)[4:])
                    self.assertEqual(rest["weights_digest"], whole["weights_digest"])
                    self.assertEqual(rest["steps"][-1]["loss_scale"], whole["steps"][-1]["loss_scale"])

    def test_what_the_user_changes_wins(self):
        self.train(f"{SMALL} --steps 2 --lr 0.02 --framework deepspeed")
        [step] = self.train("--resume --steps 3 --lr 0.5 --card ascend-910a")["steps"]
        self.assertEqual(step["lr"], 0.5)
        self.assertGreater(step["loss_scale"], 1)  # that card has no bf16


class Unreadable(Resumed):
    def test_is_an_error_and_nothing_is_set_aside(self):
        self.train()
        # Root may read a file of any mode, but not these. The first page of a process's memory gives an I/O error.
        for name in ("manifest.json", "manifest.crc32", "card-00002.safetensors", "model.safetensors.index.json"):
            file = self.dir / "step-00000008" / name
            sound = file.read_bytes()
            for target in ("/proc/self/mem", name, "/no/such/mount"):
                with self.subTest(name=name, target=target):
                    file.unlink()
                    file.symlink_to(target)
                    cause = f"{name}: cannot be read"
                    self.assert_one_error(shardlab("run", self.job, "--resume"), cause)
                    self.assert_one_error(shardlab("export", self.dir, self.folder / "model"), cause)
                    self.assertEqual(self.saved(), [4, 6, 8])
            file.unlink()
            file.write_bytes(sound)
        self.assertEqual(self.train("--resume")["steps"], [])


class Release(Resumed):
    def restore(self, name):
        shutil.rmtree(self.dir, ignore_errors=True)
        shutil.copytree(RELEASE / name, self.folder, dirs_exist_ok=True)
        return json.loads((self.folder / "expected.json").read_text())

    def resume(self, options=""):
        return self.train(f"--resume --set checkpoint.dir={self.dir} {options}")

    def test_a_checkpoint_exports_and_resumes_as_it_did(self):
        for name in ("bf16-zero2", "fp16-dynamic"):
            with self.subTest(name):
                expected = self.restore(name)
                self.output("export", self.dir, self.folder / name)
                exported = (self.folder / name / "model.safetensors").read_bytes()
                self.assertEqual(zlib.crc32(exported), expected["export_crc32"])
                step = expected["saved_step"]
                self.assertEqual(self.resume(f"--steps {step}")["weights_digest"], expected["saved_digest"])
                # The second leg starts from a checkpoint of today's.
                legs = [self.resume(f"--steps {step + 1}"), self.resume()]
                steps = legs[0]["steps"] + legs[1]["steps"]
                self.assertEqual([step["loss_scale"] for step in steps], expected["later_scales"])
                if " avx2 " in Path("/proc/cpuinfo").read_text():  # other kernels round otherwise
                    self.assertIn(legs[1]["weights_digest"], expected["final_digest"].values())

    def test_none_is_removed_until_keep_is_set(self):
        self.restore("bf16-zero2")
        self.assertIn("none is removed", json.dumps(self.resume("--steps 7 --set checkpoint.every=1")["events"]))
        self.resume()
        self.assertEqual(self.saved(), [3, 4, 5, 6, 7, 8])
        self.resume("--steps 9 --set checkpoint.keep=2")
        self.assertEqual(self.saved(), [8, 9])
