"""Each framework's own files give the job that the framework would run."""

import re

from binary import shardlab
from job_files import JOBS, MINDFORMERS, JobFilesTest

LONGCAT = """torchrun --nproc_per_node 8 pretrain_gpt.py \\
  --spec mindspeed_llm.tasks.models.spec.longcat_spec layer_spec \\
  --num-layers 4 --hidden-size 256 --ffn-hidden-size 512 --moe-ffn-hidden-size 64 --num-attention-heads 4 \\
  --multi-latent-attention --qk-layernorm --kv-lora-rank 32 --q-lora-rank 48 --qk-head-dim 16 --v-head-dim 16 \\
  --qk-pos-emb-head-dim 8 --num-experts 16 --num-zero-experts 8 --moe-router-topk 6 --swiglu --use-flash-attn \\
  --normalization RMSNorm --position-embedding-type rope --disable-bias-linear --mla-fa-without-pad --bf16 \\
  --untie-embeddings-and-output-weights --padded-vocab-size 1000 --seq-length 128 --max-position-embeddings 128 \\
  --micro-batch-size 1 --global-batch-size 16 --pipeline-model-parallel-size 2 --moe-grouped-gemm
"""


def settings_left_out(estimate):
    return [each["setting"] for each in estimate["unmodelled"]]


class MegatronBackEnds(JobFilesTest):
    def test_megatron_swift_has_its_own_defaults(self):
        found = self.estimate(self.save({"job.sh": "NPROC_PER_NODE=8 megatron sft --model Qwen/Qwen3-1.7B\n"}))
        self.assert_keys(found, plan__zero=1, plan__recompute="selective", plan__framework="mindspeed")
        self.assert_keys(found, train__global_batch=16, train__lr=1e-5, train__lora=None, precision__dtype="bf16")

    def test_its_plan_is_read(self):
        found = self.estimate(self.job("Megatron-SWIFT", "--micro_batch_size 1", "--micro_batch_size 2"))
        self.assert_keys(found, plan__pp=2, plan__ep=8, plan__micro_batch=2, plan__recompute="full", plan__etp=1)
        self.assert_keys(found, plan__dispatcher="alltoall", train__batching="pack", train__seq=4096)
        self.assert_keys(found, cluster__card="ascend-910c", cluster__cards=16, train__global_batch=64)

    def test_the_layers_of_its_stages_follow_the_model(self):
        file = self.job("Megatron-SWIFT", "--lr 1e-5", "--decoder_last_pipeline_num_layers 20")
        self.assert_keys(self.estimate(file), plan__stage_layers=[28, 20])

    def test_a_switch_that_is_false_is_off(self):
        file = self.job("Megatron-SWIFT", "--lr 1e-5", "--use_distributed_optimizer False --moe_grouped_gemm false")
        self.assert_keys(self.estimate(file), plan__zero=0, plan__grouped_gemm=False)

    def test_lora_takes_megatrons_names(self):
        script = "megatron sft --model Qwen/Qwen3-1.7B --tuner_type lora --target_modules linear_qkv linear_proj\n"
        found = self.estimate(self.save({"job.sh": script}))
        self.assertEqual(sorted(found["job"]["train"]["lora"]["targets"]), ["k", "out", "q", "v"])
        self.assertIsNone(found["launch_fault"])

    def test_a_pack_of_pairs_holds_both_sides(self):
        found = self.estimate(self.job("Megatron-SWIFT", "megatron sft", "megatron rlhf --rlhf_type dpo"), "--nodes 2")
        self.assert_keys(found, train__objective="dpo", train__seq=2048)

    def test_what_is_not_modelled_is_refused(self):
        self.assert_refused(self.job("Megatron-SWIFT", "megatron sft", "megatron rlhf --rlhf_type grpo"), "", "GRPO")
        self.assert_refused(self.job("Megatron-SWIFT", "--lr ", "--num_layers "), "", "num_layers", "unfamiliar")
        self.assert_refused(self.job("Megatron-SWIFT", "--lr 1e-5", "--deepspeed zero3"), "", "runs on Megatron")

    def test_llamafactory_counts_its_replicas(self):
        found = self.estimate(self.job("LLaMA-Factory on Megatron"))
        self.assert_keys(found, plan__tp=2, plan__pp=2, plan__sp=True, plan__zero=1, plan__recompute="none")
        self.assert_keys(found, train__global_batch=2 * 8, plan__framework="mindspeed")

    def test_longcat_has_the_weights_of_its_double_layers(self):
        found = self.estimate(self.save({"job.sh": LONGCAT}))
        attention = 256 * 48 + 48 + 48 * 4 * 24 + 256 * 40 + 32 + 32 * 4 * 32 + 4 * 16 * 256
        layer = 2 * (attention + 3 * 256 * 512 + 2 * 256) + 16 * (3 * 256 * 64 + 256)
        self.assertEqual(found["parameters"], 4 * layer + 2 * 1000 * 256 + 256)
        self.assert_keys(found, model__top_k=4)

    def test_an_edit_keeps_longcats_layers_whole(self):
        file = self.save({"job.sh": LONGCAT})
        edited = self.output("import", file, "--emit", "job", "--vpp", "2")
        self.assertRegex(edited, r"--num-layers 4\s")
        self.assertRegex(edited, r"--num-layers-per-virtual-pipeline-stage 1\s")
        self.assert_one_error(shardlab("import", file, "--emit", "job", "--stage-layers", "3,5"), "two halves")


