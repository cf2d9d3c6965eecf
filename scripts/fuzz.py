"""Fuzzes each kind of file that shardlab reads, and says how much of its parser that reached.

Usage: fuzz.py FUZZER SECONDS [KIND...]      (scripts/sanitize.sh builds the fuzzer and calls this)
"""

import importlib
import os
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
LONGEST_WORD = 60


class Kind(NamedTuple):
    """Each list is of patterns under the repository's root."""

    parser: list[str]
    seeds: list[str]
    tables: list[str]  # of the words that the parser knows, beside those in its source
    writers: str | None = None  # matches the names of the files in `parser` that only write
    more_seeds: Callable[[], list[str]] = list

    def parser_files(self) -> list[Path]:
        return [path for path in files(self.parser) if not (self.writers and re.search(self.writers, path.name))]


def jobs_of_tests() -> list[str]:
    """The command's tests have a job in each framework's own format."""
    sys.path.append(str(ROOT / "tests/cli"))
    return [text for texts, _ in importlib.import_module("job_files").JOBS.values() for text in texts.values()]


DOCUMENTS = ["src/io/document.cpp", "src/io/document_numbers.cpp", "src/io/document_parser.cpp"]
SHELL_READER = "arithmetic builtins condition reader scheduler tokens words"
KINDS = {
    "job": Kind(
        [*DOCUMENTS, "src/frameworks/**/*.cpp", "src/scenario/keys/*.cpp", "src/model/hugging_face*.cpp"],
        ["configs/scenarios", "examples", "tests/samples"],
        ["configs/options/*.yaml"],
        writers=r"emit|edit|reimport|spans|scenario_file|json_schema|llamafactory_(file|options)",
        more_seeds=jobs_of_tests,
    ),
    "script": Kind([f"src/frameworks/shell/{name}.cpp" for name in SHELL_READER.split()], ["examples"], []),
    "log": Kind(["src/logs/*.cpp"], [], ["configs/logs/**/*.yaml"]),
    "card": Kind([*DOCUMENTS, "src/scenario/files/card_file.cpp"], ["configs/cards"], []),
    "profile": Kind(
        ["src/scenario/files/profile_file.cpp", "src/scenario/keys/profile_keys.cpp", "src/scenario/keep_rules.cpp"],
        ["configs/frameworks"],
        ["configs/rules/keeps.yaml"],
    ),
    "lengths": Kind(["src/scenario/keys/lengths_file.cpp", "src/io/csv.cpp"], [], []),
    "npy": Kind(["src/io/npy.cpp"], [], []),
    "safetensors": Kind(["src/io/safetensors.cpp"], [], []),
    "manifest": Kind(["training/checkpoint/manifest*.cpp", "training/checkpoint/card_files.cpp"], [], []),
    "history": Kind(["training/resilience/history/*.cpp"], [], ["tests/fuzz/corpus/history/*", "configs/scenarios/*"]),
    "measurements": Kind(
        [f"training/calibrate/{name}.cpp" for name in ("readers", "runs_file", "table_file", "training_log")],
        ["tests/fuzz/corpus/job"],
        [],
    ),
    "benchmark": Kind(["training/calibrate/benchmark_output.cpp"], [], []),
}


def files(patterns: list[str]) -> list[Path]:
    return sorted(path for pattern in patterns for path in ROOT.glob(pattern))


def dictionary_of(kind: Kind) -> str:
    """The parser's own short strings, the words of its tables, and numbers at the edges of their types."""
    words = {"-1", "0", "1e308", "1e-320", "nan", "inf", "2147483648", "9223372036854775807", "null", "true"}
    for path in kind.parser_files():
        strings = re.findall(r'"((?:[^"\\\n]|\\.)+)"', re.sub(r"#include .*|//.*", "", path.read_text()))
        words |= {part for text in strings if text.count(" ") < 4 for part in (text, *text.split("."))}
    for path in files(kind.tables):
        words |= set(re.findall(r"[-\w]{3,}", re.sub(r"#.*", "", path.read_text())))
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in sorted(words) if word)
    return "".join(f'"{word}"\n' for word in escaped if len(word) <= 4 * LONGEST_WORD)


def coverage_of(report: str, kind: Kind) -> str:
    """Of the functions that the parser's files define."""
    own = set(kind.parser_files())
    functions = re.findall(r"COVERED_FUNC: hits: \d+ edges: (\d+)/(\d+) .* (\S+):\d+$", report, flags=re.MULTILINE)
    edges = [(int(taken), int(total)) for taken, total, path in functions if is_among(path, own)]
    entered = sum(taken > 0 for taken, _ in edges)
    taken, total = map(sum, zip(*edges, strict=True))
    return f"{entered} of {len(edges)} functions, {taken:,} of {total:,} edges ({taken / total:.0%})"


def is_among(path: str, own: set[Path]) -> bool:
    """A path in the debugging information is relative to the build's folder where a cache of objects has made it so."""
    return any(os.path.normpath(path).endswith(str(file.relative_to(ROOT))) for file in own)


def fuzz(fuzzer: Path, seconds: str, name: str) -> bool:
    kind = KINDS[name]
    found = fuzzer.parent / "found" / name
    found.mkdir(parents=True, exist_ok=True)
    for index, text in enumerate(kind.more_seeds()):
        (found / f"seed-{index}").write_text(text)
    dictionary, log = found.with_suffix(".dict"), found.with_suffix(".log")
    dictionary.write_text(dictionary_of(kind))
    options = f"-max_total_time={seconds} -timeout=10 -rss_limit_mb=2048 -max_len=8192 -verbosity=0 -print_funcs=0"
    options += " -print_final_stats=1 -print_coverage=1"
    command = [str(fuzzer), *options.split(), f"-dict={dictionary}", f"-artifact_prefix={found}-", str(found)]
    with log.open("w") as output:
        seeds = [f"tests/fuzz/corpus/{name}", *kind.seeds]
        environment = {**os.environ, "SHARDLAB_FUZZ": name}
        done = subprocess.run([*command, *seeds], cwd=ROOT, env=environment, stderr=output, check=False)
    if done.returncode != 0:
        print(f"{name}: FAILED; {log} has the fault, and names the input", flush=True)
        return False
    report = log.read_text(errors="replace")
    inputs = int(re.findall(r"number_of_executed_units: (\d+)", report)[-1])
    print(f"{name}: {inputs:,} inputs, no fault, {coverage_of(report, kind)}", flush=True)
    return True


def main(fuzzer: str, seconds: str, *names: str) -> int:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda name: fuzz(Path(fuzzer).resolve(), seconds, name), names or KINDS))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
