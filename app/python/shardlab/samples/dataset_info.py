"""Reads LLaMA-Factory's dataset_info.json."""

import difflib
from pathlib import Path
from typing import Any

from shardlab.errors import InputError
from shardlab.samples.formats import Layout
from shardlab.samples.notes import Notes
from shardlab.samples.paths import data_files
from shardlab.samples.records import read_object
from shardlab.samples.source import Source
from shardlab.samples.turns import shown

PASS_A_COPY = "nothing is downloaded, so save it as JSON or JSONL, and pass that file after the job's"

_REMOTE_KEYS = ("hf_hub_url", "ms_hub_url", "om_hub_url", "script_url", "cloud_file_name")
_DEFAULT_COLUMNS = {"prompt": "instruction", "query": "input", "response": "output", "messages": "conversations"}
_ALPACA_PARTS = ("prompt", "query", "response", "history")


def factory_source(info: Path, name: str, is_pretraining: bool, first: int | None, notes: Notes) -> Source:
    """The data set that `name` stands for in the file `info`."""
    entries = read_object(info)

    def refusal(reason: str) -> InputError:
        return InputError(f"{info}: {name}: {reason}", str(info), key=name)

    def names_under(key: str, default: dict[str, str]) -> dict[str, str]:
        names = entry.get(key, default)
        if not isinstance(names, dict) or not all(isinstance(each, str | None) for each in names.values()):
            raise refusal(f"{key} is {shown(names)}; expected an object of names")
        return {part: each for part, each in names.items() if each}

    entry: Any = entries.get(name)
    if not isinstance(entry, dict):
        close = difflib.get_close_matches(name, entries.keys() - {name}, 1)
        advice = f"did you mean {close[0]}?" if close else "add one, or pass the data set's file after the job's"
        raise refusal(f"there is no such entry; {advice}")
    if remote := next((key for key in _REMOTE_KEYS if key in entry), None):
        raise refusal(f"it comes from {remote} {entry[remote]}; {PASS_A_COPY}")
    if not isinstance(entry.get("file_name"), str):
        raise refusal("expected a file_name")
    path = info.parent / entry["file_name"]
    if not path.exists():
        raise refusal(f"there is no {path}")
    formatting = entry.get("formatting", "alpaca")
    if formatting not in ("alpaca", "sharegpt", "openai"):
        raise refusal(f"formatting is {shown(formatting)}; expected alpaca, sharegpt or openai")
    drawn = entry.get("num_samples")
    if drawn is not None and not (isinstance(drawn, int) and drawn > 0):
        raise refusal(f"num_samples is {shown(drawn)}; expected a whole number from 1")
    # An entry with columns has only those: LLaMA-Factory drops its defaults for the rest.
    unused = [*(("messages",) if formatting == "alpaca" else _ALPACA_PARTS)]
    unused += ("response",) if entry.get("ranking") else ("chosen", "rejected")
    columns = {part: key for part, key in names_under("columns", _DEFAULT_COLUMNS).items() if part not in unused}
    layout = Layout(
        columns, names_under("tags", {}), is_pretraining=is_pretraining, must_alternate=formatting == "sharegpt"
    )
    return Source(name, data_files(path, notes), layout, drawn, first)