class Fsdp2(JobFilesTest):
    def test_the_command_wins_over_mindspeed_llms_file(self):
        found = self.estimate(self.job("MindSpeed-LLM"))
        self.assert_keys(found, plan__framework="fsdp2", plan__zero=3, plan__ep=4, plan__recompute="full")
        self.assert_keys(found, plan__micro_batch=2, train__global_batch=2 * 3 * 16, train__seq=1024)
        self.assert_keys(found, plan__grouped_gemm=True, cluster__card="ascend-910c")

    def test_a_smaller_fsdp_size_is_a_shard_group(self):
        self.assert_keys(self.estimate(self.job("MindSpeed-LLM", "NNODES=1", "NNODES=2")), plan__shard_group=16)

    def test_only_the_listed_layers_are_recomputed(self):
        self.assert_keys(
            self.estimate(self.job("MindSpeed-MM FSDP2", "layers.{*}", "layers.{2-11}")), plan__recompute_layers=10
        )
        self.assert_refused(self.job("MindSpeed-MM FSDP2", "layers.{*}", "layers.{*}.mlp"), "", "only parts")

    def test_pre_training_may_pack(self):
        found = self.estimate(self.job("MindSpeed-LLM", "data:\n", "data:\n  packing: true\n"))
        self.assert_keys(found, train__batching="pack")
        self.assert_refused(self.job("MindSpeed-LLM", "stage: pt", "stage: dpo"), "", "pt or sft")

    def test_lora_targets_may_be_paths(self):
        lora = 'training:\n  lora: {enable: true, target_modules: ["model.language_model.layers.{*}.mlp.up_proj"]}\n'
        self.assert_keys(
            self.estimate(self.job("MindSpeed-MM FSDP2", "training:\n", lora)), train__lora__targets=["up"]
        )

    def test_v1_lacks_the_trainers_options(self):
        self.assert_refused(self.job("v1", "global_batch_size", "gradient_accumulation_steps"), "", "global_batch_size")

    def test_a_missing_file_is_named(self):
        self.assert_refused(self.job("MindSpeed-LLM", "conf/llm.yaml", "conf/gone.yaml"), "", "conf/gone.yaml")

    def test_mindspeed_mm_takes_a_placeholder_from_its_files_name(self):
        found = self.estimate(self.job("MindSpeed-MM FSDP2"))
        self.assertEqual(found["parameters"], self.document("estimate", "--model", "qwen3.5-4b")["parameters"])
        self.assert_keys(found, plan__loss_chunk=1024, plan__recompute="full", train__global_batch=2 * 4 * 8)
        self.assertEqual(sorted(found["job"]["train"]["freeze"]), ["projector", "vision"])
        self.assertIn("qwen3_5_4B_config.yaml", " ".join(found["notes"]))

    def test_a_model_that_we_lack_is_named(self):
        self.assert_refused(self.job("MindSpeed-MM FSDP2", "model_id: qwen3_5", "model_id: bagel"), "", "bagel")

    def test_llamafactory_v1(self):
        found = self.estimate(self.job("v1"))
        self.assert_keys(found, plan__framework="fsdp2", plan__zero=3, plan__recompute="full", plan__micro_batch=2)
        self.assert_keys(found, train__global_batch=64, train__lora__rank=16, train__lora__alpha=16, train__lr=1e-4)

    def test_a_plugin_needs_its_name(self):
        self.assert_refused(self.job("v1", "  name: lora\n", "  lora_alpha: 8\n"), "", "peft_config", "has no name")

    def test_v1s_kernels_may_be_named_one_by_one(self):
        def with_kernels(names):
            plugin = f"kernel_config:\n  name: {names}" if names else ""
            file = self.job("v1", "model_class: llm", f"enable_activation_checkpointing: false\n{plugin}")
            return self.estimate(file)

        plain, whole, part = with_kernels(""), with_kernels("auto"), with_kernels("npu_fused_swiglu")
        self.assertLess(whole["step_s"], plain["step_s"])
        self.assert_alike(with_kernels("npu_fused_rope, npu_fused_rmsnorm,npu_fused_swiglu"), whole)
        self.assertLess(part["memory_bytes"]["activations"], plain["memory_bytes"]["activations"])
        self.assertIn("kernel_config.name", settings_left_out(part))

    def test_v1s_meshes_count_the_cards(self):
        for mesh in ("dp_size: 4", "mp_shard_size: 2\nmp_replicate_size: 2"):
            file = self.job("v1", "model_class: llm", mesh)
            self.assert_keys(self.estimate(file), cluster__cards=4)
            self.output("import", file, "--write", "--cards", "8")
            self.assert_keys(self.estimate(file), cluster__cards=8)
            script = {
                "job.sh": "USE_V1=1 NPROC_PER_NODE=2 llamafactory-cli sft job.yaml\n",
                "job.yaml": file.read_text(),
            }
            self.assert_refused(self.save(script), "", mesh.split(":")[0])

    def test_the_command_gives_v1_its_objective(self):
        files = {"job.sh": "USE_V1=1 llamafactory-cli dpo job.yaml\n", **JOBS["v1"][0]}
        self.assert_keys(self.estimate(self.save(files)), train__objective="dpo")

    def test_a_comment_may_name_accelerates_config(self):
        job = "model_name_or_path: Qwen/Qwen3-8B\nstage: sft\nfinetuning_type: full\nbf16: true\n"
        job += "per_device_train_batch_size: 1\n"
        config = (
            "distributed_type: FSDP\nnum_processes: 2\nfsdp_config:\n  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP\n"
        )
        comment = "# accelerate launch \\\n#   --config_file acc.yaml src/train.py a_fsdp.yaml\n"
        found = self.estimate(self.save({"a_fsdp.yaml": comment + job, "acc.yaml": config}))
        self.assert_keys(found, plan__zero=3, cluster__cards=8)
        self.assertTrue(found["fits"])
        self.assert_refused(self.save({"a_fsdp.yaml": job}), "", "accelerate's config")


