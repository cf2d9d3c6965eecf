#!/usr/bin/env python3
"""Metamorphic properties of shardlab over seeded random scenarios.

    scripts/properties.py --estimates 500 --emits 100 --plans 40 --runs 100 [--first-seed N]

Prints how often each property held, and a command that reproduces each violation. Exits 1 on any violation.
Case N depends only on N, so `--first-seed N --estimates 1` replays one. SHARDLAB names another binary.
"""

import argparse
import json
import math
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from random_jobs import Keys, random_extras, random_job, random_layout, random_tiny_run, random_trouble

Json = dict[str, Any]

BINARY = os.environ.get("SHARDLAB", "build/shardlab")
TIMEOUT_S = 120
GIB = 2**30
MEMORY_SLACK = 1.03  # a recomputed or gathered block may add a little
TIME_SLACK = 1.001
PLAN_SLACK = 1.004  # the simpler plan wins by up to 0.02% a feature
FORMATS = {"megatron": "megatron", "mindspeed": "mindspeed", "deepspeed": "deepspeed", "transformers": "llamafactory"}

held: Counter[str] = Counter()
broken: Counter[str] = Counter()
seen: Counter[str] = Counter()


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    command: str


def check(name: str, holds: bool, detail: str) -> None:
    (held if holds else broken)[name] += 1
    if not holds:
        print(f"VIOLATION [{name}] {detail}", flush=True)


def sets(keys: Keys) -> list[str]:
    def text(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))

    return [word for key, value in keys.items() if value is not None for word in ("--set", f"{key}={text(value)}")]


def call(words: Sequence[str], launcher: Sequence[str] = ()) -> Outcome:
    command = shlex.join([*launcher, "shardlab", *words])
    try:
        done = subprocess.run([*launcher, BINARY, *words], capture_output=True, text=True, timeout=TIMEOUT_S)
    except subprocess.TimeoutExpired:
        check("no fault, crash or hang", False, f"over {TIMEOUT_S} s: {command}")
        return Outcome(-1, "", command)
    check("no fault, crash or hang", done.returncode in (0, 2, 3), f"{done.stderr[-300:]!r}: {command}")
    return Outcome(done.returncode, done.stdout, command)


def answer(words: Sequence[str], launcher: Sequence[str] = ()) -> Json | None:
    """The JSON document, with the command under "command"; None if the input was refused."""
    outcome = call([*words, "--json"], launcher)
    if outcome.status not in (0, 3) or not outcome.out:
        return None
    return {**json.loads(outcome.out), "command": outcome.command}


def estimate(keys: Keys) -> Json | None:
    return answer(["estimate", *sets(keys)])


def peak(document: Json) -> int:
    return int(document["memory_bytes"]["peak_allocated"])


def launchable(document: Json) -> bool:
    return document["launch_fault"] is None


def check_sums(base: Json) -> None:
    memory, parts, command = base["memory_bytes"], base["time_s"].values(), base["command"]
    check("time parts sum to the step", math.isclose(sum(parts), base["step_s"]) and min(parts) >= 0, command)
    check("MFU is between 0 and 1", 0 < base["mfu"] < 1, f"{base['mfu']}: {command}")
    check("resident <= allocated <= reserved", memory["resident"] <= peak(base) <= memory["peak_reserved"], command)
    if base["fits"]:
        check("what fits is within the budget", memory["peak_reserved"] <= memory["budget"], command)


