"""Finds the files that a job names."""

import os
from collections.abc import Sequence
from pathlib import Path

from shardlab.errors import InputError
from shardlab.samples.notes import Notes
from shardlab.samples.records import JSON_SUFFIXES, TABLE_SUFFIXES, suffix_of

_NOT_DATA = ("dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json")


def expanded(name: str | Path) -> Path:
    """The path with ~ expanded. Path.expanduser would raise for another machine's user."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def launch_folders(job_files: Sequence[str]) -> list[Path]:
    """Where a job may be launched: here, beside its files, or in a folder above them."""
    return list(dict.fromkeys([Path(), *(folder for file in job_files for folder in Path(file).absolute().parents)]))


def locate(name: str | Path, starts: Sequence[Path]) -> Path | None:
    """The first file or folder of that name under one of `starts`."""
    # Path.exists raises for a name that is too long, or a folder that may not be entered.
    return next((path for start in starts if os.path.exists(path := start / expanded(name))), None)  # noqa: PTH110


def data_files(path: Path, notes: Notes) -> tuple[str, ...]:
    """The file itself, or the data files in a folder."""
    if not path.is_dir():
        return (str(path),)
    entries = [str(each) for each in sorted(path.iterdir()) if each.name[0] != "." and each.name not in _NOT_DATA]
    for suffixes in (JSON_SUFFIXES, TABLE_SUFFIXES, (".txt",)):
        if files := [entry for entry in entries if suffix_of(entry) in suffixes]:
            break
    else:
        raise InputError(f"{path}: this folder holds no JSON or JSONL file", str(path))
    if others := [Path(entry).name for entry in entries if entry not in files]:
        more = f" and {len(others) - 3} more" if len(others) > 3 else ""
        notes.add(f"{path}: no use is made of {', '.join(others[:3])}{more}")
    return tuple(files)
