"""How a long call says what it is doing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

QUIET_S = 1.0  # a call that ends sooner shows nothing
UNITS = {"searching": "plans", "sweeping": "jobs", "reading": "bytes", "training": "steps", "measuring": "samples"}


@dataclass(frozen=True)
class Progress:
    """How far a call has come.

    "searching" counts plans, "sweeping" jobs, "reading" bytes of logs, "training" steps and "measuring" samples.
    "estimating" counts nothing. `total` is None where it is not known.
    """

    stage: str
    done: int
    total: int | None = None

    def __str__(self) -> str:
        if self.stage not in UNITS:
            return self.stage
        return f"{self.stage}: {self.done:,}{f' of {self.total:,}' if self.total else ''} {UNITS[self.stage]}"


OnProgress = Callable[[Progress], object] | bool | None
"""A function to call; True or False for a line on standard error; None for that line in a terminal or a notebook."""


class StatusLine:
    """One line on standard error, which each report replaces."""

    def __init__(self) -> None:
        self._began_s = self._shown_s = time.monotonic()
        self._width = 0

    def show(self, progress: Progress) -> None:
        now_s = time.monotonic()
        if now_s - self._began_s < QUIET_S or now_s - self._shown_s < 0.1:
            return
        self._shown_s = now_s
        line = f"shardlab: {progress}, {now_s - self._began_s:.0f} s"
        self._width = max(self._width, len(line))
        print("\r" + line.ljust(self._width), end="", file=sys.stderr, flush=True)

    def erase(self) -> None:
        if self._width:
            print("\r" + " " * self._width + "\r", end="", file=sys.stderr, flush=True)


@contextmanager
def reporting(progress: OnProgress) -> Iterator[Callable[[str, int, int | None], object]]:
    """Gives the callback that the engine takes."""
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    line = StatusLine()
    report = progress if callable(progress) else line.show if progress else lambda _: None
    try:
        yield lambda stage, done, total: report(Progress(stage, done, total))
    finally:
        line.erase()
