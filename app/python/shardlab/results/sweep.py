"""What `sweep` gives."""

from typing import Any

from shardlab import _core
from shardlab.results.forms import Forms


class Sweep(Forms, list[dict[str, Any]]):
    """A list with a flat dict for each combination: the swept keys, then `fits`, `step_s` and other emulated figures.

    A refused combination has an `error`, and None for its figures.
    """

    def __init__(self, answer: _core.Answer) -> None:
        self._answer = answer
        super().__init__(self.to_dict()["rows"])

    def to_csv(self) -> str:
        """What the command prints under `--csv`."""
        return self._answer.csv() or ""
