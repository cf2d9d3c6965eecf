"""Runs the commands of docs/migrating.md in order, and holds the output that it quotes to what they print."""

import os
import re
import tempfile
from pathlib import Path

from binary import ROOT, SHARDLAB, BinaryTest, start


class MigratingTest(BinaryTest):
    def test_the_commands_print_what_the_page_shows(self):
        blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/migrating.md").read_text(), re.DOTALL)
        self.assertGreaterEqual([kind for kind, _ in blocks].count("sh"), 4)
        environment = {**os.environ, "PATH": f"{Path(SHARDLAB).parent}{os.pathsep}{os.environ['PATH']}"}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "examples").symlink_to(ROOT / "examples")
            printed = []
            for kind, body in blocks:
                if kind == "sh":
                    done = start(["bash", "-e", "-c", body], cwd=folder, env=environment)
                    self.assertEqual(done.returncode, 0, body + done.stderr)
                    printed = done.stdout.splitlines()
                    continue
                for line in body.splitlines():
                    self.assertIn(line, [*printed, "..."])
