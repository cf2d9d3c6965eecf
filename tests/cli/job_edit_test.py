"""`--emit job` and `--write`, for each kind of job."""

import re
import shlex

from binary import shardlab
from job_files import JOBS, JobFilesTest

CHANGES = {
    "Megatron-SWIFT": ["--pp 4 --ep 4 --vpp 2", "--recompute none --zero 0", "--nodes 2", "--stage-layers 26,22"],
    "MindFormers": ["--tp 4 --pp 1 --recompute none", "--pp 4 --tp 1 --vpp 7", "--cards 16", "--zero 2 --seq 4096"],
    "MindSpeed-LLM": ["--ep 8 --micro-batch 1", "--zero 2 --recompute none", "--nodes 2"],
    "MindSpeed-MM": ["--pp 4 --stage-layers 6,10,10,10", "--tp 2 --recompute full", "--seq 1024"],
    "MindSpeed-MM FSDP2": ["--micro-batch 4 --recompute none", "--set plan.loss_chunk=0 --zero 2"],
    "v1": ["--micro-batch 4 --recompute none", "--zero 2 --seq 512"],
    "LLaMA-Factory on Megatron": ["--tp 4 --pp 1 --recompute full", "--micro-batch 2"],
    "InternVL": ["--zero 2 --micro-batch 2", "--recompute none"],
    "ms-swift": ["--micro-batch 4 --recompute none", "--cards 8"],
}


class Edits(JobFilesTest):
    def test_an_unchanged_plan_gives_the_same_file(self):
        for kind, (files, options) in JOBS.items():
            for newline in ("\n", "\r\n"):
                with self.subTest(kind=kind, newline=newline):
                    file = self.save({name: text.replace("\n", newline) for name, text in files.items()})
                    before = {each: each.read_bytes() for each in file.parent.rglob("*.*")}
                    self.assertEqual(self.output("import", file, "--emit", "job", *options.split()), file.read_text())
                    self.output("import", file, "--write", *options.split())
                    self.assertEqual({each: each.read_bytes() for each in file.parent.rglob("*.*")}, before)

    def test_saved_files_are_the_changed_job(self):
        for kind, changes in CHANGES.items():
            files, options = JOBS[kind]
            for change in changes:
                with self.subTest(kind=kind, change=change):
                    file = self.save(files)
                    wanted = self.estimate(file, f"{options} {change}")
                    self.output("import", file, "--write", *options.split(), *change.split())
                    self.assert_alike(self.estimate(file, options), wanted)

    def test_a_search_keeps_to_what_the_format_can_say(self):
        for kind in ("Megatron-SWIFT", "MindFormers", "MindSpeed-MM", "MindSpeed-LLM", "v1"):
            with self.subTest(kind):
                file = self.job(kind)
                winner = self.document("plan", file, "--write")["plans"][0]["estimate"]
                self.assertEqual(self.estimate(file)["step_s"], winner["step_s"])

    def test_remedies_can_be_written_back(self):
        job = "model: Qwen/Qwen3-30B-A3B\ndist_config:\n  name: fsdp2\nmicro_batch_size: 4\ncutoff_len: 1024\n"
        file = self.save({"job.yaml": job})
        flags = re.findall(r"--set .*", self.output("estimate", file, "--card", "a2"))[0]
        self.output("import", file, "--write", "--card", "a2", *shlex.split(flags))
        self.assertTrue(self.estimate(file, "--card a2")["fits"])

    def test_only_the_plans_lines_change(self):
        file = self.job("Megatron-SWIFT")
        edited = self.output("import", file, "--emit", "job", "--tp", "2", "--sp", "--ep", "4")
        added = {line.strip(" \\") for line in set(edited.splitlines()) - set(file.read_text().splitlines())}
        wanted = {"--tensor_model_parallel_size 2", "--sequence_parallel true", "--expert_model_parallel_size 4"}
        self.assertEqual(added, wanted)

    def test_megatron_swift_shards_muon_by_its_name(self):
        script = "NPROC_PER_NODE=4 megatron sft --model Qwen/Qwen3-4B --optimizer {} --max_length 1024\n"
        for before, zero, after in (("muon", "1", "dist_muon"), ("dist_muon", "0", "muon")):
            file = self.save({"job.sh": script.format(before)})
            self.assertEqual(self.output("import", file, "--emit", "job", "--zero", zero), script.format(after))

    def test_each_megatron_back_end_is_edited_from_its_own_defaults(self):
        for marker, usual, other in (("", 0, 1), ("mixed_precision: bf16_mixed\n", 1, 0)):
            with self.subTest(marker):
                file = self.job("LLaMA-Factory on Megatron", "use_distributed_optimizer: true\n", marker)
                self.assertEqual(self.estimate(file)["plan"]["zero"], usual)
                self.output("import", file, "--write", "--zero", str(other))
                self.assertEqual(self.estimate(file)["plan"]["zero"], other)

    def test_an_anchor_outlives_its_value(self):
        edited = self.output("import", self.job("MindSpeed-MM FSDP2"), "--emit", "job", "--micro-batch", "4")
        self.assertIn("micro_batch_size: &samples 4\n", edited)

    def test_swift_names_its_stock_config(self):
        self.assertIn(
            "--deepspeed zero3 \\\n", self.output("import", self.job("ms-swift"), "--emit", "job", "--zero", "3")
        )

    def test_swift_gets_tp_from_deepspeed(self):
        file = self.job("ms-swift", "--max_length", "--tuner_type full --max_length")
        edited = self.output("import", file, "--emit", "job", "--tp", "2")
        self.assertIn("--deepspeed_autotp_size 2", edited)
        self.assertIn("--deepspeed zero0", edited)

    def test_a_second_file_is_never_changed_in_silence(self):
        file = self.job("MindSpeed-MM")
        done = shardlab("import", file, "--emit", "job", "--pp", "4", "--stage-layers", "6,10,10,10")
        self.assertIn("PP=4\n", done.stdout)
        self.assertRegex(done.stderr, r"What changes in \S*model.json")
        self.assertIn("pass --write", done.stderr)

    def test_every_save_keeps_the_file_as_it_was(self):
        file = self.job("v1")
        first = file.read_text()
        self.output("import", file, "--write", "--micro-batch", "4")
        second = file.read_text()
        self.output("import", file, "--write", "--micro-batch", "8")
        self.assertEqual([file.with_name(f"job.yaml{end}").read_text() for end in (".bak", ".2.bak")], [first, second])

    def test_what_a_format_lacks_is_refused_and_nothing_is_saved(self):
        file = self.job("v1")
        self.assert_one_error(shardlab("import", file, "--write", "--tp", "2"), "plan.tp")
        self.assertEqual([each.name for each in file.parent.iterdir()], ["job.yaml"])
        self.assert_one_error(shardlab("import", "--model", "gpt2", "--write"), "new file")
