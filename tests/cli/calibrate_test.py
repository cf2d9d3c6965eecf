import json
import shutil

from binary import ROOT
from calibrating import CalibrateTest, fitted, scenario

STARTS = "calibration/starting-values.yaml"


class Fit(CalibrateTest):
    def run_at(self, job, slowdown, **labels):
        return {"scenario": job, "measured": {"step_s": slowdown * self.estimate(job)["step_s"]}, **labels}

    def test_finds_the_figures_behind_the_runs_despite_an_outlier(self):
        self.save("start.yaml", "time: {}\n")
        truth = self.save("truth.yaml", "time: {gemm_speed: 0.8, attention_speed: 0.6}\n")
        jobs = [scenario("start.yaml", seq=seq, layers=n) for seq in (1024, 4096, 16384) for n in (2, 3, 4)]
        rows = [{"scenario": j, "measured": {"step_s": self.estimate(j, "--framework", truth)["step_s"]}} for j in jobs]
        rows[4]["measured"]["step_s"] *= 3
        figures = fitted(self.document("calibrate", self.save_runs(rows), "--fit", "gemm_speed,attention_speed"))
        self.assertAlmostEqual(figures["start:gemm_speed"], 0.8, delta=0.02)
        self.assertAlmostEqual(figures["start:attention_speed"], 0.6, delta=0.03)

    def test_one_run_moves_one_figure_and_the_file_written_gives_the_time_printed(self):
        runs = self.save_runs([self.run_at(scenario(), 1.2)])
        result = self.document("calibrate", runs, "--rows", "--out", str(self.folder / "out"))
        self.assertEqual(len(fitted(result)), 1)
        self.assertLess(result["after"]["mean_of_suites"]["step"], 0.02)
        (profile,) = result["written"]
        self.assertAlmostEqual(
            self.estimate(scenario(), "--framework", profile)["step_s"], result["rows"][0]["predicted_s"]
        )

    def test_a_written_profile_keeps_its_base_s_figure_for_another_card(self):
        self.save("ours.yaml", "time: {gemm_speed: 1}\ncards: {b200: {time: {gemm_speed: 0.5}}}\n")
        runs = self.save_runs([self.run_at(scenario("ours.yaml"), 1.2)])
        (profile,) = self.document("calibrate", runs, "--fit", "gemm_speed", "--out", str(self.folder / "out"))[
            "written"
        ]
        other = scenario("ours.yaml", card="b200")
        self.assertEqual(self.estimate(other, "--framework", profile)["step_s"], self.estimate(other)["step_s"])
        result = self.document("calibrate", self.save_runs([self.run_at(other, 1.2)]), "--fit", "gemm_speed")
        self.assertEqual(list(fitted(result)), ["ours@b200:gemm_speed"])

    def test_a_fit_that_ends_at_a_bound_fails_and_saves_nothing(self):
        words = ["calibrate", self.save_runs([self.run_at(scenario(), 5)]), "--fit", "gemm_speed"]
        words += ["--out", str(self.folder / "out")]
        self.assertIn("megatron:gemm_speed ends at a bound of its range, 0.6 to 1.2", self.output(*words, status=3))
        result = self.document(*words, status=3)
        self.assertEqual([each["name"] for each in result["figures"] if each["at_bound"]], ["gemm_speed"])
        self.assertFalse((self.folder / "out").exists())

    def test_nothing_is_fitted_to_a_run_whose_framework_is_assumed(self):
        rows = [self.run_at(scenario(), 1.2, suite="other", assumed=["framework"]), self.run_at(scenario("fsdp"), 1.1)]
        result = self.document("calibrate", self.save_runs(rows), "--fit", "gemm_speed")
        self.assertEqual(list(fitted(result)), ["fsdp:gemm_speed"])
        self.assertLess(result["after"]["mean_of_suites"]["step"], 0.02)
        self.assertGreater(result["after"]["suites"]["other*"]["step"], 0.15)

    def test_a_suite_left_out_is_predicted_by_the_others(self):
        self.save("own.yaml", "time: {}\n")
        rows = [self.run_at(scenario("own.yaml", layers=n), 1.1, suite="many") for n in (2, 3, 4)]
        rows.append(self.run_at(scenario("own.yaml", layers=5), 1.2, suite="one"))
        words = ["calibrate", self.save_runs(rows), "--fit", "gemm_speed", "--leave-suites-out", "--rows"]
        first, *_, last = self.document(*words)["rows"]
        self.assertAlmostEqual(first["suite_left_out_s"] / first["before_s"], 1.2, delta=0.03)
        self.assertAlmostEqual(last["suite_left_out_s"] / last["before_s"], 1.1, delta=0.03)

    def test_a_year_s_figure_is_fitted_for_that_year_alone(self):
        old, new = (scenario("transformers", "ascend-910b2", seq=64, software_year=year) for year in (2023, 2026))
        runs = self.save_runs([self.run_at(old, 1.3)])
        result = self.document("calibrate", runs, "--fit", "eager_op", "--out", str(self.folder / "out"))
        self.assertEqual(list(fitted(result)), ["ascend-910b3@2024:eager_op"])
        (card,) = result["written"]
        self.assertAlmostEqual(self.estimate(old, "--card", card)["step_s"] / self.estimate(old)["step_s"], 1.3, 1)
        self.assertEqual(self.estimate(new, "--card", card)["step_s"], self.estimate(new)["step_s"])

    def test_a_model_left_out_cannot_steer_its_own_prediction(self):
        rows = [self.run_at(scenario(), 1, name="kept"), self.run_at(scenario("fsdp"), 1.3, name="alone")]
        result = self.document("calibrate", self.save_runs(rows), "--fit", "gemm_speed", "--cross-validate", "--rows")
        alone = result["rows"][1]
        self.assertAlmostEqual(alone["held_out_s"], alone["before_s"])
        self.assertGreater(alone["predicted_s"], 1.2 * alone["before_s"])

    def test_scores_verdicts_and_regret_as_derived(self):
        rows = [self.run_at(scenario("generic", tp=tp), 1) for tp in (1, 2, 4, 8)]
        picked, second, *_ = sorted(rows, key=lambda row: row["measured"]["step_s"])
        ratio = picked["measured"]["step_s"] / (1.25 * second["measured"]["step_s"])
        picked["measured"]["step_s"] = 1.25 * second["measured"]["step_s"]
        rows.append({"suite": "other", "scenario": scenario(), "measured": {"oom": True}})
        errors = self.document("calibrate", self.save_runs(rows), "--score-only")["before"]["mean_of_suites"]
        self.assertAlmostEqual(errors["regret"], 0.25)
        self.assertAlmostEqual(errors["step"], (1 - ratio) / 4)
        self.assertEqual(errors["verdict"], 0.5)

    def test_update_rewrites_one_line_and_only_in_the_tree_it_was_built_from(self):
        configs = shutil.copytree(ROOT / "configs", self.folder / "configs")
        profile = configs / "frameworks/fsdp.yaml"
        before = profile.read_text().splitlines()
        words = [self.save_runs([self.run_at(scenario("fsdp"), 1.1)]), "--fit", "gemm_speed", "--update", str(configs)]
        speed = fitted(self.document("calibrate", *words))["fsdp:gemm_speed"]
        (changed,) = [new for old, new in zip(before, profile.read_text().splitlines(), strict=True) if old != new]
        self.assertEqual(changed.split("#")[0].rstrip(), f"  gemm_speed: {speed}")
        self.assertEqual((configs / STARTS).read_text(), (ROOT / "configs" / STARTS).read_text())
        self.assert_refused(words, "build again")

    def test_update_records_the_start_of_a_figure_that_is_fitted_for_the_first_time(self):
        configs = shutil.copytree(ROOT / "configs", self.folder / "configs")
        runs = self.save_runs([self.run_at(scenario("generic"), 1.5)])
        self.document("calibrate", runs, "--fit", "gemm_speed", "--update", str(configs))
        before = (ROOT / "configs" / STARTS).read_text()
        self.assertEqual((configs / STARTS).read_text(), before + "frameworks/generic:\n  time.gemm_speed: 1\n")

    def test_from_neutral_starts_from_the_recorded_value(self):
        runs = self.save_runs([self.run_at(scenario("fsdp"), 1)])
        result = self.document("calibrate", runs, "--fit", "fsdp:attention_speed,fsdp:gemm_speed", "--from-neutral")
        [speed] = [figure for figure in result["figures"] if figure["name"] == "attention_speed"]
        self.assertEqual((speed["status"], speed["after"]), ("not_determined", 1))

    def test_out_replaces_its_own_files_and_no_other(self):
        words = [self.save_runs([self.run_at(scenario(), 1.2)]), "--fit", "gemm_speed", "--out", str(self.folder)]
        self.assertEqual(self.output("calibrate", *words), self.output("calibrate", *words))
        self.assert_refused([*words, "--set", f"plan.framework={self.folder}/megatron.yaml"], "starts from this file")
        self.save("megatron.yaml", "time: {}\n")
        self.assert_refused(words, "was not written by calibrate")
        self.assertEqual((self.folder / "megatron.yaml").read_text(), "time: {}\n")

    def test_refuses_bad_rows_and_options(self):
        good = {"scenario": scenario(), "measured": {"step_s": 1}}
        for bad, fragment in [
            ({**good, "measured": {"step_s": -1}}, "step_s"),
            ({**good, "measured": {"step_ms": 1}}, "step_ms"),
            ({**good, "measured": {"step_s": 1, "oom": True}}, "has no step time"),
            ({**good, "scenario": scenario(tp=3)}, "tp"),
        ]:
            runs = self.save_runs([good, bad])
            self.assert_refused([runs], "runs.jsonl:2", fragment)
            self.assertEqual(self.document("calibrate", runs, "--score-only", "--skip-refused")["measurements"], 1)
        runs = self.save_runs([good])
        self.assert_refused([runs, "--hold", "gem_speed"], "did you mean gemm_speed")
        self.assert_refused([runs, "--hold", "gem_speed", "--hold", "gemm_speed"], "did you mean gemm_speed")
        self.assert_refused([runs, "--fit", ","], "--fit is empty")
        self.assert_refused([runs, "--cross-validate"], "two or more models")
        self.assert_refused([runs, "--score-only", "--out", "x"], "fits nothing")
        self.assert_refused([runs, "--cards", "16"], "no file is that")
        self.assert_refused([self.save("spread.jsonl", json.dumps(good, indent=1))], "on each line")
        self.assert_refused([self.save("notes.txt", "hello")], "expected runs")
        self.assert_refused([self.save("packed.gz", "\x1f\0\0")], "not plain text")
        self.assert_refused([], "name a file")
