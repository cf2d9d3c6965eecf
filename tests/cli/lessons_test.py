"""Runs every lesson, and holds its symptom and its cure to what its lesson.yaml expects."""

import json
import re
import resource
from functools import partial
from types import SimpleNamespace

from binary import ROOT, BinaryTest, shardlab

LESSONS = json.loads(shardlab("lesson", "--json").stdout)["lessons"]
# What the cured job may still report: a fault that both jobs have, the card that both run on, or the scaler at work.
REMAINS = {
    "first-update": {"overflow"},
    "saturation": {"overflow", "no_bf16"},
    "overflow-not-shared": {"non_finite", "overflow"},
    "incomplete-resume": {"lost_card"},
}


def kinds_of(job):
    return {event["kind"] for event in job["evidence"]}


class EveryLesson(BinaryTest):
    def check(self, name):
        lesson = self.document("lesson", name)
        jobs = {job["name"]: SimpleNamespace(status=job["status"], **job["figures"]) for job in lesson["jobs"]}
        for expectation in lesson["expect"]:
            self.assertTrue(eval(expectation, dict(jobs)), f"{expectation}: {jobs}")
        first, last = lesson["jobs"][0], lesson["jobs"][-1]
        self.assertLessEqual(set(lesson["findings"]), kinds_of(first))
        self.assertFalse(set(lesson["findings"]) & kinds_of(last))
        self.assertEqual(kinds_of(last), REMAINS.get(name, set()), last["evidence"])
        for job in lesson["jobs"][1:]:
            self.assertIn(len(job["changes"]), [1, 2, 3])


for each in LESSONS:
    setattr(EveryLesson, "test_" + each["name"].replace("-", "_"), lambda self, name=each["name"]: self.check(name))


class Course(BinaryTest):
    def test_every_folder_is_in_the_course_and_the_manual(self):
        names = [lesson["name"] for lesson in LESSONS]
        self.assertGreaterEqual(len(names), 28)
        self.assertCountEqual(names, [path.name for path in (ROOT / "configs/lessons").iterdir() if path.is_dir()])
        course, index = (ROOT / "docs/tasks/lessons.md").read_text().split("\n## ")[1:3]
        self.assertEqual(re.findall(r"`([a-z0-9-]+)`", course), names)
        self.assertEqual(set(re.findall(r"`([a-z0-9-]+)`", index)), set(names))

    def test_words_find_lessons_by_symptom(self):
        for words, name in {
            "NaN in fp16": "fp16-overflow",
            "my MoE hangs": "idle-expert",
            "OOM while loading": "whole-model-load",
            "loss spikes after a restart": "incomplete-resume",
        }.items():
            self.assertEqual(self.document("lesson", *words.split())["lessons"][0]["name"], name)
        self.assert_one_error(shardlab("lesson", "purple", "giraffe"), "there is no lesson")

    def test_every_finding_leads_to_a_lesson(self):
        sources = "".join(path.read_text() for path in (ROOT / "training/predict/findings").glob("*.cpp"))
        kinds = set(re.findall(r'findings\.push_back\(\s*\{"(\w+)"', sources))
        self.assertGreater(len(kinds), 10)
        self.assertLessEqual(kinds, {kind for lesson in LESSONS for kind in lesson["findings"]})
        self.assertEqual(self.document("lesson", "norms_differ")["name"], "local-norm")

    def test_exported_scenarios_give_the_lessons_results_under_any_ranks(self):
        for name, status in [("idle-expert", 3), ("rank-seeds", 0), ("overflow-not-shared", 3), ("logits", 3)]:
            folder = self.new_folder() / "play here"
            broken, fixed = self.document("lesson", name, "--export", folder)["jobs"]
            self.assertEqual(self.document("run", folder / "broken.yaml", status=status, ranks=3), broken["run"])
            self.assertEqual(self.document("estimate", folder / "fixed.yaml"), fixed["estimate"])
        (folder / "fixed.yaml").write_text("model: gpt2\n")
        self.assert_one_error(shardlab("lesson", name, "--export", folder), "holds another fixed.yaml")
        self.assertEqual((folder / "fixed.yaml").read_text(), "model: gpt2\n")

    def test_an_export_that_fails_leaves_no_part_of_a_file(self):
        folder = self.new_folder()
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (20, 20))
        self.assert_one_error(shardlab("lesson", "logits", "--export", folder, preexec_fn=limit), "File too large")
        self.assertEqual(list(folder.iterdir()), [])

    def test_the_three_kinds_of_disagreement_are_told_apart(self):
        signs = {"unsharded_data": "same_data", "missed_all_reduce": "gradients_differ"}
        signs["rank_seeds"] = "replicas_start_apart"
        for pitfall, sign in signs.items():
            run = self.document("run", "--model", "gpt2", "--steps", "2", "--set", f"pitfalls={pitfall}")
            self.assertEqual({event["kind"] for event in run["events"]} & set(signs.values()), {sign})

    def test_the_largest_internvl3_needs_157_gb_a_card_on_eight(self):
        small, large = self.document("lesson", "migration")["estimated"]
        memory = small["estimate"]["memory_bytes"]
        self.assertEqual(round((memory["weights"] + memory["gradients"] + memory["optimizer"]) / 1e9), 157)
        self.assertGreater(small["fewest_cards"], large["fewest_cards"])

    def test_the_text_has_every_part(self):
        text = self.output("lesson", "same-data")
        for part in ["The symptom", "Each card's own loss", "same_data: step 1", "pitfalls: [unsharded_data] -> unset"]:
            self.assertIn(part, text)
        self.assert_one_error(shardlab("lesson", "stragler"), "did you mean straggler")

    def test_a_pitfall_that_would_change_nothing_is_refused(self):
        for pitfall, need in [("clip_before_unscale", "fp16"), ("{kind: fixed_tile, bytes: 256 KiB}", "not compile")]:
            self.assert_one_error(shardlab("run", "tiny-llama", "--set", f"pitfalls={pitfall}"), need)

    def test_a_resume_can_lose_its_state_too(self):
        job = ["run", "tiny-llama", "--seq", "16", "--set", f"checkpoint.dir={self.new_folder()}"]
        self.output(*job, "--steps", "6")
        run = self.document(*job, "--steps", "7", "--resume", "--set", "pitfalls=weights_only_resume")
        self.assertIn("state_lost", [event["kind"] for event in run["events"]])
        self.assertAlmostEqual(run["steps"][0]["lr"], 3e-3 / 5)
