"""Runs the shardlab commands of each page of the manual, in order, in an empty folder."""

import json
import os
import re
import shutil
from pathlib import Path

from binary import MPIRUN, ROOT, SHARDLAB, BinaryTest, start
from calibrate_inputs_test import iteration
from calibrating import scenario

# walkthrough_test.py runs these, and also holds what they print.
WALKTHROUGHS = ("migrating.md", "fine-tuning.md")
# What a command needs in a test: this host in place of the reader's, and an end to watching.
STAND_INS = {
    "build/shardlab": "shardlab",
    "node-a slots=4\\nnode-b slots=4": "localhost slots=2",
    "mpirun ": " ".join(MPIRUN) + " ",
}


def commands_of(page):
    for kind, body in re.findall(r"```(\w*)\n(.*?)```", page.read_text(), re.DOTALL):
        for line in body.replace("\\\n", "").splitlines():
            is_command = kind == "sh" or (kind == "console" and line.startswith("$ "))
            command = line.removeprefix("$ ")
            if is_command and re.match(r"(build/)?shardlab |mpirun |printf ", command):
                yield command


class Manual(BinaryTest):
    def folder_with_a_reader_s_files(self):
        folder = self.new_folder()
        (folder / "examples").symlink_to(ROOT / "examples")
        shutil.copy(ROOT / "examples/ds_zero3.json", folder)
        shutil.copy(ROOT / "examples/pretrain_llama2_13b.sh", folder / "pretrain.sh")
        shutil.copy(ROOT / "tests/reference/llama/config.json", folder)
        for name in ("job.yaml", "bigger-job.yaml"):
            (folder / name).write_text(json.dumps(scenario("mindspeed", "ascend-910b3")))
        (folder / "train.log").write_text("".join(iteration(number, 900) for number in range(1, 11)))
        return folder

    def test_every_command_runs(self):
        environment = {**os.environ, "PATH": f"{Path(SHARDLAB).parent}{os.pathsep}{os.environ['PATH']}"}
        count = 0
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
            folder = self.folder_with_a_reader_s_files()
            for command in () if page.name in WALKTHROUGHS else commands_of(page):
                if "9100" in command:
                    continue  # a fixed port, and no end: monitor_test.py runs these two on a free one
                with self.subTest(command, page=page.name):
                    script = command
                    for written, used in STAND_INS.items():
                        script = script.replace(written, used)
                    done = start(["bash", "-c", script], cwd=folder, env=environment)
                    self.assertEqual(done.returncode, 3 if "runs out of HBM" in command else 0, done.stderr)
                    count += 1
        self.assertGreater(count, 35)
