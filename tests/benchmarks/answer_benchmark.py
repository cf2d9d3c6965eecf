"""How long estimates and searches take. Usage: answer_benchmark.py SHARDLAB [OTHER_SHARDLAB]

A second program, such as an earlier commit's, takes turns with the first, and must give the same answers.
"""

import statistics
import sys
from typing import Any

from host_cost import run_once

PLAN_70B = "plan --model llama-2-70b --card a100-80g --cards 1024 --framework megatron"
ESTIMATE_70B = "estimate --model llama-2-70b --card ascend-910b3 --cards 64 --framework mindspeed --tp 8 --pp 4"
ESTIMATE_70B += " --recompute full"
ESTIMATE_405B = "estimate --model llama-3.1-405b --card h100-80g --cards 16384 --tp 8 --sp --pp 16 --zero 1 --seq 8192"
ESTIMATE_405B += " --global-batch 2048 --recompute none"
GPIPE = "estimate --model llama-2-7b --card a100-80g --cards 8 --pp 4 --set plan.schedule=gpipe --seq 512"
GPIPE += " --recompute full --global-batch 128"
DEEPER = "--set model.layers=800"
LARGER_CARDS = "--set cluster.hbm=640GiB"

# Each job, and what makes it ten times as large
JOBS = {
    "plan, Llama-2-70B on 1,024 A100s": (PLAN_70B, {"layers": DEEPER}),
    "plan, Qwen3-32B on 16 cards": ("plan --model qwen3-32b --card ascend-910b3 --cards 16 --framework mindspeed", {}),
    "plan, DeepSeek-V3 on 2,048 dies": ("plan --model deepseek-v3 --card ascend-910c --cards 2048", {}),
    "estimate, Llama-2-70B on 64 cards": (
        ESTIMATE_70B,
        {"layers, and so with remedies": DEEPER, "layers and the HBM": f"{DEEPER} {LARGER_CARDS}"},
    ),
    "estimate, Llama-3.1-405B with remedies": (ESTIMATE_405B, {}),
    "estimate, Llama-2-7B under GPipe": (GPIPE, {"micro-batches": "--global-batch 1280"}),
}


def without_counts_of_work(answer: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in answer.items() if name not in {"considered", "evaluated"}}


def measure(programs: list[str], command: str, label: str, base_cpu_s: list[float]) -> list[float]:
    rounds = 15 if command.startswith("estimate") else 3 if DEEPER not in command and "deepseek" not in command else 1
    turns = [[run_once([program, *command.split()]) for program in programs] for _ in range(rounds)]
    if any(without_counts_of_work(answer) != without_counts_of_work(turns[0][0][1]) for _, answer in turns[0]):
        sys.exit(f"the programs' answers to `{command}` differ")
    cpu_s = [statistics.median(cost.cpu_s for cost, _ in own) for own in zip(*turns, strict=True)]
    cells = [
        f"{own:8.3f} s" + (f" ({own / base_cpu_s[at]:4.1f} times)" if base_cpu_s else "")
        for at, own in enumerate(cpu_s)
    ]
    ratio = f", {cpu_s[1] / cpu_s[0]:.1f} times as long" if len(programs) > 1 else ""
    print(f"{label:<42}{' beside'.join(cells)}{ratio}; {turns[0][0][0].mib:.0f} MiB", flush=True)
    return cpu_s


def main(programs: list[str]) -> None:
    print("CPU time, summed over threads")
    for label, (command, changes) in JOBS.items():
        base_cpu_s = measure(programs, command, label, [])
        for size, change in changes.items():
            measure(programs, f"{command} {change}", f"  10 x the {size}", base_cpu_s)


if __name__ == "__main__":
    main(sys.argv[1:])
