"""Runs the shardlab commands of each page of the manual, in order, in an empty folder."""

import json
import re
import shutil
import subprocess

from binary import MPIRUN, ROOT, SHELL_ENVIRONMENT, BinaryTest, start
from calibrate_inputs_test import iteration
from calibrating import scenario

# walkthrough_test.py runs these, and also holds what they print.
WALKTHROUGHS = ("migrating.md", "migrating.zh-CN.md", "fine-tuning.md", "diagnosing.md", "estimating.md")
# What a command needs in a test: this host in place of the reader's.
STAND_INS = {
    "build/shardlab": "shardlab",
    "node-a slots=4\\nnode-b slots=4": "localhost slots=2",
    "mpirun ": " ".join(MPIRUN) + " ",
}
PORT = "9100"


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
        step_ms = round(1100 * self.document("estimate", str(folder / "job.yaml"))["step_s"])
        (folder / "train.log").write_text("".join(iteration(number, step_ms) for number in range(1, 11)))
        return folder

    def assert_runs(self, command, shell):
        script = command
        for written, used in STAND_INS.items():
            script = script.replace(written, used)
        done = start(["bash", "-c", script], **shell)
        self.assertEqual(done.returncode, 3 if "runs out of HBM" in command else 0, done.stderr)

    def assert_one_watches_the_other(self, serve, watch, shell):
        """The run takes a free port in place of the manual's, and is stopped once it has been seen."""
        self.assertRegex(serve, rf"--monitor {PORT} .*&$")
        self.assertRegex(watch, rf"smi {PORT} ")
        run, (_, port) = self.serving(["bash", "-c", "exec " + serve.removesuffix("&").replace(PORT, "0")], **shell)
        words = ["bash", "-c", "exec " + watch.replace(PORT, str(port))]
        smi = self.enterContext(subprocess.Popen(words, stdout=subprocess.PIPE, text=True, **shell))
        self.addCleanup(smi.terminate)
        self.assertTrue(any("shardlab smi, emulated" in line for line in smi.stdout))
        run.terminate()
        self.assertIn("no longer answers", smi.stdout.read())
        self.assertEqual((run.wait(300), smi.wait(300)), (0, 0))

    def test_every_command_runs(self):
        count = 0
        for page in sorted(ROOT.glob("docs/**/*.md")):
            shell = {"cwd": self.folder_with_a_reader_s_files(), "env": SHELL_ENVIRONMENT}
            commands = commands_of(page)
            for command in () if page.name in WALKTHROUGHS else commands:
                with self.subTest(command, page=page.name):
                    if PORT in command:
                        self.assert_one_watches_the_other(command, next(commands), shell)
                    else:
                        self.assert_runs(command, shell)
                    count += 1
        self.assertGreater(count, 35)
