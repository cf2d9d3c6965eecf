"""A quick seeded slice of scripts/properties.py."""

import os
import re
import sys

from binary import ROOT, SHARDLAB, BinaryTest, start


class Properties(BinaryTest):
    def check(self, cases, count, *properties):
        script = [sys.executable, "-B", ROOT / "scripts/properties.py", cases, str(count)]
        done = start(script, env={**os.environ, "SHARDLAB": SHARDLAB})
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        for name in properties:
            self.assertRegex(done.stdout, rf"[1-9]\d* +0  {re.escape(name)}")

    def test_estimates(self):
        self.check("--estimates", 40, "a remedy is launchable", "an answer's job estimates as the answer")

    def test_emitted_files(self):
        formats = ["megatron", "mindspeed", "deepspeed", "llamafactory"]
        self.check("--emits", 30, *(f"import(emit(x)) estimates as x: {name}" for name in formats))

    def test_searches(self):
        self.check("--plans", 4, "a listed plan fits and is launchable", "no plan by hand beats the search")

    def test_runs(self):
        self.check("--runs", 12, "a completed run ends with a finite loss", "ranks change no result")
