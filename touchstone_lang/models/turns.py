"""A request in OpenAI's format, taken apart as the other three formats need it.

Only well-formed requests are read. LiteLLM has thousands of lines that mend the rest, so those are left to it.
"""

import re
from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import NamedTuple

import orjson

from touchstone_lang.models.wire import Json
from touchstone_lang.plan.case import Message

_THINKING = ("reasoning_content", "thinking_blocks", "reasoning_items", "phase", "provider_specific_fields")
_FIELDS = {
    "system": {"role", "content"},
    "user": {"role", "content"},
    "assistant": {"role", "content", "tool_calls", *_THINKING},
    "tool": {"role", "content", "tool_call_id"},
}
_INLINE = re.compile(r"data:(image/(?:png|jpeg|gif|webp));base64,")


class Unusual(Exception):
    """This request is for LiteLLM."""


class Image(NamedTuple):
    media_type: str | None
    source: str  # base64 if it has a media type, and otherwise an address


class Turn(NamedTuple):
    """One reply, and what the model is told next."""

    reply: Message | None  # None for the opening
    results: list[tuple[Json, str]]  # each of the reply's calls, with its result
    said: list[str | Image]


def require(condition: object) -> None:
    if not condition:
        raise Unusual


def turns_of(messages: list[Message]) -> tuple[list[str], list[Turn]]:
    """The system prompt's texts, and the rest of a conversation that the user opens and the model is to answer."""
    require(all(_FIELDS[each["role"]].issuperset(_given(each)) for each in messages))
    opening = list(takewhile(lambda each: each["role"] == "system", messages))
    system = [part for each in opening for part in _parts(each["content"])]
    texts = [part for part in system if isinstance(part, str)]
    turns = [Turn(None, [], [])]
    for role, group in groupby(messages[len(opening) :], lambda each: each["role"]):
        require(role != "system")
        if role == "user":
            turns[-1].said.extend(part for each in group for part in _parts(each["content"]))
        elif role == "assistant":
            (reply,) = group
            text = reply.get("content") or ""
            require(text.strip() or (not text and reply.get("tool_calls")))
            turns.append(Turn(reply, [], []))
        else:
            require(not turns[-1].said)
            for call, result in zip(_calls(turns[-1]), group, strict=True):
                require(result["tool_call_id"] == call["id"] and isinstance(result["content"], str))
                turns[-1].results.append((call, result["content"]))
    require(texts == system and all((each.said or each.results) for each in turns))
    require(all(len(each.results) == len(_calls(each)) for each in turns))
    return texts, turns


def functions_of(tools: list[Json]) -> list[Json]:
    """Each has a name and parameters, and may have a description."""
    functions = []
    for tool in tools:
        function = {"parameters": {"type": "object"}} | tool["function"]
        function.pop("strict", None)
        require(len(tool) == 2 and function.keys() <= {"name", "description", "parameters"})
        require(re.fullmatch(r"[\w-]{1,64}", function["name"], re.ASCII) and function["parameters"]["type"] == "object")
        functions.append(function | {"parameters": {"properties": {}} | function["parameters"]})
    return functions


def arguments_of(call: Json) -> orjson.Fragment:
    """Sent back as they were written, so that no number loses digits."""
    written = call["function"]["arguments"]
    require(isinstance(orjson.loads(written), dict))
    return orjson.Fragment(written)


def _given(message: Message) -> Iterator[str]:
    """SDKs write every field that a reply lacks as null."""
    return (name for name, value in message.items() if value is not None)


def _calls(turn: Turn) -> list[Json]:
    return (turn.reply or {}).get("tool_calls") or []


def _parts(content: str | list[Json]) -> Iterator[str | Image]:
    require(content)
    parts: list[Json] = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for part in parts:
        require(len(part) == 2)
        if part["type"] == "text":
            require(part["text"].strip())
            yield part["text"]
        else:
            require(len(part["image_url"]) == 1)
            url = part["image_url"]["url"]
            inline = _INLINE.match(url)
            require(inline or url.startswith("https://"))
            yield Image(inline[1], url[inline.end() :]) if inline else Image(None, url)
