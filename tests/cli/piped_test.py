"""`-` in place of a job's file."""

import subprocess

from binary import ROOT, TINY, BinaryTest, figures, shardlab

FILES = ("examples/qwen25_7b_lora.yaml", "examples/pretrain_llama2_13b.sh", "examples/qwen25_7b_mindformers.yaml")


def piped(text):
    return {"stdin": None, "input": text}


class Piped(BinaryTest):
    def test_each_kind_of_file_gives_the_files_answer(self):
        for name in (*FILES, "tests/reference/llama/config.json"):
            with self.subTest(name):
                answer = self.document("estimate", "-", **piped((ROOT / name).read_text()))
                self.assertEqual(figures(answer), figures(self.document("estimate", str(ROOT / name))))

    def test_it_merges_with_files_and_sweeps(self):
        config = ROOT / "examples/ds_zero3.json"
        words = ["--model", "llama-2-7b", "--seq", "512,1024,2048,4096"]
        steps = [
            [row["step_s"] for row in self.document("estimate", source, *words, **piped(config.read_text()))["rows"]]
            for source in ("-", str(config))
        ]
        self.assertEqual(*steps)

    def test_a_plan_is_written_into_the_text_but_saved_nowhere(self):
        for name in FILES[:2]:
            words, text = ["--seq", "2048", "--emit", "job"], piped((ROOT / name).read_text())
            self.assertEqual(self.output("import", "-", *words, **text), self.output("import", ROOT / name, *words))
            folder = self.new_folder()
            done = shardlab("import", "-", *words, "--write", cwd=folder, **text)
            self.assertEqual((done.returncode, list(folder.iterdir())), (2, []))
            self.assertIn("<stdin> is no file", done.stderr)

    def test_every_rank_gets_what_only_the_first_was_fed(self):
        run = self.document("run", "-", ranks=2, **piped(self.output("import", *TINY)))
        self.assertEqual(run["weights_digest"], self.document("run", *TINY)["weights_digest"])

    def test_errors_name_it(self):
        self.assert_one_error(shardlab("estimate", "-", **piped("model: gpt2\nplan: {zero: 9}\n")), "<stdin>:2")
        self.assert_one_error(shardlab("estimate", "-"), "<stdin>: the file is empty")
        self.assert_one_error(shardlab("estimate", "-", "-"), "only one")
        log = (ROOT / "examples/qwen25_7b_lora.log").read_text()
        self.assert_one_error(shardlab("estimate", "-", **piped(log)), "`shardlab diagnose -`")

    def test_an_endless_script_is_refused_and_not_cut_short(self):
        with subprocess.Popen(["yes", "#!/bin/sh"], stdout=subprocess.PIPE) as endless:
            self.assert_one_error(shardlab("estimate", "-", stdin=endless.stdout), "the limit for a launch script")
