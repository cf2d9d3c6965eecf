"""Fine-tunes from the command line: their estimates, runs, checkpoints, recoveries and exports."""

import json
import shutil
from pathlib import Path

from binary import ROOT, BinaryTest, losses, shardlab

REFERENCES = ROOT / "tests/reference"
JOB = """
model: {arch: llama, layers: 3, hidden: 24, ffn: 44, heads: 4, kv_heads: 2, head_dim: 6, vocab: 67, init_std: 0.2}
cluster: {cards: 4}
precision: {dtype: fp32}
train: {steps: 6, seq: 12, global_batch: 8, lr: 0.01, weight_decay: 0}
"""
LORA = "train.lora={rank: 2, alpha: 6}"
RAGGED = ("train.lengths={mean: 6, deviation: 3}", "train.prompt_share=0.3")
TOWER = "model.vision={layers: 2, hidden: 16, heads: 2, patches: 8, patch_values: 12}"
SAVING = ("checkpoint.dir=ckpt", "checkpoint.every=2")
BIG_LORA = ["--model", "qwen2.5-72b", "--cards", "16", "--zero", "3", "--recompute", "full", "--set", "train.lora=true"]


def flags(*settings):
    return [word for setting in settings for word in ("--set", setting)]


def shapes(file):
    stored = file.read_bytes()
    header = json.loads(stored[8 : 8 + int.from_bytes(stored[:8], "little")])
    return {name: tensor["shape"] for name, tensor in header.items() if name != "__metadata__"}


class Estimates(BinaryTest):
    def test_lora_keeps_state_only_for_its_adapters(self):
        estimate = self.document("estimate", *BIG_LORA)
        # Rank 8 times the inputs and outputs of q and out, k and v, and the MLP's three, in 80 layers.
        adapters = 8 * (2 * (8192 + 8192) + 2 * (8192 + 1024) + 3 * (8192 + 29568)) * 80
        self.assertEqual(estimate["trainable_parameters"], adapters)
        state = sum(estimate["memory_bytes"][owner] for owner in ("weights", "gradients", "optimizer"))
        self.assertAlmostEqual(state / ((2 * estimate["parameters"] + 18 * adapters) / 16), 1, delta=0.01)
        self.assertEqual(estimate["likely_error"]["framework"], "transformers")
        self.assertRegex(self.output("estimate", *BIG_LORA), r"(?s)measured runs of transformers.*trainable +105.27M ")

    def test_a_job_that_dies_while_it_loads_does_not_fit(self):
        for mode, on_host in (("card", False), ("host", True)):
            with self.subTest(mode):
                words = ["estimate", *BIG_LORA, *flags(f"load.weights={mode}", "cluster.host_memory=512GiB")]
                failure = self.document(*words)["out_of_memory"]
                self.assertEqual((failure["step"], failure["on_host"]), (0, on_host))
                self.assertIn("dies before step 1", self.output(*words, "--require-fit", status=3))
        roomy = self.document("estimate", *BIG_LORA, *flags("load.weights=host", "cluster.host_memory=2048GiB"))
        self.assertGreaterEqual(roomy["load"]["host_bytes"], 8 * 2 * roomy["parameters"])

    def test_packing_wins_back_the_padding(self):
        job = ["estimate", "--model", "qwen2.5-0.5b", "--seq", "2048", "--micro-batch", "2"]
        job += flags("train.lora=true", "train.lengths=[1024, 512]")
        full, longest, packed = (
            self.document(*job, "--set", f"train.batching={batching}") for batching in ("pad_to_seq", "pad", "pack")
        )
        self.assertAlmostEqual(full["ragged"]["padding_token_share"], 1 - 768 / 2048, delta=0.01)
        self.assertAlmostEqual(longest["ragged"]["padding_token_share"], 1 - 768 / 1024, delta=0.01)
        self.assertEqual(longest["ragged"]["longest_tokens"], 1024)
        for faster in (longest, packed):
            self.assertGreater(faster["tokens_per_s_per_card"], full["tokens_per_s_per_card"])


