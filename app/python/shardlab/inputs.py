"""Turns Python's values into the operands and settings that the command takes."""

import json
import math
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from shardlab import _core
from shardlab.errors import InputError

File = str | os.PathLike[str]
Source = File | Mapping[str, Any]
"""A file, a shipped scenario's name, or a dict with what such a file would hold."""
Sources = Source | Sequence[Source]
Settings = Mapping[str, Any]
"""Scenario keys and their values, as in {"plan.zero": 3}."""
Words = str | Iterable[str]


def plain(value: Any) -> Any:
    """The same value in the types of JSON, from paths, ranges, and NumPy's and pandas' types."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # which the key then refuses by name
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"{value!r}: expected a number, a string, a path, a list or a dict")


def setting_text(key: str, value: Any) -> str:
    """A string is passed as it would be typed after `--set KEY=`."""
    if isinstance(value, str) or key.startswith("script."):
        return str(plain(value))
    return json.dumps(plain(value), ensure_ascii=False)


def settings_of(settings: Settings | None, name: str = "set") -> Settings:
    if settings is None:
        return {}
    if not isinstance(settings, Mapping) or not all(isinstance(key, str) and "=" not in key for key in settings):
        raise InputError(f"{name}={settings!r}: expected a dict of keys and values, such as {{'plan.zero': 3}}")
    return settings


def words_of(words: Words) -> list[str]:
    """One string may list several, with commas, as on the command line."""
    listed = words.split(",") if isinstance(words, str) else [str(plain(word)) for word in words]
    return [word.strip() for word in listed if word.strip()]


def count_of(name: str, value: Any, most: int) -> int:
    try:
        count = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    except TypeError:
        count = 0
    if not 1 <= count <= most:
        raise InputError(f"{name}={value!r}: expected a whole number from 1 to {most}")
    return count


def operands_of(sources: Sources | None, texts: dict[str, str]) -> list[str]:
    """Each dict goes into `texts`, under the name that stands for it."""
    if sources is None:
        return []
    is_one = isinstance(sources, str | bytes | os.PathLike | Mapping) or not isinstance(sources, Iterable)
    operands = []
    for source in [sources] if is_one else sources:  # type: ignore[union-attr]
        if isinstance(source, Mapping):
            operands.append(f"<dict {len(texts) + 1}>" if texts else "<dict>")
            texts[operands[-1]] = json.dumps(plain(source), ensure_ascii=False)
        elif isinstance(source, str | bytes | os.PathLike) and "\0" not in os.fsdecode(source):
            operands.append(os.fsdecode(source))
        else:
            raise InputError(f"{source!r}: expected a path, a shipped scenario's name, a dict, or a list of those")
    return operands


def inputs_of(sources: Sources | None, settings: Settings | None, ignore: Words) -> _core.Inputs:
    texts: dict[str, str] = {}
    operands = operands_of(sources, texts)
    overrides = [f"{key}={setting_text(key, value)}" for key, value in settings_of(settings).items()]
    return _core.Inputs(operands, overrides + [f"ignore={name}" for name in words_of(ignore)], texts)
