"""A verdict, a remedy or an emitted file holds for the user's own job, with the options that it has."""

from binary import shardlab
from trainer_jobs import JobTest

MODEL = (
    "--num-layers 40 --hidden-size 5120 --ffn-hidden-size 13824 --num-attention-heads 40 --seq-length 4096 --swiglu "
    "--disable-bias-linear --normalization RMSNorm --position-embedding-type rope --vocab-size 32000 --bf16 "
    "--micro-batch-size 1 --use-distributed-optimizer --use-flash-attn --eval-interval 10"
)
PRETRAIN = f"torchrun --nproc_per_node 8 pretrain_gpt.py {MODEL}"
LORA = "--lora-r 8 --lora-target-modules linear_qkv"
FULL_7B = "swift sft --model Qwen/Qwen2.5-7B-Instruct --dataset a --max_length 2048 --tuner_type full"


class Remedies(JobTest):
    def pasted(self, *job):
        """The estimate of each remedy, which must fit, launch and take the time that it states."""
        estimates = []
        for remedy in self.document("estimate", *job)["out_of_memory"]["remedies"]:
            words = [word for setting in remedy["settings"] for word in ("--set", setting)]
            estimates.append(self.document("estimate", *job, *words, "--require-fit"))
            self.assertEqual(estimates[-1]["step_s"], remedy["step_s"])
        return estimates

    def test_more_stages_keep_the_count_of_chunks(self):
        chunks = "--global-batch-size 64 --pipeline-model-parallel-size 2 --num-layers-per-virtual-pipeline-stage 4"
        plans = [each["plan"] for each in self.pasted(self.script(f"{PRETRAIN} {chunks}"), "--card", "a100-80g")]
        self.assertIn((4, 5), [(plan["pp"], plan["vpp"]) for plan in plans])

    def test_a_script_with_no_batch_keeps_its_own(self):
        job = [self.script(PRETRAIN), "--card", "a100-80g"]
        self.assertEqual({each["job"]["train"]["global_batch"] for each in self.pasted(*job)}, {8})
        self.assertIn("--global-batch-size 8", self.output("import", *job, "--tp", "4", "--emit", "megatron"))
        self.assertEqual(self.document("import", *job, "--micro-batch", "2")["train"]["global_batch"], 16)
        open_tp = self.script(f"{PRETRAIN} --tensor-model-parallel-size $TP")
        self.assertEqual(self.document("import", open_tp, "--tp", "4")["train"]["global_batch"], 2)

    def test_a_setting_that_may_add_memory_is_named(self):
        launch = f"NPROC_PER_NODE=8 {FULL_7B} --deepspeed zero2 --packing true --label_smoothing_factor 0.1"
        job = [self.script(launch), "--card", "ascend-910b4"]
        left_out = {(each["setting"], each["ignored"]) for cured in self.pasted(*job) for each in cured["unmodelled"]}
        self.assertIn(("--label_smoothing_factor", True), left_out)

    def test_tensor_parallelism_brings_deepspeeds_master_copy(self):
        options = {"finetuning_type": "full", "pure_bf16": True, "per_device_train_batch_size": 1}
        job = [self.factory(**options), "--model", "qwen2.5-14b", "--cards", "8"]
        split = [each["job"] for each in self.pasted(*job) if each["plan"]["tp"] > 1]
        self.assertEqual({each["precision"]["master"] for each in split}, {True})
        self.output("import", *job, "--tp", "4", "--emit", "llamafactory")


class Launches(JobTest):
    def fault(self, *job):
        return self.document("estimate", *job)["launch_fault"]

    def test_llamafactorys_own_checks_bind_a_search_too(self):
        job = [self.factory(finetuning_type="full", use_galore=True, per_device_train_batch_size=1), "--cards", "4"]
        self.assertIsNone(self.fault(*job))
        self.assertEqual(self.fault(*job, "--zero", "2"), "transformers cannot launch use_galore with DeepSpeed")
        self.assertNotIn("deepspeed", self.output("plan", *job, "--emit", "llamafactory"))

    def test_mindspeeds_checks_see_options_that_change_no_figure(self):
        for options, fault in [
            (f"{LORA} --use-ascend-coc", "--use-ascend-coc with LoRA"),
            (f"{LORA} --enable-mg2hf-convert", "--enable-mg2hf-convert with LoRA"),
            ("--use-ascend-coc --use-ascend-mc2", "--use-ascend-coc with --use-ascend-mc2"),
        ]:
            self.assertEqual(self.fault(self.script(f"{PRETRAIN} {options}")), f"mindspeed cannot launch {fault}")
        job = self.script(f"{PRETRAIN} --use-ascend-coc")
        self.assertIsNone(self.fault(job))
        self.assert_one_error(shardlab("import", job, "--set", "train.lora=true", "--emit", "mindspeed"), "coc")