class VisionLanguage(JobFilesTest):
    def test_mindspeed_mm_reads_the_json_beside_its_script(self):
        found = self.estimate(self.job("MindSpeed-MM"))
        self.assertEqual(found["parameters"], self.document("estimate", "--model", "qwen2.5-vl-3b")["parameters"])
        self.assert_keys(found, plan__stage_layers=[16, 20], train__seq=2048, train__tiles=3, train__freeze=["vision"])
        self.assert_keys(found, model__vision__window=64, model__vision__full_every=8)

    def test_recompute_comes_from_the_json_alone(self):
        found = self.estimate(self.job("MindSpeed-MM", "--bf16", "--bf16 --recompute-granularity full"))
        self.assert_keys(found, plan__recompute="none")
        self.assertIn("has no effect", " ".join(found["notes"]))

    def test_qwen3_vl_under_fsdp2_is_its_hugging_face_model_and_always_recomputes(self):
        job = """gpt_args: {micro_batch_size: 1, global_batch_size: 8, seq_length: 1024, use_torch_fsdp2: true}
model:
  model_id: qwen3_vl
  init_from_hf_path: ./hf/Qwen3-VL-2B-Instruct
  text_decoder: {model_id: qwen3lm, num_layers: 3, hidden_size: 999}
"""
        found = self.estimate(self.save({"job.yaml": job}))
        self.assertEqual(found["parameters"], self.document("estimate", "--model", "qwen3-vl-2b")["parameters"])
        self.assert_keys(found, plan__recompute="full", plan__zero=3, plan__framework="fsdp2")

    def test_internvls_larger_tiles_have_more_patches(self):
        found = self.estimate(self.job("InternVL", "--bf16", "--force_image_size 896 --bf16"), "--nodes 1")
        self.assert_keys(found, model__vision__patches=4096, train__tiles=3)

    def test_a_part_alone_asks_for_the_script(self):
        self.assert_refused(self.job("MindSpeed-MM").parent / "conf/model.json", "", "pass the job's script")

    def test_internvls_tiles_and_packs(self):
        self.assert_keys(self.estimate(self.job("InternVL"), "--nodes 1"), train__tiles=7, train__seq=4096)
        packs = "--use_packed_ds True --max_packed_tokens 8192 --num_images_expected 24 --bf16"
        found = self.estimate(self.job("InternVL", "--bf16", packs), "--nodes 1")
        self.assert_keys(found, train__tiles=24, train__seq=8192, train__batching="pack")

    def test_known_lengths_leave_the_tiles_to_the_user(self):
        found = self.estimate(self.job("InternVL"), "--nodes 1 --set train.lengths=[600]")
        self.assert_keys(found, train__tiles=None)
        self.assertIn("--max_dynamic_patch", settings_left_out(found))

    def test_internvl_joins_a_tower_to_a_language_model(self):
        parts = "--llm_path ./w/Qwen3-1.7B --vision_path ./w/InternViT-300M-448px-V2_5"
        file = self.job("InternVL", "--model_name_or_path OpenGVLab/InternVL3_5-2B-Pretrained", parts)
        whole = self.estimate(self.job("InternVL"), "--nodes 1")["parameters"]
        self.assertEqual(self.estimate(file, "--nodes 1")["parameters"], whole - 151936 * 2048)  # its head is tied


