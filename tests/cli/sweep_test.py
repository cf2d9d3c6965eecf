"""Several values after a flag."""

import csv
import io
import shutil

from binary import ROOT, BinaryTest, shardlab

JOB = ["--model", "llama-2-7b", "--cards", "8"]


class Sweeps(BinaryTest):
    def rows(self, *words, command="estimate", **options):
        return self.document(command, *words, **options)["rows"]

    def assert_row_is(self, row, estimate):
        for name in ("fits", "step_s", "tokens_per_s_per_card", "mfu", "too_close_to_call", "launch_fault"):
            self.assertEqual(row[name], estimate[name], name)
        for name in ("peak_allocated", "peak_reserved", "budget", "device"):
            self.assertEqual(row[name + "_bytes"], estimate["memory_bytes"][name], name)
        self.assertEqual(row["training_days"], estimate["training"]["days"])

    def test_each_row_is_that_jobs_estimate(self):
        rows = self.rows(*JOB, "--seq", "2048,4096", "--set", "plan.zero=0, 3", "--tokens", "2B")
        self.assertEqual(
            [(row["train.seq"], row["plan.zero"]) for row in rows], [(2048, 0), (2048, 3), (4096, 0), (4096, 3)]
        )
        self.assertEqual({row["fits"] for row in rows}, {True, False})
        for row in rows:
            alone = ["--seq", str(row["train.seq"]), "--zero", str(row["plan.zero"]), "--tokens", "2B"]
            self.assert_row_is(row, self.document("estimate", *JOB, *alone))

    def test_every_flag_of_one_value_sweeps(self):
        flags = {
            "--model": "llama-2-7b,qwen3-8b", "--card": "a100-80g,ascend-910b3", "--cards": "8,16", "--nodes": "1,2",
            "--cards-per-node": "4,8", "--algorithm": "ring,nhr", "--framework": "deepspeed,fsdp2", "--tp": "1,2",
            "--cp": "1,2", "--pp": "1,2", "--zero": "2,3", "--shard-group": "4,8", "--micro-batch": "1,2",
            "--recompute": "none,full", "--dtype": "bf16,fp32", "--global-batch": "8,16",
        }  # fmt: skip
        for flag, values in flags.items():
            with self.subTest(flag):
                first, second = self.rows("--model", "llama-2-7b", "--zero", "3", flag, values)
                self.assertEqual([str(next(iter(row.values()))) for row in (first, second)], values.split(","))
                self.assertNotEqual(first["step_s"], second["step_s"])

    def test_a_list_and_a_path_with_a_comma_stay_one_value(self):
        folder = self.new_folder() / "a,b"
        shutil.copytree(ROOT / "tests/reference/llama", folder)
        self.assertIn("fits", self.document("estimate", "--model", str(folder)))
        offloaded = self.document("estimate", *JOB, "--zero", "3", "--offload", "optimizer,weights")
        self.assertEqual(offloaded["plan"]["offload"], ["optimizer", "weights"])

    def test_a_list_wins_over_an_earlier_value(self):
        self.assertEqual([row["train.seq"] for row in self.rows(*JOB, "--seq", "8", "--seq", "16,32")], [16, 32])

    def test_full_width_commas_are_commas(self):
        words = ["--zero", "3", "--seq", "16,32", "--card", "a100-80g,ascend-910b3", "--offload", "optimizer,weights"]
        typed = [word.replace(",", "\N{FULLWIDTH COMMA}") for word in words]
        self.assertEqual(self.rows(*JOB, *typed), self.rows(*JOB, *words))

    def test_a_refused_combination_is_a_row_unless_all_are(self):
        good, bad = self.rows(*JOB, "--tp", "2,3")
        self.assertEqual((good["error"], bad["fits"], bad["step_s"]), (None, False, None))
        self.assertIn("plan.tp", bad["error"])
        self.assertRegex(self.output("estimate", *JOB, "--tp", "2,3"), r"(?s)3 +refused.*\n  2: .*plan.tp")
        self.assert_one_error(shardlab("estimate", *JOB, "--tp", "3,5", "--json"), "plan.tp")

    def test_slips_are_refused(self):
        for words, fragment in (
            (["--seq", "4,096"], "no comma"),
            (["--seq", "1,2", "--seq", "8"], "set again"),
            (["--set", "train.seq=4096,plan.tp=2"], "a --set of its own"),
            (["--seq", "4096,"], "empty"),
            (["--seq", "1,2", "--csv", "--json"], "keep one"),
            (["--seq", "1,2", "--trace", "t.json"], "one job"),
            ([f"--{flag}={','.join(map(str, range(1, 51)))}" for flag in ("seq", "tp", "pp")], "100000"),
        ):
            self.assert_one_error(shardlab("estimate", *JOB, *words), fragment)

    def test_csv_has_the_rows_and_keeps_text_as_text(self):
        words = ["--model", "llama-2-7b,=1+1", "--zero", "3"]
        good, bad = csv.DictReader(io.StringIO(self.output("estimate", *words, "--csv")))
        expected = self.rows(*words)
        self.assertEqual(list(good), list(expected[0]))
        self.assertEqual(float(good["step_s"]), expected[0]["step_s"])
        self.assertEqual((bad["model.from"], bad["step_s"]), ("'=1+1", ""))
        self.assertEqual(bad["error"].removeprefix("'"), expected[1]["error"])
        self.assertEqual(len(self.output("estimate", *JOB, "--csv").splitlines()), 2)

    def test_the_page_is_written_but_never_over_the_jobs_data(self):
        data, page = (self.new_folder() / name for name in ("data.txt", "sweep.html"))
        data.write_text("text " * 1000)
        words = ["estimate", "tiny-llama", "--seq", "16,32", "--data", data, "--report"]
        self.assert_one_error(shardlab(*words, data), "one of the inputs")
        self.assertEqual(data.read_text(), "text " * 1000)
        self.output(*words, page)
        self.assertIn("2 of 2 jobs fit", page.read_text())

    def test_require_fit_asks_it_of_every_row(self):
        self.output("estimate", *JOB, "--zero", "2,3", "--seq", "1024", "--require-fit")
        self.output("estimate", *JOB, "--zero", "0,3", "--seq", "1024", "--require-fit", status=3)

    def test_plan_gives_each_rows_winner_and_the_settings_that_make_it(self):
        script = [str(ROOT / "examples/pretrain_llama2_13b.sh")]
        for job in (
            JOB,
            script,
            [str(ROOT / "examples/qwen25_7b_lora.yaml")],
            ["--model", "mixtral-8x7b", "--cards", "32"],
        ):
            for row in self.rows(*job, "--seq", "2048,4096", command="plan"):
                with self.subTest(job=job, seq=row["train.seq"]):
                    alone = [*job, "--seq", str(row["train.seq"])]
                    self.assertEqual(row["step_s"], self.document("plan", *alone)["plans"][0]["estimate"]["step_s"])
                    self.assert_row_is(
                        row, self.document("estimate", *alone, *(f"--set={each}" for each in row["plan"]))
                    )
