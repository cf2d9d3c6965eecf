"""Tells apart the data sets, job files and model folders that are given."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shardlab.errors import InputError
from shardlab.samples.formats import SAMPLE_KEYS
from shardlab.samples.paths import expanded
from shardlab.samples.records import JSON_SUFFIXES, STANDARD_INPUT, TABLE_SUFFIXES, suffix_of

_LARGEST_JOB = 1 << 20
_JOB_KEYS = {"model_name_or_path", "model", "model_type", "zero_optimization", "train_micro_batch_size_per_gpu"}


@dataclass
class Inputs:
    """The given paths, by what they hold."""

    data: list[str] = field(default_factory=list)
    job: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)


def sort_inputs(files: Sequence[str]) -> Inputs:
    """Goes by a file's name, and by its first bytes where that does not tell."""
    inputs = Inputs()
    for file in files:
        path = expanded(file)
        if file == STANDARD_INPUT:
            inputs.data.append(file)
        elif not file or not path.exists():
            raise InputError(f"{file}: there is no such file; expected a data set, or a job's file", file)
        elif path.name == "dataset_info.json" or (path / "dataset_info.json").is_file():
            raise InputError(f"{file}: pass the job's file, which says which data sets it uses, or their files", file)
        elif path.name == "tokenizer.json" or any((path / n).is_file() for n in ("tokenizer.json", "config.json")):
            inputs.models.append(str(path))
        else:
            (inputs.job if _is_job(path) else inputs.data).append(str(path))
    if not inputs.data and not inputs.job:
        raise InputError("expected a data set, or a job's file")
    return inputs


def _is_job(path: Path) -> bool:
    suffix = suffix_of(path.name)
    if not path.is_file() or path.suffix == ".gz":  # a pipe can be read only once
        return False
    if suffix in (".yaml", ".yml", ".sh"):
        return True
    if path.stat().st_size > _LARGEST_JOB:
        return False
    if suffix == ".json":
        try:
            value = json.loads(path.read_bytes())
        except (ValueError, RecursionError):
            return False
        return isinstance(value, dict) and bool(value.keys() & _JOB_KEYS) and not value.keys() & SAMPLE_KEYS
    if suffix in (*JSON_SUFFIXES, *TABLE_SUFFIXES, ".txt"):
        return False
    return path.read_bytes().lstrip(b" \t\r\n\0\xef\xbb\xbf\xff\xfe")[:1] not in (b"", b"[", b"{", b"\x1f")
