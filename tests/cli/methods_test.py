"""Pairs, QLoRA, fp8, Muon, 8-bit Adam and dropout, from a framework's file to a checkpoint."""

import json
import shutil

from binary import figures, losses, shardlab
from checkpoint_test import CheckpointTest
from trainer_jobs import SWIFT, JobTest, pick

LORA = "train.lora.rank=2"
FP8 = "cluster.card=h100-80g precision.gemm=fp8"
MEGATRON = "pretrain_gpt.py --num-layers 4 --hidden-size 1024 --num-attention-heads 8 --seq-length 512 --bf16"
MEGATRON += " --max-position-embeddings 512 --micro-batch-size 1 --global-batch-size 8 --vocab-size 32000"


def sets(text):
    return [word for setting in text.split() for word in ("--set", setting)]


class Checkpoints(CheckpointTest):
    def train_with(self, settings, options="", **how):
        return self.train(" ".join([*sets(settings), options]), **how)

    def test_a_resumed_run_ends_on_the_same_bits(self):
        for settings in (
            "train.objective=dpo",
            f"train.objective=dpo {LORA} train.lora.quantize=nf4 train.lora.dropout=0.2",
            "train.objective=reward train.hidden_dropout=0.1 train.attention_dropout=0.1",
            f"train.objective=reward {LORA}",
            "train.optimizer=muon plan.tp=2",
            "train.optimizer=adamw_8bit model.hidden=96",
            f"{FP8} precision.fp8_scaling=delayed precision.fp8_history=3 precision.dtype=bf16",
            "plan.update_in_backward=true train.clip=0 plan.micro_batch=2",
        ):
            with self.subTest(settings):
                shutil.rmtree(self.dir, ignore_errors=True)
                whole = self.train_with(settings)
                shutil.rmtree(self.dir / "step-00000008")
                rest = self.train_with(settings, "--resume", ranks=2)
                self.assertEqual(losses(rest), losses(whole)[6:])
                self.assertEqual(rest["weights_digest"], whole["weights_digest"])

    def test_a_resume_under_another_plan_keeps_the_reference_and_muons_moment(self):
        settings = "train.objective=dpo train.optimizer=muon"
        whole = self.train_with(settings)
        shutil.rmtree(self.dir / "step-00000008")
        rest = self.train_with(settings, "--resume --tp 2 --pp 2")
        for resumed, unbroken in zip(losses(rest), losses(whole)[6:], strict=True):
            self.assertAlmostEqual(resumed / unbroken, 1, delta=2e-5)

    def test_another_optimizers_state_is_refused(self):
        self.train("--steps 2")
        done = shardlab("run", self.job, "--resume", *sets("train.optimizer=muon"))
        self.assert_one_error(done, "optimizer")

    def test_an_exported_reward_model_opens_as_one(self):
        whole = self.train_with("train.objective=reward", "--steps 3")
        shutil.rmtree(self.dir)
        self.train_with("train.objective=reward", "--steps 2")
        out = self.folder / "reward"
        self.output("export", self.dir, out)
        self.assertEqual(json.loads((out / "config.json").read_text())["num_labels"], 1)
        again = ["run", "--model", out, "--seq", "12", "--global-batch", "8", "--dtype", "fp32", "--lr", "0"]
        self.assertAlmostEqual(losses(self.document(*again, "--steps", "3"))[2], losses(whole)[2], delta=1e-5)
        self.assert_one_error(shardlab(*again, *sets("train.objective=dpo")), "holds a reward model")


class Values(CheckpointTest):
    def test_dpo_starts_at_log_two_and_learns_its_margin(self):
        steps = self.train("--set train.objective=dpo")["steps"]
        self.assertAlmostEqual(steps[0]["loss"], 0.693147, places=5)
        self.assertEqual(pick(steps[0], "reward_margin", "reward_accuracy"), [0, 0])
        self.assertNotEqual(steps[-1]["reward_margin"], 0)

    def test_pairs_that_are_told_apart_raise_no_alarm(self):
        run = self.document("run", "tiny-llama", "--steps", "15", "--set", "train.objective=dpo")
        self.assertLess(losses(run)[-1], 0.01)
        self.assertEqual(run["events"], [])

    def test_quantised_weights_add_nothing_to_the_gradients_distance_from_fp32(self):
        job = f"--steps 1 --dtype bf16 --set {LORA} --set train.lora.quantize="
        plain, quantised = (self.uninterrupted(job + kind)["gradient_error"] for kind in ("none", "nf4"))
        self.assertLess(quantised, 1.5 * plain)

    def test_each_dropout_changes_the_loss(self):
        keys = ["attention_dropout", "hidden_dropout", "embedding_dropout", "lora.dropout"]
        seen = set()
        for setting in ["train.seed=0", *(f"train.{key}=0.2" for key in keys)]:
            seen.add(losses(self.uninterrupted(f"--steps 2 --set {LORA} --set {setting}"))[1])
        self.assertEqual(len(seen), 5)