class FineTuneTest(BinaryTest):
    def setUp(self):
        self.folder = self.new_folder().resolve()
        (self.folder / "job.yaml").write_text(JOB)

    def train(self, *settings, resume=False, ranks=0):
        words = ["run", "job.yaml", *flags(*settings), *["--resume"] * resume]
        return self.document(*words, ranks=ranks, cwd=self.folder)

    def export(self):
        return self.document("export", "ckpt", "out", cwd=self.folder)

    def clear(self):
        for name in ("ckpt", "out"):
            shutil.rmtree(self.folder / name, ignore_errors=True)

    def copy_of(self, family):
        shutil.copytree(REFERENCES / family, self.folder / family)
        return f"model=./{family}"


class Runs(FineTuneTest):
    def test_lora_starts_as_the_model_itself_and_learns(self):
        tuned = losses(self.train(LORA, "train.steps=30"))
        still = losses(self.train("train.lr=0", "train.steps=30"))
        self.assertAlmostEqual(tuned[0] / still[0], 1, delta=2e-5)
        self.assertLess(sum(tuned[-10:]), sum(still[-10:]))

    def test_a_vision_language_model_trains_as_a_miniature(self):
        job = flags("train.lora.also_train=projector", "train.lengths={mean: 1500}", "plan.recompute=full")
        run = self.document("run", "--model", "internvl3-8b", "--zero", "3", "--steps", "2", *job)
        self.assertEqual((run["status"], len(run["steps"])), ("completed", 2))
        self.assertGreater(run["miniature"]["vision_layers"], 0)

    def test_recoveries_of_a_ragged_lora_run_end_on_the_fault_free_weights(self):
        for batching, fault, policy in (
            ("pad", "nan_gradient", "on_nan=rollback"),
            ("pack", "card_loss", "on_card_loss=restart"),
        ):
            with self.subTest(fault):
                job = (LORA, *RAGGED, f"train.batching={batching}", "plan.zero=3", "checkpoint.every=2")
                run = self.train(*job, f"faults={{kind: {fault}, step: 4, card: 1}}", f"recovery.{policy}")
                self.assertIn(policy.partition("=")[2], [event["kind"] for event in run["events"]])
                self.assertEqual(run["weights_digest"], self.train(*job)["weights_digest"])


class Resume(FineTuneTest):
    def test_ends_as_the_uninterrupted_run_does(self):
        for job in (
            (LORA, *RAGGED, "plan.zero=3", "precision.dtype=bf16"),
            (LORA, *RAGGED, "train.batching=pack", "plan.tp=2", "plan.pp=2", self.copy_of("llama")),
            ("train.freeze=[embedding, layers 0-1]", "plan.zero=1"),
            (TOWER, "train.freeze=vision"),
        ):
            with self.subTest(job):
                self.clear()
                whole = self.train(*job)
                self.train(*job, *SAVING, "train.steps=3", ranks=2)
                rest = self.train(*job, *SAVING, resume=True)
                self.assertEqual((losses(rest), rest["weights_digest"]), (losses(whole)[3:], whole["weights_digest"]))

    def test_a_checkpoint_holds_only_what_trains(self):
        self.train(LORA, "train.freeze=layers 0-1", *SAVING)
        manifest = json.loads((self.folder / "ckpt/step-00000006/manifest.json").read_text())
        names = {shard["name"] for file in manifest["files"] for shard in file["shards"]}
        targets = ("q", "k", "v", "out", "gate", "up", "down")
        self.assertEqual(names, {f"layers.2.{target}.lora_{half}.weight" for target in targets for half in "ab"})

    def test_the_frozen_weights_may_move_but_not_change(self):
        job = (LORA, *SAVING)
        self.train(*job, self.copy_of("llama"), "train.steps=2")
        (self.folder / "llama").rename(self.folder / "moved")
        self.assertEqual(len(self.train(*job, "model=moved", "train.steps=4", resume=True)["steps"]), 2)
        weights = self.folder / "moved/model.safetensors"
        weights.write_bytes(weights.read_bytes()[:-2] + b"\x00\x42")
        again = ["run", "job.yaml", "--resume", *flags(*job, "model=moved")]
        self.assert_one_error(shardlab(*again, cwd=self.folder), "another model", "frozen weights were safetensors")
        weights.unlink()
        self.assert_one_error(shardlab(*again, cwd=self.folder), "are now drawn from the seed")

    def test_refuses_another_tower_and_export_refuses_one_that_no_class_has(self):
        self.train(TOWER, *SAVING, "train.steps=2")
        for change, cause in (("model.vision.layers=1", "model.vision.layers was 2"), ("train.tiles=2", "tiles was 1")):
            done = shardlab("run", "job.yaml", "--resume", *flags(TOWER, *SAVING, change), cwd=self.folder)
            self.assert_one_error(done, cause)
        self.assert_one_error(shardlab("export", "ckpt", "out", cwd=self.folder), "vision tower")
        self.assertFalse((self.folder / "out").exists())


