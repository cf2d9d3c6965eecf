"""What `estimate` gives."""

from dataclasses import dataclass

from shardlab.results.answer import Answer
from shardlab.results.parts import Finding, JobAsRead, LikelyError, MemoryBytes, OutOfMemory, SentBytes


@dataclass(frozen=True)
class StepParts:
    """Seconds that sum to the step's time."""

    compute: float
    recompute: float
    exposed_comm: float
    bubble: float
    host: float
    update: float


@dataclass(frozen=True)
class LoadPhase:
    """How the weights reach the cards before step 1."""

    card_bytes: int
    host_bytes: int
    storage_s: float
    pcie_s: float


@dataclass(frozen=True)
class RaggedBatches:
    """What samples of different lengths cost."""

    padding_share: float
    waiting_share: float
    padding_token_share: float
    longest_tokens: int


@dataclass(frozen=True)
class Training:
    """The days to train on that many tokens, if nothing fails."""

    tokens: int
    days: float


@dataclass(frozen=True)
class EstimatedJob(JobAsRead):
    """A step in the steady state, in emulated figures. Where the job does not fit, they are for a card with no limit.

    `fits_up_to_tokens` is given if the samples' lengths are unknown and the limit does not fit.
    """

    parameters: int
    trainable_parameters: int
    fits: bool
    too_close_to_call: bool
    fits_up_to_tokens: int | None
    step_s: float
    tokens_per_s_per_card: float
    mfu: float
    time_s: StepParts
    memory_bytes: MemoryBytes
    sent_bytes: SentBytes
    host_capacity_bytes: int | None
    load: LoadPhase | None
    ragged: RaggedBatches | None
    bottleneck: str
    findings: list[Finding]
    training: Training
    likely_error: LikelyError | None
    out_of_memory: OutOfMemory | None


@dataclass(frozen=True, repr=False)
class Estimate(Answer, EstimatedJob):
    """The answer of `estimate`, whose fields `EstimatedJob` describes."""
