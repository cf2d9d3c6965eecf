"""`shardlab drill`, and what `run`, `estimate` and `plan` say of faults."""

import math
import tempfile
from pathlib import Path

from binary import TINY, BinaryTest, shardlab

LOSS = ["--set", "faults={kind: card_loss, step: 3, card: 1}", "--set", "checkpoint.every=2"]
RESTART = ["--set", "strategies={none: {}, spare: {on_card_loss: restart, timeout: 1 min, restart: 2 min}}"]


def by_name(drill):
    return {strategy["name"]: strategy for strategy in drill["strategies"]}


def statuses(drill):
    return {name: strategy["runs"][0]["status"] for name, strategy in by_name(drill).items()}


class ShippedDrills(BinaryTest):
    def test_nan(self):
        drill = self.document("drill", "nan-drill")
        rows = by_name(drill)
        self.assertEqual([row["survived"] for row in rows.values()], [0, 0, 1, 1])
        self.assertEqual((rows["skip"]["same_weights"], rows["rollback"]["same_weights"]), (0, 1))
        self.assertLess(rows["skip"]["time_lost_s"], rows["rollback"]["time_lost_s"])
        self.assertEqual(rows["rollback"]["final_loss"], drill["fault_free"]["final_loss"])
        self.assertIsNone(rows["ignore"]["final_loss"])

    def test_oom(self):
        drill = self.document("drill", "oom-drill")
        self.assertEqual(list(statuses(drill).values()), ["out_of_memory"] * 2 + ["completed"] * 2)
        self.assertEqual(by_name(drill)["recompute"]["same_weights"], 1)

    def test_card_loss(self):
        drill = self.document("drill", "card-loss-drill")
        rows = by_name(drill)
        self.assertEqual(list(statuses(drill).values()), ["lost_card"] + ["completed"] * 3)
        self.assertEqual((rows["spare"]["same_weights"], rows["spare-tuned"]["same_weights"]), (1, 1))
        lost = [rows[name]["time_lost_s"] for name in ("spare-tuned", "spare", "shrink")]
        self.assertEqual(lost, sorted(set(lost)))


class Drills(BinaryTest):
    def test_seeds_give_the_same_table_on_any_ranks_and_write_nothing(self):
        with tempfile.TemporaryDirectory() as folder:
            words = ["drill", *TINY, *LOSS, *RESTART, "--seeds", "2", "--set", f"checkpoint.dir={folder}/ckpt"]
            drill = self.document(*words)
            self.assertEqual(self.document(*words, ranks=3), drill)
            self.assertEqual(list(Path(folder).iterdir()), [])
        spare = by_name(drill)["spare"]
        self.assertEqual((spare["survived"], spare["same_weights"]), (2, 2))
        self.assertEqual(len({run["weights_digest"] for run in spare["runs"]}), 2)
        self.assertAlmostEqual(spare["time_lost_s"], 180, delta=1)
        self.assertEqual(drill["fault_free"]["runs"][0]["events"], [])

    def test_without_strategies_it_drills_the_recovery_as_run_does(self):
        words = [*TINY, *LOSS, "--set", "recovery.on_card_loss=restart"]
        drilled = by_name(self.document("drill", *words))["recovery"]["runs"][0]
        run = self.document("run", *words)
        for field in ("status", "events", "clock_s", "goodput", "weights_digest"):
            self.assertEqual(drilled[field], run[field])

    def test_text(self):
        text = self.output("drill", *TINY, *LOSS, *RESTART, "--mtbf", "8h")
        self.assertRegex(text, r"none +no .*lost_card at step 3")
        self.assertRegex(text, r"spare +yes +3.0 min .* yes +restart")
        self.assertIn("strategy spare", text)

    def test_bad_input(self):
        for words, fragment in [
            ("--mtbf 8", "with its unit"),
            ("--mtbf 0s", "1 s or more"),
            ("--mtbf 8h --card-mtbf 1y", "keep one"),
            ("--mtbf 8h --days 3 --tokens 1T", "keep one"),
            ("--mtbf 8h --days -1", "--days"),
            ("--mtbf 8h --seeds 2", "has no seed"),
            ("--days 3", "needs --mtbf"),
            ("--seeds 0", "from 1 to 1000"),
        ]:
            with self.subTest(words):
                self.assert_one_error(shardlab("drill", "tiny-llama", *words.split()), fragment)


class Projection(BinaryTest):
    def test_takes_the_emulated_costs_and_peaks_near_young(self):
        estimate = self.document("estimate", "llama2-7b-zero3")
        drill = self.document("drill", "llama2-7b-zero3", "--card-mtbf", "8d", "--set", "checkpoint.storage=2GB/s")
        projection = drill["projection"]
        save_s = 12 * estimate["parameters"] / 2e9
        costs = {"step": estimate["step_s"], "save": save_s, "timeout": 600, "restart": 300, "load": save_s}
        self.assertEqual(projection["costs_s"], costs)
        self.assertEqual(projection["mtbf_s"], 86400)
        self.assertEqual(projection["steps"], math.ceil(30 * 86400 / estimate["step_s"]))
        best = projection["best"]
        self.assertAlmostEqual(best["every"] * estimate["step_s"] / math.sqrt(2 * 86400 * save_s), 1, delta=0.05)
        self.assertEqual(best, max(projection["intervals"], key=lambda row: row["goodput"]))
        self.assertIn("recovery.timeout", drill["defaults"])

    def test_a_job_that_does_not_fit_says_so(self):
        self.assertIn("DOES NOT FIT", self.output("drill", "--model", "llama-2-70b", "--mtbf", "8h", status=3))


class OtherCommands(BinaryTest):
    def test_run_shows_events_between_the_steps(self):
        faults = ["--set", "faults={kind: nan_gradient, step: 2, card: 5}", "--set", "recovery.on_nan=rollback"]
        text = self.output("run", *TINY, *faults)
        self.assertRegex(text, r"(?s)2 > non_finite, card 5: .*2 > rollback: .*\n +1 [^\n]*again\n.*with 2 repeats")

    def test_estimate_and_plan_say_that_faults_have_no_effect(self):
        for command in ("estimate", "plan"):
            self.assertIn("have no effect here", self.document(command, "nan-drill")["notes"][-1])
        self.assertEqual(self.document("estimate", "llama2-7b-zero3")["notes"], [])
