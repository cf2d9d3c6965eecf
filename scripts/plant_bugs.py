"""Plants each of a few bugs in a copy of the tree, and says after how many seeds the campaign finds it."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "build-planted"
MOST_SEEDS = 2000


@dataclass(frozen=True)
class Bug:
    name: str
    file: str
    right: str
    wrong: str
    part: str = "runs"
    ranks: int = 1


BUGS = (
    Bug(
        "a resume forgets the spares that were used",
        "training/resilience/policies/policies.cpp",
        "spares_used_ = saved.spares_used;",
        "",
    ),
    Bug(
        "a rollback keeps the loss scale of the step that failed",
        "training/run/training_job.cpp",
        "  updates_loaded_ = state ?",
        "  if (state && snapshot) state->progress.scaler = progress_.scaler;\n  updates_loaded_ = state ?",
    ),
    Bug(
        "a rank leaves out weights that start inside another's slice",
        "training/checkpoint/needed_shards.cpp",
        "held.meets(entry) ? Need::weights",
        "held.meets(entry) && entry.first == 0 ? Need::weights",
        ranks=2,
    ),
    Bug(
        "the moments are read with no checksum",
        "training/checkpoint/card_files.cpp",
        "crc32_of(values) != entry.crc32[part]",
        "(part == 0 && crc32_of(values) != entry.crc32[part])",
        part="storage",
    ),
)


def copy_tree() -> None:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.run(listing, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines():
        source, copy = ROOT / name, COPY / name
        if source.is_file() and not (copy.exists() and copy.read_bytes() == source.read_bytes()):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)


def build() -> None:
    environment = {**os.environ, "CCACHE_BASEDIR": str(COPY)}
    for command in (
        ["-B", "build", "-G", "Ninja", "--log-level=WARNING"],
        ["--build", "build", "--target", "campaign"],
    ):
        subprocess.run(["cmake", *command], cwd=COPY, env=environment, stdout=sys.stderr, check=True)


def is_found(bug: Bug) -> bool:
    copy_tree()
    source = COPY / bug.file
    source.write_text(source.read_text().replace(bug.right, bug.wrong))
    build()
    launcher = ["mpirun", "--oversubscribe", "--allow-run-as-root", "-np", str(bug.ranks)] if bug.ranks > 1 else []
    campaign = [str(COPY / "build/tests/campaign/campaign"), bug.part, f"0-{MOST_SEEDS - 1}", "--stop-at-first"]
    output = subprocess.run([*launcher, *campaign], capture_output=True, text=True, check=False).stdout
    found = re.search(r"^seed (\d+) FAILED: (.*(?:\n    .*\n.*\n.*)?)", output, re.MULTILINE)
    verdict = f"found after {int(found[1]) + 1} seeds: {found[2]}" if found else f"NOT FOUND in {MOST_SEEDS} seeds"
    print(f"{bug.name}: {verdict}", flush=True)
    return found is not None


def stale_bugs() -> list[str]:
    return [bug.name for bug in BUGS if (ROOT / bug.file).read_text().count(bug.right) != 1]


def main() -> int:
    if stale := stale_bugs():
        print(f"The code has changed under: {'; '.join(stale)}", file=sys.stderr)
        return 2
    missed = [bug for bug in BUGS if not is_found(bug)]
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
