import json

from binary import ROOT, BinaryTest

# The record is rounded, and another compiler may round a time differently.
MEAN_SLACK = 0.001
SUITE_SLACK = 0.005
RECORD = json.loads((ROOT / "configs/accuracy.json").read_text())


class Accuracy(BinaryTest):
    def test_is_no_worse_than_recorded(self):
        for file, record in RECORD["files"].items():
            result = self.document("calibrate", str(ROOT / "tests/measured" / file), "--score-only")
            scores = result["before"]
            self.assertEqual(result["measurements"], record["runs"])
            self.assertEqual(set(scores["mean_of_suites"]), set(record["mean_of_suites"]) - {"left_out"})
            for measure, error in scores["mean_of_suites"].items():
                with self.subTest(file=file, measure=measure):
                    self.assertLessEqual(error, record["mean_of_suites"][measure] + MEAN_SLACK)
            for suite, recorded in record["step_by_suite"].items():
                with self.subTest(suite):
                    self.assertLessEqual(scores["suites"][suite]["step"], recorded + SUITE_SLACK)

    def test_an_estimate_states_the_record_of_its_card_and_framework(self):
        self.assertTrue(RECORD["likely_error"])
        for entry in RECORD["likely_error"]:
            job = ["estimate", "--model", "gpt2", "--card", entry["card"], "--framework", entry["framework"]]
            stated = self.document(*job)["likely_error"]
            self.assertEqual(stated, {**entry, "widening": 1})

    def test_a_card_with_no_runs_takes_its_nearest_relative_s_error_widened(self):
        job = ["estimate", "--model", "gpt2", "--framework", "mindspeed"]
        measured = self.document(*job, "--card", "ascend-910b2")["likely_error"]
        default = self.document(*job)["likely_error"]
        self.assertEqual(
            (default["card"], default["framework"], default["widening"]), ("ascend-910b2", "mindspeed", 1.25)
        )
        self.assertAlmostEqual(default["step_mean"], 1.25 * measured["step_mean"])
        self.assertIn("the nearest, widened 1.25 times", self.output(*job))

    def test_a_verdict_inside_the_memory_s_error_is_too_close_to_call(self):
        job = ["estimate", "--model", "llama-2-7b", "--zero", "1", "--tp", "2", "--set", "cluster.allocator=expandable"]
        memory = self.document(*job)["memory_bytes"]
        for share, fits, is_close in ((1.2, True, False), (1.02, True, True), (0.98, False, True), (0.8, False, False)):
            hbm = ["--set", f"cluster.hbm={round(share * memory['peak_allocated']) + memory['communicators']} B"]
            answer = self.document(*job, *hbm)
            self.assertEqual((answer["fits"], answer["too_close_to_call"]), (fits, is_close), share)
            self.assertEqual("too close to call" in self.output(*job, *hbm), is_close)

    def test_ragged_batches_settle_at_a_larger_reserve_if_long_samples_are_dropped(self):
        job = ["estimate", "--model", "qwen2.5-7b", "--cards", "1", "--seq", "2048", "--set", "train.lora.rank=8"]
        job += ["--recompute", "full"]
        ragged = [*job, "--set", "train.lengths={mean: 3000, deviation: 2500}", "--set"]
        fixed, cut, dropped = (
            self.document(*words)["memory_bytes"]
            for words in (job, [*ragged, "train.overlong=cut"], [*ragged, "train.overlong=drop"])
        )
        self.assertLessEqual(fixed["peak_reserved"], cut["peak_reserved"])
        self.assertLess(1.2 * cut["peak_reserved"], dropped["peak_reserved"])
