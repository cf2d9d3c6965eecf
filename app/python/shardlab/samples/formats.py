"""Reads a record as Alpaca, ShareGPT, messages, a preference pair or plain text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from shardlab.samples.turns import RecordError, Turn, decoded, read_tools, read_turns, shown, text_of

# The keys that may hold each part of a sample, where no dataset_info.json names them.
_USUAL_KEYS = {
    "messages": ("messages", "conversations", "conversation", "chosen_messages"),
    "prompt": ("instruction", "query", "prompt", "question", "problem"),
    "query": ("input",),
    "response": ("output", "response", "completion", "answer", "target", "targets", "answers", "solution"),
    "text": ("text", "content"),
    "system": ("system", "system_prompt"),
    "history": ("history",),
    "tools": ("tools",),
    "chosen": ("chosen",),
    "rejected": ("rejected", "rejected_response", "rejected_messages"),
    "images": ("images", "image"),
    "videos": ("videos", "video"),
    "audios": ("audios", "audio"),
}
SAMPLE_KEYS = frozenset(key for part in ("messages", "prompt", "response", "text") for key in _USUAL_KEYS[part])


class SkippedError(Exception):
    """A record is well formed, but the frameworks do not train on it."""


@dataclass(frozen=True)
class Layout:
    """How to read a data set's records. By default each is known by its keys."""

    columns: Mapping[str, str] | None = None  # the key of each part, as a dataset_info.json gives them
    tags: Mapping[str, str] = field(default_factory=dict)
    renames: Mapping[str, str] = field(default_factory=dict)  # ms-swift's --columns
    is_pretraining: bool = False
    has_bare_prompts: bool = False  # TRL puts no template around a prompt that is a string
    must_alternate: bool = False  # LLaMA-Factory skips a conversation that does not


@dataclass
class Sample:
    """One sequence of turns, or the chosen and the rejected one."""

    sequences: list[list[Turn]]
    is_bare: bool = False  # takes no chat template
    has_prompt_key: bool = False
    tools: list[dict[str, Any]] = field(default_factory=list)
    images: int = 0
    has_other_media: bool = False
    unread_keys: list[str] = field(default_factory=list)


def read_sample(record: Any, layout: Layout) -> Sample:
    """Raises RecordError for a record of no known form, and SkippedError for one that would not be trained on."""
    if not isinstance(record, dict):
        raise RecordError(f"the record is {shown(record)}; expected an object, as of Alpaca, ShareGPT or messages")
    fields = _Fields(record, layout)
    sample = _read_text(fields) if fields.is_plain_text() else _read_conversation(fields)
    _take_media(sample, fields)
    if not any(turn.text or turn.calls for turn in sample.sequences[0]) and not sample.images:
        raise SkippedError("it is empty")
    sample.unread_keys = fields.unread_keys()
    return sample


class _Fields:
    """A record's values by the part that they play, and which of them were never asked for."""

    def __init__(self, record: dict[str, Any], layout: Layout) -> None:
        self.layout = layout
        self._record = {layout.renames.get(key, key): value for key, value in record.items()}
        self._read: set[str] = set()

    def key(self, part: str) -> str | None:
        if self.layout.columns is not None:
            key = self.layout.columns.get(part)
            return key if key in self._record else None
        # A table with several forms in it has nulls under the keys of the others.
        keys = [key for key in _USUAL_KEYS[part] if key in self._record]
        return min(keys, key=lambda key: self._record[key] is None, default=None)

    def peek(self, part: str) -> Any:
        key = self.key(part)
        return None if key is None else self._record[key]

    def take(self, part: str) -> Any:
        self._read.add(self.key(part) or "")
        return self.peek(part)

    def text(self, part: str) -> str:
        return text_of(self.take(part), self.key(part) or part)

    def turns(self, part: str, role: str) -> list[Turn]:
        """A part that may be text, a message or a list of messages."""
        value = self.take(part)
        first = value[0] if isinstance(value, list) and value else value
        if isinstance(first, dict) and "type" not in first:
            return read_turns(value if isinstance(value, list) else [value], self.layout.tags, part)
        return [Turn(role, self.text(part))]

    def is_plain_text(self) -> bool:
        if self.layout.is_pretraining and self.layout.columns is not None:
            return self.key("prompt") is not None
        others = ("messages", "prompt", "response", "chosen")
        return self.key("text") is not None and all(self.peek(part) is None for part in others)

    def unread_keys(self) -> list[str]:
        return [key for key, value in self._record.items() if key not in self._read and value not in (None, "", [])]

    def unknown_form(self) -> RecordError:
        if self.layout.columns is None:
            expected = "messages, conversations, instruction and output, query and response, or text"
        else:
            parts = ("messages", "prompt", "response", "chosen", "rejected")
            named = [key for part, key in self.layout.columns.items() if part in parts]
            expected = f"{' and '.join(named) or 'columns'}, going by its entry in dataset_info.json"
        return RecordError(f"the record has the keys {shown(list(self._record))}; expected {expected}")


