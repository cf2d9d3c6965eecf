"""Every kind of text file gives the clean file's result, however it was saved."""

import json

from binary import ROOT, BinaryTest

CORPUS = ROOT / "tests/fuzz/corpus"
MODEL = ["--model", "gpt2"]

# A clean file, and the words before its name
READERS = [
    (CORPUS / "job/good-scenario.yaml", ["estimate"]),
    (ROOT / "examples/pretrain_llama2_13b.sh", ["estimate"]),
    (ROOT / "examples/ds_zero3.json", ["estimate", *MODEL]),
    (ROOT / "tests/reference/llama/config.json", ["estimate", "--seq", "16", "--model"]),
    (ROOT / "configs/cards/ascend-910b4.yaml", ["estimate", *MODEL, "--card"]),
    (ROOT / "configs/frameworks/deepspeed.yaml", ["estimate", *MODEL, "--framework"]),
    (CORPUS / "lengths/good-table.csv", ["estimate", *MODEL, "--set"]),
    (CORPUS / "lengths/good-array.json", ["estimate", *MODEL, "--set"]),
]


def ways_to_save(file):
    text = file.read_text()
    yield "CRLF", text.replace("\n", "\r\n")
    yield "a byte-order mark", "\ufeff" + text
    yield "no last line end", text.rstrip()
    if file.suffix in (".yaml", ".sh"):
        yield "Chinese comments", text.replace("\n", "\n# 昇腾：八张卡\n", 1) + "# 完\n"  # noqa: RUF001


class OrdinaryFiles(BinaryTest):
    def answer(self, words, file):
        document = self.document(*words, f"train.lengths={file}" if words[-1] == "--set" else file)
        return document["step_s"], document["memory_bytes"], document["plan"]

    def test_line_ends_marks_comments_and_paths(self):
        folder = self.new_folder() / "我的 训练"
        folder.mkdir()
        for file, words in READERS:
            clean = self.answer(words, file)
            for way, text in ways_to_save(file):
                with self.subTest(file.name, way=way):
                    (folder / file.name).write_bytes(text.encode())
                    self.assertEqual(self.answer(words, folder / file.name), clean)

    def test_values_as_people_type_them(self):
        clean = {
            "model": "llama-2-7b",
            "cluster": {"card": "ascend-910b3", "cards": 16, "hbm": "64 GiB", "network_per_node": "25 GB/s"},
            "plan": {"zero": 3, "flash": False},
            "precision": {"dtype": "bf16"},
            "train": {"lr": 0.0003},
        }
        typed = """
Model: Llama-2-7B
cluster: {card: Ascend-910B3, cards: "16", hbm: 64GiB, network_per_node: 200\u00a0Gb/s}
plan: {ZeRO: '3', flash: off}
precision: {dtype: BF16}
train: {lr: 3e-4}
"""
        file = self.new_folder() / "job.yaml"
        answers = []
        for text in (json.dumps(clean), typed, typed.replace("Gb/s", "GB/s")):
            file.write_text(text)
            answers.append(self.answer(["estimate"], file))
        self.assertEqual(answers[1], answers[0])
        self.assertLess(answers[2][0], answers[0][0])
