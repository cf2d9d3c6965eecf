"""Each bad file gets one clear refusal, under a cap on memory and CPU time, and leaves nothing behind."""

import json
import resource
import shutil
import struct

from binary import ROOT, TINY, BinaryTest, shardlab

GIB = 2**30
NPY = (ROOT / "tests/fuzz/corpus/npy/good-ids.npy").read_bytes()
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (GIB, GIB))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


class BadFiles(BinaryTest):
    def setUp(self):
        self.folder = self.new_folder()

    def refuses(self, words, *fragments):
        before = sorted(self.folder.rglob("*"))
        self.assert_one_error(shardlab(*words, cwd=self.folder, preexec_fn=cap), *fragments)
        self.assertEqual(sorted(self.folder.rglob("*")), before)

    def test_scenarios(self):
        for text, cause in {
            "plan: {zero: 1, ZERO: 2}": "written twice",
            "cluster: {cards: 0}": "from 1 to",
            "train: {seq: -4}": "from 1 to",
            "train: {seq: 18446744073709551617}": "from 1 to",
            "cluster: {hbm: 9e30 GiB}": "expected a size",
            "cluster: {network_per_node: 200 gb/s}": "(bits)",
            "train: {lr: .nan}": "expected a number",
            "train: {lr: NaN}": "expected a number",
            BOMB: "limit",
            "plan: " + "[" * 100_000: "job.yaml",
            "# " + "x" * 2**21: "limit",
        }.items():
            with self.subTest(text[:40]):
                (self.folder / "job.yaml").write_text(f"model: gpt2\n{text}\n")
                self.refuses(["run", "job.yaml", "--report", "out.html", "--set", "checkpoint.dir=ckpt"], cause)

    def test_a_script_is_never_read_in_part(self):
        script = (ROOT / "examples/pretrain_llama2_13b.sh").read_text()
        (self.folder / "long.sh").write_text(script + "# more\n" * 2**20)
        (self.folder / "outer.sh").write_text("#!/bin/bash\nsource long.sh\n")
        for name in ("long.sh", "outer.sh"):
            self.refuses(["estimate", name], "long.sh: is over 4")

    def test_presets_that_include_each_other(self):
        (self.folder / "a.yaml").write_text("from: b.yaml\n")
        (self.folder / "b.yaml").write_text("from: a.yaml\n")
        for flag in ("--card", "--framework", "--model"):
            with self.subTest(flag):
                self.refuses(["estimate", "--model", "gpt2", flag, "a.yaml"], ".yaml", "from")

    def test_an_empty_file_is_not_taken_for_the_defaults(self):
        (self.folder / "empty.yaml").write_text("\n")
        for flag in ([], ["--card"], ["--framework"], ["--model"]):
            with self.subTest(flag):
                self.refuses(["estimate", "--model", "gpt2", *flag, "empty.yaml"], "empty.yaml: the file is empty")

    def test_token_files(self):
        for content, cause in (
            (NPY[:-3], "truncated"),
            (NPY[:40], "truncated"),
            (NPY.replace(b"(2, 3), }" + b" " * 11, b"(2, 300000000000), }"), "calls for"),
            (NPY[:-4] + struct.pack("<i", 10**6), "vocabulary"),
            (NPY[:-4] + struct.pack("<i", -1), "-1"),
        ):
            with self.subTest(cause):
                (self.folder / "ids.npy").write_bytes(content)
                self.refuses(["run", *TINY, "--data", "ids.npy"], "ids.npy", cause)

    def test_weights(self):
        model = shutil.copytree(ROOT / "tests/reference/gpt2", self.folder / "model")
        whole = (model / "model.safetensors").read_bytes()
        words = ["run", "--model", "model", "--seq", "8", "--steps", "1"]
        for content in (whole[:-1], whole[:20], struct.pack("<Q", 2**62) + whole[8:]):
            (model / "model.safetensors").write_bytes(content)
            self.refuses(words, "model.safetensors", "truncated")
        entry = '"w": {"dtype": "F32", "shape": [0], "data_offsets": [0, 0]}'
        crowd = ",".join(f'"{number}": {{}}' for number in range(500_000))
        for header, cause in ((f"{entry}, {entry}", "w is written twice"), (crowd, "not a safetensors header")):
            (model / "model.safetensors").write_bytes(struct.pack("<Q", len(header) + 2) + f"{{{header}}}".encode())
            self.refuses(words, cause)
        (model / "model.safetensors").unlink()
        (self.folder / "elsewhere.safetensors").write_bytes(whole)
        index = {"weight_map": {"wte.weight": "../elsewhere.safetensors"}}
        (model / "model.safetensors.index.json").write_text(json.dumps(index))
        self.refuses(words, "outside the folder")

    def test_outputs_that_cannot_be_written(self):
        (self.folder / "file").touch()
        for option in ("--report=", "--trace=", "--metrics=", "--set=checkpoint.dir="):
            with self.subTest(option):
                self.refuses(["run", *TINY, option + "file/out.csv"], "file/out.csv")

    def test_a_job_too_large_for_the_host(self):
        self.refuses(["run", "llama2-7b-zero3", "--set", "train.miniature=off"], "GiB of the host's own memory")
