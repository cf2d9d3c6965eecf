"""Runs the commands of a page in order, and holds the output that it quotes to what they print."""

import re
import tempfile
from pathlib import Path

from binary import ROOT, SHELL_ENVIRONMENT, BinaryTest, start


class Walkthroughs(BinaryTest):
    def test_migrating(self):
        self.assert_commands_print_what_it_shows("docs/tasks/migrating.md")

    def test_fine_tuning(self):
        self.assert_commands_print_what_it_shows("docs/tasks/fine-tuning.md")

    def test_diagnosing(self):
        self.assert_commands_print_what_it_shows("docs/tasks/diagnosing.md")

    def assert_commands_print_what_it_shows(self, page):
        blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
        self.assertGreaterEqual([kind for kind, _ in blocks].count("sh"), 3)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "examples").symlink_to(ROOT / "examples")
            printed = []
            for kind, body in blocks:
                if kind == "sh":
                    done = start(["bash", "-e", "-c", body], cwd=folder, env=SHELL_ENVIRONMENT)
                    self.assertEqual(done.returncode, 0, body + done.stderr)
                    printed = done.stdout.splitlines()
                    continue
                if kind == "yaml":
                    continue
                for line in body.splitlines():
                    self.assertIn(line, [*printed, "..."])
