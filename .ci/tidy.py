"""Runs clang-tidy on every source file of a build, in parallel, skipping those that passed with the same inputs."""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = ["clang-tidy-16", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]

CompileCommand = dict[str, str]


@functools.cache
def content_hash(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def tool_version() -> str:
    return subprocess.run([*TIDY, "--version"], capture_output=True, text=True, check=True).stdout


def files_read(entry: CompileCommand) -> list[Path]:
    words = shlex.split(entry["command"])
    words[words.index("-o") + 1] = "-"
    rule = subprocess.run([*words, "-M"], cwd=entry["directory"], stdout=subprocess.PIPE, text=True, check=True).stdout
    return [Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]


def inputs_hash(entry: CompileCommand) -> str:
    """The same in every clone of the same content."""
    contents = map(content_hash, [ROOT / ".clang-tidy", *files_read(entry)])
    inputs = [*TIDY, tool_version(), entry["command"].replace(str(ROOT), ""), *contents]
    return hashlib.sha256("\n".join(inputs).encode()).hexdigest()


def passes(build: Path, cache: Path, entry: CompileCommand) -> bool:
    stamp = cache / inputs_hash(entry)
    if stamp.exists():
        return True
    done = subprocess.run([*TIDY, "-p", str(build), entry["file"]], capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(f"{entry['file']} failed:\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder with compile_commands.json")
    parser.add_argument("cache", type=Path, help="a folder in which to remember what passed")
    parser.add_argument("pattern", nargs="?", default="", help="only files whose path this regular expression finds")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    entries = [
        entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if not Path(entry["file"]).is_relative_to(build) and re.search(arguments.pattern, entry["file"])
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(functools.partial(passes, build, arguments.cache), entries))
    print(f"clang-tidy accepts {sum(results)} of {len(results)} files")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
