"""Every setting of a Trainer job or a DeepSpeed config is modelled, listed, refused or harmless."""

import json

from binary import shardlab
from trainer_jobs import SWIFT, TRAINER, ZERO2, JobTest, pick

FSDP = """compute_environment: LOCAL_MACHINE
distributed_type: FSDP
num_processes: 4
fsdp_config: {fsdp_sharding_strategy: %s, fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP}
"""


class KindsTest(JobTest):
    def config(self, **settings):
        return [self.write("ds.json", json.dumps({"bf16": {"enabled": True}} | settings)), "--model", "qwen2.5-0.5b"]

    def test_harmless_settings_give_no_note(self):
        options = {"output_dir": "out", "save_steps": 5, "report_to": "none", "use_galore": False, "galore_rank": 4}
        job = [self.factory(**options, deepspeed=ZERO2), "--model", "qwen2.5-0.5b", "--set", "train.lengths=[90]"]
        self.assertEqual((self.warnings(*job), self.left_out(*job)), ("", {}))

    def test_another_job_is_refused_unless_ignored(self):
        for name, value, cause in (
            ("stage", "kto", "KTO"),
            ("quantization_bit", 2, "2 bits"),
            ("finetuning_type", "oft", "oft"),
            ("optim", "ademamix", "ademamix"),
            ("lorra_rank", 4, "did you mean lora_rank?"),
        ):
            with self.subTest(name):
                job = self.factory(**{name: value})
                self.assert_one_error(shardlab("estimate", job), cause, f"--ignore {name}")
                self.assertIn("another job", self.left_out(job, "--ignore", name)[name])

    def test_a_saver_is_refused_only_where_it_could_decide(self):
        for name, value in (("use_galore", True), ("use_badam", True), ("use_apollo", True), ("optim", "sgd")):
            with self.subTest(name):
                job = self.factory(finetuning_type="full", per_device_train_batch_size=1, **{name: value})
                self.assertIn("less memory", self.left_out(job)[name])
                self.assert_one_error(shardlab("estimate", job, "--model", "qwen2.5-14b"), f"--ignore {name}")

    def test_a_programs_own_options(self):
        own = f"python {TRAINER} --data_path a.json --eval_data_path b.json --image_folder pictures"
        self.assertEqual(self.left_out(self.script(own)), {})
        for name in ("use_flash_attn", "teacher_model_dir", "ds_config_file"):
            self.assert_one_error(shardlab("import", self.script(f"{own} --{name} x")), f"--ignore {name}")

    def test_the_environment(self):
        launch = f"NCCL_DEBUG=INFO HCCL_CONNECT_TIMEOUT=99 WANDB_MODE=off TASK_QUEUE_ENABLE=2 {SWIFT}"
        self.assertEqual(list(self.left_out(self.script(launch))), ["TASK_QUEUE_ENABLE"])
        self.factory()
        self.assertIn("mindspeed", self.output("import", self.script("USE_MCA=1 llamafactory-cli train job.yaml")))

    def test_a_deepspeed_config(self):
        zero = {"stage": 3, "sub_group_size": 1e8, "stage3_max_reuse_distance": 2e9, "zero_quantized_weights": True}
        config = self.config(zero_optimization=zero, steps_per_print=5, flops_profiler={"enabled": True})
        memory = self.document("import", *config)["profile"]["memory"]
        self.assertEqual((memory["update_elements"], memory["reuse_elements"]), (10**8, 2 * 10**9))
        listed = self.left_out(*config)
        self.assertEqual(len(listed), 1)
        self.assertIn("shorter", listed["zero_quantized_weights"])
        typo = self.config(zero_optimization={"stgae": 3})
        self.assert_one_error(shardlab("import", *typo), "did you mean stage?", "--ignore stgae")
        self.assert_one_error(shardlab("import", *self.config(amp={"enabled": True})), "--ignore amp")

    def test_a_file_decides_the_fused_update_only_where_it_says(self):
        def fused(*words):
            return self.document("import", *words)["plan"].get("fuse_update")

        self.assertIsNone(fused(self.factory()))
        self.assertIs(fused(self.factory(optim="adamw_torch")), False)
        self.assertIs(fused(self.factory(optim="adamw_torch_fused")), True)
        self.assertIs(fused(*self.config(optimizer={"type": "AdamW"})), True)
        self.assertIs(fused(*self.config(optimizer={"type": "Adam", "params": {"torch_adam": True}})), False)
        self.assertIs(fused(self.factory(optim="adamw_torch", deepspeed={"optimizer": {"type": "AdamW"}})), True)

    def test_which_jobs_train_wholly_in_bf16(self):
        def state(*words):
            precision = self.document("import", *words)["precision"]
            return precision.get("master", True), precision.get("grad_dtype", "same")

        full = f"{SWIFT} --tuner_type full"
        self.assertEqual(state(self.script(full)), (False, "same"))
        self.assertEqual(state(self.script(full), "--zero", "2"), (True, "same"))
        self.assertEqual(state(self.script(f"{full} --deepspeed zero2")), (True, "same"))
        self.assertEqual(state(self.script(SWIFT)), (True, "fp32"))
        self.assertEqual(state(self.factory(finetuning_type="full")), (True, "fp32"))
        self.assertEqual(state(self.factory(finetuning_type="full", pure_bf16=True)), (False, "same"))
        plain = self.script(f"python {TRAINER} --bf16")
        self.assertEqual(state(plain), (False, "same"))
        self.assertEqual(state(plain, "--set", "plan.software_year=2024"), (True, "fp32"))

    def test_llamafactory_loads_what_trains_in_fp32(self):
        def dtype(**options):
            return self.document("import", self.factory(deepspeed=ZERO2, **options))["load"].get("dtype")

        self.assertEqual(dtype(finetuning_type="full"), "fp32")
        self.assertIsNone(dtype(finetuning_type="full", pure_bf16=True))
        self.assertIsNone(dtype())

    def test_what_adapters_and_the_head_save(self):
        def memory(*words):
            return self.document("import", *words).get("profile", {}).get("memory", {})

        self.assertEqual(
            memory(self.factory(deepspeed={"zero_optimization": {"stage": 2}})), {"copies_adapter_inputs": False}
        )
        self.assertEqual(memory(self.factory(deepspeed={"zero_optimization": {"stage": 3}})), {})
        self.assertEqual(memory(self.script(SWIFT)), {"skips_prompt_logits": True})
        self.assertEqual(memory(self.script(f"{SWIFT} --use_logits_to_keep false")), {})

    def test_padded_samples_have_unknown_lengths(self):
        def unknown(job):
            return self.document("import", job)["train"].get("lengths_unknown", False)

        self.assertTrue(unknown(self.factory()))
        self.assertFalse(unknown(self.factory(neat_packing=True)))
        self.assertFalse(unknown(self.script(f"python {TRAINER}")))
        self.assertEqual(self.left_out(self.script(f"{SWIFT} --padding_free true")), {})
        flat = self.script(f"{SWIFT} --padding_free true --per_device_train_batch_size 2")
        self.assertEqual(self.left_out(flat), {})  # samples at their longest have no padding
        ragged = self.document("estimate", flat, "--set", "train.lengths=[100, 300]")
        self.assertIn("--padding_free", [each["setting"] for each in ragged["unmodelled"]])

    def test_activation_checkpointing(self):
        launch = f"python {TRAINER} --activation_checkpointing"
        self.assertEqual(self.document("import", self.script(launch))["plan"]["recompute"], "full")
        some = self.script(launch + " --activation_checkpointing_kwargs '{\"every_n_layers\": 5}'")
        self.assertEqual(self.document("import", some)["plan"]["recompute_layers"], 5)  # 0, 5, 10, 15 and 20 of 24

    def test_trls_defaults(self):
        job = self.document("import", self.script("trl sft --model_name_or_path Qwen/Qwen2.5-0.5B --dataset_name mine"))
        self.assertEqual(
            [job["precision"]["dtype"], job["plan"]["recompute"], job["train"]["seq"]], ["bf16", "full", 1024]
        )

    def test_the_count_of_cards(self):
        def cards(launch):
            return self.document("import", self.script(launch))["cluster"]["cards"]

        self.assertEqual(cards(f"torchrun {TRAINER}"), 1)
        self.assertEqual(cards(f"CUDA_VISIBLE_DEVICES=0,1,2 deepspeed {TRAINER}"), 3)
        self.assertEqual(cards(f"NNODES=4 NPROC_PER_NODE=2 {SWIFT}"), 8)
        for launch, cause in (
            (f"NNODES=4 {SWIFT}", "the cards of a node"),
            (f"NNODES=$WORLD_SIZE {SWIFT}", "$WORLD_SIZE"),
            (f"torchrun $LAUNCH {TRAINER}", "$LAUNCH"),
            (f"CUDA_VISIBLE_DEVICES=0,1,2,3 NPROC_PER_NODE=2 {SWIFT}", "device_map"),
            (f"CUDA_VISIBLE_DEVICES=0,1 {SWIFT}", "device_map"),
        ):
            self.assert_one_error(shardlab("import", self.script(launch)), cause)

    def test_a_missing_source_may_hold_the_cards(self):
        self.assert_one_error(
            shardlab("import", self.script(f"source conf/job.sh\n{SWIFT}")), "job.sh", "NPROC_PER_NODE"
        )
        self.assertIn("not found", self.warnings(self.script(f"source conf/job.sh\nNPROC_PER_NODE=2 {SWIFT}")))
        launch = f"source conf/job.sh\nNPROC_PER_NODE=2 {SWIFT} --per_device_train_batch_size ${{SIZE:-1}}"
        self.assert_one_error(shardlab("import", self.script(launch)), "$SIZE")

    def test_only_llama_factory_and_deepspeed_widen_what_trains_beside_lora(self):
        def has_master(*words):
            return self.document("import", *words)["precision"].get("also_train_master", True)

        swift = self.script(f"{SWIFT} --modules_to_save embed_tokens lm_head")
        self.assertFalse(has_master(swift))
        self.assertTrue(has_master(swift, "--zero", "2"))
        self.assertTrue(has_master(self.factory(finetuning_type="lora", additional_target="lm_head")))

    def test_accelerate_wraps_nothing_unless_it_is_told_to(self):
        config = FSDP % "FULL_SHARD"
        self.assertEqual(self.left_out(self.factory(), self.write("a.yaml", config)), {})
        silent = self.write("a.yaml", config.replace(", fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP", ""))
        self.assert_one_error(shardlab("estimate", self.factory(), silent), "fsdp_auto_wrap_policy", "whole model")

    def test_fsdp_has_two_versions(self):
        first, second, third = (FSDP % f"FULL_SHARD, fsdp_version: {version}" for version in (1, 2, 3))
        for config in (first, second):
            self.assertEqual(self.left_out(self.factory(), self.write("a.yaml", config)), {})
        self.assert_one_error(shardlab("import", self.factory(), self.write("a.yaml", third)), "versions 1 and 2")

    def test_a_search_leaves_fsdp_s_way_of_loading(self):
        job = [self.factory(finetuning_type="full"), self.write("a.yaml", FSDP % "FULL_SHARD")]
        self.assertNotIn("load.weights", self.output("plan", *job, "--model", "qwen2.5-0.5b", "--emit", "llamafactory"))

    def test_fsdp_in_each_of_its_spellings(self):
        def layout(*words):
            job = self.document("import", *words)
            self.assertTrue(job["profile"]["memory"]["fp32_shards"])
            return [job["cluster"]["cards"], *pick(job["plan"], "zero", "recompute")]

        self.write("f.json", json.dumps({"fsdp": "full_shard", "fsdp_config": {"activation_checkpointing": True}}))
        swift = f"NPROC_PER_NODE=2 {SWIFT} --gradient_checkpointing false --fsdp"
        self.assertEqual(layout(self.script(f"{swift} f.json")), [2, 3, "full"])
        self.assert_one_error(shardlab("import", self.script(f"{swift} gone.json")), "gone.json", "no such file")
        self.assertEqual(layout(self.factory(), self.write("a.yaml", FSDP % "FULL_SHARD")), [4, 3, "full"])
        self.write("a.yaml", FSDP % "SHARD_GRAD_OP")
        self.assertEqual(layout(self.script(f"accelerate launch --config_file a.yaml {TRAINER}")), [4, 2, "none"])
        self.assertEqual(
            layout(self.script(f"accelerate launch --use_fsdp --num_processes 2 {TRAINER}")), [2, 3, "none"]
        )
        untyped = self.write("a.yaml", FSDP.replace("distributed_type: FSDP\n", "") % "FULL_SHARD")
        self.assert_one_error(shardlab("import", self.factory(), untyped), "no distributed_type")
        missing = self.script(f"accelerate launch --config_file gone.yaml {TRAINER}")
        self.assert_one_error(shardlab("import", missing), "--ignore config_file")

    def test_a_format_that_is_not_read_is_named(self):
        for name, text, trainer in (
            ("a.yml", "base_model: Qwen/Qwen3-8B\ngradient_accumulation_steps: 4\nbf16: true\n", "axolotl"),
            ("a.toml", '[model]\nname = "llama3"\n', "torchtitan"),
            ("a.sh", "python3 -m verl.trainer.main_ppo data.train_batch_size=8\n", "verl"),
        ):
            self.assert_one_error(shardlab("estimate", self.write(name, text)), trainer, "are not read")

    def test_a_relative_of_a_preset_keeps_its_own_keys(self):
        def parameters(model):
            return self.document("estimate", "--model", model, "--zero", "3", "--cards", "64")["parameters"]

        more = parameters("mistralai/Mixtral-8x22B-Instruct-v0.1") - parameters("mixtral-8x22b")
        self.assertEqual(more, 2 * (32768 - 32000) * 6144)
        self.assertEqual(parameters("deepseek-ai/DeepSeek-R1-Distill-Qwen-7B"), parameters("qwen2.5-7b"))
