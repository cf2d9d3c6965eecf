"""Writes the file that `train.lengths` takes."""

import os
import random
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from shardlab.errors import InputError

# The limits of the file's reader.
MOST_LINES = 2_000_000
MOST_BYTES = 32 << 20

_HEADER = "length,prompt\n"
_OURS = re.compile(rb"(length,prompt\r?\n[0-9,\r\n]*)?")


def check_destination(out: Path, inputs: Iterable[str | Path]) -> None:
    """Refuses to replace an input, or anything but an earlier file of lengths."""

    def refusal(reason: str) -> InputError:
        return InputError(f"{out}: {reason}; choose another --out", str(out))

    if not out.parent.is_dir():
        raise refusal(f"there is no folder {out.parent}")
    if not os.access(_target(out).parent, os.W_OK):
        raise refusal("its folder cannot be written")
    if not out.exists():
        return
    if any(Path(each).exists() and out.samefile(each) for each in inputs):
        raise refusal("this is one of the inputs")
    if not out.is_file() or out.stat().st_size > MOST_BYTES or not _OURS.fullmatch(out.read_bytes()):
        raise refusal("this exists, and is not a file that `lengths` wrote")


def shuffled_part(lengths: Sequence[int], group: int) -> list[int]:
    """The indices to write: as many groups as the file holds, in a seeded random order, with the longest.

    Trainers shuffle, and an estimate times only the first sequences, so a sorted data set would mislead it.
    """
    longest = max(lengths)
    line_bytes = 2 * len(str(longest)) + 2
    most = min(MOST_LINES, (MOST_BYTES - len(_HEADER)) // line_bytes) // group
    groups = len(lengths) // group
    generator = random.Random(0)
    kept = generator.sample(range(groups), min(groups, most))
    if (with_longest := lengths.index(longest) // group) not in kept:
        kept[generator.randrange(len(kept))] = with_longest
    return [first * group + member for first in kept for member in range(group)]


def write_lengths(out: Path, rows: Iterable[tuple[int, int]]) -> None:
    """Leaves either the whole new file, or what was there."""
    target = _target(out)
    draft = target.with_name(f".lengths-{os.urandom(6).hex()}")
    try:
        with draft.open("x", encoding="ascii", newline="\n") as stream:
            stream.write(_HEADER)
            stream.writelines(f"{length},{prompt}\n" for length, prompt in rows)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _target(out: Path) -> Path:
    """A link is written through."""
    return Path(os.path.realpath(out))