def _read_text(fields: _Fields) -> Sample:
    text = fields.text("text") if fields.key("text") else _question(fields)
    return Sample([[Turn("assistant", text)]], is_bare=True)


def _read_conversation(fields: _Fields) -> Sample:
    turns = _opening(fields)
    is_pair = fields.peek("rejected") is not None
    if is_pair:
        sequences = _pair(turns, fields)
    else:
        sequences = [turns if fields.peek("messages") is not None else turns + _answer(fields)]
    for sequence in sequences:
        _check_order(sequence, fields.layout)
    is_lone_text = [turn.role for turn in sequences[0]] == ["assistant"]  # as ms-swift writes pre-training data
    has_prompt_key = fields.key("prompt") == "prompt" and fields.peek("messages") is None
    is_text_prompt = has_prompt_key and all(isinstance(fields.peek(part), str | None) for part in ("prompt", "chosen"))
    is_bare = is_lone_text or (fields.layout.has_bare_prompts and is_text_prompt)
    if system := fields.text("system"):
        sequences = [each if each[0].role == "system" else [Turn("system", system), *each] for each in sequences]
    return Sample(sequences, is_bare, has_prompt_key, read_tools(fields.take("tools")))


def _opening(fields: _Fields) -> list[Turn]:
    """The messages, or else the history and the question."""
    if fields.peek("messages") is not None:
        return read_turns(fields.take("messages"), fields.layout.tags, fields.key("messages") or "messages")
    if isinstance(fields.peek("prompt"), list):
        return fields.turns("prompt", "user")
    if fields.key("prompt") is None and fields.key("query") is None:
        if fields.layout.columns is None and (fields.key("chosen") or fields.key("response")):
            return []
        raise SkippedError("it has no messages") if fields.key("messages") else fields.unknown_form()
    history = decoded(fields.take("history") or [], "history")
    if not isinstance(history, list) or not all(isinstance(each, list) and len(each) == 2 for each in history):
        raise RecordError(f"history is {shown(history)}; expected a list of [question, answer]")
    turns = []
    for question, answer in history:
        turns += [Turn("user", text_of(question, "history")), Turn("assistant", text_of(answer, "history"))]
    return [*turns, Turn("user", _question(fields))]


def _question(fields: _Fields) -> str:
    return "\n".join(filter(None, (fields.text("prompt"), fields.text("query"))))


def _answer(fields: _Fields) -> list[Turn]:
    if fields.key("response") is None:
        raise fields.unknown_form()
    value = fields.take("response")
    if value is None:
        raise SkippedError("it has no answer")
    if isinstance(value, list) and value and isinstance(value[0], str):  # ms-swift takes the first of several
        return [Turn("assistant", value[0])]
    return fields.turns("response", "assistant")


def _pair(opening: list[Turn], fields: _Fields) -> list[list[Turn]]:
    if fields.peek("chosen") is not None:
        chosen = fields.turns("chosen", "assistant")
    elif fields.peek("messages") is not None and opening:
        opening, chosen = opening[:-1], opening[-1:]
    else:
        chosen = _answer(fields)
    if opening and opening[-1].role == "assistant":  # the messages repeat the chosen answer
        opening = opening[:-1]
    answers = (chosen, fields.turns("rejected", "assistant"))
    return [answer if answer[0].role in ("system", "user") else opening + answer for answer in answers]


def _check_order(turns: list[Turn], layout: Layout) -> None:
    answers = [turn.role == "assistant" for turn in turns if turn.role != "system"]
    if not any(answers):
        raise SkippedError("it has no turn of the assistant")
    if layout.must_alternate and (answers[0] or not answers[-1] or any(a == b for a, b in pairwise(answers))):
        raise SkippedError("its turns do not go from user to assistant by turns, as LLaMA-Factory demands")


def _take_media(sample: Sample, fields: _Fields) -> None:
    """Counts the images, and removes the marks that stand for media."""
    for part, mark in (("images", "<image>"), ("videos", "<video>"), ("audios", "<audio>")):
        listed = fields.take(part)
        count = len(listed) if isinstance(listed, list) else int(bool(listed))
        count = max(count, sum(turn.media.count(mark) for turn in sample.sequences[0]))
        if count == 0:
            continue  # any such mark is just text, as in HTML
        for turn in (turn for turns in sample.sequences for turn in turns):
            turn.text = turn.text.replace(mark, "")
        if part == "images":
            sample.images = count
        else:
            sample.has_other_media = True