class MindFormers(JobFilesTest):
    def test_a_schedule_that_we_lack_is_listed(self):
        for schedule, listed in [("CosineWithWarmUpLR", False), ("WarmUpStableDecayLR", True)]:
            file = self.save({"job.yaml": f"{MINDFORMERS}lr_schedule:\n  type: {schedule}\n"})
            self.assertEqual("lr_schedule.type" in settings_left_out(self.estimate(file)), listed, schedule)

    def test_the_whole_job_is_read(self):
        found = self.estimate(self.job("MindFormers"))
        self.assertEqual(found["parameters"], self.document("estimate", "--model", "qwen2.5-7b")["parameters"])
        self.assert_keys(found, plan__tp=2, plan__pp=2, plan__sp=True, plan__zero=1, plan__stage_layers=[15, 13])
        self.assert_keys(found, plan__recompute_layers=[8, 2], cluster__cards=8, train__global_batch=32)
        self.assert_keys(found, plan__framework="mindformers", precision__grad_dtype="fp32")

    def test_each_stage_recomputes_its_own_count(self):
        both, first, none = (self.estimate(self.job("MindFormers", "[8, 2]", n)) for n in ("[8, 8]", "[8, 0]", "false"))
        self.assertLess(none["step_s"], first["step_s"])
        peaks = [each["memory_bytes"]["peak_allocated"] for each in (both, first, none)]
        self.assertEqual(peaks, sorted(set(peaks)))

    def test_without_a_pipeline_only_accumulation_counts(self):
        text = MINDFORMERS.replace("pipeline_stage: 2", "pipeline_stage: 1").replace("[8, 2]", "true")
        found = self.estimate(self.save({"job.yaml": text.replace("[1, -1]", "0")}))
        self.assert_keys(found, train__global_batch=2, plan__zero=3, cluster__cards=4)

    def test_a_width_comes_from_its_multiplier(self):
        text = MINDFORMERS.replace("intermediate_size: 18944", "ffn_dim_multiplier: 1.3").replace("3584", "8192")
        self.assert_keys(self.estimate(self.save({"job.yaml": text.replace("s: 28", "s: 32")})), model__ffn=28672)

    def test_its_launcher_is_followed(self):
        script = 'bash scripts/msrun_launcher.sh "run_mindformer.py --config job.yaml --batch_size 2" 8\n'
        found = self.estimate(self.save({"job.sh": script, "job.yaml": MINDFORMERS}))
        self.assert_keys(found, plan__micro_batch=2, train__global_batch=64)

    def test_a_limit_on_its_memory_can_refuse_the_verdict(self):
        for limit, status in (("59GB", 0), ("20GB", 2)):
            file = self.save({"job.yaml": f"{MINDFORMERS}context:\n  max_device_memory: {limit}\n"})
            self.assertEqual(shardlab("estimate", file).returncode, status)

    def test_bad_files_name_their_fault(self):
        self.assert_refused(self.job("MindFormers", "[8, 2]", "[8, 2, 1]"), "", "each of 2 stages")
        self.assert_refused(self.job("MindFormers", "use_parallel: true", "use_parallel: false"), "", "as 1")
        self.assert_refused(self.job("MindFormers", "parallel_mode: 1", "parallel_mode: 0"), "", "model_parallel as 1")
        self.assert_refused(self.job("MindFormers", "LlamaConfig", "BloomConfig"), "", "BloomConfig")
        self.assert_refused(self.job("MindFormers", "run_mode: finetune", "run_mode: predict"), "", "does not train")
        self.assert_refused(self.job("MindFormers", "run_mode: finetune", "run_mode: finetun"), "", "finetune")


