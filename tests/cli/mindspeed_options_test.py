"""MindSpeed's own options go from a script to the plan, back into a script, and into the search."""

from binary import BinaryTest, figures, shardlab

SCRIPT = """torchrun --nproc_per_node 8 pretrain_gpt.py --num-layers 8 --hidden-size 1024 --ffn-hidden-size 2048 \\
  --num-attention-heads 8 --swiglu --normalization RMSNorm --position-embedding-type rope --disable-bias-linear \\
  --padded-vocab-size 4096 --seq-length 4096 --micro-batch-size 1 --global-batch-size 16 --bf16 --train-iters 9 \\
  --use-distributed-optimizer --use-flash-attn --use-fused-rmsnorm --attention-dropout 0 --eval-iters 0 {}
"""
CHUNKS = "--pipeline-model-parallel-size 2 --num-layers-per-virtual-pipeline-stage"
CONTEXT = "--context-parallel-size 4"
EXPERTS = "--num-experts 8 --expert-model-parallel-size 4"
TENSOR = "--tensor-model-parallel-size 2 --sequence-parallel"
BLOCK = "--recompute-granularity full --recompute-method block --recompute-num-layers"
FUSED_COC = "--use-ascend-coc --coc-fused-kernel"
CHUNKED = "--loss-compute-mode chunk"
GATHERED = f"{CONTEXT} --context-parallel-algo kvallgather_cp_algo"
CASES = {
    "--reuse-fp32-param": {"plan.reuse_fp32_param": True},
    "--o2-optimizer": {"precision.moment_dtype": "bf16"},
    "--swap-optimizer --swap-optimizer-times 4": {"plan.offload": ["optimizer"], "profile.memory.swap_batches": 4},
    "--swap-attention": {"plan.swap_attention": True},
    "--swap-attention --recompute-num-layers 3": {"plan.swap_attention": True, "plan.recompute_mlp": 3},
    f"--swap-attention {BLOCK} 2": {"plan.swap_attention": 2, "plan.recompute_mlp": 2, "plan.recompute": "none"},
    f"--recompute-activation-function {BLOCK} 2": {"plan.recompute_activation": True, "plan.recompute_layers": 2},
    f"{CHUNKS} 2 --recompute-norm --recompute-norm-num-layers 1": {"plan.recompute_norm": 2},
    "--recompute-activation-function --recompute-num-layers 3": {"plan.recompute_activation": 5},
    f"{CHUNKS} 1 --recompute-in-advance {BLOCK} 1": {"plan.recompute_in_advance": True, "plan.recompute": "full"},
    f"{CHUNKED} --untie-embeddings-and-output-weights": {"plan.loss_chunk": 1024},
    f"{TENSOR} --use-ascend-coc --coc-parallel-num 8": {"plan.overlap_tp": True, "plan.overlap_pieces": 8},
    f"{CONTEXT} --cp-window-size 2": {"plan.cp_window": 2, "plan.cp_duplex": False},
    f"{CONTEXT} --attention-mask-type general --use-cp-send-recv-overlap": {"plan.cp_mask": "general"},
    f"{CONTEXT} --context-parallel-algo hybrid_cp_algo --ulysses-degree-in-cp 2": {"plan.cp_style": "hybrid"},
    GATHERED: {"plan.cp_style": "allgather"},
    EXPERTS: {"plan.dispatcher": "allgather", "plan.grouped_gemm": False},
    f"{EXPERTS} --moe-token-dispatcher-type alltoall --moe-grouped-gemm --moe-permute-fusion": {
        "plan.dispatcher": "alltoall",
        "plan.grouped_gemm": True,
        "plan.fuse_permute": True,
    },
}


def value_at(job, key):
    for name in key.split("."):
        job = job.get(name, {})
    return job


