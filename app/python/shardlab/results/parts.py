"""The parts that several results have."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class MemoryBytes:
    """The fullest card. A job fits if `peak_reserved` stays within `budget`; `device` is what npu-smi would show."""

    budget: int
    weights: int
    gradients: int
    optimizer: int
    activations: int
    buffers: int
    resident: int
    peak_allocated: int
    peak_reserved: int
    communicators: int
    host: int
    device: int


@dataclass(frozen=True)
class SentBytes:
    """In one step, the most that any card sends on each kind of link."""

    card_link: int
    pcie: int
    network: int


@dataclass(frozen=True)
class MemoryHolder:
    """Live tensors of one name, over all layers and micro-batches."""

    tensor: str
    owner: str
    count: int
    bytes: int


@dataclass(frozen=True)
class Remedy:
    """A change that was estimated and fits. `set=` takes its `settings`."""

    settings: list[str]
    step_s: float
    peak_reserved_bytes: int
    changes_values: bool


@dataclass(frozen=True)
class OutOfMemory:
    """The allocation that failed, what filled the card, and the remedies, fastest first. Step 0 is the set-up."""

    card: int
    step: int
    op: str
    tensor: str
    requested_bytes: int
    allocated_bytes: int
    reserved_bytes: int
    capacity_bytes: int
    holders: list[MemoryHolder]
    remedies: list[Remedy]
    on_host: bool


@dataclass(frozen=True)
class LikelyError:
    """How far off the estimates of the nearest published runs were, as shares."""

    timed_runs: int
    step_mean: float
    step_nine_in_ten: float
    runs: int
    wrong_verdicts: int
    memory_mean: float
    framework: str
    card: str
    widening: float


@dataclass(frozen=True)
class Finding:
    """Something in the job that is usually a mistake. `shardlab lesson KIND` explains it."""

    kind: str
    message: str


@dataclass(frozen=True)
class Unmodelled:
    """A setting of the job's files that the figures leave out."""

    setting: str
    effect: str
    ignored: bool


@dataclass(frozen=True)
class JobAsRead:
    """What an estimate or a run is of.

    `job` is the resolved scenario, which `estimate` and `run` take as it is. `launch_fault` says why the framework
    cannot launch the plan, and `defaults` has the keys that were not set.
    """

    plan: dict[str, Any]
    launch_fault: str | None
    fine_tuning: dict[str, Any] | None
    job: dict[str, Any]
    unmodelled: list[Unmodelled]
    defaults: dict[str, str]
    notes: list[str]
