"""What a setting that is not modelled does to an answer, by the kind of difference that it makes."""

import json

from binary import BinaryTest, shardlab

FITS = ["--zero", "3"]
TOO_LARGE = ["--zero", "0"]


class Unmodelled(BinaryTest):
    def job(self, difference, **more):
        path = self.new_folder() / "job.json"
        setting = {"setting": "--some-option", "difference": difference, "does": "does a thing", **more}
        path.write_text(json.dumps({"model": "llama-2-7b", "unmodelled": [setting]}))
        return path

    def test_a_difference_in_time_is_listed_with_its_direction(self):
        job = self.job("faster")
        for command in ["estimate", "plan"]:
            (listed,) = self.document(command, job, *FITS)["unmodelled"]
            self.assertEqual(listed["setting"], "--some-option")
            self.assertEqual(listed["effect"], "does a thing, so the real step is shorter")
            self.assertIn("unmodelled  --some-option does a thing", self.output(command, job, *FITS))

    def test_another_job_is_refused_unless_it_is_ignored(self):
        job = self.job("other_job")
        for command in ["estimate", "plan", "run", "import"]:
            self.assert_one_error(shardlab(command, job, *FITS), "--some-option", "pass --ignore some-option")
        for name in ["some-option", "--some-option", "Some_Option"]:
            self.assertTrue(self.document("estimate", job, *FITS, "--ignore", name)["unmodelled"][0]["ignored"])
        notes = self.document("estimate", job, *FITS, "--ignore", "some-option", "--ignore", "other")["notes"]
        self.assertEqual([note.split(":")[0] for note in notes], ["--ignore other has no effect"])

    def test_a_difference_in_memory_is_refused_only_where_it_could_flip_the_verdict(self):
        for difference, sure, unsure in [("less_memory", FITS, TOO_LARGE), ("more_memory", TOO_LARGE, FITS)]:
            job = self.job(difference)
            self.assertEqual(self.document("estimate", job, *sure)["fits"], sure == FITS)
            for command in ["estimate", "run"]:
                self.assert_one_error(shardlab(command, job, *unsure), "may decide whether the job fits")
            self.output("estimate", job, *unsure, "--ignore", "some-option")
            self.output("estimate", self.job(difference, most_share=0.02), *unsure)

    def test_a_search_leaves_room_for_a_bounded_difference(self):
        self.assertAlmostEqual(self.document("plan", self.job("more_memory", most_share=0.25), *FITS)["margin"], 0.25)
        self.assert_one_error(shardlab("plan", self.job("more_memory"), *FITS), "--some-option")

    def test_a_printed_scenario_keeps_the_list(self):
        job = self.job("less_memory", most_share=0.9)
        printed = job.with_suffix(".yaml")
        printed.write_text(self.output("import", job))
        self.assert_one_error(shardlab("estimate", printed, *TOO_LARGE), "--some-option")
        printed.write_text(self.output("import", job, "--ignore", "some-option"))
        self.assertIn("by 90% at most", self.document("estimate", printed, *TOO_LARGE)["unmodelled"][0]["effect"])

    def test_a_small_hccl_buffer_is_not_free(self):
        job = ["estimate", "--model", "gpt2", "--set"]
        self.assertIn("longer", self.document(*job, "cluster.hccl_buffer_mib=1")["unmodelled"][0]["effect"])
        self.assertEqual(self.document(*job, "cluster.hccl_buffer_mib=200")["unmodelled"], [])
