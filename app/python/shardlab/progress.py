"""How a long call says what it is doing."""

import importlib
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
"""A function to call; True or False for a status line; None for that line in a terminal or a notebook."""


class TerminalLine:
    """One line on standard error, which each text replaces."""

    def __init__(self) -> None:
        self._width = 0

    def write(self, text: str) -> None:
        self._width = max(self._width, len(text))
        print("\r" + text.ljust(self._width), end="" if text else "\r", file=sys.stderr, flush=True)


class NotebookLine:
    """The same as an output of the cell, since a saved notebook would keep every line of standard error."""

    def __init__(self) -> None:
        self._output = importlib.import_module("IPython.display").DisplayHandle()
        self._is_shown = False

    def write(self, text: str) -> None:
        (self._output.update if self._is_shown else self._output.display)({"text/plain": text}, raw=True)
        self._is_shown = True


def is_in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class StatusLine:
    """Shows the progress of a call that is not quick."""

    def __init__(self) -> None:
        self._began_s = self._shown_s = time.monotonic()
        self._line: TerminalLine | NotebookLine | None = None

    def show(self, progress: Progress) -> None:
        now_s = time.monotonic()
        if now_s - self._began_s < QUIET_S or now_s - self._shown_s < 0.1:
            return
        self._shown_s = now_s
        self._line = self._line or (NotebookLine() if is_in_notebook() else TerminalLine())
        self._line.write(f"shardlab: {progress}, {now_s - self._began_s:.0f} s")

    def erase(self) -> None:
        if self._line:
            self._line.write("")


@contextmanager
def reporting(progress: OnProgress) -> Iterator[Callable[[str, int, int | None], object]]:
    """Gives the callback that the engine takes."""
    if progress is None:
        progress = is_in_notebook() or (sys.stderr is not None and sys.stderr.isatty())
    line = StatusLine()
    report = progress if callable(progress) else line.show if progress else lambda _: None
    try:
        yield lambda stage, done, total: report(Progress(stage, done, total))
    finally:
        line.erase()
