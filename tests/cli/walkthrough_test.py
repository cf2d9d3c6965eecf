"""Runs the commands of a page in order, and holds the output that it quotes to what they print."""

import re
import tempfile
from pathlib import Path

from binary import ROOT, SHELL_ENVIRONMENT, BinaryTest, start


def blocks_of(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


class Walkthroughs(BinaryTest):
    def test_the_readme(self):
        self.assert_commands_print_what_it_shows("README.md")

    def test_estimating(self):
        self.assert_commands_print_what_it_shows("docs/tasks/estimating.md")

    def test_migrating(self):
        self.assert_commands_print_what_it_shows("docs/tasks/migrating.md")

    def test_fine_tuning(self):
        self.assert_commands_print_what_it_shows("docs/tasks/fine-tuning.md")

    def test_diagnosing(self):
        self.assert_commands_print_what_it_shows("docs/tasks/diagnosing.md")

    def test_the_chinese_pages_have_the_same_commands_output_and_figures(self):
        for page in ("README", "docs/tasks/migrating"):
            pair = (f"{page}.md", f"{page}.zh-CN.md")
            self.assertEqual(*([re.sub(r"  # .*", "", body) for _, body in blocks_of(each)] for each in pair))
            self.assertEqual(*(re.findall(r"[\d.]+%", (ROOT / each).read_text()) for each in pair))

    def assert_commands_print_what_it_shows(self, page):
        blocks = blocks_of(page)
        self.assertGreaterEqual([kind for kind, _ in blocks].count("sh"), 3)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "examples").symlink_to(ROOT / "examples")
            printed = iter(())
            for kind, body in blocks:
                if kind == "sh" and not body.startswith("scripts/"):  # those build what is being tested
                    done = start(["bash", "-e", "-c", body], cwd=folder, env=SHELL_ENVIRONMENT)
                    self.assertEqual(done.returncode, 0, body + done.stderr)
                    printed = iter(done.stdout.splitlines())
                elif kind == "text":
                    for line in body.splitlines():
                        self.assertTrue(line == "..." or line in printed, f"missing, or out of order: {line}")