class AsPeopleSaveThem(JobFilesTest):
    def test_every_kind_gives_the_clean_files_answer(self):
        def commented(name, text):
            return text if name.endswith(".json") else f"# 我的任务\n\n{text}\n\n# the end\n"

        def other_case(name, text):
            return (
                text if name.endswith(".json") else re.sub(r"\b(true|True)\b", "TRUE", text).replace("Qwen3", "qwen3")
            )

        def from_windows(_, text):
            return "\ufeff" + text.replace("\n", "\r\n")

        for kind, (files, options) in JOBS.items():
            clean = self.estimate(self.save(files), options)
            for change in (commented, other_case, from_windows):
                with self.subTest(kind=kind, change=change.__name__):
                    file = self.save({name: change(name, text) for name, text in files.items()})
                    self.assert_alike(self.estimate(file, options), clean)


class MistypedWords(JobFilesTest):
    """The framework would stop at these, and each would otherwise pass for the option's other value."""

    def test_in_megatrons_options(self):
        for option, typed, meant in [
            ("--moe_token_dispatcher_type", "algather", "allgather"),
            ("--moe_router_load_balancing_type", "aux_los", "aux_loss"),
            ("--attention_backend", "unfusd", "unfused"),
        ]:
            with self.subTest(option):
                script = f"NPROC_PER_NODE=8 megatron sft --model Qwen/Qwen3-30B-A3B {option} "
                self.assert_refused(self.save({"job.sh": script + typed}), "--card a100-80g", f"did you mean {meant}?")

    def test_in_other_jobs(self):
        for kind, old, new, meant in [
            ("v1", "model_class: llm", "kernel_config: {name: 'auto, liger_kernal'}", "liger_kernel"),
            ("v1", "model_class: llm", "optim_config: {name: moon}", "muon"),
            ("v1", "model_class: llm", "init_config: {name: init_on_defalt}", "init_on_default"),
            ("v1", "model_class: llm", "batching_strategy: normall", "normal"),
            ("v1", "name: fsdp2", "name: fsdp3", "fsdp2"),
            ("MindSpeed-MM", "huggingface", "hugingface", "huggingface"),
            ("MindSpeed-MM", "--normalization RMSNorm", "--normalization RMSNrm", "RMSNorm"),
        ]:
            with self.subTest(new):
                self.assert_refused(self.job(kind, old, new), "", f"did you mean {meant}?")

    def test_in_accelerates_config(self):
        for settings, message in [
            ("FSDP\nfsdp_config: {fsdp_offload_params: flase}", "expected true or false"),
            ("FSDP\nfsdp_config: {fsdp_sharding_strategy: SHARD_GRAD_OPT}", "did you mean shard_grad_op?"),
            ("DEEPSPEED\ndeepspeed_config: {offload_optimizer_device: non}", "expected cpu or nvme"),
        ]:
            with self.subTest(settings):
                file = self.save({"accelerate.yaml": f"distributed_type: {settings}\n"})
                self.assert_refused(file, "--model qwen3-4b", message)

    def test_another_letter_case_is_the_same_word(self):
        def with_dispatcher(word):
            return self.estimate(self.job("Megatron-SWIFT", "--lr 1e-5", f"--moe_token_dispatcher_type {word}"))

        self.assert_keys(with_dispatcher("AllGather"), plan__dispatcher="allgather")


