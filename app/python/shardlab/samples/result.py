"""What `lengths` returns."""

from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class Lengths:
    """The lengths of a data set's samples, in tokens, before any is cut. A pair counts as two sequences."""

    lengths: tuple[int, ...] = field(repr=False)
    """Of each sequence, in the data's order. Those of pairs alternate between chosen and rejected."""
    prompts: tuple[int, ...] = field(repr=False)
    """How many tokens of each bear no loss."""
    count: int
    pairs: bool
    mean: float
    median: int
    p90: int
    p99: int
    max: int
    longest_at: str
    """The file and line of the longest sample."""
    tokens: int
    prompt_share: float
    cutoff: int | None
    """The job's limit on a sample, if it has one."""
    over_cutoff: int | None
    share_over_cutoff: float | None
    data: tuple[str, ...]
    """The files that were measured."""
    tokenizer: str
    out: str | None
    """The file that was written, if one was asked for."""
    next_command: str | None
    """The `shardlab estimate` that takes that file."""
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """What `shardlab lengths --json` prints: every field but `lengths` and `prompts`."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return {"schema": 1} | {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}

    def __str__(self) -> str:
        unit, count = ("pair", self.count // 2) if self.pairs else ("sample", self.count)
        more = f" and {len(self.data) - 3} more" if len(self.data) > 3 else ""
        rows = [
            ("lengths", f"median {self.median:,}, p90 {self.p90:,}, p99 {self.p99:,}"),
            ("longest", self.longest_at),
            ("tokens", f"{self.tokens:,}, of which {self.prompt_share:.1%} are prompt and bear no loss"),
        ]
        if self.cutoff is not None:
            over = f"{self.over_cutoff:,} ({self.share_over_cutoff:.1%})" if self.over_cutoff else "none"
            rows.append(("cutoff", f"{self.cutoff:,} tokens, with {over} over it"))
        rows += [("data", ", ".join(self.data[:3]) + more), ("tokenizer", self.tokenizer)]
        rows += [("note", note) for note in self.notes]
        lines = [
            f"{count:,} {unit}{'' if count == 1 else 's'} of {self.mean:,.0f} tokens"
            f"{' a sequence' if self.pairs else ''} on average, and {self.max:,} at most.",
            *(f"  {label:<11} {text}" for label, text in rows),
        ]
        if self.out is not None:
            lines += ["", f"Wrote {self.out}. Next:", f"  {self.next_command}"]
        return "\n".join(lines)
