"""What `import_job` gives."""

from dataclasses import dataclass
from typing import Any

from shardlab.results.answer import Answer


@dataclass(frozen=True, repr=False)
class JobFile(Answer):
    """A job as a `scenario`, which `estimate` takes, and as `text`.

    Where the text is an edit of `original_file`, `difference` has the changed lines, and `other_files` the new text of
    each file that must change with it. `launch_notes` say what to do before launching it.
    """

    scenario: dict[str, Any]
    notes: list[str]
    unmodelled: list[str]
    original_file: str | None
    difference: str
    launch_notes: list[str]
    other_files: dict[str, str]

    @property
    def text(self) -> str:
        """The scenario as YAML, or the job in the format that `emit` named."""
        return self.to_text()

    def to_dict(self) -> dict[str, Any]:
        """A new copy of the scenario, as `shardlab import --json` prints it."""
        scenario: dict[str, Any] = super().to_dict()["scenario"]
        return scenario
