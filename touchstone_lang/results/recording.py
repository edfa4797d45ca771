"""What capture writes down: events in no particular order, and the messages that they point at.

An agent sends its whole history with every call. A history is therefore kept as a chain of links, each naming a
message and the link before it by content, so that a call adds only its new messages, whichever process makes it.
"""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, Literal, NotRequired, TypedDict

import orjson

from touchstone_lang.results.episode import Message, Outcome


class _Event(TypedDict):
    id: str
    started: float
    written: float  # a stream may be written again as more of it arrives, and the latest stands
    episode: str | None


class Placed(_Event):
    after: str | None  # the model call before it in the same thread or task
    inside: str | None  # the tool run that made it


class ModelEvent(Placed):
    kind: Literal["model"]
    model: str | None
    settings: dict[str, Any]
    tools: str | None  # a text
    system: str | None  # a link. Kept apart so that a prompt which changes, say with the date, breaks no chain.
    request: str | None  # a link
    reply: str | None  # the link after `request`
    reasoning: str
    continues: str | None  # the response or conversation whose history the provider holds
    known_as: list[str]  # what a later call's `continues` may say to follow this one
    input_tokens: int | None
    output_tokens: int | None
    cut_short: bool
    error: str | None


class ToolEvent(Placed):
    kind: Literal["tool"]
    name: str
    function: str
    arguments: dict[str, Any]
    result: Any
    error: str | None
    seconds: float | None
    http: list[dict[str, Any]]


class EpisodeEvent(_Event):
    kind: Literal["episode"]
    name: NotRequired[str]
    outcome: NotRequired[Outcome]
    score: NotRequired[float | None]
    error: NotRequired[str]
    crashed: NotRequired[bool]


Event = ModelEvent | ToolEvent | EpisodeEvent


def key_of(content: bytes) -> str:
    return blake2b(content, digest_size=12).hexdigest()


@dataclass(slots=True)
class Recording:
    events: list[Event] = field(default_factory=list)
    texts: dict[str, Any] = field(default_factory=dict)  # a message or a list of tool schemas, by key
    links: dict[str, tuple[str | None, str]] = field(default_factory=dict)  # (the link before, a text), by key

    def add_text(self, value: Any, known: Container[str] = ()) -> str:
        key = key_of(orjson.dumps(value))
        if key not in known:
            self.texts[key] = value
        return key

    def add_chain(
        self, messages: Iterable[Message], after: str | None = None, known: Container[str] = ()
    ) -> str | None:
        """Add the messages that follow the link `after`, leaving out what is `known`, and return the last link."""
        for message in messages:
            text = self.add_text(message, known)
            link = key_of(f"{after}{text}".encode())
            if link not in known:
                self.links[link] = (after, text)
            after = link
        return after
