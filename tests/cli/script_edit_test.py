"""A Megatron or MindSpeed script that comes out is the script that went in, with other plan options."""

import difflib
import random

from binary import ROOT, BinaryTest, figures, shardlab, start

SFT = """#!/bin/bash
export CUDA_DEVICE_MAX_CONNECTIONS=1
export PYTORCH_NPU_ALLOC_CONF=expandable_segments:True
NPUS_PER_NODE=8
NNODES=1
TP=1   # was --tensor-model-parallel-size 8
PP=2
MBS=2

GPT_ARGS="
    --tensor-model-parallel-size ${TP} \\
    --pipeline-model-parallel-size ${PP} \\
    --use-distributed-optimizer \\
    --use-flash-attn --use-fused-rmsnorm \\
    --num-layers 8 --hidden-size 512 --ffn-hidden-size 1024 --num-attention-heads 8 \\
    --swiglu --normalization RMSNorm --position-embedding-type rope --disable-bias-linear \\
    --padded-vocab-size 4096 --seq-length 256 --max-position-embeddings 8192 \\
    --micro-batch-size ${MBS} \\
    --global-batch-size 64 \\
    --attention-dropout 0.02 --hidden-dropout 0.05 --lr 1e-5 --min-lr 1e-7 --bf16
"
TUNE_ARGS="--stage sft --finetune --is-instruction-dataset --no-pad-to-seq-lengths"
torchrun --nproc_per_node $NPUS_PER_NODE --nnodes $NNODES posttrain_gpt.py $GPT_ARGS $TUNE_ARGS \\
    --lora-r 4 --lora-target-modules linear_qkv linear_fc2 --load "ckpt_mbs$MBS" \\
    --eval-iters 0 | tee "it's.log"
"""
EXAMPLE = ROOT / "examples/pretrain_llama2_13b.sh"
# Prints the words that the launcher gets, as bash makes them.
LAUNCHER = 'torchrun() { printf "%s\\n" "$@"; }; tee() { cat; }; source "$0"'


