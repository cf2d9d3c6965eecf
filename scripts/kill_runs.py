"""Kills runs of the campaign's jobs with SIGKILL, and holds what their resumes finish to the unbroken run.

A seed decides the job, the ranks and what each kill waits for. The very moment is the host's, so a failure keeps its
folder.
"""

import argparse
import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SHARDLAB = Path(os.environ.get("SHARDLAB", ROOT / "build/shardlab"))
CAMPAIGN = SHARDLAB.parent / "tests/campaign/campaign"
MPIRUN = [os.environ.get("MPIRUN", "mpirun"), "--oversubscribe", "--allow-run-as-root"]
TIMEOUT_S = 600  # only to end a hang
KILLS_OF_A_JOB = 5
DRAFT = ".shardlab-partial-*"
# As the run opens its directory, as a save begins, amid its files, just before its rename, and after it.
MOMENTS = (".shardlab-lock", DRAFT, f"{DRAFT}/card-*", f"{DRAFT}/manifest.json", "step-*", "step-*")


class ViolationError(Exception):
    pass


def children_of(parent: int) -> list[int]:
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):  # that process has just ended
            if int(stat.read_text().rpartition(")")[2].split()[1]) == parent:
                children.append(int(stat.parent.name))
    return children


class Job:
    def __init__(self, seed: int, folder: Path) -> None:
        drawn = subprocess.run([CAMPAIGN, "job", str(seed)], stdout=subprocess.PIPE, text=True, check=True).stdout
        self.dir = folder / "ckpt"
        self.log = folder / "log"
        self.draw = random.Random(seed)
        self.settings = [*drawn.strip().split("\t"), "train.steps=30", "recovery.limit=20"]
        self.settings += [f"checkpoint.every={self.draw.choice([1, 2, 3])}", f"checkpoint.dir={self.dir}"]

    def command(self, ranks: int) -> list[str]:
        launcher = [*MPIRUN, "-np", str(ranks)] if ranks > 1 else []
        return [*launcher, str(SHARDLAB), "run", "--resume", "--json", *(f"--set={each}" for each in self.settings)]

    def finish(self, ranks: int = 1) -> Any:
        done = subprocess.run(self.command(ranks), capture_output=True, text=True, timeout=TIMEOUT_S, check=False)
        if done.returncode not in (0, 3):
            raise ViolationError(f"exit {done.returncode}: {done.stderr}")
        return json.loads(done.stdout)

    def names(self, pattern: str) -> set[Path]:
        with contextlib.suppress(FileNotFoundError):  # a draft is renamed while it is listed
            return set(self.dir.glob(pattern))
        return set()

    def kill(self, ranks: int) -> bool:
        """False if the run ends first."""
        moment = self.draw.choice(MOMENTS[1:] if self.dir.exists() else MOMENTS)
        known = self.names(moment)
        delay_s = self.draw.uniform(0, 0.01) if moment == "step-*" else 0
        rank = self.draw.randrange(ranks)
        with self.log.open("w") as log:
            run = subprocess.Popen(self.command(ranks), stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        victims = [run.pid]
        while len(victims) < ranks and run.poll() is None:  # under mpirun, they are its children
            time.sleep(0.01)
            victims = sorted(children_of(run.pid))
        while run.poll() is None and not self.names(moment) - known:
            time.sleep(0.0002)
        time.sleep(delay_s)
        if run.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(victims[rank], signal.SIGKILL)
        status = run.wait(TIMEOUT_S)
        if status not in (0, -signal.SIGKILL, 128 + signal.SIGKILL):
            raise ViolationError(f"exit {status}: {self.log.read_text()}")
        return status != 0


def course(run: Any) -> list[Any]:
    return [(step["step"], step["loss"], step["grad_norm"], step["loss_scale"]) for step in run["steps"]]


def check(job: Job, most_kills: int, tally: Counter[str]) -> None:
    whole = job.finish()
    shutil.rmtree(job.dir)
    if whole["status"] != "completed":
        return
    for _ in range(most_kills):
        ranks = job.draw.choice([1, 1, 1, 2])
        if not job.kill(ranks):
            break
        tally["kills"] += 1
        tally["kills of one rank under mpirun"] += ranks > 1
        tally["kills that left a draft"] += bool(job.names(DRAFT))
    rest = job.finish()
    if rest["status"] != "completed" or rest["weights_digest"] != whole["weights_digest"]:
        raise ViolationError(f"it ends {rest['status']} on {rest['weights_digest']}, not on {whole['weights_digest']}")
    if course(rest) != course(whole)[len(course(whole)) - len(course(rest)) :]:
        raise ViolationError("its last steps are not the unbroken run's")
    if job.names(DRAFT) or job.names("damaged-*"):
        raise ViolationError(f"it leaves {sorted(path.name for path in job.dir.iterdir())}")
    tally["jobs"] += 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", type=int, help="how many")
    parser.add_argument("first", type=int, nargs="?", default=0, help="the first seed")
    arguments = parser.parse_args()
    if arguments.kills < 1 or arguments.first < 0:
        parser.error("expected at least one kill, and a seed of 0 or more")
    tally: Counter[str] = Counter()
    seed = arguments.first
    while tally["kills"] < arguments.kills:
        folder = Path(tempfile.mkdtemp(prefix="shardlab-kills-"))
        try:
            check(Job(seed, folder), min(KILLS_OF_A_JOB, arguments.kills - tally["kills"]), tally)
        except (ViolationError, subprocess.TimeoutExpired) as violation:
            print(f"seed {seed} FAILED: {violation}\n  its files: {folder}")
            print(f"  again: scripts/campaign.sh kills {KILLS_OF_A_JOB} {seed}")
            return 1
        shutil.rmtree(folder)
        seed += 1
    for name, count in sorted(tally.items()):
        print(f"{count:8}  {name}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
