"""Runs clang-tidy on every source file of a build, in parallel, skipping those that passed with the same inputs.

Nearly all of clang-tidy's time goes to the headers, so files of one folder are first checked joined into one.
What fails is halved until the file at fault stands alone; two files that only clash with each other still pass.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
TIDY = ["clang-tidy-16", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]
MOST_JOINED_FILES = 8
USING_DECLARATION = re.compile(r"\busing [\w:]*::")


@dataclass(frozen=True)
class Source:
    file: Path
    compiler: str
    flags: tuple[str, ...]


def source_of(entry: dict[str, str]) -> Source:
    words = shlex.split(entry["command"])
    return Source(Path(entry["file"]), words[0], tuple(words[1 : words.index("-o")]))


@functools.cache
def content_hash(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def tool_version() -> str:
    return subprocess.run([*TIDY, "--version"], capture_output=True, text=True, check=True).stdout


def files_read(source: Source) -> list[Path]:
    command = [source.compiler, *source.flags, "-M", str(source.file)]
    rule = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [Path(name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]


def inputs_hash(source: Source) -> str:
    """The same in every clone of the same content."""
    contents = map(content_hash, [CONFIG, *files_read(source)])
    inputs = [*TIDY, tool_version(), shlex.join(source.flags).replace(str(ROOT), ""), *contents]
    return hashlib.sha256("\n".join(inputs).encode()).hexdigest()


def batches(sources: list[Source]) -> list[list[Source]]:
    alike = defaultdict(list)
    for source in sorted(sources, key=lambda source: source.file):
        # Joined, another file's use of a name would hide an unused using-declaration of it.
        stands_alone = USING_DECLARATION.search(source.file.read_text(encoding="utf-8"))
        alike[source.file if stands_alone else source.file.parent, source.flags].append(source)
    return [
        group[start : start + MOST_JOINED_FILES]
        for group in alike.values()
        for start in range(0, len(group), MOST_JOINED_FILES)
    ]


def joined_text(batch: list[Source]) -> str:
    """Pasted rather than included, since some checks look only at the main file."""
    lines: list[str] = []
    for source in batch:
        included = {line for line in lines if line.startswith("#include")}
        lines += [line for line in source.file.read_text(encoding="utf-8").splitlines() if line not in included]
    return "\n".join(lines) + "\n"


def run_tidy(file: Path, like: Source) -> subprocess.CompletedProcess[str]:
    command = [*TIDY, f"--config-file={CONFIG}", str(file), "--", *like.flags, f"-iquote{like.file.parent}"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def accepted(batch: list[Source]) -> list[Source]:
    if len(batch) == 1:
        done = run_tidy(batch[0].file, batch[0])
        if done.returncode != 0:
            print(f"{batch[0].file} failed:\n{done.stdout}{done.stderr}", flush=True)
        return batch if done.returncode == 0 else []
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "joined.cpp")
        joined.write_text(joined_text(batch), encoding="utf-8")
        if run_tidy(joined, batch[0]).returncode == 0:
            return batch
    half = len(batch) // 2
    return accepted(batch[:half]) + accepted(batch[half:])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder with compile_commands.json")
    parser.add_argument("cache", type=Path, help="a folder in which to remember what passed")
    parser.add_argument("pattern", nargs="?", default="", help="only files whose path this regular expression finds")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    sources = [
        source_of(entry)
        for entry in json.loads((build / "compile_commands.json").read_text())
        if Path(entry["file"]).is_relative_to(ROOT)
        and not Path(entry["file"]).is_relative_to(build)
        and re.search(arguments.pattern, entry["file"])
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        stamps = {
            source: arguments.cache / name for source, name in zip(sources, pool.map(inputs_hash, sources), strict=True)
        }
        for passed in pool.map(accepted, batches([source for source in sources if not stamps[source].exists()])):
            for source in passed:
                stamps[source].touch()
    passes = sum(stamps[source].exists() for source in sources)
    print(f"clang-tidy accepts {passes} of {len(sources)} files")
    return 0 if sources and passes == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
