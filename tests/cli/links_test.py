"""Holds the manual's links, its index, and the pages that the sources mention to the files that exist."""

import os
import re
import tempfile
import unicodedata
import unittest
from pathlib import Path
from urllib.parse import unquote

from binary import ROOT

INDEX = ROOT / "docs/README.md"
PAGES = sorted([*ROOT.glob("README*.md"), ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")])
# These hold other projects' files, or cite their manuals.
FOREIGN = {ROOT / "shared", ROOT / "tests/measured", ROOT / "tests/fuzz/corpus"}
# A path that follows a slash, or another repository's `name@commit:`, is not ours.
MENTION = re.compile(r"(?<![\w/])(?<!@[0-9a-f]{8}:)(?<!@[0-9a-f]{8}: )docs/[\w./-]+\.md\b(?:#[\w-]+)?")


def prose_of(page):
    return re.sub(r"(?ms)^ *(`{3,}|~{3,}).*?^ *\1", "", page.read_text(encoding="utf-8"))


def slug(heading):
    """GitHub keeps letters, marks and digits of any script, `_` and `-`, and makes each space a `-`."""
    text = re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", heading).lower()
    return "".join(c for c in text if c in " _-" or unicodedata.category(c)[0] in "LMN").replace(" ", "-")


def anchors_of(page):
    prose = prose_of(page)
    anchors = set()
    for heading in re.findall(r"(?m)^#{1,6} +(.*?)(?: +#+)? *$", prose):
        anchor, repeats = slug(heading), 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{slug(heading)}-{repeats}"
        anchors.add(anchor)
    return anchors | set(re.findall(r'<a (?:id|name)="([^"]+)"', prose))


def links_of(page):
    """The relative targets of its links and images, outside code."""
    prose = re.sub(r"`[^`]*`", "code", prose_of(page))
    forms = (r"\]\(<?([^)\s>]+)", r"(?m)^\[[^\]]+\]: +(\S+)", r'\b(?:href|src)="([^"]+)"')
    targets = [target for form in forms for target in re.findall(form, prose)]
    return [target for target in targets if not re.match(r"[a-z][a-z0-9+.-]*:|//", target)]


def resolve(origin, link):
    path, _, anchor = unquote(link).partition("#")
    return (origin.parent / path if path else origin).resolve(), anchor


def resolves(origin, link):
    file, anchor = resolve(origin, link)
    return file.exists() and (not anchor or file.suffix != ".md" or anchor in anchors_of(file))


def sources():
    """Every file outside the manual, but for those in build trees, environments and caches."""
    for folder, folders, names in os.walk(ROOT):
        here = Path(folder)
        is_hidden = here != ROOT and here.name.startswith(".") and here.name != ".ci"
        is_made = here.name in ("__pycache__", "node_modules") or {"CMakeCache.txt", "pyvenv.cfg"} & set(names)
        is_build = here.parent == ROOT and here.name.startswith("build")
        if here != ROOT and (is_hidden or is_made or is_build or here in FOREIGN or here == INDEX.parent):
            folders.clear()
        else:
            yield from (here / name for name in names if (here / name).is_file() and here / name not in PAGES)


class Manual(unittest.TestCase):
    maxDiff = None

    def test_every_link_resolves(self):
        links = [(page, link) for page in PAGES for link in links_of(page)]
        self.assertGreater(len(links), 100)
        self.assertEqual([f"{page.relative_to(ROOT)}: {link}" for page, link in links if not resolves(page, link)], [])

    def test_every_page_is_in_the_index(self):
        listed = {INDEX} | {resolve(INDEX, link)[0] for link in links_of(INDEX)}
        self.assertEqual([str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md") if page not in listed], [])

    def test_every_page_that_a_source_mentions_exists(self):
        texts = ((file.relative_to(ROOT), file.read_text(encoding="utf-8", errors="replace")) for file in sources())
        mentions = [(file, path) for file, text in texts for path in MENTION.findall(text)]
        self.assertGreater(len(mentions), 30)
        self.assertEqual([f"{file}: {path}" for file, path in mentions if not resolves(ROOT / "README.md", path)], [])


class Rules(unittest.TestCase):
    def test_slugs_are_github_s(self):
        for heading, expected in {
            "The loss is not the GPU's": "the-loss-is-not-the-gpus",
            "From C++": "from-c",
            "A row of `left_out`, and [more](other.md)": "a-row-of-left_out-and-more",
            "Time & memory": "time--memory",
            "1. 检查 GPU 作业\N{FULLWIDTH COLON}显存、速度": "1-检查-gpu-作业显存速度",
        }.items():
            self.assertEqual(slug(heading), expected)

    def test_broken_links_are_found_and_code_is_passed_over(self):
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "page.md")
            page.write_text(
                "# Same\n## Same\n## 迁移\n```sh\n# Comment\n[a](fenced.md)\n```\n`[b](quoted.md)`\n"
                "[`c`](#same-1) [d](page.md#%E8%BF%81%E7%A7%BB) [e](https://example.org/none.md)\n"
                "[f](#same-2) [g](#comment) ![h](none.png)\n",
                encoding="utf-8",
            )
            broken = [link for link in links_of(page) if not resolves(page, link)]
        self.assertEqual(broken, ["#same-2", "#comment", "none.png"])
