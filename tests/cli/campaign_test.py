"""A quick slice of the campaign's kills. tests/campaign has the slices of its other parts."""

import os
import sys

from binary import ROOT, SHARDLAB, BinaryTest, start


class Campaign(BinaryTest):
    def test_killed_runs_resume_to_the_unbroken_ones(self):
        done = start(
            [sys.executable, "-B", ROOT / "scripts/kill_runs.py", "5"], env={**os.environ, "SHARDLAB": SHARDLAB}
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertRegex(done.stdout, r"5  kills\n")

    def test_each_planted_bug_still_has_its_place(self):
        check = "import plant_bugs; print(plant_bugs.stale_bugs())"
        self.assertEqual(start([sys.executable, "-B", "-c", check], cwd=ROOT / "scripts").stdout, "[]\n")
