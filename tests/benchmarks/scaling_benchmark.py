"""How the host's time and memory grow with a job. Usage: scaling_benchmark.py SHARDLAB"""

import re
import sys
from pathlib import Path

from host_cost import median_cost

RUN = f"run {Path(__file__).parent / 'bench.yaml'} --cards 8 --steps 4 --micro-batch 1 --global-batch 8"
RUN += " --set recovery.detect=false --framework generic"  # all of whose tensors are real
TOY = f"{RUN} --set model.hidden=32 --set model.ffn=64 --set model.vocab=64 --set model.layers=1"
TOY += " --seq 16 --cards 2 --global-batch 2"
WIDE = f"{RUN} --set model.hidden=1024 --set model.ffn=2816 --steps 2"
ESTIMATE = "estimate --model llama-3.1-405b --card h100-80g --tp 8 --sp --pp 16 --zero 1 --seq 8192 --cards 16384"
ESTIMATE += " --global-batch 2048 --recompute full"
PLAN = "plan --model llama-2-70b --card a100-80g --cards 1024"

# Each command, and what makes one of its sizes ten times as large
TENFOLD = {
    RUN: {
        "cards": "--cards 80 --global-batch 80",
        "layers": "--set model.layers=40",
        "steps": "--steps 40",
        "sequence": "--seq 1280",
    },
    ESTIMATE: {
        "cards": "--cards 163840 --global-batch 20480",
        "layers": "--set model.layers=1260",
        "steps": "--steps 100",
        "sequence": "--seq 81920",
    },
    PLAN: {
        "cards": "--cards 10240",
        "steps": "--steps 100",
        "sequence": "--seq 40960",
    },
}


def measure(binary: str, command: str, label: str, base_cpu_s: float = 0) -> float:
    trains = command.startswith("run")
    cost, answer = median_cost([binary, *command.split()], 3 if command.startswith("estimate") else 1)
    line = f"  {label:<18}{cost.cpu_s:8.3f} s of CPU{cost.wall_s:8.3f} s{cost.mib:7.0f} MiB"
    if trains:
        cards = int(re.findall(r"--cards (\d+)", command)[-1])
        line += f" for {cards * answer['memory_bytes']['peak_allocated'] / 2**20:5.0f} MiB of tensors"
    print(line + (f", {cost.cpu_s / base_cpu_s:.1f} times the CPU" if base_cpu_s else ""), flush=True)
    return cost.cpu_s


def main(binary: str) -> None:
    for command, changes in TENFOLD.items():
        print(f"shardlab {command}")
        base_cpu_s = measure(binary, command, "as it is")
        for size, change in changes.items():
            measure(binary, f"{command} {change}", f"10 x {size}", base_cpu_s)
    print("A run that is mostly weights")
    for zero in (0, 3):
        measure(binary, f"{WIDE} --zero {zero} --cards 2 --global-batch 2", f"ZeRO-{zero}")
    print("A long run of a toy")
    for steps in (100, 1000, 10000):
        measure(binary, f"{TOY} --steps {steps}", f"{steps} steps")


if __name__ == "__main__":
    main(sys.argv[1])
