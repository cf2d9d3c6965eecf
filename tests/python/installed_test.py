"""What a new user first does. scripts/wheel.sh runs it on the wheel, under each Python."""

import json
import shutil
import sys
import unittest

import shardlab
from binary import MPIRUN, ROOT, TINY, BinaryTest, start

JOB = ROOT / "examples/qwen25_7b_lora.yaml"
TINY_SETTINGS = {"train.seq": 16, "train.steps": 3, "train.warmup_steps": 0, "model.layers": 2}


class Installed(BinaryTest):
    def test_estimates_a_job_file(self):
        answer = shardlab.estimate(JOB)
        self.assertEqual(answer.to_dict(), self.document("estimate", str(JOB)))
        self.assertFalse(answer.fits)
        self.assertTrue(shardlab.estimate(JOB, set=answer.out_of_memory.remedies[0].settings).fits)

    def test_trains(self):
        self.assertEqual(shardlab.run("tiny-llama", TINY_SETTINGS).to_dict(), self.document("run", *TINY))

    @unittest.skipUnless(shutil.which(MPIRUN[0]), "needs mpirun")
    def test_trains_under_mpirun_to_the_same_digest(self):
        digest = shardlab.run("tiny-llama", TINY_SETTINGS).weights_digest
        done = start([*MPIRUN, "-np", "2", sys.executable, "-m", "shardlab", "run", *TINY, "--json"])
        self.assertEqual(json.loads(done.stdout)["weights_digest"], digest)

    def test_errors_cross_from_each_library(self):
        self.assert_one_error(
            start([sys.executable, "-m", "shardlab", "estimate", "--sequence"]), "no option --sequence"
        )
        with self.assertRaisesRegex(shardlab.InputError, "plan.zero"):
            shardlab.estimate(JOB, set={"plan.zero": "[1"})

    def test_reads_a_log(self):
        self.assertEqual(shardlab.diagnose([JOB.with_suffix(".log"), JOB]).cause, "logits")

    def test_the_version_is_the_commands(self):
        self.assertEqual(self.output("--version"), f"shardlab {shardlab.__version__}\n")
