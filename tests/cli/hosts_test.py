"""A run over several hosts, which are all this machine: its ranks share no memory, and talk by TCP."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from binary import MPIRUN, ROOT, SHARDLAB, TIMEOUT_S, command_line, losses, start
from checkpoint_test import CheckpointTest, children_of

RANKS = 3
ON_HOSTS = [ROOT / "tests/support/mpirun_on_hosts.sh", MPIRUN[0], str(RANKS), SHARDLAB]
# Its slices are long enough to go through shared memory, if there is any.
PLAN = "--zero 3 --tp 2 --dtype bf16 --set model.hidden=128 --set model.ffn=512"


def ranks_under(pid):
    if Path(f"/proc/{pid}/exe").resolve() == Path(SHARDLAB).resolve():
        return [pid]
    return [rank for child in children_of(pid) for rank in ranks_under(child)]


def shared_memory(pid):
    """The device and inode of each mapping that another process may write to."""
    rows = map(str.split, Path(f"/proc/{pid}/maps").read_text().splitlines())
    return {(row[3], row[4]) for row in rows if row[1] == "rw-s"}


def connections(pid):
    """The two ends of each TCP connection that it has."""
    sockets = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):  # it has just closed that file
            sockets.add(str(link.readlink()))
    rows = map(str.split, Path(f"/proc/{pid}/net/tcp").read_text().splitlines()[1:])
    return {(row[1], row[2]) for row in rows if f"socket:[{row[9]}]" in sockets}


class Hosts(CheckpointTest):
    def run_until_saved(self, launcher):
        """Stops an endless run once it has saved. Gives it, and for each pair of its ranks, what joined the two."""
        words = [*launcher, "run", self.job, "--json", "--steps", "1000000", *PLAN.split()]
        with (self.folder / "out").open("w") as out:
            process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=out, stderr=subprocess.DEVNULL)
        self.addCleanup(process.wait)
        self.addCleanup(process.terminate)
        self.assertTrue(self.await_name(process, "step-*"))
        ranks = ranks_under(process.pid)
        self.assertEqual(len(ranks), RANKS)
        joints = [
            {
                "memory": bool(shared_memory(one) & shared_memory(other)),
                "tcp": any((far, near) in connections(other) for near, far in connections(one)),
            }
            for one, other in itertools.combinations(ranks, 2)
        ]
        os.kill(ranks[-1], signal.SIGUSR1)
        self.assertEqual(process.wait(TIMEOUT_S), 0)
        return json.loads((self.folder / "out").read_text()), joints

    def test_a_run_that_stops_and_resumes_ends_as_in_one_process(self):
        first, joints = self.run_until_saved(ON_HOSTS)
        self.assertEqual(joints, [{"memory": False, "tcp": True}] * 3)
        job = f"{PLAN} --steps {first['steps'][-1]['step'] + 3}"
        done = start([*ON_HOSTS, "run", self.job, "--json", "--resume", *job.split()])
        self.assertEqual(done.returncode, 0, done.stderr)
        rest = json.loads(done.stdout)
        shutil.rmtree(self.dir)
        alone = self.train(job)
        self.assertEqual(losses(first) + losses(rest), losses(alone))
        self.assertEqual(rest["weights_digest"], alone["weights_digest"])

    def test_the_same_look_finds_shared_memory_on_one_host(self):
        _, joints = self.run_until_saved(command_line(ranks=RANKS))
        self.assertEqual([joint["memory"] for joint in joints], [True] * 3)
