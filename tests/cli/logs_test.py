"""--log-format, --metrics, and the files that options name."""

import csv
import json
import re
import resource
from functools import partial

from binary import ROOT, TINY, BinaryTest, shardlab

ITERATION = re.compile(
    r" \[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\] iteration ([ \d]{8})/[ \d]{8} \| consumed samples: ([ \d]{12}) \|"
    r" elapsed time per iteration \(ms\): (\d+\.\d) \| throughput per GPU \(TFLOP/s/GPU\): (\d+\.\d) \|"
    r" learning rate: \d\.\d{6}E-\d\d \| global batch size: [ \d]{5} \|(?: lm loss: (\d\.\d{6}E\+00) \|)?"
    r" loss scale: \d+\.\d \|(?: grad norm: \d+\.\d{3} \|)? number of skipped iterations:   (\d) \|"
    r" number of nan iterations:   0 \|\n"
)
HANG = ["--set", "faults=[{kind: hang, step: 2, card: 1}]", "--set", "recovery.on_hang=restart"]


class MegatronLog(BinaryTest):
    def test_lines_have_the_runs_figures(self):
        job = ["llama2-7b-zero3", "--steps", "3"]
        log = self.output("run", *job, "--log-format", "megatron")
        estimate = self.document("estimate", *job)
        for line, step in zip(ITERATION.findall(log), self.document("run", *job)["steps"], strict=True):
            self.assertEqual([int(line[0]), int(line[1])], [step["step"], 64 * step["step"]])
            self.assertAlmostEqual(float(line[2]), 1000 * step["step_s"], delta=0.05)
            self.assertAlmostEqual(float(line[3]), 294.9 * estimate["mfu"], delta=0.2)
            self.assertAlmostEqual(float(line[4]), step["loss"], places=5)
        # Without the cache that the host's lead builds up over a long run.
        early = self.document("estimate", *job, "--set", "profile.time.launch_scale=100")
        mib = {name: f"{size / 2**20:.2f}" for name, size in early["memory_bytes"].items()}
        memory = "allocated: {resident} | max allocated: {peak_allocated} | reserved: {peak_reserved}".format(**mib)
        self.assertIn(f"[Rank 0] (after 2 iterations) memory (MB) | {memory} | max reserved: ", log)
        self.assertEqual(log.count("memory (MB)"), 2)

    def test_a_skipped_step_has_no_loss(self):
        scale = ["--dtype", "fp16", "--set", "precision.loss_scale.initial=1e12"]
        log = self.output("run", *TINY, *scale, "--log-format", "megatron")
        self.assertEqual([line[4:] for line in ITERATION.findall(log)], [("", "1")] * 3)


class Metrics(BinaryTest):
    def test_both_formats_have_every_attempt_and_event(self):
        folder = self.new_folder()
        run = self.document("run", *TINY, *HANG, "--metrics", folder / "m.jsonl")
        self.output("run", *TINY, *HANG, "--metrics", folder / "m.CSV", ranks=2)
        lines = [json.loads(line) for line in (folder / "m.jsonl").read_text().splitlines()]
        self.assertEqual([line["step"] for line in lines], [1, 2, 1, 2, 3])
        self.assertEqual([line["loss"] for line in lines if line["loss"]], [step["loss"] for step in run["steps"]])
        self.assertEqual([event for line in lines for event in line["events"]], run["events"])
        self.assertEqual(lines[-1]["emulated_clock_s"], run["clock_s"]["total"])
        rows = list(csv.DictReader((folder / "m.CSV").read_text().splitlines()))
        self.assertEqual(
            [float(row["loss"]) if row["loss"] else None for row in rows], [line["loss"] for line in lines]
        )
        self.assertEqual(rows[1]["events"], "hang hung restart")

    def test_a_resumed_run_appends_and_a_refused_one_changes_nothing(self):
        folder = self.new_folder()
        job = ["run", *TINY, "--set", f"checkpoint.dir={folder}/ckpt", "--metrics", folder / "m.csv"]
        self.output(*job)
        self.output(*job, status=2)
        self.output(*job, "--steps", "5", "--resume")
        rows = csv.DictReader((folder / "m.csv").read_text().splitlines())
        self.assertEqual([row["step"] for row in rows if row["loss"]], list("12345"))

    def test_a_resumed_run_drops_a_torn_line_and_keeps_a_whole_one(self):
        for name, lost_bytes, steps in (("m.csv", 60, "1245"), ("m.jsonl", 9, "1245"), ("m.jsonl", 1, "12345")):
            folder = self.new_folder()
            file = folder / name
            job = ["run", *TINY, "--set", f"checkpoint.dir={folder}/ckpt", "--metrics", file]
            self.output(*job)
            file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1])[:-lost_bytes])
            self.output(*job, "--steps", "5", "--resume")
            lines = file.read_text().splitlines()
            rows = csv.DictReader(lines) if name == "m.csv" else map(json.loads, lines)
            self.assertEqual("".join(str(row["step"]) for row in rows if row["loss"]), steps)


class Outputs(BinaryTest):
    def test_a_bad_name_is_refused_before_the_work(self):
        folder = self.new_folder()
        job = folder / "job.json"
        job.write_text('{"model": "gpt2"}')
        for words, cause in [
            (["run", "--report", folder / "no/r.html"], "folder does not exist"),
            (["estimate", "--trace", folder], "it is a folder"),
            (["plan", "--trace", job], "one of the inputs"),
            (["run", "--trace", folder / "t.json", "--metrics", folder / "t.json"], "the same file"),
            (["run", "--metrics", folder / "m.xlsx"], ".jsonl"),
            (["run", "--log-format", "deepspeed"], "megatron"),
        ]:
            self.assert_one_error(shardlab(words[0], job, *words[1:]), cause)
        self.assertEqual(list(folder.iterdir()), [job])
        self.assertEqual(job.read_text(), '{"model": "gpt2"}')

    def test_a_file_that_a_key_names_is_an_input_too(self):
        folder = self.new_folder()
        files = {
            "card.yaml": "from: ascend-910b3\n",
            "config.json": (ROOT / "tests/reference/llama/config.json").read_text(),
            "job.yaml": "{model: gpt2, train: {lengths: lengths.csv}}\n",
            "lengths.csv": "100\n200\n",
        }
        for name, text in files.items():
            (folder / name).write_text(text)
        for line in [
            "run job.yaml --metrics lengths.csv",
            "estimate job.yaml --card card.yaml --report card.yaml",
            "estimate --model config.json --seq 16 --trace config.json",
            "estimate --model . --seq 16 --trace config.json",
            "plan job.yaml --compare a100-80g,card.yaml --trace card.yaml",
        ]:
            with self.subTest(line):
                self.assert_one_error(shardlab(*line.split(), cwd=folder), "one of the inputs")
        self.assertEqual({file.name: file.read_text() for file in folder.iterdir()}, files)

    def test_a_limit_on_file_size_leaves_the_old_report_and_no_draft(self):
        page = self.new_folder() / "report.html"
        page.write_text("old")
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (999, 999))
        done = shardlab("estimate", "tiny-llama", "--report", page, preexec_fn=limit)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn("File too large", done.stderr)
        self.assertEqual([(file, file.read_text()) for file in page.parent.iterdir()], [(page, "old")])

    def test_a_full_disk_is_an_error(self):
        done = shardlab("estimate", "llama2-7b-zero3", "--report", "/dev/full")
        self.assertEqual(done.returncode, 1)
        self.assertIn("No space left", done.stderr)
