"""Models, vocabularies, cards and nodes, by the names that people have for them."""

import json
import os
import sys

from binary import ROOT, SHARDLAB, losses, shardlab, start
from job_files import JobFilesTest

LLAMA = """torchrun --nproc_per_node {cards} pretrain_gpt.py --num-layers 32 --hidden-size 4096 \\
  --num-attention-heads 32 --ffn-hidden-size {ffn} --swiglu --normalization RMSNorm \\
  --position-embedding-type rope --disable-bias-linear --bf16 \\
  --seq-length 512 --micro-batch-size 1 --use-fused-rmsnorm --tokenizer-type PretrainedFromHF {more}
"""
CONFIG = {"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4}
CONFIG |= {"intermediate_size": 128, "vocab_size": 321}


def llama(more="--tokenizer-name-or-path 'your path'", ffn=11008, cards=8):
    return LLAMA.format(more=more, ffn=ffn, cards=cards)


class Models(JobFilesTest):
    def job_for(self, model):
        return self.save({"job.sh": f"swift sft --model {model} --max_length 512\n"})

    def test_a_path_names_its_model(self):
        for path, preset in (
            ("/data/qwen25_7b", "qwen2.5-7b"),
            ("./weights/qwen3-30b/", "qwen3-30b-a3b"),
            ("output/Qwen3-4B-sft/v0-20260101/checkpoint-500", "qwen3-4b"),
            ("./runs/internvl2_5_8b_internlm2_5_7b_stage1/", "internvl2-8b"),
        ):
            with self.subTest(path):
                self.assertIn(f"it is the preset {preset},", " ".join(self.estimate(self.job_for(path))["notes"]))

    def test_a_longer_name_is_another_model(self):
        for path in (
            "someone/Qwen3-8B-wide",
            "/m/DeepSeek-V3.5",
            "/m/Qwen3-8B-pruned",
            "/runs/internvl_chat_v1_5_phi3_3_8b",
        ):
            with self.subTest(path):
                self.assert_refused(self.job_for(path), "", "no such preset")

    def test_the_cache_is_searched(self):
        model = "hub/models--someone--small"
        home = self.save(
            {"x": "", f"{model}/refs/main": "abc\n", f"{model}/snapshots/abc/config.json": json.dumps(CONFIG)}
        ).parent
        found = self.estimate(self.job_for("someone/small"), env={**os.environ, "HF_HOME": str(home)})
        self.assert_keys(found, model__vocab=321)


class Vocabularies(JobFilesTest):
    def test_the_tokenizer_gives_it(self):
        tokenizer = json.dumps({"model": {"vocab": {"a": 0, "b": 1}}, "added_tokens": [{"id": 499}]})
        for files, tokens in (({"tok/tokenizer.json": tokenizer}, 500), ({"tok/config.json": json.dumps(CONFIG)}, 321)):
            file = self.save({"job.sh": llama("--tokenizer-name-or-path tok"), **files})
            self.assert_keys(self.estimate(file), model__vocab=tokens)

    def test_the_tokenizers_path_names_a_model(self):
        file = self.save({"job.sh": llama("--tokenizer-name-or-path /models/Qwen3-8B")})
        self.assert_keys(self.estimate(file), model__vocab=151936)

    def test_the_shape_is_a_presets(self):
        self.assert_keys(self.estimate(self.save({"job.sh": llama()})), model__vocab=32000)
        self.assert_keys(
            self.estimate(self.save({"job.sh": llama("--rotary-base 500000", 14336)})), model__vocab=128256
        )

    def test_any_other_shape_is_asked_for(self):
        self.assert_refused(self.save({"job.sh": llama(ffn=11264)}), "", "--set model.vocab=N")


class Nodes(JobFilesTest):
    def cluster(self, *words):
        cluster = self.document("estimate", *words)["job"]["cluster"]
        return cluster["card"], cluster["cards"]

    def test_names_on_the_rack(self):
        for name, wanted in (("Atlas 800T A2", ("ascend-910b3", 16)), ("a3", ("ascend-910c", 32))):
            self.assertEqual(self.cluster("--model", "gpt2", "--card", name, "--nodes", "2"), wanted)

    def test_nodes_are_those_of_the_script(self):
        self.assertEqual(self.cluster(self.save({"job.sh": llama(cards=4)}), "--nodes", "3"), ("ascend-910b3", 12))

    def test_sixteen_cards_are_an_a3_unless_a_card_is_named(self):
        file = self.save({"job.sh": llama(cards=16)})
        self.assertEqual(self.cluster(file), ("ascend-910c", 16))
        self.assertIn("Box16", " ".join(self.estimate(file, "--card 910b3")["notes"]))
        self.assert_refused(file, "--card h100", "holds 8 cards")
        self.assertEqual(self.cluster(file, "--card", "h100", "--nodes", "2"), ("h100-80g", 16))

    def test_counts_that_disagree_are_refused(self):
        self.assert_one_error(shardlab("estimate", "--model", "gpt2", "--nodes", "3", "--cards", "8"), "--nodes")
        self.assert_one_error(shardlab("estimate", "--model", "gpt2", "--nodes", "0"), "--nodes")

    def test_a_schedulers_variables_are_asked_for_once(self):
        file = self.job("InternVL", "--nproc-per-node=8", "--nproc-per-node=$GPUS")
        self.assert_refused(file, "", "$WORLD_SIZE and $GPUS", "pass --nodes N --cards-per-node N")
        found = self.estimate(file, "--nodes 4 --cards-per-node 8")
        self.assert_keys(found, cluster__cards=32, train__global_batch=256)
        self.assert_alike(self.estimate(self.job("InternVL"), "--cards 32"), found)


class Training(JobFilesTest):
    def losses_of(self, options):
        return losses(
            self.document("run", "tiny-llama", "--steps", "3", "--seq", "16", "--dtype", "fp32", *options.split())
        )

    def assert_close(self, one, other):
        for left, right in zip(one, other, strict=True):
            self.assertAlmostEqual(left, right, delta=2e-5)

    def test_a_count_for_each_stage_recomputes_the_same_values(self):
        plan = "--framework generic --set model.layers=4 --pp 2"
        self.assertEqual(
            self.losses_of(f"{plan} --recompute full --set plan.recompute_layers=[2,0]"), self.losses_of(plan)
        )
        done = shardlab("estimate", "tiny-llama", "--recompute", "full", "--set", "plan.recompute_layers=[1,1,0]")
        self.assert_one_error(done, "3 counts for 1 stages")

    def test_experts_with_no_gate_train_alike_under_any_plan(self):
        model = "--framework generic --set model={arch: gpt,layers: 2,hidden: 32,heads: 4,vocab: 64,experts: 4}"
        words = [word.replace("~", " ") for word in model.replace(": ", ":~").split()]
        runs = [
            losses(self.document("run", *words, "--steps", "3", "--seq", "16", "--dtype", "fp32", *plan.split()))
            for plan in ("", "--ep 4 --zero 1", "--tp 2 --recompute full")
        ]
        self.assert_close(runs[1], runs[0])
        self.assert_close(runs[2], runs[0])


class NewOptions(JobFilesTest):
    def test_the_script_lists_only_what_is_new(self):
        source = "class Sections:\n    ep_size: int = 1\n    warp_size: int = 1\n"
        source += "class Arguments:\n    parallel: Sections\n"
        folder = self.save({"train_fsdp2.py": source}).parent
        script = ROOT / "scripts/new_options.py"
        done = start([sys.executable, script, "mindspeed-fsdp2", folder, "--shardlab", SHARDLAB])
        self.assertEqual((done.returncode, done.stdout), (1, "parallel.warp_size\n"))
