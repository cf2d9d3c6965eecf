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
