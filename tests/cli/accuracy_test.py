import json

from binary import ROOT, BinaryTest

# The record is rounded, and another compiler may round a time differently.
MEAN_SLACK = 0.001
SUITE_SLACK = 0.005
RECORD = json.loads((ROOT / "configs/accuracy.json").read_text())


class Accuracy(BinaryTest):
    def test_is_no_worse_than_recorded(self):
        result = self.document("calibrate", str(ROOT / "tests/measured/runs.jsonl"), "--score-only")
        scores = result["before"]
        self.assertEqual(result["measurements"], RECORD["runs"])
        self.assertEqual(set(scores["mean_of_suites"]), set(RECORD["mean_of_suites"]))
        for measure, recorded in RECORD["mean_of_suites"].items():
            with self.subTest(measure):
                self.assertLessEqual(scores["mean_of_suites"][measure], recorded + MEAN_SLACK)
        for suite, recorded in RECORD["step_by_suite"].items():
            with self.subTest(suite):
                self.assertLessEqual(scores["suites"][suite]["step"], recorded + SUITE_SLACK)

    def test_an_estimate_states_the_record_of_its_card_and_framework(self):
        self.assertTrue(RECORD["likely_error"])
        for entry in RECORD["likely_error"]:
            job = ["estimate", "--model", "gpt2", "--card", entry["card"], "--framework", entry["framework"]]
            stated = self.document(*job)["likely_error"]
            self.assertEqual({**stated, "card": entry["card"], "framework": entry["framework"]}, entry)

    def test_an_estimate_admits_that_nothing_was_measured(self):
        job = ["estimate", "--model", "gpt2", "--card", "ascend-910a"]
        self.assertIsNone(self.document(*job)["likely_error"])
        self.assertIn("no measured runs of mindspeed on ascend-910a", self.output(*job))
