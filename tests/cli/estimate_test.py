import json
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from binary import MEMORY_FIELDS, ROOT, BinaryTest


class Estimate(BinaryTest):
    def test_has_the_documented_fields(self):
        estimate = self.document("estimate", "--model", "llama-2-7b", "--cards", "8", "--zero", "3")
        hidden, ffn, layers, vocab = 4096, 11008, 32, 32000
        layer = 4 * hidden * hidden + 3 * hidden * ffn + 2 * hidden
        self.assertEqual(estimate["parameters"], layers * layer + 2 * vocab * hidden + hidden)
        self.assertIs(estimate["fits"], True)
        self.assertEqual(set(estimate["time_s"]), {"compute", "recompute", "exposed_comm", "bubble", "host", "update"})
        self.assertAlmostEqual(sum(estimate["time_s"].values()), estimate["step_s"])
        self.assertAlmostEqual(estimate["tokens_per_s_per_card"] * estimate["step_s"], 64 * 4096 / 8)
        self.assertTrue(0 < estimate["mfu"] < 1)
        self.assertLessEqual(MEMORY_FIELDS, set(estimate["memory_bytes"]))
        self.assertEqual(set(estimate["sent_bytes"]), {"card_link", "pcie", "network"})
        self.assertEqual(estimate["defaults"]["train.seq"], "4096")
        self.assertNotIn("plan.zero", estimate["defaults"])

    def test_flags_are_short_for_set_and_the_last_wins(self):
        flags = "--model gpt2 --card a100-80g --cards 4 --zero 1 --micro-batch 2 --recompute full --dtype fp16"
        flags += " --seq 512 --global-batch 16"
        settings = "model=gpt2 cluster.card=a100-80g cluster.cards=4 plan.zero=1 plan.micro_batch=2"
        settings += " plan.recompute=full precision.dtype=fp16 train.seq=512 train.global_batch=16"
        by_set = [f"--set={setting}" for setting in settings.split()]
        self.assertEqual(
            self.document("estimate", "--set", "plan.zero=3", *flags.split()),
            self.document("estimate", "--zero", "3", *by_set),
        )

    def test_axis_flags_set_their_keys_and_the_plan_can_be_given_back(self):
        job = ["estimate", "--model", "mixtral-8x7b", "--cards", "64"]
        flags = "--tp 2 --sp --overlap-tp --cp 4 --cp-style ulysses --ep 8 --pp 2 --vpp 3 --schedule gpipe --zero 1"
        flags += " --stage-layers 15,17 --order tp,dp --shard-group 16 --offload optimizer,activations"
        estimate = self.document(*job, *flags.split())
        plan = {"tp": 2, "sp": True, "overlap_tp": True, "cp": 4, "cp_style": "ulysses", "ep": 8, "pp": 2, "vpp": 3}
        plan |= {"schedule": "gpipe", "stage_layers": [15, 17], "order": ["tp", "dp", "cp", "pp"], "shard_group": 16}
        plan |= {"offload": ["optimizer", "activations"]}
        self.assertEqual({key: estimate["plan"][key] for key in plan}, plan)
        again = self.document(*job, "--set", "plan=" + json.dumps(estimate["plan"]))
        self.assertEqual((again["plan"], again["step_s"]), (estimate["plan"], estimate["step_s"]))

    def test_every_shipped_scenario_fits(self):
        for scenario in self.document("list", "scenarios")["scenarios"]:
            with self.subTest(scenario["name"]):
                self.output("estimate", scenario["name"], "--require-fit")

    def test_shipped_pairs_show_their_trade_offs(self):
        for faster, slower in [
            ("tp-in-node", "tp-across-nodes"),
            ("hccs", "pcie-only"),
            ("hybrid-slow-network", "zero3-slow-network"),
        ]:
            with self.subTest(faster):
                self.assertLess(*(self.document("estimate", name)["step_s"] for name in (faster, slower)))
        offload, recompute = self.document("estimate", "offload"), self.document("estimate", "recompute")
        self.assertEqual((offload["time_s"]["recompute"], recompute["memory_bytes"]["host"]), (0, 0))
        self.assertGreater(offload["memory_bytes"]["host"], 0)
        self.assertGreater(recompute["time_s"]["recompute"], 0)
        self.assertIs(self.document("estimate", "offload", "--offload", "none")["fits"], False)

    def test_a_path_in_a_flag_stays_a_path(self):
        with tempfile.TemporaryDirectory() as folder:
            card = shutil.copy(ROOT / "configs/cards/a100-80g.yaml", Path(folder, "it's: card #1.yaml"))
            self.assertEqual(
                self.document("estimate", "tiny-llama", "--card", card)["step_s"],
                self.document("estimate", "tiny-llama", "--card", "a100-80g")["step_s"],
            )

    def test_not_fitting_is_an_answer_unless_a_fit_is_required(self):
        too_big = ["estimate", "llama2-7b-zero3", "--zero", "0"]
        self.assertIs(self.document(*too_big)["fits"], False)
        self.assertIn("Does not fit", self.output(*too_big, "--require-fit", status=3))
        self.assertIn("Fits", self.output("estimate", "llama2-7b-zero3", "--require-fit"))

    def test_every_remedy_fits_when_pasted(self):
        too_big = ["estimate", "llama2-7b-zero3", "--zero", "0"]
        remedies = re.findall(r"--set .*", self.output(*too_big))
        self.assertTrue(remedies)
        for flags in remedies:
            self.output(*too_big, *shlex.split(flags), "--require-fit")
