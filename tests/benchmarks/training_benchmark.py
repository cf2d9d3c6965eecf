"""Tokens a second on bench.yaml, beside PyTorch on the same host.

Usage: training_benchmark.py SHARDLAB TORCH_PYTHON PEAK_GFLOPS_OF_A_CORE
"""

import os
import statistics
import subprocess
import sys
from pathlib import Path

from host_cost import run_once

HERE = Path(__file__).parent
TOKENS_PER_STEP, SHORT, LONG, ROUNDS = 32 * 128, 2, 17, 3
MPIRUN = ["mpirun", "--oversubscribe", "--allow-run-as-root", "-np", "8"]
# Without bf16 instructions PyTorch's bf16 is many times slower than its fp32, which would flatter us.
TORCH_DTYPE = "bf16" if "bf16" in Path("/proc/cpuinfo").read_text() else "fp32"
# Of bench.yaml's model, forward and backward: the layers' matrices, causal attention and the head.
FLOPS_OF_TOKEN = 6 * (4 * (4 * 256 * 256 + 3 * 256 * 704 + 128 * 256) + 256 * 2048)


def our_rate(program: list[str]) -> float:
    """Start-up cancels between a short and a long run."""
    short, long = (
        run_once([*program, "run", str(HERE / "bench.yaml"), "--steps", str(steps)])[0].wall_s
        for steps in (SHORT, LONG)
    )
    return TOKENS_PER_STEP * (LONG - SHORT) / (long - short)


def torch_rate(python: str, mode: str, processes: int) -> float:
    command = [python, str(HERE / "torch_baseline.py"), mode, str(processes), TORCH_DTYPE]
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-1])


def report(label: str, rounds: list[tuple[float, float]], peak_flops: float) -> None:
    ratios = sorted(ours / theirs for ours, theirs in rounds)
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
    print(f"{label}: {ours:.0f} and {theirs:.0f} tokens/s, {statistics.median(ratios):.2f} times ({spread})")
    print(f"  {ours * FLOPS_OF_TOKEN / peak_flops:.0%} of the cores' peak; PyTorch is in {TORCH_DTYPE}")


def main(binary: str, python: str, peak_gflops: str) -> None:
    cores = len(os.sched_getaffinity(0))
    peak_flops = cores * float(peak_gflops) * 1e9
    report(
        "one process, beside PyTorch's best with no sharding",
        [
            (our_rate([binary]), max(torch_rate(python, "single", 1), torch_rate(python, "ddp", cores)))
            for _ in range(ROUNDS)
        ],
        peak_flops,
    )
    report(
        "8 ranks, beside FSDP on 8 processes",
        [(our_rate([*MPIRUN, binary]), torch_rate(python, "fsdp", 8)) for _ in range(ROUNDS)],
        peak_flops,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
