"""Executes the example notebook and the manual's Python, and type-checks a user's program."""

import contextlib
import html
import io
import os
import re
import sys
from pathlib import Path

import nbformat
import shardlab
from binary import ROOT, BinaryTest, start
from nbclient import NotebookClient


class Examples(BinaryTest):
    def test_the_notebook_runs_and_shows_charts(self):
        notebook = nbformat.read(ROOT / "examples/first_look.ipynb", as_version=4)
        folder = self.new_folder()
        for example in (ROOT / "examples").iterdir():
            (folder / example.name).symlink_to(example)
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
        shown = [output.data for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]
        frames = [re.search(r'srcdoc="(.*)"></iframe>', data.get("text/html", ""), re.DOTALL) for data in shown]
        pages = [html.unescape(frame[1]) for frame in frames if frame]
        self.assertEqual(
            [re.search(r"<title>shardlab (\w+)", page)[1] for page in pages], ["estimate", "estimate", "plan", "run"]
        )
        for page in pages:
            self.assertIn("<figure>", page)
        self.assertTrue(any("filled by the logits" in data["text/plain"] for data in shown))

    def test_the_manuals_python_runs(self):
        count = 0
        self.addCleanup(os.chdir, Path.cwd())
        for page in (*ROOT.glob("README*.md"), ROOT / "docs/tasks/python.md"):
            os.chdir(self.new_folder())
            Path("examples").symlink_to(ROOT / "examples")
            names = {}
            for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
                with self.subTest(code), contextlib.redirect_stdout(io.StringIO()):
                    exec(code, names)
                    count += 1
        self.assertGreater(count, 4)

    def test_a_type_checker_sees_the_fields(self):
        folder = self.new_folder()
        (folder / "use.py").write_text(
            "import shardlab\n"
            "reveal_type(shardlab.plan('job.yaml').plans[0].estimate.memory_bytes.device)\n"
            "shardlab.estimate('job.yaml').step_time\n"
        )
        said = start([sys.executable, "-m", "mypy", "--strict", "use.py"], cwd=folder).stdout
        self.assertRegex(said, r'use.py:2: note: Revealed type is "(builtins.)?int"')
        self.assertRegex(said, r'use.py:3: error: "Estimate" has no attribute "step_time"')

    def test_every_public_name_is_documented(self):
        self.assertEqual([name for name in shardlab.__all__ if len(getattr(shardlab, name).__doc__) < 20], [])
