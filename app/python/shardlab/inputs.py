"""Turns Python's values into the operands and settings that the command takes."""

import json
import math
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from shardlab import _core
from shardlab.errors import InputError

File = str | os.PathLike[str]
Source = File | Mapping[str, Any]
"""A file, a shipped scenario's name, or a dict with what such a file would hold."""
Sources = Source | Sequence[Source]
Settings = Mapping[str, Any] | list[str]
"""Scenario keys and their values, as {"plan.zero": 3}, or as a remedy gives them, ["plan.zero=3"]."""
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
    raise InputError(
        f"a {type(value).__name__} is no value of a key; expected a number, a string, a path, a list or a dict"
    )


def setting_text(key: str, value: Any) -> str:
    """A string is passed as it would be typed after `--set KEY=`."""
    if isinstance(value, str) or key.startswith("script."):
        return str(plain(value))
    return json.dumps(plain(value), ensure_ascii=False)


def mapping_of(name: str, value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) and "=" not in key for key in value):
        raise InputError(f"{name}={reprlib.repr(value)}: expected a dict by scenario key, such as {{'plan.zero': 3}}")
    return value


def overrides_of(settings: Settings | None) -> list[str]:
    if settings is None:
        return []
    if isinstance(settings, list | tuple) and all(isinstance(each, str) for each in settings):
        return list(settings)
    return [f"{key}={setting_text(key, value)}" for key, value in mapping_of("set", settings).items()]


def words_of(words: Any) -> list[str]:
    """One string may list several, with commas, as on the command line."""
    if words is None:
        return []
    if isinstance(words, str):
        words = words.replace("\N{FULLWIDTH COMMA}", ",").split(",")
    listed = [str(plain(word)).strip() for word in (words if isinstance(words, Iterable) else [words])]
    return [word for word in listed if word]


def count_of(name: str, value: Any, most: int) -> int:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = 0.0
    if not (1 <= number <= most and number.is_integer()):
        raise InputError(f"{name}={value!r}: expected a whole number from 1 to {most}")
    return int(number)


def share_of(name: str, value: Any) -> float:
    if not isinstance(plain(value), int | float) or not 0 <= value < 1:
        raise InputError(f"{name}={value!r}: expected a share from 0 to below 1, such as 0.1")
    return float(value)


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
            operands.append(os.path.expanduser(os.fsdecode(source)))  # noqa: PTH111, as a Path would drop the ./
        else:
            raise InputError(
                f"a {type(source).__name__} is no job; expected a path, a shipped scenario's name, a dict "
                "such as a result's `job` or `scenario`, or a list of those"
            )
    return operands


def inputs_of(sources: Sources | None, settings: Settings | None, ignore: Words) -> _core.Inputs:
    texts: dict[str, str] = {}
    operands = operands_of(sources, texts)
    return _core.Inputs(operands, overrides_of(settings) + [f"ignore={name}" for name in words_of(ignore)], texts)