class MindSpeedOptions(BinaryTest):
    def save(self, text, name="job.sh"):
        path = self.new_folder() / name
        path.write_text(text)
        return str(path)

    def test_each_is_read_and_written_back_into_its_own_script_and_a_new_one(self):
        for options, keys in CASES.items():
            with self.subTest(options):
                script = self.save(SCRIPT.format(options))
                estimate = self.document("estimate", script)
                self.assertEqual({key: value_at(estimate["job"], key) for key in keys}, keys)
                self.assertEqual((estimate["unmodelled"], estimate["launch_fault"]), ([], None))
                self.assertEqual(self.output("import", script, "--emit", "mindspeed"), SCRIPT.format(options))
                scenario = self.save(self.output("import", script), "job.yaml")
                new = self.save(self.output("import", scenario, "--emit", "mindspeed"))
                self.assertEqual(figures(self.document("estimate", new)), figures(estimate))

    def test_a_chunked_loss_is_off_under_tensor_parallelism(self):
        plain, asked = (self.save(SCRIPT.format(TENSOR + more)) for more in ("", " --loss-compute-mode chunk"))
        self.assertEqual(figures(self.document("estimate", asked)), figures(self.document("estimate", plain)))

    def test_what_mindspeed_would_stop_at_or_train_wrongly_cannot_be_launched(self):
        untied = f"{CHUNKED} --untie-embeddings-and-output-weights"
        ragged = ["--set=train.lengths.mean=900", "--set=train.batching=pad"]
        for options, words, cause in (
            (CHUNKED, [], "tied head"),
            (f"{untied} --loss-chunk-size 1000", [], "no multiple of the chunk"),
            (untied, ragged, "no multiple of the chunk"),
            ("--swap-optimizer --o2-optimizer", [], "--o2-optimizer"),
            (f"{GATHERED} --transformer-impl local", [], "--transformer-impl local"),
            (GATHERED, ragged, "ragged"),
            ("--use-ascend-mc2", [], "without tensor parallelism"),
            (f"{TENSOR} {FUSED_COC}", ["--card=atlas-350"], "--coc-fused-kernel on this card"),
            (FUSED_COC, ["--card=atlas-350"], "--coc-fused-kernel on this card"),
            (EXPERTS, ["--set=train.lora.rank=8"], "allgather dispatcher"),
        ):
            with self.subTest(options):
                self.assertIn(
                    cause, self.document("estimate", self.save(SCRIPT.format(options)), *words)["launch_fault"]
                )

    def test_a_new_script_that_gathers_keys_takes_transformer_engine(self):
        job = [
            "import",
            self.save("model: llama-2-7b", "job.yaml"),
            "--cp",
            "2",
            "--cp-style",
            "allgather",
            "--emit",
            "mindspeed",
        ]
        self.assertIn("--transformer-impl transformer_engine", self.output(*job))

    def test_a_swap_in_no_batches_is_refused(self):
        script = self.save(SCRIPT.format("--swap-optimizer --swap-optimizer-times 0"))
        self.assert_one_error(shardlab("estimate", script), "--swap-optimizer-times")

    def test_an_edit_adds_and_removes_them(self):
        script = self.save(SCRIPT.format("--reuse-fp32-param --no-gradient-accumulation-fusion"))
        keys = ["plan.reuse_fp32_param=false", "plan.recompute_norm=true", "plan.fuse_accumulation=true"]
        edited = self.output("import", script, *(f"--set={key}" for key in keys), "--emit", "mindspeed")
        self.assertEqual(set(edited.split()), set(SCRIPT.format("--recompute-norm").split()))

    def test_other_formats_refuse_them_and_nvidia_s_cards_do_without(self):
        job = ["import", "llama2-7b-zero3", "--set", "plan.loss_chunk=512", "--emit", "deepspeed"]
        self.assert_one_error(shardlab(*job), "cannot express a chunked loss")
        script = self.save(SCRIPT.format("--reuse-fp32-param"))
        done = shardlab("import", script, "--card", "a100-80g", "--emit", "megatron")
        self.assertNotIn("--reuse-fp32-param", done.stdout)
        self.assertIn("--reuse-fp32-param", done.stderr)

    def test_the_search_takes_them_where_they_spare_recompute(self):
        job = ["plan", "--model", "llama-2-7b", "--framework", "mindspeed", "--tp", "1", "--pp", "1", "--cp", "1"]
        job += ["--offload", "none", "--set", "cluster.hbm=66 GiB"]
        best = self.document(*job)["plans"][0]
        self.assertTrue(best["plan"]["reuse_fp32_param"])
        held = [f"--set=plan.{name}=false" for name in ("reuse_fp32_param", "recompute_activation", "recompute_norm")]
        self.assertLess(best["estimate"]["step_s"], self.document(*job, *held)["plans"][0]["estimate"]["step_s"])

    def test_the_search_sets_packing_beside_its_winner(self):
        job = ["plan", "--model", "llama-3.2-1b", "--cards", "2", "--set", "train.lengths={mean: 200, deviation: 150}"]
        result = self.document(*job, "--framework", "transformers")
        rates = [each["estimate"]["tokens_per_s_per_card"] for each in (result["plans"][0], result["packed"])]
        self.assertLess(*rates)

    def test_a_plan_says_when_a_long_run_s_cache_grows_into_the_margin(self):
        job = ["plan", "--model", "llama-3.2-1b", "--cards", "2", "--framework", "transformers"]
        self.assertNotIn("inside the margin", self.output(*job))
        self.assertIn("inside the margin", self.output(*job, "--set", "train.lengths={mean: 200, deviation: 150}"))
