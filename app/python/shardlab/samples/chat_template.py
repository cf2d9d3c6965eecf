"""Renders a conversation as transformers does, and finds the assistant's turns in the text."""

import json
import re
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, NoReturn

from shardlab.errors import InputError
from shardlab.samples.extra import import_extra
from shardlab.samples.notes import Notes
from shardlab.samples.turns import RecordError, Turn

Span = tuple[int, int]

_THOUGHT_END = "</think>"
_HIDDEN_THOUGHT_END = "<\ue000think>"  # as long as the real one, so that spans hold
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})")
_PROBE = "PROBE"


class ChatTemplate:
    """A model's chat template. What it has no place for is put in the text, as the frameworks put it."""

    def __init__(self, source: str, origin: str, variables: Mapping[str, Any], notes: Notes) -> None:
        self._template = _compile(source, origin)
        self._variables = variables
        self._notes = notes
        self._wants_parts = False
        question, answer = Turn("user", "a"), Turn("assistant", "b")
        for wants_parts in (False, True):
            self._wants_parts = wants_parts
            if self._shows([Turn("user", _PROBE), answer]):
                break
        else:
            self._wants_parts = False
            try:
                self._render([question, answer], [])
            except RecordError as error:
                raise InputError(f"{origin}: {error}", origin) from None
            raise InputError(f"{origin}: the chat template leaves out the user's words", origin)
        call = Turn("assistant", "", [{"name": _PROBE, "arguments": {}}])
        tool = {"name": _PROBE, "description": "a", "parameters": {"type": "object", "properties": {}}}
        self._takes_system = self._shows([Turn("system", _PROBE), question, answer])
        self._takes_tools = self._shows([question, answer], [{"type": "function", "function": tool}])
        self._takes_calls = self._shows([question, call])
        call = Turn("assistant", "", [{"name": "a", "arguments": {}}])
        self._takes_results = self._shows([question, call, Turn("tool", _PROBE), answer])

    def apply(
        self, turns: list[Turn], tools: list[dict[str, Any]], keeps_thoughts: bool
    ) -> tuple[str, list[Span | None]]:
        """The text, and the span in it of each of the assistant's turns, from its header's end to its closing tokens.

        A span is None if the template leaves that turn out.
        """
        turns, tools = self._adapted(turns, tools)
        answers = [index for index, turn in enumerate(turns) if turn.role == "assistant"]
        if keeps_thoughts:
            for index in answers[:-1]:
                turns[index] = replace(turns[index], text=turns[index].text.replace(_THOUGHT_END, _HIDDEN_THOUGHT_END))
        text = self._render(turns, tools)
        spans: list[Span | None] = []
        after = 0
        for index in answers:
            through = text if index + 1 == len(turns) else self._render(turns[: index + 1], tools)
            before = self._render(turns[:index], tools, opens_answer=True) if index else ""
            span = _locate(text, through, _shared(before, through), turns[index], after)
            spans.append(span)
            after = span[1] if span else after
        return text.replace(_HIDDEN_THOUGHT_END, _THOUGHT_END), spans

    def _shows(self, turns: list[Turn], tools: list[dict[str, Any]] | None = None) -> bool:
        try:
            return _PROBE in self._render(turns, tools or [])
        except RecordError:
            return False

    def _adapted(self, turns: list[Turn], tools: list[dict[str, Any]]) -> tuple[list[Turn], list[dict[str, Any]]]:
        adapted = [
            turn_as_text(turn)
            if (turn.calls and not self._takes_calls) or (turn.role == "tool" and not self._takes_results)
            else turn
            for turn in turns
        ]
        if adapted != turns or (tools and not self._takes_tools):
            self._notes.add(
                "the chat template has no form for tools, so they count as their JSON; "
                "a framework adds instructions of its own, of about 100 tokens"
            )
        if not self._takes_tools:
            adapted, tools = with_tools_as_text(adapted, tools), []
        if adapted[0].role == "system" and not self._takes_system:
            self._notes.add("the chat template has no system turn, so that text opens the first turn")
            adapted[:2] = [replace(adapted[1], text=f"{adapted[0].text}\n\n{adapted[1].text}")]
        return adapted, tools

    def _render(self, turns: list[Turn], tools: list[dict[str, Any]], opens_answer: bool = False) -> str:
        messages = [self._message(turn) for turn in turns]
        try:
            text: str = self._template.render(
                self._variables, messages=messages, tools=tools or None, add_generation_prompt=opens_answer
            )
        except Exception as error:  # a template is a program, and can fail in any way
            raise RecordError(f"the chat template fails: {' '.join(str(error).split())}") from None
        return text

    def _message(self, turn: Turn) -> dict[str, Any]:
        content = [{"type": "text", "text": turn.text}] if self._wants_parts else turn.text
        message: dict[str, Any] = {"role": turn.role, "content": content}
        if turn.calls:
            # Mistral's templates demand an id of nine characters.
            message["tool_calls"] = [{"id": "call00000", "type": "function", "function": call} for call in turn.calls]
        if turn.role == "tool":
            message["tool_call_id"] = "call00000"
        return message


def turn_as_text(turn: Turn) -> Turn:
    """The turn with its calls as JSON, and a tool's result as the user's words."""
    text = turn.text + "\n".join(map(_to_json, turn.calls))
    return replace(turn, role="user" if turn.role == "tool" else turn.role, text=text, calls=[])


def with_tools_as_text(turns: list[Turn], tools: list[dict[str, Any]]) -> list[Turn]:
    """The turns with the tools' JSON in the system's."""
    if not tools:
        return turns
    system = [turns[0].text] if turns[0].role == "system" else []
    return [Turn("system", "\n".join([*system, *map(_to_json, tools)])), *turns[len(system) :]]


def _shared(first: str, second: str) -> int:
    """The length of the text that both start with."""
    if second.startswith(first):
        return len(first)
    return bisect_left(range(len(first)), True, key=lambda last: not second.startswith(first[: last + 1]))


def _locate(text: str, through: str, start: int, turn: Turn, after: int) -> Span | None:
    """Where in `text` the answer is that ends `through`, from `start` on."""
    if text.startswith(through):
        return start, len(through)
    # Reasoning templates write a turn in another way once it is no longer the last.
    words = turn.text.rpartition(_THOUGHT_END)[2].strip() or through[start:].rpartition(_THOUGHT_END)[2].strip()[:32]
    parting = _shared(through, text) - (len("<think") if words.startswith("<") else 0)  # <tool_call> starts alike
    here, there = text.find(words, max(after, min(start, parting))), through.rfind(words, start)
    if min(here, there) < 0:
        return None
    return here, here + _shared(through[there:], text[here:])


def _compile(source: str, origin: str) -> Any:
    jinja2, sandbox = import_extra("jinja2"), import_extra("jinja2.sandbox")
    environment = sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = _to_json
    environment.globals.update(raise_exception=_raise, strftime_now=datetime.now().strftime)
    try:
        # transformers' {% generation %} prints its body in a scope of its own, as {% with %} does.
        return environment.from_string(_GENERATION_TAG.sub(r"\1with\2", source))
    except jinja2.TemplateSyntaxError as error:
        raise InputError(f"{origin}: line {error.lineno} of the chat template: {error.message}", origin) from None


def _to_json(value: Any, ensure_ascii: bool = False, indent: int | None = None, **options: Any) -> str:
    """Jinja's own filter escapes HTML and sorts keys, and transformers' does not."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **options)


def _raise(message: str) -> NoReturn:
    raise ValueError(message)
