"""Winds down the engine before the interpreter ends, which would abort a daemon thread that is inside a call."""

import atexit
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shardlab import _core
from shardlab.progress import OnProgress, reporting

MOST_WAIT_S = 30.0  # for a call that cannot stop, as one that waits on a pipe

_changed = threading.Condition()
_calls: list[object] = []
_is_exiting = threading.Event()


def _stop_if_exiting() -> None:
    if _is_exiting.is_set() and threading.current_thread() is not threading.main_thread():
        raise SystemExit  # which ends a thread quietly


@contextmanager
def engine_call(progress: OnProgress) -> Iterator[Callable[[str, int, int | None], object]]:
    """Surrounds a call of the engine, and gives the progress callback that it takes."""
    call = object()
    with _changed:
        _stop_if_exiting()
        _calls.append(call)
    try:
        with reporting(progress) as report:

            def report_or_stop(stage: str, done: int, total: int | None) -> None:
                _stop_if_exiting()
                report(stage, done, total)

            yield report_or_stop
    finally:
        with _changed:
            _calls.remove(call)
            _changed.notify_all()


@atexit.register
def _wind_down() -> None:
    with _changed:
        _is_exiting.set()
        if _changed.wait_for(lambda: not _calls, MOST_WAIT_S):
            _core.end_processes()
