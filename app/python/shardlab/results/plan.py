"""What `plan` gives."""

from dataclasses import dataclass
from typing import Any

from shardlab.results.answer import Answer
from shardlab.results.estimate import EstimatedJob
from shardlab.results.parts import Unmodelled


@dataclass(frozen=True)
class PlannedJob:
    """A plan and its estimate. It `ties` if it is within the winner's likely error."""

    card: str
    cards: int
    framework: str
    plan: dict[str, Any]
    estimate: EstimatedJob
    ties: bool | None


@dataclass(frozen=True)
class Search:
    """A search on one cluster. `plans` fit, fastest first, and `job` is the scenario of the first, or the nearest miss.

    `baseline` is the imported plan, and `front` trades time against memory.
    """

    card: str | None
    cards: int | None
    frameworks: list[str]
    considered: int
    evaluated: int
    held: list[str]
    margin: float | None
    tie_share: float | None
    plans: list[PlannedJob]
    front: list[PlannedJob]
    runner_up: str | None
    baseline: PlannedJob | None
    packed: PlannedJob | None
    nearest_miss: PlannedJob | None
    obstacle: str | None
    job: dict[str, Any] | None
    unmodelled: list[Unmodelled]
    notes: list[str]


@dataclass(frozen=True, repr=False)
class Plan(Answer, Search):
    """The answer of `plan`. With `compare` or `sweep`, `searches` has each search, and `plans` their winners."""

    searches: list[Search]
    today: PlannedJob | None
    emitted: str | None
    emitted_difference: str | None
    emitted_file: str | None
    emitted_others: dict[str, str]
    emitted_notes: list[str]
