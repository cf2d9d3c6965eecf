"""What `run` gives."""

from dataclasses import dataclass

from shardlab.results.answer import Answer
from shardlab.results.parts import Finding, JobAsRead, LikelyError, MemoryBytes, OutOfMemory, SentBytes


@dataclass(frozen=True)
class Step:
    """The loss and the norm are really trained, and NaN if they were not finite. The time and bytes are emulated."""

    step: int
    loss: float
    grad_norm: float
    lr: float
    loss_scale: float
    skipped: bool
    step_s: float
    peak_reserved_bytes: int
    balance_loss: float | None
    mtp_loss: float | None
    expert_imbalance: float | None
    reward_accuracy: float | None
    reward_margin: float | None


@dataclass(frozen=True)
class Event:
    """A fault, a finding, a recovery or a checkpoint."""

    step: int
    kind: str
    card: int | None
    message: str


@dataclass(frozen=True)
class Clock:
    """Emulated seconds at full size. The last four sum to the first."""

    total: float
    useful: float
    checkpoint: float
    recovery: float
    wasted: float


@dataclass(frozen=True)
class GradientStats:
    """Of one layer's gradients in the last step, unscaled and before clipping."""

    unit: str
    norm: float
    largest: float
    underflowed_share: float


@dataclass(frozen=True)
class ExpertLoad:
    """How often each of a layer's experts was chosen in the last step, over the mean."""

    layer: int
    loads: list[float]


@dataclass(frozen=True, repr=False)
class Run(Answer, JobAsRead):
    """The answer of `run`.

    `status` is "completed", "out_of_memory", "diverged", "hung", "lost_card" or "stopped". `miniature` is the shape of
    the small model that was trained in place of a large one, and then the losses are its own.
    """

    status: str
    steps: list[Step]
    events: list[Event]
    findings: list[Finding]
    replica_losses: list[list[float]]
    gradient_error: float | None
    clock_s: Clock
    goodput: float
    gradients: list[GradientStats]
    weights_digest: str | None
    miniature: dict[str, int] | None
    memory_bytes: MemoryBytes
    sent_bytes: SentBytes
    likely_error: LikelyError
    out_of_memory: OutOfMemory | None
    data_entropy_nats: float | None
    routing: dict[str, float] | None
    expert_loads: list[ExpertLoad]
