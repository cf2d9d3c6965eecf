"""What `diagnose` and `compare` give."""

from dataclasses import dataclass

from shardlab.results.answer import Answer
from shardlab.results.parts import MemoryHolder, Remedy


@dataclass(frozen=True)
class Evidence:
    """A line of a log."""

    file: str
    line: int
    text: str


@dataclass(frozen=True)
class Advice:
    """What to do. `edits` are in the words of the job's own framework, and `checked` is the emulated job after them."""

    action: str | None
    edits: list[str]
    checked: Remedy | None


@dataclass(frozen=True)
class RefusedTensor:
    """The tensor of the emulated job that is most like the request that the real one was refused."""

    name: str
    shape: str
    op: str
    phase: str
    bytes: int
    tokens: int | None
    allocated_bytes: int
    holders: list[MemoryHolder]


@dataclass(frozen=True)
class MeasuredBeside:
    """A figure of the real job beside the estimate's."""

    measured: float
    emulated: float | None


@dataclass(frozen=True, repr=False)
class Diagnosis(Answer):
    """The answer of `diagnose`. `rank` is the global rank at fault, and `step` the one at which it began."""

    cause: str
    title: str
    certain: bool
    rank: int | None
    step: int | None
    reasons: list[str]
    evidence: list[Evidence]
    remedies: list[Advice]
    possible: list[str]
    checks: list[Advice]
    lesson: str | None
    refused_tensor: RefusedTensor | None
    figures: dict[str, MeasuredBeside]
    also: list[str]
    disagreements: list[str]
    framework: str | None
    emulated_job: str | None
    notes: list[str]


@dataclass(frozen=True)
class ComparedRun:
    """`step_s` is measured: the median of the log's steady steps."""

    log: str
    step_s: float | None


@dataclass(frozen=True)
class ComparedStep:
    """A step that both runs logged. `noise` is the most of loss_b / loss_a - 1 that rounding explains."""

    step: int
    loss_a: float
    loss_b: float
    grad_norm_a: float
    grad_norm_b: float
    noise: float


@dataclass(frozen=True)
class RelativeError:
    """Of |b / a - 1|, over the steps where both are finite."""

    mean: float
    worst: float
    worst_step: int


@dataclass(frozen=True)
class Suspect:
    """A pitfall that would make such a difference."""

    pitfall: str
    why: str
    lesson: str | None


@dataclass(frozen=True)
class SettingDifference:
    """A setting that changes the arithmetic, and where each value came from."""

    key: str
    value_a: str
    value_b: str
    source_a: str
    source_b: str


@dataclass(frozen=True, repr=False)
class Comparison(Answer):
    """The answer of `compare`. `verdict` is "same" or "differs", and `step` is the first that does."""

    verdict: str
    step: int | None
    shape: str | None
    description: str
    a: ComparedRun
    b: ComparedRun
    loss_error: RelativeError | None
    grad_norm_error: RelativeError | None
    suspects: list[Suspect]
    evidence: list[Evidence]
    settings: list[SettingDifference] | None
    notes: list[str]
    steps: list[ComparedStep]
