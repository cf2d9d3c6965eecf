"""What a command costs this host."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any, NamedTuple


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    mib: float


def run_once(command: list[str]) -> tuple[Cost, Any]:
    """Also gives the JSON that it printed. GNU time reads the peak, since a child of ours would start from our own."""
    with (
        tempfile.NamedTemporaryFile("r") as peak,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile("w+") as log,
    ):
        started = time.perf_counter()
        with subprocess.Popen(
            ["time", "-f%M", "-o", peak.name, *command, "--json"], stdout=output, stderr=log
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - started
        if status != 0:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed: {log.read()[-500:]}")
        output.seek(0)
        return Cost(usage.ru_utime + usage.ru_stime, wall_s, int(peak.read()) / 1024), json.load(output)


def median_cost(command: list[str], runs: int) -> tuple[Cost, Any]:
    costs, answers = zip(*(run_once(command) for _ in range(runs)), strict=True)
    return Cost(*map(statistics.median, zip(*costs, strict=True))), answers[0]