class Memory(JobTest):
    def memory(self, settings):
        job = ["estimate", "--model", "llama-2-7b", "--cards", "1", "--framework", "generic", "--global-batch", "1"]
        return self.document(*job, "--set", "cluster.hbm=500GiB", *sets(settings))["memory_bytes"]

    def test_each_method_holds_what_it_should(self):
        layers, tables, norms = 32 * (4 * 4096**2 + 3 * 4096 * 11008), 2 * 32000 * 4096, 65 * 4096
        everything = layers + tables + norms
        plain, lora = self.memory(""), self.memory(LORA)
        self.assertEqual(self.memory("train.objective=dpo")["weights"], 2 * plain["weights"])
        self.assertEqual(self.memory("train.objective=simpo")["weights"], plain["weights"])
        self.assertEqual(self.memory(f"train.objective=dpo {LORA}")["weights"], lora["weights"])
        self.assertEqual(plain["optimizer"] - self.memory("train.optimizer=muon")["optimizer"], 4 * layers)
        saved = plain["optimizer"] - self.memory("train.optimizer=adamw_8bit")["optimizer"]
        self.assertAlmostEqual(saved / (everything - tables / 2), 6 - 8 / 256, places=4)
        for settings, bits in (("nf4", 4.127), ("nf4 train.lora.double_quantize=false", 4.5), ("int8", 8.007)):
            saved = lora["weights"] - self.memory(f"{LORA} train.lora.quantize={settings}")["weights"]
            self.assertAlmostEqual(16 - 8 * saved / layers, bits, places=3)
        early = self.memory("plan.update_in_backward=true train.clip=0 plan.recompute=full train.seq=128")
        self.assertLess(early["peak_allocated"], plain["weights"] + plain["optimizer"] + plain["gradients"] / 8)

    def test_a_remedy_that_changes_values_says_so(self):
        job = self.factory(model_name_or_path="Qwen/Qwen2.5-32B", finetuning_type="lora")
        remedies = self.document("estimate", job, "--cards", "1")["out_of_memory"]["remedies"]
        [quantised] = [each for each in remedies if "train.lora.quantize" in json.dumps(each)]
        self.assertTrue(quantised["changes_values"])


