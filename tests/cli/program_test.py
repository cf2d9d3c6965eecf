"""The printed program, and what a family file or a profile's rule adds to it."""

import json
import re
import shlex

from binary import ROOT, BinaryTest, losses, shardlab

SAMPLES = ROOT / "tests/samples/hf"
TINY = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4, "num_key_value_heads": 2}
TINY |= {"num_hidden_layers": 2, "head_dim": 8, "vocab_size": 64}


class ProgramTest(BinaryTest):
    def test_the_manual_shows_what_the_command_prints(self):
        manual = (ROOT / "docs/internals/architecture.md").read_text()
        command, printed = re.search(r"```sh\nshardlab (program .*?)\n```\n\n```\n(.*?)```", manual, re.S).groups()
        self.assertEqual(self.output(*shlex.split(command)), printed)

    def test_it_stops_after_a_pass_and_otherwise_ends_with_the_stages(self):
        unfused = self.output("program", "tiny-llama", "--after", "write_model")
        self.assertIn("softmax(", unfused)
        self.assertNotIn("backward", unfused)
        whole = self.output("program", "tiny-llama", "--pp", "2")
        self.assertNotIn("softmax(", whole)
        self.assertEqual(self.document("program", "tiny-llama", "--pp", "2")["text"], whole)
        self.assertRegex(whole, r"\nstage 1\n  set-up: routine \d+\n  receive 0: ")

    def test_mistakes_are_named(self):
        self.assert_one_error(shardlab("program", "tiny-llama", "--after", "fusee"), "did you mean fuse")
        self.assert_one_error(shardlab("program", "tiny-llama", "--after", "{"), "write_model")
        self.assert_one_error(shardlab("program", "tiny-llama", "--block", "tower"), "no block has 'tower'")


class RulesTest(BinaryTest):
    def profile(self, text):
        path = self.new_folder() / "ours.yaml"
        path.write_text(text)
        return str(path)

    def test_the_manuals_rules_add_their_bytes_and_change_no_value(self):
        manual = (ROOT / "docs/reference/frameworks.md").read_text()
        ours = self.profile(re.search(r"```yaml\n(from: transformers\nkeeps:.*?)```", manual, re.S)[1])
        job = ["estimate", "--model", "llama-2-7b", "--zero", "3", "--set", "cluster.hbm=200GiB", "--framework"]
        base, more = (self.document(*job, name)["memory_bytes"] for name in ("transformers", ours))
        self.assertEqual(more["activations"] - base["activations"], 32 * 2 * 4096 * 4096 * 4)
        self.assertEqual(more["gradients"] - base["gradients"], 6738415616 * 4 // 8)
        runs = [
            self.document("run", "tiny-llama", "--steps", "2", "--framework", name) for name in ("transformers", ours)
        ]
        self.assertEqual(losses(runs[0]), losses(runs[1]))

    def test_a_rule_may_name_a_weight_or_follow_the_loss(self):
        for rule in ("op: linear, tensor: weight, as: copy", "op: cross_entropy, tensor: lse, as: rewritten"):
            ours = self.profile(f"keeps: [{{{rule}, until: backward, source: assumed}}]")
            self.assertIn("overhead(", self.output("program", "tiny-llama", "--framework", ours))

    def test_a_rule_that_could_never_apply_is_refused(self):
        rule = "op: rope, tensor: y, as: copy, until: backward, source: assumed"
        for old, new, fragment in (
            ("rope", "roep", "did you mean rope"),
            ("rope", "adamw", "forward pass"),
            ("tensor: y", "tensor: q", "x or y"),
            ("copy", "itself", "keeps an input"),
            (", source: assumed", "", "source"),
            ("as:", "when: hiden_copies, as:", "neither a scenario key nor a fact"),
            ("as:", "when: plan.recompute=all, as:", "none, selective or full"),
            ("as:", "times: train.seq, as:", "counts copies"),
        ):
            with self.subTest(new):
                ours = self.profile(f"keeps:\n  - {{{rule.replace(old, new)}}}\n")
                self.assert_one_error(shardlab("estimate", "tiny-llama", "--framework", ours), "ours.yaml:2", fragment)


class FamilyTest(BinaryTest):
    def test_a_new_family_trains_exports_and_loads_its_own_checkpoint(self):
        for name in ("internlm3-8b-instruct", "openPangu-Embedded-7B"):
            with self.subTest(name):
                folder = self.new_folder()
                config = json.dumps(json.loads((SAMPLES / f"{name}.json").read_text()) | TINY)
                (folder / "config.json").write_text(config)
                job = ["--set", "train.seq=16", "--set", "precision.dtype=fp32", "--global-batch", "8"]
                saving = ["run", "--model", str(folder / "config.json"), *job, "--set", f"checkpoint.dir={folder}/ckpt"]
                self.document(*saving, "--steps", "2")
                self.output("export", str(folder / "ckpt"), str(folder / "out"))
                from_export = ["run", "--model", str(folder / "out"), *job, "--steps", "1"]
                as_stock_class = self.document(*from_export)
                (folder / "out/config.json").write_text(config)
                self.assertEqual(losses(self.document(*from_export)), losses(as_stock_class))
                self.assertEqual(
                    self.document(*from_export, "--set", "train.lr=0")["weights_digest"],
                    self.document(*saving, "--steps", "2", "--resume")["weights_digest"],
                )