class Unread(JobFilesTest):
    def test_each_refusal_gives_a_command_that_works(self):
        for trainer, name, text, wanted in (
            ("axolotl", "a.yml", "base_model: Qwen/Qwen3-8B\nsequence_len: 512\nlora_r: 4\n", "rank: 4"),
            (
                "torchtitan",
                "t.toml",
                '[model]\nname = "llama3"\nflavor = "8B"\n[training]\nseq_len = 512\n',
                "seq: 512",
            ),
            (
                "verl",
                "v.sh",
                "python -m verl.trainer.main_ppo actor_rollout_ref.model.path=Qwen/Qwen3-4B\n",
                "Qwen3-4B",
            ),
        ):
            with self.subTest(trainer):
                done = shardlab("estimate", self.save({name: text}))
                self.assert_one_error(done, f"job of {trainer}")
                self.assertIn(wanted, self.output(*done.stderr.split(": shardlab ")[1].split()))

    def test_a_script_that_gives_up_is_quoted(self):
        guard = 'if [[ -z $WORKSPACE ]]; then\n  echo "Please set WORKSPACE."\n  exit 1\nfi\n'
        file = self.save({"job.sh": guard + JOBS["ms-swift"][0]["job.sh"]})
        self.assert_refused(file, "", "job.sh:3: the script exits", "Please set WORKSPACE.")
        self.assert_keys(self.estimate(file, "--set script.WORKSPACE=/data"), cluster__cards=4)

    def test_a_model_that_listens_is_refused_for_that(self):
        self.assert_refused(self.job("ms-swift", "Qwen3-4B", "Qwen2.5-Omni-7B"), "", "an audio tower")