class Files(JobTest):
    def train_of(self, *words):
        return self.document("import", *words)["train"]

    def assert_round_trip(self, form, name, *job):
        emitted = self.write(name, self.output("import", *job, "--emit", form))
        card = ["--card", "h100-80g"] if "precision.gemm=fp8" in job else []
        self.assertEqual(figures(self.document("estimate", emitted, *card)), figures(self.document("estimate", *job)))

    def test_llama_factorys_options_are_read(self):
        for options, expected in (
            ({"stage": "dpo", "pref_beta": 0.2, "pref_ftx": 0.5}, {"objective": "dpo", "dpo_beta": 0.2}),
            ({"stage": "dpo", "pref_loss": "simpo", "simpo_gamma": 1}, {"objective": "simpo", "simpo_gamma": 1}),
            ({"stage": "dpo", "pref_loss": "orpo"}, {"objective": "orpo"}),
            ({"stage": "rm"}, {"objective": "reward"}),
            ({"finetuning_type": "full", "use_muon": True}, {"optimizer": "muon"}),
            ({"optim": "adamw_bnb_8bit"}, {"optimizer": "adamw_8bit"}),
        ):
            train = self.train_of(self.factory(**options))
            self.assertEqual({key: train[key] for key in expected}, expected)
        lora = self.train_of(self.factory(quantization_bit=4, double_quantization=False, lora_dropout=0.1))["lora"]
        self.assertEqual(pick(lora, "quantize", "double_quantize", "dropout"), ["nf4", False, 0.1])
        self.assertIn(
            "over int4 weights", self.output("estimate", self.factory(model_name_or_path="Qwen/Qwen2.5-7B-AWQ"))
        )

    def test_swifts_and_megatrons_options_are_read(self):
        swift = SWIFT.replace("swift sft", "swift rlhf --rlhf_type dpo --beta 0.3 --quant_method bnb --quant_bits 8")
        train = self.train_of(self.script(swift))
        self.assertEqual([*pick(train, "objective", "dpo_beta"), train["lora"]["quantize"]], ["dpo", 0.3, "int8"])
        script = self.script(f"{MEGATRON} --fp8-format e4m3 --fp8-recipe blockwise --optimizer muon --hidden-dropout 0")
        job = self.document("import", script, "--card", "h100-80g")
        self.assertEqual(pick(job["precision"], "gemm", "fp8_format", "fp8_scaling"), ["fp8", "e4m3", "block"])
        self.assertEqual(pick(job["train"], "optimizer", "attention_dropout"), ["muon", 0.1])

    def test_what_is_emitted_reads_back_as_the_same_job(self):
        for settings in (
            "train.objective=dpo train.dpo_beta=0.3",
            "train.objective=simpo train.lora.quantize=nf4",
            "train.objective=reward train.optimizer=adamw_8bit",
            "train.lora.quantize=int8 train.lora.dropout=0.1",
            FP8,
        ):
            with self.subTest(settings):
                self.assert_round_trip("llamafactory", "out.yaml", self.factory(), *sets(settings))
        small = [self.write("empty.yaml", "{}"), "--model", "llama-3.2-1b", "--seq", "512"]
        for form, settings in (
            ("megatron", f"{FP8} precision.fp8_scaling=delayed train.optimizer=muon train.attention_dropout=0.1"),
            ("mindspeed", "train.objective=dpo"),
            ("mindspeed", f"{LORA} train.lora.quantize=nf4"),
        ):
            with self.subTest(settings):
                self.assert_round_trip(form, "out.sh", *small, "--framework", form, *sets(settings))

    def test_a_dpo_file_with_qlora_is_planned_emitted_and_trained(self):
        job = self.factory(stage="dpo", quantization_bit=4, cutoff_len=512, gradient_accumulation_steps=2)
        planned = self.write("planned.yaml", self.output("plan", job, "--emit", "llamafactory"))
        self.assertEqual(self.train_of(planned)["objective"], "dpo")
        self.assertAlmostEqual(losses(self.document("run", planned, "--steps", "2"))[0], 0.693147, places=5)

    def test_no_setting_is_lost_on_the_way_out(self):
        small = [self.write("empty.yaml", "{}"), "--model", "llama-3.2-1b", "--zero", "1", "--framework", "deepspeed"]
        settings = f"{FP8} precision.fp8_scaling=block train.objective=dpo train.dpo_beta=0.5 train.optimizer=muon"
        job = [*small, *sets(f"{settings} train.muon_steps=3")]
        carried = json.loads(self.output("import", *job, "--emit", "deepspeed"))["shardlab"]
        self.assertEqual(
            pick(carried, "precision.fp8_scaling", "train.dpo_beta", "train.muon_steps"), ["block", 0.5, 3]
        )
        self.assert_one_error(shardlab("import", *job, "--emit", "llamafactory"), "Muon with ZeRO")
        job = [self.factory(finetuning_type="full", use_muon=True), *sets("train.muon_steps=3")]
        self.assertIn("no setting for train.muon_steps", self.warnings(*job, "--emit", "llamafactory"))

    def test_a_quantised_model_keeps_its_format(self):
        job = self.factory(model_name_or_path="Qwen/Qwen2.5-7B-GPTQ-Int4", quantization_bit=4)
        self.assertIn("over int4 weights", self.output("estimate", job))
        self.assert_one_error(shardlab("estimate", job, *sets("train.lora.quantize=nf4")), "int4 already")
        for source in (job, "--model=Qwen/Qwen2.5-7B-AWQ"):
            self.assertEqual(self.document("decode", source)["weights"], "int4")

    def test_what_is_lacking_is_refused_by_name(self):
        for options, name in (
            ({"stage": "ppo"}, "PPO"),
            ({"stage": "kto"}, "KTO"),
            ({"stage": "dpo", "pref_loss": "ipo"}, "ipo"),
            ({"quantization_bit": 4, "quantization_method": "hqq"}, "hqq"),
        ):
            self.assert_one_error(shardlab("estimate", self.factory(**options)), name)
        done = shardlab("estimate", self.factory(fp8=True), "--card", "a2")
        self.assert_one_error(done, "atlas-350, b200, h100-80g or h800-80g")
        grpo = self.script(SWIFT.replace("swift sft", "swift rlhf --rlhf_type grpo"))
        self.assert_one_error(shardlab("estimate", grpo), "GRPO")
        for setting in ("train.objective=grpo", "train.optimizer=galore"):
            self.assert_one_error(
                shardlab("estimate", "--model", "gpt2", *sets(setting)),
                f"{setting.split('=')[1]}: this method is not modelled",
            )
        mx = sets(f"{FP8} precision.fp8_scaling=mx")
        self.assert_one_error(shardlab("estimate", "--model", "gpt2", *mx), "no MX scales", "b200")


class Decode(JobTest):
    def test_gives_the_rate_its_bound_and_its_limits(self):
        job = ["decode", "--model", "llama-2-7b", "--context", "512"]
        answer = self.document(*job)
        self.assertEqual(pick(answer, "fits", "bound", "measured_runs"), [True, "memory", 0])
        self.assertEqual(answer["memory_bytes"]["kv_cache"], 512 * 32 * 2 * 4096 * 2)
        self.assertRegex(self.output(*job), "(?i)no measured run")
        self.assertEqual(shardlab(*job, "--batch", str(answer["largest_batch"] + 1), "--require-fit").returncode, 3)

    def test_only_its_own_keys_can_be_wrong(self):
        self.assertTrue(
            self.document("decode", self.factory(fp8=True), "--micro-batch", "8", "--global-batch", "3")["fits"]
        )
        self.assert_one_error(shardlab("decode", "--model", "gpt2", "--context", "5000"), "set decode.context to 1024")
        self.assert_one_error(shardlab("decode", "--model", "gpt2", "--cards", "1", "--tp", "2"), "tp")

    def test_checks_a_miniature_against_its_forward_pass(self):
        for model in ("deepseek-v2-lite", "qwen3.5-4b", "gpt-oss-20b"):
            check = self.document("decode", "--model", model, "--tp", "2", "--weights", "int8", "--check")["check"]
            self.assertLess(check["error"], 1e-5, model)
