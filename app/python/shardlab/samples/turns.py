"""Brings the many ways of writing a turn to the one that chat templates take."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "bot", "model", "chatgpt"), "assistant"),
    **dict.fromkeys(("function_call", "tool_call"), "call"),
    **dict.fromkeys(("tool", "observation", "observations", "tool_response", "function_response", "function"), "tool"),
}
_ROLE_OF_TAG = {
    "system_tag": "system",
    "user_tag": "user",
    "assistant_tag": "assistant",
    "function_tag": "call",
    "observation_tag": "tool",
}
_MEDIA_PARTS = {
    **dict.fromkeys(("image", "image_url", "input_image"), "<image>"),
    **dict.fromkeys(("video", "video_url"), "<video>"),
    **dict.fromkeys(("audio", "audio_url", "input_audio"), "<audio>"),
}
_TOOL_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)


class RecordError(Exception):
    """A record is malformed. Whoever knows its place raises the InputError."""


@dataclass
class Turn:
    """A turn of the system, user, assistant or tool. Only the assistant's can bear a loss."""

    role: str
    text: str
    calls: list[dict[str, Any]] = field(default_factory=list)
    is_masked: bool = False
    media: list[str] = field(default_factory=list)  # a mark, such as <image>, for each content part that is not text


def shown(value: Any) -> str:
    """The start of a value, on one line, for a message."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else text[:57] + "..."


def text_of(value: Any, what: str) -> str:
    """The text of a string, a number or a list of content parts. Media become <image>, <video> and <audio>."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, int | float):
        return json.dumps(value)
    if isinstance(value, list) and all(isinstance(part, dict) for part in value):
        return "".join(map(_text_of_part, value))
    raise RecordError(f"{what} is {shown(value)}; expected text, or a list of content parts")


def decoded(value: Any, what: str) -> Any:
    """Tables hold nested values as JSON in a string."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise RecordError(f"{what} is {shown(value)}; expected JSON") from None


def read_turns(messages: Any, tags: Mapping[str, str], what: str) -> list[Turn]:
    """The turns of a list of messages, under the `tags` of a dataset_info.json if there are any."""
    messages = decoded(messages, what)
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise RecordError(f"{what} is {shown(messages)}; expected a list of messages, each with a role and content")
    roles = _ROLES | {tags[tag]: role for tag, role in _ROLE_OF_TAG.items() if tag in tags}
    turns: list[Turn] = []
    for message in messages:
        if "assistant" in message and "role" not in message:  # a whole round in one object
            question = message.get("human", message.get("user"))
            turns += [Turn("user", text_of(question, what)), Turn("assistant", text_of(message["assistant"], what))]
            continue
        turn = _read_turn(message, tags, roles)
        if turn.calls and turns and turns[-1].role == "assistant":  # ms-swift gives each call a message
            turns[-1].text += turn.text
            turns[-1].calls += turn.calls
        else:
            turns.append(turn)
    return turns


def read_tools(value: Any) -> list[dict[str, Any]]:
    """The tools that a sample offers, in OpenAI's form."""
    tools = decoded(value or [], "tools")
    tools = [decoded(tool, "a tool") for tool in (tools if isinstance(tools, list) else [tools])]
    if not all(isinstance(tool, dict) for tool in tools):
        raise RecordError(f"tools is {shown(value)}; expected a list of functions")
    return [tool if "function" in tool else {"type": "function", "function": tool} for tool in tools]


def _read_turn(message: dict[str, Any], tags: Mapping[str, str], roles: Mapping[str, str]) -> Turn:
    role_key = tags.get("role_tag", "role" if "role" in message else "from")
    content_key = tags.get("content_tag", "content" if "content" in message else "value")
    calls = message.get("tool_calls") or message.get("function_call")
    if role_key not in message or (content_key not in message and not calls):
        expected = f"{role_key} and {content_key}" if "role_tag" in tags else "role and content, or from and value"
        raise RecordError(f"a message has the keys {shown(list(message))}; expected {expected}")
    name = str(message[role_key])
    role = roles.get(name) or roles.get(name.lower().replace("-", "_"))
    if role is None:
        raise RecordError(f"a message's role is {shown(message[role_key])}; expected system, user, assistant or tool")
    content = message.get(content_key)
    is_masked = any(message.get(key) == 0 for key in ("loss", "weight", "loss_weight"))
    if role == "call":
        return Turn("assistant", *_split_calls(content), is_masked)
    if role == "tool" and isinstance(content, dict):
        content = json.dumps(content, ensure_ascii=False)
    text = text_of(content, "a message's content")
    if thought := message.get("reasoning_content") or message.get("thinking"):
        text = _as_thought(thought) + text
    kinds = map(_kind_of, content if isinstance(content, list) else [])
    media = [_MEDIA_PARTS[kind] for kind in kinds if kind in _MEDIA_PARTS]
    return Turn(role, text, _read_calls(calls) if calls else [], is_masked, media)


def _as_thought(thought: Any) -> str:
    return f"<think>\n{thought}\n</think>\n\n"


def _kind_of(part: dict[str, Any]) -> str:
    return str(part.get("type") or next(iter(part), ""))


def _text_of_part(part: dict[str, Any]) -> str:
    kind = _kind_of(part)
    text = part.get("text") or part.get("value") or ""
    if kind in _MEDIA_PARTS:
        return _MEDIA_PARTS[kind]
    if kind in ("text", "input_text", "output_text"):
        return str(text)
    if kind in ("reasoning", "thinking"):
        return _as_thought(text or part.get("thinking", ""))
    if kind == "tool_call":
        return f"<tool_call>\n{text}\n</tool_call>"
    raise RecordError(f"a content part has the type {shown(kind)}; expected text, image, image_url, video or audio")


def _split_calls(content: Any) -> tuple[str, list[dict[str, Any]]]:
    """LLaMA-Factory lets a thought come before the call's JSON."""
    if not isinstance(content, str):
        return "", _read_calls(content)
    thought, end, rest = content.rpartition("</think>")
    return thought + end, [call for text in _TOOL_CALL.findall(rest) or [rest] for call in _read_calls(text)]


def _read_calls(value: Any) -> list[dict[str, Any]]:
    value = decoded(value, "a function call")
    calls = []
    for call in value if isinstance(value, list) else [value]:
        function = call.get("function", call) if isinstance(call, dict) else None
        if not isinstance(function, dict) or "name" not in function:
            raise RecordError(f"a function call is {shown(call)}; expected its name and arguments")
        arguments = decoded(function.get("arguments") or {}, "a function call's arguments")
        calls.append({"name": function["name"], "arguments": arguments})
    return calls
