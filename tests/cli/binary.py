"""Starts the shardlab binary as a user would."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARDLAB = os.environ.get("SHARDLAB", str(ROOT / "build/shardlab"))
MPIRUN = [os.environ.get("MPIRUN", "mpirun"), "--oversubscribe", "--allow-run-as-root"]
TIMEOUT_S = int(os.environ.get("SHARDLAB_TEST_TIMEOUT_S", "300"))  # only to end a hang
# For a shell that runs `shardlab` by name.
SHELL_ENVIRONMENT = {**os.environ, "PATH": f"{Path(SHARDLAB).parent}{os.pathsep}{os.environ['PATH']}"}

# Small enough to train at full size in a moment.
TINY = ["tiny-llama", "--seq", "16", "--steps", "3", "--set", "train.warmup_steps=0", "--set", "model.layers=2"]

MEMORY_FIELDS = {"budget", "weights", "gradients", "optimizer", "activations", "buffers", "resident"}
MEMORY_FIELDS |= {"peak_allocated", "peak_reserved"}


def start(command, **options):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run(command, text=True, timeout=TIMEOUT_S, check=False, **options)


def command_line(*words, ranks=0):
    return [*([*MPIRUN, "-np", str(ranks)] if ranks else []), SHARDLAB, *words]


def shardlab(*words, ranks=0, **options):
    return start(command_line(*words, ranks=ranks), **options)


def losses(run):
    return [step["loss"] for step in run["steps"]]


def figures(estimate):
    return {name: estimate[name] for name in ("parameters", "step_s", "memory_bytes", "sent_bytes")}


def needs(*tools):
    """Skips a test whose outside tools are missing, except in CI, where that is a failure."""
    missing = [tool for tool in tools if not shutil.which(tool)]
    return unittest.skipIf(missing and os.environ.get("SHARDLAB_TEST_TOOLS") != "required", f"needs {missing}")


class BinaryTest(unittest.TestCase):
    def new_folder(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def monitored(self, *words, ranks=0):
        """Starts a run on a free port, and gives the process and the monitor's host and port."""
        return self.serving(command_line("run", *words, "--monitor", "0", "--json", ranks=ranks))

    def serving(self, command, **options):
        """The same for a whole command that has `--monitor 0`."""
        folder = self.new_folder()
        log = self.enterContext((folder / "log").open("w"))
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": log}
        run = self.enterContext(subprocess.Popen(command, **streams, **options))
        self.addCleanup(run.terminate)
        while not (found := re.search(r"http://([\d.]+):(\d+)/", (folder / "log").read_text())):
            self.assertIsNone(run.poll(), (folder / "log").read_text())
            time.sleep(0.02)
        return run, (found[1], int(found[2]))

    def output(self, *words, status=0, **options):
        done = shardlab(*words, **options)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout

    def document(self, *words, **options):
        document = json.loads(self.output(*words, "--json", **options), parse_constant=self.fail)
        self.assertEqual(document["schema"], 1)
        return document

    def assert_one_error(self, done, *fragments, status=2):
        self.assertEqual(done.returncode, status, done.stderr)
        if "--json" in done.args and done.stdout is not None:
            self.assertEqual(list(json.loads(done.stdout)), ["schema", "error"])
        else:
            self.assertFalse(done.stdout)
        self.assertEqual(done.stderr.count("shardlab: error:"), 1, done.stderr)
        for fragment in fragments:
            self.assertIn(fragment, done.stderr)
