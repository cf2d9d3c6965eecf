"""The package's functions. Each gives what the command of its name does."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from shardlab import _core
from shardlab.errors import InputError
from shardlab.exiting import engine_call
from shardlab.inputs import (
    File,
    Settings,
    Sources,
    Words,
    count_of,
    inputs_of,
    mapping_of,
    operands_of,
    setting_text,
    share_of,
    words_of,
)
from shardlab.progress import OnProgress
from shardlab.results.answer import typed
from shardlab.results.diagnosis import Comparison, Diagnosis
from shardlab.results.estimate import Estimate
from shardlab.results.job_file import JobFile
from shardlab.results.plan import Plan
from shardlab.results.run import Run, Step
from shardlab.results.sweep import Sweep

MOST_TOKENS = 10**18
MOST_PLANS = 100
MOST_CARDS = 2**31 - 1  # the scenario has the real limit, and names it


def estimate(
    job: Sources | None = None,
    set: Settings | None = None,
    *,
    ignore: Words = (),
    tokens: float = 1e12,
    progress: OnProgress = None,
) -> Estimate:
    """Says whether a job fits, how long a step takes and where the bytes go, with no training.

    >>> estimate({"model": "llama-2-7b"}, set={"cluster.cards": 8, "plan.zero": 3}).fits
    True

    Args:
        job: A scenario, a job's own file, a shipped scenario's name or a dict; or a list of those, which are merged.
        set: Scenario keys, which win over the files. "script.NAME" gives a variable of a launch script.
        ignore: Settings of the files to answer without, although they are not modelled.
        tokens: The tokens to give `training.days` for.
        progress: A function to call with a `Progress`, or False for silence. What it raises ends the call.

    Raises:
        InputError: For bad input. A job that does not fit is an answer, with `out_of_memory.remedies`.
    """
    with engine_call(progress) as report:
        return Estimate.of(_core.estimate(report, inputs_of(job, set, ignore), count_of("tokens", tokens, MOST_TOKENS)))


def plan(
    job: Sources | None = None,
    set: Settings | None = None,
    *,
    ignore: Words = (),
    keep: Words = (),
    free: Words = (),
    margin: float = 0.05,
    top: int | None = None,
    fewest_cards: bool = False,
    compare: Words = (),
    sweep: Iterable[int] | int = (),
    from_card: File | None = None,
    emit: str | None = None,
    progress: OnProgress = None,
) -> Plan:
    """Finds the fastest plans that fit. A key of `plan` that `set` or a scenario gives is held.

    `job`, `set`, `ignore` and `progress` are as for `estimate`.

    Args:
        keep: Keys to hold at their imported values, such as ["tp", "pp"].
        free: Keys to search although they are set.
        margin: The share of each card's HBM budget to leave unreserved.
        top: How many plans to list: 5 by default, or 1 for each of several searches.
        fewest_cards: Find the fewest cards on which a plan fits.
        compare: Cards, on each of which to find the best plan.
        sweep: Counts of cards, likewise.
        from_card: The card on which the files' job runs today, to show it as `today`.
        emit: A format for the winner, as `import_job` takes it. The text is `emitted`, and no file is written.

    Raises:
        InputError: For bad input, or if no plan is even valid. If none fits, `plans` is empty.
    """
    plans = None if top is None else count_of("top", top, MOST_PLANS)
    request = _core.PlanRequest()
    request.search = _core.SearchOptions(words_of(keep), words_of(free), share_of("margin", margin), plans or 5)
    request.plans_each = plans or 1
    request.fewest_cards = bool(fewest_cards)
    request.compare = words_of(compare)
    request.sweep = [count_of("sweep", cards, MOST_CARDS) for cards in words_of(sweep)]
    if from_card is not None:
        request.from_card = str(from_card)
    if emit is not None:
        request.emit = str(emit)
    with engine_call(progress) as report:
        return Plan.of(_core.plan(report, inputs_of(job, set, ignore), request))


def sweep(
    job: Sources | None,
    over: Mapping[str, Iterable[Any]],
    set: Settings | None = None,
    *,
    ignore: Words = (),
    plan: bool = False,
    keep: Words = (),
    free: Words = (),
    margin: float = 0.05,
    tokens: float = 1e12,
    threads: int | None = None,
    progress: OnProgress = None,
) -> Sweep:
    """Estimates every combination of some keys' values, on all cores. `pandas.DataFrame(rows)` takes the result.

    >>> rows = sweep({"model": "llama-2-7b"}, {"plan.zero": [0, 3]}, set={"cluster.cards": 8})
    >>> [(row["plan.zero"], row["fits"]) for row in rows]
    [(0, False), (3, True)]

    `job`, `set`, `ignore`, `tokens` and `progress` are as for `estimate`.

    Args:
        over: A list of values for each key. The last key varies fastest.
        plan: Search for each row's fastest plan, with `keep`, `free` and `margin` as for `plan`.
        threads: How many to use. No result depends on it.

    Raises:
        InputError: If every combination is refused. Otherwise a refused one is a row with an `error`.
    """
    keys = []
    for key, values in mapping_of("over", over).items():
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise InputError(f"{key}: expected a list of values to sweep, not {values!r}; `set` takes a single value")
        keys.append((key, [setting_text(key, value) for value in values]))
    if not plan and (keep or free or margin != 0.05):
        raise InputError("keep, free and margin are for a search; pass plan=True")
    search = _core.SearchOptions(words_of(keep), words_of(free), share_of("margin", margin), 1) if plan else None
    count = 0 if threads is None else count_of("threads", threads, 4096)
    days_for = count_of("tokens", tokens, MOST_TOKENS)
    with engine_call(progress) as report:
        return Sweep.of(_core.sweep(report, inputs_of(job, set, ignore), keys, search, count, days_for))


def run(
    job: Sources | None = None,
    set: Settings | None = None,
    *,
    ignore: Words = (),
    resume: bool = False,
    on_step: Callable[[Step], object] | None = None,
    progress: OnProgress = None,
) -> Run:
    """Really trains the job, or its miniature, on emulated cards.

    Under mpirun every rank must make the same call, and each gets the same result. Ctrl-C, or an exception from a
    callback, ends the run after its step, with a checkpoint if `checkpoint.dir` is set, and is then raised.

    `job`, `set`, `ignore` and `progress` are as for `estimate`.

    Args:
        resume: Continue from the newest sound checkpoint in `checkpoint.dir`.
        on_step: Called with each step as it ends.

    Raises:
        InputError: For bad input. A run that fails is an answer, whose `status` says how.
    """

    def pass_on(step: str) -> None:
        if on_step is not None:
            on_step(typed(Step, json.loads(step)))

    with engine_call(progress) as report:
        return Run.of(_core.run(inputs_of(job, set, ignore), bool(resume), pass_on, report))


def diagnose(
    files: Sources, set: Settings | None = None, *, ignore: Words = (), progress: OnProgress = None
) -> Diagnosis:
    """Says why a real job failed or is slow.

    Args:
        files: Its logs, as files or folders, and any of the job's own files, with which remedies are checked.
        set: Scenario keys that describe the job. It, `ignore` and `progress` are as for `estimate`.

    Raises:
        InputError: For bad input. A log that shows no cause is an answer, whose `cause` is "unknown".
    """
    with engine_call(progress) as report:
        return Diagnosis.of(_core.diagnose(report, inputs_of(files, set, ignore)))


def compare(
    a: File | list[File],
    b: File | list[File],
    *,
    job_a: Sources | None = None,
    job_b: Sources | None = None,
    progress: OnProgress = None,
) -> Comparison:
    """Says whether two runs' losses agree, and where and why they part.

    Args:
        a: The log, the logs or the folder of logs of the run that you trust.
        b: Those of the run to check.
        job_a: The first run's job files. With `job_b`, the settings that differ are listed.

    Raises:
        InputError: For bad input, such as logs that share no step.
    """
    texts: dict[str, str] = {}
    first = _core.LoggedRun(operands_of(a, texts), operands_of(job_a, texts))
    second = _core.LoggedRun(operands_of(b, texts), operands_of(job_b, texts))
    with engine_call(progress) as report:
        return Comparison.of(_core.compare(report, _core.Inputs([], [], texts), first, second))


def import_job(job: Sources, set: Settings | None = None, *, ignore: Words = (), emit: str | None = None) -> JobFile:
    """Gives the scenario for the files that a job already has. No file is written.

    `job`, `set` and `ignore` are as for `estimate`.

    Args:
        emit: Give the text as "job", the job's own format, or as "megatron", "mindspeed", "deepspeed" or
            "llamafactory".

    Raises:
        InputError: For bad input, or if the format cannot express the job.
    """
    with engine_call(False) as report:
        return JobFile.of(_core.import_job(report, inputs_of(job, set, ignore), None if emit is None else str(emit)))
