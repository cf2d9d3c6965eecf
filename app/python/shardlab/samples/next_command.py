"""The `shardlab estimate` that takes a file of lengths."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

_SEQ_STEP = 64


def job_command(job_files: Sequence[str], settings: Mapping[str, str], out: Path) -> str:
    """For a job's own files."""
    return _estimate(job_files, settings, out)


def model_command(folder: Path, longest: int, pairs: bool, settings: Mapping[str, str], out: Path) -> str:
    """With no job: the tokenizer's model, a sequence that holds the longest sample, and for pairs a loss over them."""
    model = str(folder.absolute()) if (folder / "config.json").is_file() else "MODEL"
    defaults = {"train.seq": str(-(-longest // _SEQ_STEP) * _SEQ_STEP)} | ({"train.objective": "dpo"} if pairs else {})
    return _estimate(["--model", model], {**defaults, **settings}, out)


def _estimate(operands: Sequence[str], settings: Mapping[str, str], out: Path) -> str:
    words = ["shardlab", "estimate", *operands]
    for key, value in {**settings, "train.lengths": _as_value(out)}.items():
        words += ["--set", f"{key}={value}"]
    return shlex.join(words)


def _as_value(path: Path) -> str:
    """A value is read as YAML, where 12 would be a length and [a] a list."""
    name = str(path)
    if re.fullmatch(r"[\w./-]*[./][\w./-]*", name) and not re.fullmatch(r"[\d.-]+", name):
        return name
    return json.dumps(name if path.is_absolute() else f"./{name}", ensure_ascii=False)