class ScriptEditTest(BinaryTest):
    def write(self, text, name="job.sh"):
        path = self.new_folder() / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return str(path)

    def emitted(self, text, *words, form="mindspeed"):
        with (self.new_folder() / "out").open("w+b") as out:
            done = shardlab("import", self.write(text), *words, "--emit", form, stdout=out)
            self.assertEqual(done.returncode, 0, done.stderr)
            out.seek(0)
            return out.read() if isinstance(text, bytes) else out.read().decode()

    def changes(self, text, *words, **options):
        lines = difflib.ndiff(text.splitlines(), self.emitted(text, *words, **options).splitlines())
        return sorted(line[0] + line[1:].strip() for line in lines if line[0] in "+-")

    def launched(self, text):
        done = start(["bash", "-c", LAUNCHER, self.write(text)])
        self.assertEqual((done.returncode, done.stderr), (0, ""), text)
        return " ".join(done.stdout.splitlines())

    def test_the_same_plan_gives_the_same_bytes(self):
        saved = b"\xef\xbb\xbf" + SFT.replace("\n", "\r\n").encode()
        for text in (SFT.encode(), saved, SFT.rstrip().encode()):
            self.assertEqual(self.emitted(text), text)
        example = EXAMPLE.read_bytes()
        self.assertEqual(self.emitted(example, "--card", "a100-80g", form="megatron"), example)

    def test_line_ends_stay(self):
        changed = self.emitted(SFT, "--vpp", "2", "--zero", "0")
        self.assertEqual(
            self.emitted(SFT.replace("\n", "\r\n").encode(), "--vpp", "2", "--zero", "0"),
            changed.replace("\n", "\r\n").encode(),
        )

    def test_a_variable_changes_if_it_serves_only_that_option(self):
        self.assertEqual(
            self.emitted(SFT, "--tp", "2", "--cards", "16"), SFT.replace("TP=1", "TP=2").replace("DES=1", "DES=2")
        )
        self.assertEqual(self.emitted(SFT, "--micro-batch", "4"), SFT.replace("${MBS}", "4"))
        self.assertEqual(self.emitted(SFT, "--set", "script.PP=4"), SFT.replace("PP=2", "PP=4"))

    def test_options_come_and_go_in_the_scripts_style(self):
        self.assertEqual(
            self.changes(SFT, "--vpp", "2", "--zero", "0"),
            ["+--num-layers-per-virtual-pipeline-stage 2 \\", "---use-distributed-optimizer \\"],
        )
        self.assertEqual(
            self.changes(
                EXAMPLE.read_text(), "--card", "a100-80g", "--vpp", "2", "--set", "plan.sp=false", form="megatron"
            ),
            ["+--num-layers-per-virtual-pipeline-stage 10", "---sequence-parallel"],
        )

    def test_more_cards_keep_the_batch(self):
        words = self.launched(self.emitted(EXAMPLE.read_text(), "--card", "a100-80g", "--cards", "64", form="megatron"))
        self.assertIn("--nnodes 8 ", words)
        self.assertIn("--global-batch-size 256 ", words)

    def test_every_way_to_write_an_option(self):
        rest = "--num-layers 4 --hidden-size 64 --num-attention-heads 4 --vocab-size 128 --seq-length 32"
        rest += " --micro-batch-size 1 --global-batch-size 8"
        run = f"torchrun --nproc_per_node 8 pretrain_gpt.py {rest}"
        tp, zero = "--tensor-model-parallel-size", "--use-distributed-optimizer"
        for text in (
            f"{run} {tp}=2 {zero}\n",
            f'A=("{tp}" "2" "{zero}")\n{run} "${{A[@]}}"\n',
            f'A=(\n  "{tp}=2" # why\n  {zero} # and why\n)\n{run} "${{A[@]}}"\n',
            f"A='{zero} {tp} 2'\n{run} $A\n",
            f'T=${{T:-2}}; U=$T\nA="{tp} "$U" {zero}"\neval "{run} $A"\n',
            f"if false; then A='{tp} 8'; else A='{tp} 2'; fi\n{run} $A \\\n  {zero}\n",
            f"{run} {tp} 1 {zero} {tp} $((1 + 1))\n",
        ):
            with self.subTest(text):
                changed = self.emitted(text, "--card", "a100-80g", "--tp", "4", "--sp", "--zero", "0", form="megatron")
                words = self.launched(changed).replace("=", " ")
                self.assertEqual(words.rsplit(tp, 1)[1].split()[0], "4")
                self.assertIn("--sequence-parallel", words.split())
                self.assertNotIn(zero, words)
                self.assertNotIn("  ", words)
                self.assertEqual(changed.count("why"), text.count("why"))

    def test_an_option_of_another_file_is_refused(self):
        script = self.write(SFT.replace("--use-distributed-optimizer", "$MORE").replace("MBS=2", "MBS=2; . more.sh"))
        (ROOT / script).with_name("more.sh").write_text("MORE=--use-distributed-optimizer\n")
        done = shardlab("import", script, "--zero", "0", "--emit", "mindspeed")
        self.assert_one_error(done, "--use-distributed-optimizer must change")

    def test_edited_plans_give_the_same_estimate(self):
        choose = random.Random(2).choice
        for _ in range(20):
            words = choose([[], ["--tp", "2", "--sp"], ["--cp", "2"], ["--cards", "16"]])
            words += choose([["--pp", "1"], ["--pp", "4", "--vpp", "2"], ["--stage-layers", "5,3"]])
            words += choose(
                [[], ["--recompute", "full"], ["--zero", "0"], ["--offload", "optimizer"], ["--seq", "512"]]
            )
            words += choose([[], ["--set", "train.lengths.mean=90"], ["--set", "cluster.allocator=caching"]])
            with self.subTest(" ".join(words)):
                changed = self.emitted(SFT, *words)
                wanted = self.document("estimate", self.write(SFT), *words)
                self.assertEqual(figures(self.document("estimate", self.write(changed))), figures(wanted))
                for kept in ("posttrain_gpt.py", "--hidden-dropout 0.05", "--min-lr 1e-7", "--lora-r 4", "ckpt_mbs2"):
                    self.assertIn(kept, self.launched(changed))

    def test_uneven_chunks_become_empty_layers(self):
        words = ["--vpp", "2", "--stage-layers", "1,3,3,1"]
        changed = self.emitted(SFT, *words)
        for option in ("--num-layers 12 ", "--noop-layers 1,2,10,11 ", "--num-layers-per-virtual-pipeline-stage 3 "):
            self.assertIn(option, self.launched(changed))
        self.assertEqual(self.emitted(changed, "--pp", "1"), SFT.replace("PP=2", "PP=1"))

    def test_options_that_follow_the_tensor_size(self):
        wide = self.emitted(
            SFT, "--tp", "8", "--sp", "--pp", "1", "--cp", "2", "--cards", "16", "--set", "plan.overlap_tp=true"
        )
        for option in ("--use-ascend-mc2", "--pad-to-multiple-of 16"):
            self.assertIn(option, wide)
        self.assertNotIn("--use-ascend-mc2", self.emitted(wide, "--tp", "1"))

    def test_a_script_changes_framework(self):
        text = EXAMPLE.read_text().replace("Llama2Tokenizer", "HuggingFaceTokenizer")
        moved = self.emitted(text, "--card", "ascend-910b3")
        for option in ("--transformer-impl local", "--use-fused-rmsnorm", "--tokenizer-type PretrainedFromHF"):
            self.assertIn(option, self.launched(moved))
        self.assertIn('--tokenizer-name-or-path "$WORK/tokenizer.model"', moved)
        self.assertEqual(self.emitted(moved), moved)
        back = self.emitted(moved, "--card", "a100-80g", form="megatron")
        self.assertEqual(self.launched(back).replace(" --ckpt-format torch", ""), self.launched(text))
        full = self.write(SFT.replace("--lora-r 4 --lora-target-modules linear_qkv linear_fc2", ""))
        self.assert_one_error(shardlab("import", full, "--card", "a100-80g", "--emit", "megatron"), "has no --stage")

    def test_kept_options_bound_the_plan(self):
        script = self.write(SFT.replace("--bf16", "--bf16 --reuse-fp32-param"))
        done = shardlab("import", script, "--offload", "optimizer", "--emit", "mindspeed")
        self.assert_one_error(done, "--reuse-fp32-param with optimizer offload")
        done = shardlab("import", script, "--set", "cluster.max_split_mib=512", "--emit", "mindspeed")
        self.assert_one_error(done, "max_split_size_mb")

    def test_a_new_script_has_what_starting_needs(self):
        job = "model: qwen2.5-0.5b\ntrain: {steps: 70}\n"

        def words(form, *more):
            scenario = self.write(job, "job.yaml")
            return self.launched(self.output("import", scenario, "--framework", form, *more, "--emit", form))

        for option in (
            "--eval-interval 70",
            "--padded-vocab-size 151936",
            "--attention-dropout 0 ",
            "--hidden-dropout 0 ",
        ):
            self.assertIn(option, words("megatron", "--card", "a100-80g"))
        tuned = words("mindspeed", "--set", "train.lora.targets=[q,k,v,down]")
        for option in ("posttrain_gpt.py", "--stage sft", "--lora-target-modules linear_qkv linear_fc2", "impl local"):
            self.assertIn(option, tuned)
        for setting, cause in (
            ("train.lora.targets=[q,v]", "only some of q, k and v"),
            ("plan.fuse_loss=true", "fp32 logits"),
            ("precision.master=false", "master weights"),
        ):
            done = shardlab("import", self.write(job, "job.yaml"), "--set", setting, "--emit", "mindspeed")
            self.assert_one_error(done, cause)
