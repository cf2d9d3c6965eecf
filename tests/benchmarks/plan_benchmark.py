"""Times whole commands on this host: a search, and two estimates at two sizes. Usage: plan_benchmark.py SHARDLAB"""

import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

RUNS = 5
SEARCH = "plan --model llama-2-70b --card a100-80g --cards 1024"
ESTIMATE = "estimate --model llama-3.1-405b --card h100-80g --tp 8 --sp --pp 16 --zero 1 --seq 8192 --cards"


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    mib: float


def run_once(binary: str, command: str) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen([binary, *command.split()], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"shardlab {command} failed")
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1024)


def measure(binary: str, command: str) -> Cost:
    cost = Cost(*map(statistics.median, zip(*(run_once(binary, command) for _ in range(RUNS)), strict=True)))
    print(f"shardlab {command}\n  {cost.cpu_s:.3f} s of CPU, {cost.wall_s:.3f} s of wall time, {cost.mib:.0f} MiB")
    return cost


def main(binary: str) -> None:
    print(f"Medians of {RUNS} runs on {len(os.sched_getaffinity(0))} cores")
    search = measure(binary, SEARCH)
    print(f"  {search.cpu_s / search.wall_s:.1f} cores busy")
    measure(binary, f"{SEARCH} --framework megatron --global-batch 1024")
    # Without recompute the job runs out of memory, so its estimate includes the search for remedies.
    for recompute in ("full", "none"):
        small = measure(binary, f"{ESTIMATE} 16384 --global-batch 2048 --recompute {recompute}")
        large = measure(binary, f"{ESTIMATE} 163840 --global-batch 20480 --recompute {recompute}")
        print(f"  ten times the replicas take {large.cpu_s / small.cpu_s:.2f} times the CPU")


if __name__ == "__main__":
    main(sys.argv[1])
