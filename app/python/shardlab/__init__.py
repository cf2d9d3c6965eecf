"""shardlab emulates distributed training of large models on Huawei Ascend and other cards.

    import shardlab
    answer = shardlab.estimate("job.yaml", set={"plan.zero": 3})
    answer.fits, answer.step_s, answer.to_dict()

Each function gives what the command of its name does: `to_dict()` is its JSON, and `print` shows its text. Times and
card memory are emulated, and never come from this host's clock.
"""

from shardlab import _core
from shardlab.calls import compare, diagnose, estimate, import_job, plan, run, sweep
from shardlab.errors import InputError
from shardlab.progress import Progress
from shardlab.results.diagnosis import Comparison, Diagnosis
from shardlab.results.estimate import Estimate
from shardlab.results.job_file import JobFile
from shardlab.results.plan import Plan
from shardlab.results.run import Run, Step
from shardlab.results.sweep import Sweep
from shardlab.samples import Lengths, lengths

__version__: str = _core.version

__all__ = [
    "Comparison",
    "Diagnosis",
    "Estimate",
    "InputError",
    "JobFile",
    "Lengths",
    "Plan",
    "Progress",
    "Run",
    "Step",
    "Sweep",
    "compare",
    "diagnose",
    "estimate",
    "import_job",
    "lengths",
    "plan",
    "run",
    "sweep",
]
