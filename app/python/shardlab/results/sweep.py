"""What `sweep` gives."""

import json
from typing import Any

from shardlab import _core
from shardlab.results.forms import Forms


class Sweep(Forms, tuple[dict[str, Any], ...]):
    """A flat dict for each combination: the swept keys, then `fits`, `step_s` and other emulated figures.

    A refused combination has an `error`, and None for its figures.
    """

    @classmethod
    def of(cls, answer: _core.Answer) -> "Sweep":
        rows = cls(json.loads(answer.json)["rows"])
        rows._answer = answer
        return rows

    def to_csv(self) -> str:
        """What the command prints under `--csv`."""
        return self._answer.csv() or ""
