"""1,000 estimates of a 7B model from Python, beside the same through `subprocess`.

Usage: python_benchmark.py SHARDLAB
"""

import itertools
import json
import os
import subprocess
import sys

import shardlab

OVER = {"train.seq": range(16, 4001, 16), "plan.micro_batch": [1, 2], "plan.recompute": ["none", "full"]}
JOB = {"model.from": "llama-2-7b", "cluster.cards": 16, "plan.zero": 3}
JOBS = [JOB | dict(zip(OVER, values, strict=True)) for values in itertools.product(*OVER.values())]


def by_calls():
    return [(answer.fits, answer.step_s) for answer in (shardlab.estimate(set=job) for job in JOBS)]


def by_sweep():
    return [(row["fits"], row["step_s"]) for row in shardlab.sweep(None, OVER, JOB, progress=False)]


def by_subprocess():
    commands = ([sys.argv[1], "estimate", "--json", *(f"--set={k}={v}" for k, v in job.items())] for job in JOBS)
    return [(each["fits"], each["step_s"]) for each in map(json.loads, map(subprocess.check_output, commands))]


def timed(work):
    before = os.times()
    answers = work()
    spent = [after - earlier for after, earlier in zip(os.times(), before, strict=True)]
    return answers, sum(spent[:4]), spent[4]


def main():
    expected, peer_s, peer_wall_s = timed(by_subprocess)
    print(f"{len(JOBS)} different jobs, of which {sum(not fits for fits, _ in expected)} do not fit")
    print(f"{'subprocess':<12}{peer_s:6.2f} CPU s {peer_wall_s:6.2f} s")
    for name, work in (("estimate()", by_calls), ("sweep()", by_sweep)):
        answers, cpu_s, wall_s = timed(work)
        if answers != expected:
            sys.exit(f"{name} does not give the command's answers")
        print(f"{name:<12}{cpu_s:6.2f} CPU s {wall_s:6.2f} s  {peer_s / cpu_s:4.1f} times as fast, in CPU time")
    answers, cpu_s, _ = timed(lambda: [shardlab.estimate(set=job | {"plan.zero": 0}) for job in JOBS[::20]])
    failures = [answer for answer in answers if answer.out_of_memory]
    print(
        f"Under ZeRO-0 {len(failures)} of {len(answers)} seek remedies: {1000 * cpu_s / len(answers):.0f} CPU ms each"
    )


if __name__ == "__main__":
    main()
