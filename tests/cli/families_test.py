"""Each family through a checkpoint, another plan and an export, and the largest ones as miniatures."""

import json
import math

from binary import ROOT, BinaryTest, losses, shardlab

REFERENCES = ROOT / "tests/reference"


def folders(kind):
    return sorted(config.parent for config in (REFERENCES / kind).glob("*/config.json"))


class Families(BinaryTest):
    def job_for(self, model, **train):
        expected = json.loads((model / "expected.json").read_text())
        folder = self.new_folder()
        job = {
            "model": {"from": str(model), **expected.get("model", {})},
            "plan": {"framework": "generic"},
            "precision": {"dtype": "fp32"},
            "train": {**expected["train"], "data": str(model / "tokens.npy"), **train},
            "checkpoint": {"dir": "ckpt"},
        }
        (folder / "job.json").write_text(json.dumps(job))
        return folder, job, expected

    def loss_after_export(self, folder, job):
        """Of the first batch."""
        self.document("export", str(folder / "ckpt"), str(folder / "out"))
        again = {**job, "checkpoint": {}, "train": {**job["train"], "steps": 1}}
        if (folder / "out/adapter_config.json").exists():
            again["train"]["lora"] = {"from": str(folder / "out")}
        else:
            again["model"] = {**job["model"], "from": str(folder / "out")}
            again["train"].pop("lora", None)
        (folder / "again.json").write_text(json.dumps(again))
        return losses(self.document("run", str(folder / "again.json"), "--cards", "1"))[0]

    def test_a_checkpoint_resumes_under_another_plan_as_pytorch_goes_on(self):
        for model in folders("families") + folders("towers"):
            with self.subTest(model.name):
                folder, _, expected = self.job_for(model)
                job = str(folder / "job.json")
                self.document("run", job, "--steps", "2", "--cards", "4", "--tp", "2", "--sp", "--zero", "1")
                resumed = self.document("run", job, "--steps", "3", "--cards", "2", "--pp", "2", "--resume")
                self.assertAlmostEqual(losses(resumed)[0] / expected["loss"][2], 1, delta=2e-5)

    def test_an_export_of_untouched_weights_is_the_same_model(self):
        for model in folders("families") + folders("towers"):
            with self.subTest(model.name):
                folder, job, expected = self.job_for(model, lr=0, steps=1, router_bias_rate=0)
                self.document("run", str(folder / "job.json"), "--cards", "2", "--tp", "2")
                self.assertAlmostEqual(self.loss_after_export(folder, job) / expected["loss"][0], 1, delta=2e-5)

    def test_adapters_are_exported_or_merged_as_they_trained(self):
        for name in ("phi3", "qwen3_5", "qwen3_next", "deepseek_v3", "gpt_oss"):
            with self.subTest(name):
                folder, job, _ = self.job_for(REFERENCES / "families" / name, lora={"rank": 2}, lr=0.02, steps=2)
                # One batch of text, which every step then reads again.
                (folder / "text").write_text(("to be or not " * 200)[: 16 * job["train"]["seq"]])
                job["train"]["data"] = str(folder / "text")
                (folder / "job.json").write_text(json.dumps(job))
                self.document("run", str(folder / "job.json"), "--cards", "2", "--tp", "2")
                exported = self.loss_after_export(folder, job)
                resumed = self.document("run", str(folder / "job.json"), "--cards", "1", "--steps", "3", "--resume")
                self.assertAlmostEqual(exported / losses(resumed)[0], 1, delta=2e-5)

    def test_a_missing_block_is_named(self):
        config = self.new_folder() / "config.json"
        config.write_text('{"model_type": "deepseek_v32"}')
        self.assert_one_error(shardlab("estimate", str(config)), "the sparse attention indexer")

    def test_the_miniatures_of_large_models_learn_under_mpirun(self):
        for job in (
            "--model deepseek-v3 --card ascend-910c --cards 512 --tp 2 --sp --pp 8 --ep 64 --global-batch 1024 --zero 1"
            " --set plan.etp=1 --set plan.schedule=dualpipev --set model.mtp_layers=1 --recompute full"
            " --set train.balance_loss=1e-4 --set train.router_bias_rate=1e-3",
            "--model qwen3.5-35b-a3b --card ascend-910c --cards 16 --ep 8 --zero 3 --recompute full",
        ):
            with self.subTest(job):
                run = self.document("run", *job.split(), "--framework", "generic", "--steps", "3", ranks=2)
                self.assertEqual(run["status"], "completed")
                self.assertLess(losses(run)[-1], losses(run)[0])
                for layer in run["expert_loads"]:
                    self.assertAlmostEqual(math.fsum(layer["loads"]), run["miniature"]["experts"])
