"""Python's answers are the command's."""

import copy
import dataclasses
import doctest
import math
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import shardlab
from binary import ROOT, TINY, BinaryTest, figures
from installed_test import JOB, TINY_SETTINGS

SCRIPT = ROOT / "examples/pretrain_llama2_13b.sh"
LOG = JOB.with_suffix(".log")
SEVEN = {"model.from": "llama-2-7b", "cluster.cards": 8}
SEVEN_WORDS = ["--model", "llama-2-7b", "--cards", "8"]


class Answers(BinaryTest):
    def assert_typed(self, value, document, path=""):
        """Every field of the JSON is an attribute, with its value."""
        if dataclasses.is_dataclass(value):
            for name in document.keys() - {"schema"}:
                self.assert_typed(getattr(value, name), document[name], f"{path}.{name}")
        elif isinstance(value, list | dict):
            self.assertEqual(len(value), len(document), path)
            for key in value if isinstance(value, dict) else range(len(value)):
                self.assert_typed(value[key], document[key], f"{path}[{key}]")
        elif isinstance(value, float) and math.isnan(value):
            self.assertIsNone(document, path)
        else:
            self.assertEqual(value, document, path)

    def assert_is_the_commands(self, answer, *words, status=0, has_its_text=True):
        words = list(map(str, words))
        self.assertEqual(answer.to_dict(), self.document(*words, status=status))
        self.assert_typed(answer, answer.to_dict())
        if has_its_text:
            self.assertEqual(answer.to_text(), self.output(*words, status=status))
        for again in (pickle.loads(pickle.dumps(answer)), copy.deepcopy(answer)):
            self.assertEqual((again.to_dict(), again.to_html()), (answer.to_dict(), answer.to_html()))

    def test_estimate(self):
        self.assert_is_the_commands(shardlab.estimate(JOB), "estimate", JOB)
        answer = shardlab.estimate(str(SCRIPT), {"train.lengths": [100, 3000], "plan.sp": False}, tokens=3e9)
        words = ["--set", "train.lengths=[100, 3000]", "--set", "plan.sp=false", "--tokens", "3B"]
        self.assert_is_the_commands(answer, "estimate", SCRIPT, *words)
        self.assertEqual(answer.to_text(verbose=True), self.output("estimate", SCRIPT, *words, "--verbose"))
        page = self.new_folder() / "page.html"
        self.output("estimate", SCRIPT, *words, "--report", page)
        self.assertEqual(answer.to_html(), page.read_text())

    def test_plan(self):
        self.assert_is_the_commands(shardlab.plan(set=SEVEN), "plan", *SEVEN_WORDS)
        moved = shardlab.plan(SCRIPT, keep=["tp"], margin=0.1, top=2, from_card="a100-80g", emit="mindspeed")
        words = ["--keep", "tp", "--margin", "10%", "--top", "2", "--from", "a100-80g", "--emit", "mindspeed"]
        self.assert_is_the_commands(moved, "plan", SCRIPT, *words, has_its_text=False)
        model = {"model.from": "qwen2.5-0.5b"}
        several = shardlab.plan(set=model, compare="a100-80g,ascend-910b3", sweep=[2, 4])
        words = ["--model", "qwen2.5-0.5b", "--compare", "a100-80g,ascend-910b3", "--sweep", "2,4"]
        self.assert_is_the_commands(several, "plan", *words)
        self.assert_is_the_commands(shardlab.plan(set=model, fewest_cards=True), "plan", *words[:2], "--fewest-cards")

    def test_run(self):
        experts = {"model.experts": 4, "model.top_k": 2, "train.balance_loss": 0.01}
        for more, status in (({}, 0), (experts, 0), ({"faults": "[{kind: nan_gradient, step: 2}]"}, 3)):
            seen = []
            run = shardlab.run("tiny-llama", TINY_SETTINGS | more, on_step=seen.append)
            words = [f"--set={key}={value}" for key, value in more.items()]
            self.assert_is_the_commands(run, "run", *TINY, *words, status=status, has_its_text=False)
            self.assertEqual(repr(seen), repr(run.steps))

    def test_diagnose_and_compare(self):
        self.assert_is_the_commands(shardlab.diagnose([LOG, JOB]), "diagnose", LOG, JOB)
        folder = self.new_folder()
        for name, rate in (("a", "1e-3"), ("b", "3e-3")):
            words = [*TINY, "--steps", "12", "--lr", rate]
            (folder / f"{name}.log").write_text(self.output("run", *words, "--log-format", "megatron"))
            (folder / f"{name}.yaml").write_text(self.output("import", *words))
        a, b, job_a, job_b = (folder / name for name in ("a.log", "b.log", "a.yaml", "b.yaml"))
        found = shardlab.compare(a, b, job_a=job_a, job_b=job_b)
        self.assert_is_the_commands(found, "compare", a, b, job_a, job_b)
        self.assertEqual([each.key for each in found.settings][:1], ["train.lr"])

    def test_import_job(self):
        imported = shardlab.import_job(SCRIPT)
        self.assertEqual(
            (imported.to_dict(), imported.text), (self.document("import", SCRIPT), self.output("import", SCRIPT))
        )
        self.assertEqual(shardlab.estimate(imported.scenario).step_s, shardlab.estimate(SCRIPT).step_s)
        edited = shardlab.import_job(JOB, {"train.seq": 4096}, emit="job")
        self.assertEqual(edited.text, self.output("import", JOB, "--seq", "4096", "--emit", "job"))
        self.assertIn("+cutoff_len: 4096", edited.difference)

    def test_sweep(self):
        rows = shardlab.sweep(None, {"train.seq": np.array([1024, 2048]), "plan.tp": range(2, 4)}, SEVEN)
        words = ["estimate", *SEVEN_WORDS, "--seq", "1024,2048", "--tp", "2,3"]
        self.assertEqual((rows.to_dict(), rows.to_csv()), (self.document(*words), self.output(*words, "--csv")))
        self.assertEqual(pickle.loads(pickle.dumps(rows)), rows)
        table = pd.DataFrame(rows)
        self.assertEqual(list(table["train.seq"]), [1024, 1024, 2048, 2048])
        self.assertEqual((table.fits.dtype, table.step_s.dtype), (bool, float))
        self.assertEqual(list(table.error.isna()), [True, False, True, False])
        searched = shardlab.sweep(None, {"train.seq": [512, 1024]}, SEVEN, plan=True, keep="tp")
        self.assertEqual(searched.to_dict(), self.document("plan", *SEVEN_WORDS, "--seq", "512,1024", "--keep", "tp"))

    def test_a_dict_stands_for_a_file(self):
        answer = shardlab.estimate(JOB)
        self.assertEqual(figures(shardlab.estimate(answer.job).to_dict()), figures(answer.to_dict()))
        merged = [{"model": "llama-2-7b"}, {"zero_optimization": {"stage": 3}, "bf16": {"enabled": True}}]
        self.assertEqual(shardlab.estimate(merged).plan["zero"], 3)
        over = {"cluster.cards": [8, 16, 32, 64]}
        self.assertEqual(shardlab.sweep(merged, over, threads=4), shardlab.sweep(merged, over, threads=1))
        self.assertTrue(shardlab.diagnose([LOG, answer.job]).remedies[0].checked)

    def test_threads_keep_their_jobs_apart(self):
        def step_s(seq):
            return shardlab.estimate({"model": "qwen2.5-0.5b", "train": {"seq": seq}}).step_s

        lengths = range(128, 4096, 128)
        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(list(pool.map(step_s, lengths)), list(map(step_s, lengths)))

    def test_a_file_is_read_again_whatever_its_name(self):
        for name in ("作业 [1].yaml", os.fsdecode("作业.yaml".encode("gbk"))):
            file = Path(shutil.copy(JOB, self.new_folder() / name))
            self.assertFalse(shardlab.estimate(file).fits)
            file.write_text(JOB.read_text().replace("32768", "1024"))
            self.assertTrue(shardlab.estimate(file).fits)

    def test_bad_input_has_the_commands_message_and_place(self):
        file = self.new_folder() / "job.yaml"
        file.write_text("model: llama-2-7b\nplan:\n  zero: 9\n")
        with self.assertRaises(shardlab.InputError) as raised:
            shardlab.estimate(file)
        error = pickle.loads(pickle.dumps(raised.exception))
        expected = self.document("estimate", str(file), status=2)["error"]
        self.assertEqual({name: getattr(error, name) for name in ("message", "file", "line", "key")}, expected)

    def test_arguments_of_the_wrong_kind_are_bad_input(self):
        for call, fragment in (
            (lambda: shardlab.estimate(), "model"),
            (lambda: shardlab.estimate(7), "expected a path"),
            (lambda: shardlab.estimate(JOB, set="plan.zero=3"), "expected a dict"),
            (lambda: shardlab.estimate(JOB, set={"plan.zero": object()}), "expected a number"),
            (lambda: shardlab.estimate(JOB, set={"train.lr": math.nan}), "train.lr"),
            (lambda: shardlab.estimate(JOB, tokens=0), "tokens=0"),
            (lambda: shardlab.estimate(shardlab.import_job(JOB)), "a JobFile is no job"),
            (lambda: shardlab.lengths({"dataset": "a"}), "no dicts"),
            (lambda: shardlab.plan(JOB, margin="5%"), "expected a share"),
            (lambda: shardlab.plan(JOB, emit=True), "True"),
            (lambda: shardlab.plan(JOB, sweep="8,x", keep=None), "sweep='x'"),
            (lambda: shardlab.plan(JOB, top=0), "top=0"),
            (lambda: shardlab.plan(JOB, margin=5), "margin"),
            (lambda: shardlab.sweep(JOB, {"train.seq": "4096"}), "list of values"),
            (lambda: shardlab.sweep(JOB, {"train.seq": []}), "no values"),
            (lambda: shardlab.sweep(JOB, {"train.sq": [1]}), "did you mean"),
            (lambda: shardlab.sweep(JOB, {"train.seq": [1]}, keep="tp"), "plan=True"),
        ):
            with self.subTest(fragment), self.assertRaisesRegex(shardlab.InputError, fragment):
                call()

    def test_the_docstrings_examples_hold(self):
        failed, tried = doctest.testmod(shardlab.calls)
        self.assertEqual((failed, tried > 0), (0, True))