class Emitted(JobTest):
    def test_the_launcher_gets_the_cards_that_it_needs(self):
        four = PRETRAIN.replace("--nproc_per_node 8", "--standalone --nproc_per_node 4")
        for text in (f"export CUDA_VISIBLE_DEVICES=0,1,2,3\n{four}", f"CUDA_VISIBLE_DEVICES=0,1,2,3 {four}"):
            emit = ["import", self.script(text), "--card", "a100-80g", "--emit", "megatron"]
            self.assertEqual(self.output(*emit), text + "\n")
            wider = self.output(*emit, "--cards", "16")
            self.assertEqual((wider.count("DEVICES=0,1,2,3,4,5,6,7"), wider.count("DEVICES=")), (1, 1))
            self.assertNotIn("--standalone", wider)

    def test_a_trainer_job_becomes_one_of_the_other_framework(self):
        job = ["import", self.factory(finetuning_type="full", per_device_train_batch_size=1), "--zero", "1"]
        self.assert_one_error(shardlab(*job, "--emit", "mindspeed"), "epochs", "--steps")
        job += ["--steps", "300"]
        self.assert_one_error(shardlab(*job, "--card", "h100-80g", "--emit", "megatron"), "fine-tune")
        done = shardlab(*job, "--emit", "mindspeed")
        self.assertIn("--train-iters 300", done.stdout)
        self.assertIn("nor are template", done.stderr)
        again = self.document("estimate", self.script(done.stdout))
        self.assertEqual((again["plan"]["framework"], again["job"].get("load")), ("mindspeed", None))


class LongestSample(JobTest):
    def longest(self, *job):
        return self.document("estimate", *job)["fits_up_to_tokens"]

    def test_every_shorter_sample_fits_too(self):
        job = self.script(f"CUDA_VISIBLE_DEVICES=0 {FULL_7B}")
        for tokens in range(64, self.longest(job) + 1, 64):
            self.assertTrue(self.document("estimate", job, "--seq", str(tokens))["fits"], tokens)

    def test_it_is_refused_where_a_setting_that_is_left_out_decides_it(self):
        for name, value in [("lisa_activated_layers", 2), ("label_smoothing_factor", 0.1)]:
            job = self.script(f"CUDA_VISIBLE_DEVICES=0 {FULL_7B} --{name} {value}")
            for command in ("estimate", "run"):
                self.assert_one_error(shardlab(command, job), f"--ignore {name}")
            self.assertLess(self.longest(job, "--ignore", name), 2048)

    def test_a_search_is_no_surer_of_the_plan_as_it_is(self):
        job = self.script(f"CUDA_VISIBLE_DEVICES=0 {FULL_7B} --lisa_activated_layers 2")
        self.assertIn("May or may not fit, since --lisa_activated_layers", self.output("plan", job))
        self.assertIn("Fits up to", self.output("plan", job, "--ignore", "lisa_activated_layers"))

    def test_it_leaves_room_for_a_setting_with_a_bound(self):
        bounded = self.new_folder() / "bounded.yaml"
        bounded.write_text("unmodelled: [{setting: cache, difference: more_memory, does: is kept, most_bytes: 1e9}]")
        job = [self.script(f"NPROC_PER_NODE=8 {FULL_7B} --deepspeed zero3"), str(bounded), "--seq", "32768"]
        self.assertLess(self.longest(*job), self.longest(*job, "--ignore", "cache"))

    def test_a_refusal_names_no_setting_that_is_too_small_to_matter(self):
        done = shardlab("estimate", self.script(f"NPROC_PER_NODE=8 {FULL_7B} --deepspeed zero3 --use_dora true"))
        self.assert_one_error(done, "--ignore use_dora")
        self.assertNotIn("reuse_distance", done.stderr)
