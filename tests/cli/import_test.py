"""The files that a job already has, in and out."""

import csv
import json
import random
from pathlib import Path

from binary import ROOT, BinaryTest, figures, losses, shardlab

SAMPLES = ROOT / "tests/samples"
SCRIPT = str(SAMPLES / "pretrain_llama.sh")
LLAMA = str(SAMPLES / "hf/Llama-2-7B.json")


class ImportTest(BinaryTest):
    def write(self, name, text):
        path = self.new_folder() / name
        path.write_text(text)
        return str(path)

    def edited(self, old, new):
        text = Path(SCRIPT).read_text()
        self.assertIn(old, text)
        return self.write("edited.sh", text.replace(old, new))

    def test_hugging_face_counts(self):
        for row in csv.DictReader((SAMPLES / "hf/expected.csv").read_text().splitlines()):
            config = str(SAMPLES / f"hf/{row['name']}.json")
            printed = self.write("job.yaml", self.output("import", config, "--zero", "3", "--cards", "256"))
            self.assertEqual(self.document("estimate", printed)["parameters"], int(row["parameters"]), config)

    def test_printed_scenario_acts_as_the_files(self):
        for files in [[SCRIPT], [SCRIPT, LLAMA], *([str(c), LLAMA] for c in (SAMPLES / "deepspeed").iterdir())]:
            with self.subTest(files[0]):
                self.output("import", files[0])
                direct = figures(self.document("estimate", *files))
                for name, words in (("job.yaml", []), ("job.json", ["--json"])):
                    printed = self.write(name, self.output("import", *files, *words))
                    self.assertEqual(figures(self.document("estimate", printed)), direct)

    def test_deepspeed_settings(self):
        def plan(name):
            return self.document("import", str(SAMPLES / f"deepspeed/{name}.json"), LLAMA)["plan"]

        self.assertEqual(plan("vila_z3_mics")["shard_group"], 64)
        self.assertEqual(plan("llavanext_z3_hpz")["regather_group"], 16)
        self.assertEqual(plan("llamafactory_z3")["bucket_elements"], 4096**2)
        self.assertEqual(plan("llamafactory_z3_offload")["offload"], ["optimizer", "weights"])
        self.assertEqual(plan("bigscience_z2")["offload"], ["optimizer"])
        self.assertEqual(plan("llamafactory_z2_autotp")["tp"], 2)
        self.assertEqual(plan("internvl_seg_z1_bf16")["micro_batch"], 2)
        warned = shardlab("import", str(SAMPLES / "deepspeed/llavanext_z3_hpz.json")).stderr
        self.assertIn("zero_quantized_weights", warned)

    def test_script_settings(self):
        job = self.document("import", SCRIPT, "--seq", "2048")
        self.assertEqual([job["plan"][key] for key in ("tp", "sp", "pp", "vpp", "zero")], [2, True, 4, 2, 1])
        self.assertEqual((job["cluster"]["cards"], job["cluster"]["allocator"]), (16, "expandable"))
        self.assertEqual((job["train"]["global_batch"], job["train"]["weight_decay"]), (256, 0.01))
        self.assertIn("plan.tp", job["imported"])
        self.assertNotIn("train.seq", job["imported"])

    def test_script_follows_the_card(self):
        estimate = self.document("estimate", SCRIPT, "--card", "ascend-910b3")
        self.assertEqual(estimate["parameters"], 6738415616)
        self.assertIn("takes the mindspeed profile", " ".join(estimate["notes"]))
        left_out = [each["setting"] for each in estimate["unmodelled"]]
        self.assertEqual(left_out, ["cluster.hccl_buffer_mib"])
        larger = self.document("estimate", self.edited("BUFFSIZE=100", "BUFFSIZE=300"))
        self.assertLessEqual(larger["memory_bytes"]["budget"], estimate["memory_bytes"]["budget"] - (400 << 20))
        self.assertNotIn("mindspeed", " ".join(self.document("estimate", SCRIPT, "--card", "a100-80g")["notes"]))

    def test_unknown_is_asked_for(self):
        script = self.edited("${NNODES:-2}", "$(wc -l < hosts)")
        self.assert_one_error(shardlab("estimate", script), "$NNODES", "pass --nodes N")
        self.assertEqual(self.document("import", script, "--set", "script.NNODES=4")["cluster"]["cards"], 32)

    def test_contradictions_name_both_files(self):
        for other in (str(SAMPLES / "hf/Llama-2-70B.json"), str(SAMPLES / "deepspeed/llamafactory_z3.json")):
            self.assert_one_error(shardlab("import", SCRIPT, other), SCRIPT, other)
        triple = {"train_batch_size": 256, "train_micro_batch_size_per_gpu": 1, "gradient_accumulation_steps": 4}
        self.assert_one_error(shardlab("import", SCRIPT, self.write("ds.json", json.dumps(triple))), SCRIPT, "ds.json")

    def test_log(self):
        rows = {"add_bias_linear": False, "bf16": True, "fp16": False, "global_batch_size": 32, "hidden_size": 4096}
        rows |= {"micro_batch_size": 2, "normalization": "RMSNorm", "num_attention_heads": 32, "num_experts": None}
        rows |= {"num_layers": 8, "num_query_groups": 1, "position_embedding_type": "rope", "swiglu": True}
        rows |= {"tensor_model_parallel_size": 4, "world_size": 16}
        text = "".join(f"[default0]:  {name} {'.' * (48 - len(name))} {value}\n" for name, value in rows.items())
        job = self.document("import", self.write("train.log", text + " > padded vocab (size: 32001) with 511 dummy\n"))
        self.assertEqual([job["model"][key] for key in ("ffn", "kv_heads", "vocab")], [10880, 32, 32001])
        self.assertEqual((job["model"]["mlp_bias"], job["cluster"]["cards"], job["plan"]["tp"]), (False, 16, 4))

    def test_a_log_keeps_its_rates(self):
        rows = {"attention_dropout": 0.02, "hidden_dropout": 0.05, "hidden_size": 256, "kv_lora_rank": 32, "lora_r": 16}
        rows |= {"min_lr": 3e-05, "num_attention_heads": 4, "num_layers": 2, "rotary_percent": 1.0, "seq_length": 64}
        rows |= {"vocab_size": 512, "world_size": 8}
        log = self.write("train.log", "".join(f"  {name} ........ {value}\n" for name, value in rows.items()))
        self.assertEqual(self.document("estimate", log)["unmodelled"], [])
        script = self.output("import", log, "--card", "a100-80g", "--emit", "megatron")
        for option in ("--attention-dropout 0.02", "--hidden-dropout 0.05", "--min-lr 3e-05"):
            self.assertIn(option, script)

    def test_uneven_chunks_train_and_recompute_as_even_ones_do(self):
        job = "model: {arch: llama, layers: 8, hidden: 32, heads: 4, ffn: 64, vocab: 256}\ncluster: {cards: 2}\n"
        job += "plan: {framework: generic, pp: 2, vpp: 2, recompute: full}\ntrain: {steps: 2, seq: 16, global_batch: 4}"
        job = self.write("job.yaml", job)
        uneven = ["--stage-layers", "3,3,1,1"]
        for got, wanted in zip(
            losses(self.document("run", job, *uneven)), losses(self.document("run", job)), strict=True
        ):
            self.assertAlmostEqual(got, wanted, places=4)
        times = [self.document("estimate", job, *words)["time_s"]["recompute"] for words in (uneven, [])]
        self.assertAlmostEqual(times[0] / times[1], 1)

    def test_emitted_plans_give_the_same_estimate(self):
        choose = random.Random(1).choice
        emitted = dict.fromkeys(("megatron", "mindspeed", "deepspeed", "scenario"), 0)
        for turn in range(240):
            form = list(emitted)[turn % 4]
            same = ["--model", choose(["gpt2-medium", "llama-3.2-1b", "qwen3-0.6b", "mixtral-8x7b"]), "--cards", "16"]
            same += ["--card", choose(["a100-80g", "ascend-910b3"])]
            plan = {"framework": choose(["generic", "megatron" if form == "scenario" else form])}
            plan |= {"flash": choose(["true", "true", "false"]), "offload": choose(["none", "none", "optimizer"])}
            plan |= {key: choose(["true", "false"]) for key in ("fuse", "fuse_loss", "overlap_dp")}
            plan |= {"fuse_loss": "false"} if form in ("megatron", "mindspeed") else {}
            plan |= {"micro_batch": choose([1, 2]), "bucket_elements": choose(["1e7", "4e7"])}
            plan |= choose([{}, {"recompute": "full"}, {"recompute": "full", "recompute_layers": 2}])
            if form == "deepspeed":
                plan |= choose([{"zero": 0}, {"zero": 2}, {"zero": 1, "tp": 2}, {"zero": 3, "shard_group": 8}])
                plan |= choose([{}, {"prefetch": 2}, {"regather_group": 4}]) if plan["zero"] == 3 else {}
            else:
                plan |= choose([{"zero": 0}, {"zero": 1}, {"zero": 1, "shard_group": 2}])
                plan |= choose([{}, {"tp": 2}, {"tp": 2, "sp": "true", "overlap_tp": choose(["true", "false"])}])
                plan |= choose([{}, {"pp": 2, "vpp": 2}, {"pp": 8}, {"cp": 2, "cp_style": choose(["ring", "ulysses"])}])
                plan |= {"ep": 2} if "mixtral-8x7b" in same else {}
            words = [word for key, value in plan.items() for word in ("--set", f"plan.{key}={value}")]
            words += ["--seq", "512", "--global-batch", "64", "--dtype", choose(["bf16", "fp16", "fp32"])]
            words += ["--set", choose(["cluster.allocator=expandable", "cluster.max_split_mib=64"])]
            done = shardlab("import", self.write("empty.yaml", "{}"), *same, *words, "--emit", form)
            self.assertIn(done.returncode, (0, 2), done.stderr)
            if done.returncode == 2:
                continue
            emitted[form] += 1
            with self.subTest(" ".join([form, *same, *words])):
                again = self.document("estimate", self.write("emitted", done.stdout), *same)
                self.assertEqual(figures(again), figures(self.document("estimate", *same, *words)))
        self.assertGreater(min(emitted.values()), 20, emitted)

    def test_emit_refuses_what_the_format_lacks(self):
        self.assert_one_error(shardlab("import", SCRIPT, "--emit", "deepspeed"), "cannot express a pipeline")
        self.assert_one_error(shardlab("import", LLAMA, "--zero", "3", "--emit", "megatron"), "ZeRO-3")

    def test_an_empty_file_is_refused(self):
        self.assert_one_error(shardlab("import", self.write("empty.sh", "")), "the file is empty")