def check_memory_levers(keys: Keys, base: Json) -> None:
    def state(document: Json) -> int:
        return sum(int(document["memory_bytes"][owner]) for owner in ("weights", "gradients", "optimizer"))

    def compare(name: str, change: Keys, measure: Callable[[Json], int] = peak, spare: int = 0) -> None:
        if other := estimate(keys | change):
            detail = f"{measure(base) / GIB:.2f} -> {measure(other) / GIB:.2f} GiB with {change}: {base['command']}"
            check(name, measure(other) <= measure(base) * MEMORY_SLACK + spare, detail)

    if keys["plan.recompute"] == "none":
        compare("recompute never raises the peak", {"plan.recompute": "full"})
    if keys["plan.zero"] < 3:
        # The buffers that a stage brings can outweigh what it saves, with few copies or an offloaded optimizer.
        copies = keys["cluster.cards"] // keys["plan.tp"] // keys["plan.pp"] // keys.get("plan.ep", 1)
        more = {"plan.zero": keys["plan.zero"] + 1}
        if keys.get("plan.shard_group", copies) >= 8 and "plan.offload" not in keys:
            compare("a higher ZeRO stage over 8 cards adds at most a reduce bucket", more, spare=GIB)
        elif keys["plan.pp"] == 1:  # in a pipeline another stage may become the fullest
            compare("a higher ZeRO stage never raises the state", more, state)
    if keys["plan.micro_batch"] > 1 and keys.get("plan.schedule") != "gpipe":  # GPipe holds every micro-batch
        # The Trainer has no gradients yet in a step's first forward pass, so a second micro-batch adds them.
        replicas = keys["cluster.cards"] // keys["plan.tp"] // keys["plan.cp"] // keys["plan.pp"]
        is_alone = keys["train.global_batch"] == replicas * keys["plan.micro_batch"]
        gains_gradients = is_alone and base["plan"]["framework"] in ("deepspeed", "transformers")
        compare(
            "a smaller micro-batch never raises the peak",
            {"plan.micro_batch": keys["plan.micro_batch"] // 2},
            spare=base["memory_bytes"]["gradients"] if gains_gradients else 0,
        )


def check_hardware(rng: random.Random, keys: Keys, base: Json) -> None:
    low = int(peak(base) * rng.uniform(1.0, 1.2)) + 2 * GIB
    high = int(low * rng.uniform(1.01, 1.15))
    small, large = estimate(keys | {"cluster.hbm": low}), estimate(keys | {"cluster.hbm": high})
    if small and large:
        holds = large["fits"] >= small["fits"] and large["step_s"] == small["step_s"]
        check("more HBM never hurts", holds, f"cluster.hbm {low} -> {high}: {base['command']}")
    if keys["cluster.cards"] > 8:
        rate = rng.choice([25, 100, 400, 1600])
        slow, fast = (estimate(keys | {"cluster.network_per_node": f"{r} Gb/s"}) for r in (rate, 2 * rate))
        if slow and fast:
            detail = f"{slow['step_s']:.4f} -> {fast['step_s']:.4f} s at twice the rate: {slow['command']}"
            check("a faster network never hurts", fast["step_s"] <= slow["step_s"] * TIME_SLACK, detail)
    # Two cards of a mesh share one link, which is slower than PCIe, so only a group of eight is compared.
    is_one_group = keys["cluster.cards"] == 8 and keys["plan.tp"] in (1, 8) and keys["plan.cp"] * keys["plan.pp"] == 1
    is_one_group &= keys.get("plan.ep", 1) == 1 and "plan.shard_group" not in keys
    if is_one_group and (bare := estimate(keys | {"cluster.card_links": False})):
        detail = f"{base['step_s']:.4f} s, and {bare['step_s']:.4f} s without them: {base['command']}"
        check("card links never hurt", base["step_s"] <= bare["step_s"] * TIME_SLACK, detail)


def check_remedies(rng: random.Random, keys: Keys, base: Json) -> None:
    tight = keys | {"cluster.hbm": int(peak(base) * rng.uniform(0.5, 1.0)) + GIB}
    failed = estimate(tight)
    if not failed or failed["fits"]:
        return
    for remedy in failed["out_of_memory"]["remedies"]:
        cured = estimate(tight | dict(setting.split("=", 1) for setting in remedy["settings"]))
        detail = f"{remedy['settings']}: {failed['command']}"
        check("a remedy is accepted and fits", bool(cured and cured["fits"]), detail)
        if cured:
            check("a remedy takes the time that it states", math.isclose(cured["step_s"], remedy["step_s"]), detail)
            check("a remedy is launchable", launchable(cured), detail)
            check("a remedy keeps the framework", cured["plan"]["framework"] == failed["plan"]["framework"], detail)


def check_round_trip(keys: Keys, base: Json, folder: Path) -> None:
    shared = {key: keys[key] for key in ("model", "model.layers", "cluster.card", "cluster.cards")}
    source = folder / "source.json"
    source.write_text(json.dumps({"model": keys["model"]}))
    for name in ("scenario", FORMATS.get(keys["plan.framework"])):
        if name is None or (emitted := call(["import", str(source), *sets(keys), "--emit", name])).status != 0:
            continue
        path = folder / f"job.{name}"
        path.write_text(emitted.out)
        again = answer(["estimate", str(path), *sets({} if name == "scenario" else shared)])
        same = again is not None and all(again[key] == base[key] for key in ("step_s", "memory_bytes", "sent_bytes"))
        found = f"{again['step_s']:.4f} s {peak(again) / GIB:.2f} GiB" if again else "refused"
        detail = f"{base['step_s']:.4f} s {peak(base) / GIB:.2f} GiB -> {found}: {emitted.command}"
        check(f"import(emit(x)) estimates as x: {name}", same, detail)


def check_job(base: Json, folder: Path) -> None:
    path = folder / "resolved.json"
    path.write_text(json.dumps(base["job"]))
    again = answer(["estimate", str(path)])
    same = again is not None and all(again[key] == base[key] for key in ("step_s", "memory_bytes", "plan"))
    check("an answer's job estimates as the answer", same, base["command"])


def check_middle_stage(rng: random.Random, keys: Keys) -> None:
    if keys["plan.pp"] < 4 or "plan.vpp" in keys or "train.freeze" in keys or "vl" in keys["model"]:
        return
    where = rng.randrange(1, keys["plan.pp"] - 1)

    def with_layers(count: int) -> Json | None:
        stages = [count if stage == where else 1 for stage in range(keys["plan.pp"])]
        return estimate(keys | {"model.vocab": 512, "model.layers": sum(stages), "plan.stage_layers": stages})

    if (lighter := with_layers(10)) and (heavier := with_layers(12)):
        check("the middle stage with most layers is the fullest", peak(heavier) > peak(lighter), heavier["command"])


def estimate_case(rng: random.Random, folder: Path) -> None:
    keys = random_job(rng)
    for _attempt in range(4):  # prefer plans that the framework can launch
        layout = keys | random_layout(rng, keys)
        layout |= random_extras(rng, layout)
        base = estimate(layout)
        if base and launchable(base):
            break
    if not base:
        seen["scenarios refused"] += 1
        return
    seen["scenarios estimated"] += 1
    check_sums(base)
    check_job(base, folder)
    named = layout | {"plan.framework": base["plan"]["framework"]}  # or another ZeRO stage would change it
    check_memory_levers(named, base)
    check_middle_stage(rng, layout)
    rng.choice([check_hardware, check_remedies])(rng, layout, base)


def emit_case(rng: random.Random, folder: Path) -> None:
    keys = random_job(rng) | {"plan.framework": rng.choice(list(FORMATS))}
    for _ in range(6):
        layout = keys | random_layout(rng, keys)
        layout |= random_extras(rng, layout)
        if (base := estimate(layout)) and launchable(base):
            check_round_trip(layout, base, folder)
            return


def plan_case(rng: random.Random, _: Path) -> None:
    job = random_job(rng) | {"cluster.hbm": f"{rng.choice([12, 20, 32, 60])} GiB"}
    found = answer(["plan", *sets(job), "--top", "2", "--margin", "0"])
    if not found:
        return
    seen["searches"] += 1
    best = found["plans"][0]["estimate"]["step_s"] if found["plans"] else math.inf
    for entry in found["plans"]:
        again = estimate(job | {f"plan.{key}": value for key, value in entry["plan"].items()})
        sound = again is not None and again["fits"] and launchable(again)
        check("a listed plan fits and is launchable", sound, found["command"])
        if again:
            check("a listed plan estimates as listed", again["step_s"] == entry["estimate"]["step_s"], found["command"])
    for _attempt in range(15):
        hand = estimate(job | random_layout(rng, job))
        if hand and hand["fits"] and launchable(hand) and hand["plan"]["framework"] in found["frameworks"]:
            detail = f"best {best:.4f} s, by hand {hand['step_s']:.4f} s: {hand['command']}"
            check("no plan by hand beats the search", best <= hand["step_s"] * PLAN_SLACK, detail)


def run_case(rng: random.Random, folder: Path) -> None:
    def same(first: Json, second: Json | None, fields: Sequence[str]) -> bool:
        return second is not None and all(first[field] == second[field] for field in fields)

    keys = random_tiny_run(rng)
    is_healthy = rng.random() < 0.25
    if not is_healthy:
        keys |= random_trouble(rng, keys["cluster.cards"])
    run = ["run", *sets(keys)]
    if not (alone := answer(run)):
        seen["runs refused"] += 1
        return
    seen[f"runs {alone['status']}"] += 1
    clock = alone["clock_s"]
    check("the clock's parts sum", math.isclose(2 * clock["total"], sum(clock.values())), alone["command"])
    check("goodput is between 0 and 1", 0 <= (alone["goodput"] or 0) <= 1 + 1e-9, alone["command"])
    if alone["status"] == "completed":
        last_losses = [step["loss"] for step in alone["steps"][-3:]]
        check("a completed run ends with a finite loss", any(x is not None for x in last_losses), alone["command"])
    store = folder / "ckpt"
    shutil.rmtree(store, ignore_errors=True)
    saving = [*run, "--set", f"checkpoint.dir={store}"]
    if is_healthy and answer([*saving, "--steps", "3"]):
        resumed = answer([*saving, "--resume"])
        check("a resumed run ends on the same weights", same(alone, resumed, ["weights_digest"]), alone["command"])
    elif not is_healthy and rng.random() < 0.5:
        on_disk = answer(saving)
        check("checkpoint.dir changes no result", same(alone, on_disk, ["status", "weights_digest"]), alone["command"])
    elif shutil.which("mpirun"):
        launcher = ["mpirun", "--oversubscribe", "--allow-run-as-root", "-np", rng.choice(["2", "3", "4"])]
        fields = ["status", "weights_digest", "steps", "events", "clock_s"]
        detail = f"{shlex.join(launcher)} {alone['command']}"
        check("ranks change no result", same(alone, answer(run, launcher), fields), detail)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--estimates", "--emits", "--plans", "--runs", "--first-seed"):
        parser.add_argument(name, type=int, default=0)
    options = parser.parse_args()
    counts = (options.estimates, options.emits, options.plans, options.runs)
    cases: tuple[Callable[[random.Random, Path], None], ...] = (estimate_case, emit_case, plan_case, run_case)
    with tempfile.TemporaryDirectory() as folder:
        try:
            for case, count in zip(cases, counts if any(counts) else (200, 50, 10, 30), strict=True):
                for seed in range(options.first_seed, options.first_seed + count):
                    case(random.Random(f"{case.__name__} {seed}"), Path(folder))
        except KeyboardInterrupt:
            print("interrupted; the counts so far follow")
    for name, count in sorted(seen.items()):
        print(f"{count:7}  {name}")
    print(f"{'held':>7} {'broken':>7}")
    for name in sorted(held | broken):
        print(f"{held[name]:7} {broken[name]:7}  {name}")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