class Export(FineTuneTest):
    def assert_export_computes_what_was_trained(self, job, exported_job):
        """Step 7 reads the checkpoint of step 6, and so does an export's seventh step if nothing moves it."""
        trained = losses(self.train(*job, *SAVING, "train.steps=7", resume=True))
        exported = losses(self.train(*exported_job, "train.lr=0", "train.steps=7"))
        self.assertAlmostEqual(exported[-1] / trained[-1], 1, delta=2e-5)

    def test_an_adapter_has_the_tensors_that_peft_saved_and_reads_back(self):
        for name, more in (("lora_gpt2", []), ("lora_also_train", []), ("lora_packed", ["train.freeze=layers 0"])):
            with self.subTest(name):
                self.clear()
                original, out = REFERENCES / "fine_tuning" / name, self.folder / "out"
                theirs = json.loads((original / "adapter_config.json").read_text())
                job = [self.copy_of(theirs["base_model_name_or_path"]), *more]
                shutil.copytree(original, self.folder / name)
                run = self.train(*job, f"train.lora.from={name}", *SAVING, "plan.tp=2", "plan.zero=2")
                self.assertTrue(self.export()["adapter"])
                file = "adapter_model.safetensors"
                self.assertEqual(shapes(out / file), shapes(original / file))
                ours = json.loads((out / "adapter_config.json").read_text())
                for key in ("peft_type", "task_type", "r", "lora_alpha", "layers_to_transform", "fan_in_fan_out"):
                    self.assertEqual(ours[key], theirs[key], key)
                self.assertEqual(Path(ours["base_model_name_or_path"]), self.folder / theirs["base_model_name_or_path"])
                again = self.train(*job, "train.lora.from=out", "train.lr=0", "train.steps=1")
                self.assertEqual(again["weights_digest"], run["weights_digest"])

    def test_a_seeded_model_goes_beside_its_adapter(self):
        job = ("train.lora={rank: 2, also_train: [embedding, head]}", "model.tied=true", "plan.pp=2")
        self.train(*job, *SAVING)
        self.assertIn("seeded model", self.export()["notes"][0])
        self.assert_export_computes_what_was_trained(job, ("model=out/base", "train.lora.from=out"))
        self.assert_one_error(shardlab("export", "ckpt", "out", cwd=self.folder), "already holds a model")

    def test_frozen_parts_and_adapters_that_peft_lacks_give_a_whole_model(self):
        for job in (
            ("train.freeze=[embedding, layers 1-1]", "plan.tp=2"),
            ("train.freeze=[head, layers 0-1]", self.copy_of("llama")),
            (LORA, self.copy_of("gpt2")),
            (LORA, "model.experts=4", "plan.ep=2"),
        ):
            with self.subTest(job):
                self.clear()
                self.train(*job, *SAVING)
                exported = self.export()
                self.assertFalse(exported["adapter"])
                self.assertEqual(any("merged" in note for note in exported["notes"]), LORA in job)
                self.assert_export_computes_what_was_trained(job, ("model=out",))

    def test_says_when_the_frozen_weights_are_gone(self):
        self.train("train.freeze=layers", self.copy_of("llama"), *SAVING)
        shutil.rmtree(self.folder / "llama")
        self.assert_one_error(shardlab("export", "ckpt", "out", cwd=self.folder), "llama, which no longer holds them")
        self.assertFalse((self.folder / "out").exists())
