"""Writes a state or an image that many cases have once in a plan's JSON, with the places where it belongs."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from touchstone_lang.plan.base import canonical
from touchstone_lang.plan.case import Case

Place = tuple[str | int, ...]
_SMALLEST = 256  # bytes: naming a place takes about a third of this


def without_shared[T: BaseModel](plan: T, cases: Mapping[str, list[Case]]) -> tuple[T, list[dict[str, Any]]]:
    """`plan` with null in place of each shared part, and those parts. `cases` are its cases, by variation."""
    texts: dict[int, bytes] = {}
    found: dict[bytes, dict[str, Any]] = {}
    for name, own in cases.items():
        for index, case in enumerate(own):
            for place, part in _parts(case):
                if id(part) not in texts:
                    texts[id(part)] = canonical(part)
                if len(text := texts[id(part)]) >= _SMALLEST:
                    entry = found.setdefault(text, {"value": part, "at": []})
                    entry["at"].append(("variations", name, "cases", index, *place))
    shared = [entry for entry in found.values() if len(entry["at"]) > 1]
    return _cleared(plan, [place for entry in shared for place in entry["at"]]) if shared else plan, shared


def restore_shared(fields: dict[str, Any]) -> None:
    for entry in fields.pop("shared", ()):
        for *above, last in entry["at"]:
            holder: Any = fields
            for key in above:
                holder = holder[key]
            holder[last] = entry["value"]


def _parts(case: Case) -> Iterator[tuple[Place, Any]]:
    for number, message in enumerate(case.messages):
        if type(content := message.get("content")) is list:
            yield from _images(content, ("messages", number, "content"))
    if (conversation := case.conversation) is not None:
        for number, content in enumerate(conversation.turns):
            if type(content) is list:
                yield from _images(content, ("conversation", "turns", number))
        if conversation.state is not None and type(conversation.state.value) is dict:
            yield from _entries(conversation.state.value, ("conversation", "state", "value"))


def _images(content: list[Any], at: Place) -> Iterator[tuple[Place, Any]]:
    for index, part in enumerate(content):
        if type(part) is dict and type(image := part.get("image_url")) is dict and "url" in image:
            yield (*at, index, "image_url", "url"), image["url"]


def _entries(state: dict[str, Any], at: Place) -> Iterator[tuple[Place, Any]]:
    """Each by itself, since cases often differ in one entry and share the rest."""
    return (((*at, key), part) for key, part in state.items() if type(part) in (dict, list, str))


def _cleared(value: Any, places: list[Place]) -> Any:
    if not places[0]:
        return None
    below: dict[Any, list[Place]] = {}
    for place in places:
        below.setdefault(place[0], []).append(place[1:])
    if isinstance(value, BaseModel):
        return value.model_copy(update={key: _cleared(getattr(value, key), rest) for key, rest in below.items()})
    copy: Any = dict(value) if isinstance(value, dict) else list(value)
    for key, rest in below.items():
        copy[key] = _cleared(value[key], rest)
    return tuple(copy) if isinstance(value, tuple) else copy
