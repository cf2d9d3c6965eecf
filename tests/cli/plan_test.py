import json
import tempfile
from itertools import pairwise
from pathlib import Path

from binary import ROOT, BinaryTest, shardlab

JOB = ["--model", "llama-2-7b", "--seq", "2048", "--global-batch", "32"]
SCRIPT = str(ROOT / "examples/pretrain_llama2_13b.sh")
FIGURES = ["fits", "step_s", "mfu", "time_s", "memory_bytes", "sent_bytes", "bottleneck"]


def figures(estimate):
    return {name: estimate[name] for name in FIGURES}


def reserved_share(entry):
    memory = entry["estimate"]["memory_bytes"]
    return memory["peak_reserved"] / memory["budget"]


class PlanTest(BinaryTest):
    def test_each_plan_has_the_figures_of_estimate(self):
        found = self.document("plan", *JOB)
        self.assertEqual(len(found["plans"]), 5)
        self.assertGreater(found["considered"], found["evaluated"])
        for entry in found["plans"] + found["front"]:
            estimate = self.document("estimate", *JOB, "--set", "plan=" + json.dumps(entry["plan"]))
            self.assertEqual(figures(entry["estimate"]), figures(estimate))
        times = [entry["estimate"]["step_s"] for entry in found["plans"]]
        self.assertEqual(times, sorted(times))
        ties = [time <= times[0] * (1 + found["tie_share"]) for time in times]
        self.assertEqual([entry["ties"] for entry in found["plans"]], ties)

    def test_the_front_trades_time_for_memory(self):
        front = [entry["estimate"] for entry in self.document("plan", *JOB)["front"]]
        self.assertGreater(len(front), 2)
        for faster, smaller in pairwise(front):
            self.assertLessEqual(faster["step_s"], smaller["step_s"])
            self.assertGreater(faster["memory_bytes"]["peak_reserved"], smaller["memory_bytes"]["peak_reserved"])

    def test_keys_that_are_set_are_held_until_freed(self):
        held = self.document("plan", *JOB, "--tp", "4", "--vpp", "2")["plans"]
        self.assertEqual({(entry["plan"]["tp"], entry["plan"]["vpp"]) for entry in held}, {(4, 2)})
        freed = self.document("plan", *JOB, "--tp", "4", "--free", "tp")["plans"]
        self.assertNotEqual(freed[0]["plan"]["tp"], 4)

    def test_a_batch_too_small_for_plain_data_parallelism_gets_a_plan(self):
        self.assertTrue(self.document("plan", "--model", "llama-2-7b", "--global-batch", "2")["plans"])

    def test_it_keeps_to_the_framework_and_the_margin(self):
        for entry in self.document("plan", *JOB, "--framework", "megatron", "--margin", "50%")["plans"]:
            self.assertLessEqual(entry["plan"]["zero"], 1)
            self.assertEqual(entry["plan"]["schedule"], "1f1b")
            self.assertLessEqual(reserved_share(entry), 0.5)

    def test_nothing_fits(self):
        words = ["plan", "--model", "llama-2-70b", "--cards", "2", "--offload", "none"]
        found = self.document(*words, status=3)
        self.assertEqual(found["plans"], [])
        self.assertGreater(reserved_share(found["nearest_miss"]), 1)
        self.assertIn("short by", self.output(*words, status=3))

    def test_fewest_cards(self):
        job = [*JOB, "--offload", "none"]
        cards = self.document("plan", *job, "--fewest-cards")["cards"]
        self.assertGreater(cards, 1)
        for fewer in range(1, cards):
            self.output("plan", *job, "--cards", str(fewer), status=3)

    def test_cards_and_counts_side_by_side(self):
        found = self.document("plan", *JOB, "--compare", "a100-80g,ascend-910b3", "--sweep", "4,8")
        clusters = [(search["card"], search["cards"]) for search in found["searches"]]
        self.assertEqual(clusters, [("a100-80g", 4), ("a100-80g", 8), ("ascend-910b3", 4), ("ascend-910b3", 8)])
        alone = self.document("plan", *JOB, "--card", "ascend-910b3", "--cards", "8")
        self.assertEqual(found["searches"][3]["plans"][0], alone["plans"][0])

    def test_a_sweep_lists_as_many_plans_as_are_asked_for(self):
        for top, count in (([], 2), (["--top", "2"], 4)):
            self.assertEqual(self.output("plan", *JOB, "--sweep", "4,8", *top).count(" x ascend-910b3 "), count)

    def test_a_sweep_s_page_is_on_the_plan_with_the_most_tokens_a_second(self):
        page = self.new_folder() / "sweep.html"
        job = ["--model", "gpt2", "--zero", "0"]
        small, large = self.document("plan", *job, "--sweep", "1,16", "--report", page)["plans"]
        self.assertLess(small["estimate"]["step_s"], large["estimate"]["step_s"])  # on a sixteenth of the batch
        self.assertRegex(page.read_text(), r"The fastest plan takes [^:]* a step on 16 ")

    def test_an_imported_layout_is_a_baseline_unless_kept(self):
        words = ["plan", SCRIPT, "--card", "a100-80g"]
        found = self.document(*words)
        self.assertEqual((found["baseline"]["plan"]["tp"], found["baseline"]["plan"]["pp"]), (2, 2))
        self.assertLess(found["plans"][0]["estimate"]["step_s"], found["baseline"]["estimate"]["step_s"])
        kept = self.document(*words, "--keep", "tp,pp")["plans"]
        self.assertEqual({(entry["plan"]["tp"], entry["plan"]["pp"]) for entry in kept}, {(2, 2)})
        self.assertEqual(self.document(*words, "--keep", "tp", "--keep", "pp")["plans"], kept)

    def test_what_is_emitted_gives_the_winners_estimate(self):
        names = {"megatron": "a.sh", "mindspeed": "b.sh", "deepspeed": "c.json", "scenario": "d.yaml"}
        with tempfile.TemporaryDirectory() as folder:
            for kind, name in names.items():
                with self.subTest(kind):
                    found = self.document("plan", *JOB, "--emit", kind)
                    file = Path(folder, name)
                    file.write_text(self.output("plan", *JOB, "--emit", kind))
                    self.assertEqual(file.read_text(), found["emitted"])
                    model = JOB[:4] if kind == "deepspeed" else []
                    estimate = self.document("estimate", str(file), *model)
                    self.assertEqual(figures(estimate), figures(found["plans"][0]["estimate"]))

    def test_the_text_fits_100_columns(self):
        for words in [JOB, [*JOB, "--sweep", "1,8"], [SCRIPT, "--from", "a100-80g", "--framework", "mindspeed"]]:
            self.assertLessEqual(max(map(len, self.output("plan", *words).splitlines())), 100)

    def test_bad_input(self):
        for words, fragment in [
            (["--keep", "tpp"], "did you mean"),
            (["--keep", "tp", "--free", "tp"], "both kept and freed"),
            (["--margin", "lots"], "--margin lots"),
            (["--top", "0"], "--top 0"),
            (["--sweep", "8,x"], "--sweep x"),
            (["--sweep", "8", "--cards", "8"], "choose one"),
            (["--emit", "jax"], "jax"),
            (["--from", "a100-80g"], "--from needs the files"),
            (["--tp", "3"], "no plan is valid"),
            (["--zero", "3", "--framework", "megatron"], "cannot launch ZeRO-3"),
        ]:
            with self.subTest(words):
                self.assert_one_error(shardlab("plan", *JOB, *words), fragment)
