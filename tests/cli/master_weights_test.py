import json
import shutil
import struct

from binary import BinaryTest, losses, shardlab

JOB = """
model: {arch: llama, layers: 2, hidden: 24, ffn: 44, heads: 4, kv_heads: 2, head_dim: 6, vocab: 67, init_std: 0.2}
cluster: {cards: 2}
plan: {framework: transformers}
precision: {dtype: bf16, master: false}
train: {steps: 4, seq: 12, global_batch: 8, lr: 0.01}
checkpoint: {dir: ckpt, every: 2}
"""


class WithoutAMaster(BinaryTest):
    def setUp(self):
        self.folder = self.new_folder()
        self.job = self.folder / "job.yaml"
        self.job.write_text(JOB)
        self.dir = self.folder / "ckpt"

    def train(self, options=""):
        return self.document("run", self.job, *options.split())

    def test_a_resume_ends_as_the_uninterrupted_run_does(self):
        for plan in ("", "--zero 1", "--zero 2 --set plan.offload=[optimizer]", "--zero 3 --set train.lora.rank=2"):
            with self.subTest(plan=plan):
                shutil.rmtree(self.dir, ignore_errors=True)
                whole = self.train(plan)
                shutil.rmtree(self.dir / "step-00000004")
                rest = self.train(f"{plan} --resume")
                self.assertEqual((losses(rest), rest["weights_digest"]), (losses(whole)[2:], whole["weights_digest"]))

    def test_every_saved_weight_and_moment_is_a_bf16_value(self):
        self.train("--zero 2")
        saved = (self.dir / "step-00000004/card-00000.safetensors").read_bytes()
        (length,) = struct.unpack_from("<Q", saved)
        self.assertTrue(any(name.startswith("variances/") for name in json.loads(saved[8 : 8 + length])))
        low, high = zip(*struct.iter_unpack("<HH", saved[8 + length :]), strict=True)
        self.assertFalse(any(low))
        self.assertTrue(any(high))

    def test_an_export_holds_the_trained_weights(self):
        trained = self.train()
        self.output("export", self.dir, self.folder / "out")
        job = ["--seq", "12", "--steps", "1", "--cards", "1", "--set", "train.lr=0"]
        again = self.document("run", "--model", self.folder / "out", *job)
        self.assertEqual(again["weights_digest"], trained["weights_digest"])

    def test_a_checkpoint_does_not_resume_under_the_other_setting(self):
        for saved, resumed in (("false", "true"), ("true", "false")):
            shutil.rmtree(self.dir, ignore_errors=True)
            self.train(f"--steps 2 --set precision.master={saved}")
            done = shardlab("run", self.job, "--resume", "--set", f"precision.master={resumed}")
            self.assert_one_error(done, "another precision", "precision.master")
