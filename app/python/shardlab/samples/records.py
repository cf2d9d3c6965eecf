"""Streams the records of a JSON, JSONL or text file, each with its place."""

import codecs
import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from shardlab.errors import InputError

STANDARD_INPUT = "-"
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".parquet", ".arrow", ".csv", ".tsv", ".xlsx")

_CHUNK = 1 << 20
_NOT_BLANK = re.compile(r"[^ \t\r\n\ufeff]")  # files that were joined keep their byte order marks
_DECODER = json.JSONDecoder()


class Place(NamedTuple):
    """Where a record starts. Only those of an array have an item number."""

    file: str
    line: int
    item: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + (f", item {self.item}" if self.item else "")

    def error(self, reason: str) -> InputError:
        """The error to raise for this record."""
        return InputError(f"{self}: {reason}", self.file, self.line)


def suffix_of(path: str) -> str:
    """The file's type, under any .gz."""
    return Path(path.lower().removesuffix(".gz")).suffix


def read_records(path: str) -> Iterator[tuple[Place, Any]]:
    """The items of a JSON array, the values of a JSONL file, or the lines of a .txt as {"text": line}."""
    name = "standard input" if path == STANDARD_INPUT else path
    if suffix_of(path) in TABLE_SUFFIXES:
        raise InputError(f"{name}: only JSON and JSONL are read; convert it, as with Dataset.to_json of datasets", name)
    try:
        with _open_text(path) as stream:
            cursor = _Cursor(stream, name)
            is_text = suffix_of(path) == ".txt" and not cursor.is_at_json()
            yield from _text_lines(cursor) if is_text else _json_values(cursor)
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise InputError(f"{name}: cannot be read: {getattr(error, 'strerror', None) or error}", name) from error


def read_object(path: Path) -> dict[str, Any]:
    """A file of settings, such as dataset_info.json."""
    try:
        value = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise Place(str(path), error.lineno).error(f"not JSON at column {error.colno}: {error.msg}") from error
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}", str(path)) from error
    if not isinstance(value, dict):
        raise InputError(f"{path}: expected one JSON object", str(path))
    return value


@contextmanager
def _open_text(path: str) -> Iterator[TextIO]:
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(Path(path).open("rb"))
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = stack.enter_context(gzip.open(stream))
        is_utf16 = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        # Bad bytes are let through, so that the cursor can name their line.
        text = io.TextIOWrapper(stream, "utf-16" if is_utf16 else "utf-8-sig", "surrogateescape")
        stack.callback(text.detach)  # or it would close standard input
        yield text


class _Cursor:
    """A window of whole lines. No JSON token spans lines, so a value that is cut off fails at the window's end."""

    def __init__(self, stream: TextIO, name: str) -> None:
        self._stream = stream
        self._name = name
        self._text = ""
        self._at = 0
        self._line = 1

    def place(self, item: int | None = None) -> Place:
        return Place(self._name, self._line, item)

    def next_character(self) -> str:
        """Skips blanks. Is empty at the end of the file."""
        while not (found := _NOT_BLANK.search(self._text, self._at)):
            self._move_to(len(self._text))
            if not self._read_more():
                return ""
        self._move_to(found.start())
        return found.group()

    def is_at_json(self) -> bool:
        return bool(self.next_character()) and bool(re.match(r'\[?\s*\{\s*"', self._text[self._at : self._at + 99]))

    def skip(self, character: str) -> bool:
        is_there = self.next_character() == character
        self._at += is_there
        return is_there

    def take_line(self) -> str:
        end = self._text.find("\n", self._at)
        line = self._text[self._at : end if end >= 0 else None]
        self._at += len(line)
        return line

    def take_value(self, place: Place) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if error.pos < len(self._text):
                    reason = f"{error.msg.removesuffix(' at')} at line {self._line_of(error.pos)}, column {error.colno}"
                    raise place.error(f"not JSON: {reason}; expected a JSON array, or an object on each line") from None
                if not self._read_more():
                    raise place.error("the file ends inside this record") from None
            except (RecursionError, ValueError) as error:
                raise place.error(f"this record cannot be read: {error}") from None
            else:
                self._move_to(end)
                return value

    def _line_of(self, position: int) -> int:
        return self._line + self._text.count("\n", self._at, position)

    def _move_to(self, position: int) -> None:
        self._line, self._at = self._line_of(position), position

    def _read_more(self) -> bool:
        more = self._stream.read(max(_CHUNK, len(self._text) - self._at)) + self._stream.readline()
        self._text, self._at = self._text[self._at :] + more, 0
        try:
            self._text.encode()
        except UnicodeEncodeError as error:
            place = Place(self._name, self._line_of(error.start))
            raise place.error("this is not UTF-8; convert the file, as with iconv -f GBK -t UTF-8") from None
        return bool(more)


def _text_lines(cursor: _Cursor) -> Iterator[tuple[Place, Any]]:
    while cursor.next_character():
        yield cursor.place(), {"text": cursor.take_line()}


def _json_values(cursor: _Cursor) -> Iterator[tuple[Place, Any]]:
    while cursor.next_character():
        if cursor.skip("["):
            yield from _array_items(cursor)
        else:
            place = cursor.place()
            yield place, cursor.take_value(place)


def _array_items(cursor: _Cursor) -> Iterator[tuple[Place, Any]]:
    item = 0
    while not cursor.skip("]"):
        is_separated = item == 0 or cursor.skip(",")
        if not cursor.next_character():
            raise cursor.place().error(f"the file ends inside its array, after item {item}")
        if not is_separated:
            raise cursor.place().error(f"not JSON: expected , or ] after item {item}")
        item += 1
        place = cursor.place(item)
        yield place, cursor.take_value(place)
