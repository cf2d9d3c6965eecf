"""Builds the typed results from the commands' JSON."""

import dataclasses
import functools
import json
import math
import types
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from shardlab import _core
from shardlab.results.forms import Forms

Result = TypeVar("Result")
SomeAnswer = TypeVar("SomeAnswer", bound="Answer")


@functools.cache
def reader_of(kind: Any) -> Callable[[Any], Any]:
    """A field that the JSON lacks is read as null, which for a list or a dict is an empty one."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return lambda value: None if value is None else reader_of(parts[0])(value)
    if origin is list:
        return lambda values: list(map(reader_of(parts[0]), values or ()))
    if origin is dict:
        return lambda entries: {key: reader_of(parts[1])(value) for key, value in (entries or {}).items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        readers = {field.name: reader_of(hints[field.name]) for field in dataclasses.fields(kind)}
        return lambda entries: kind(**{name: read(entries.get(name)) for name, read in readers.items()})
    if kind is float:
        return lambda value: math.nan if value is None else value  # JSON has no NaN or infinity
    return lambda value: value


def typed(kind: type[Result], document: Any) -> Result:
    result: Result = reader_of(typing.cast(Any, kind))(document)
    return result


class Answer(Forms):
    """A dataclass that is a command's whole answer."""

    @classmethod
    def of(cls: type[SomeAnswer], answer: _core.Answer) -> SomeAnswer:
        result = typed(cls, json.loads(answer.json))
        object.__setattr__(result, "_answer", answer)
        return result
