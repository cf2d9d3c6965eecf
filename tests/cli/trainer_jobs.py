"""Writes small jobs of LLaMA-Factory, ms-swift and the Hugging Face Trainer."""

import json

from binary import ROOT, BinaryTest, shardlab

EXAMPLE = str(ROOT / "examples/qwen2_72b_lora.yaml")
ZERO2 = str(ROOT / "examples/ds_zero2.json")
FACTORY = {"model_name_or_path": "Qwen/Qwen2.5-0.5B-Instruct", "stage": "sft", "template": "qwen", "bf16": True}
SWIFT = "swift sft --model Qwen/Qwen2.5-0.5B-Instruct --dataset a b --torch_dtype bfloat16 --max_length 1024"
TRAINER = "run_clm.py --model_name_or_path Qwen/Qwen2.5-0.5B --do_train --block_size 512"


def pick(section, *keys):
    return [section[key] for key in keys]


class JobTest(BinaryTest):
    def setUp(self):
        self.folder = self.new_folder()

    def write(self, name, text):
        (self.folder / name).write_bytes(text.encode())
        return str(self.folder / name)

    def factory(self, **options):
        lines = [f"{name}: {json.dumps(value)}\n" for name, value in (FACTORY | options).items()]
        return self.write("job.yaml", "".join(lines))

    def script(self, text):
        return self.write("job.sh", text + "\n")

    def warnings(self, *words):
        done = shardlab("import", *words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stderr

    def left_out(self, *words):
        return {each["setting"]: each["effect"] for each in self.document("estimate", *words)["unmodelled"]}
