"""JSON"""

from __future__ import annotations

import re
from json import dumps
from typing import Literal

from .. import json_text
from ..faults import Lack
from ..fences import blocks
from ..table import builtin
from ..values import Value, equal, kind_of


@builtin()
def json(text: str, fenced: bool = True) -> Value:
    """The JSON value that is the whole of `text`, or of its last JSON code block. Anything else fails the line.

    With `fenced: false`, a code block does not count.
    """
    try:
        return json_text.parse(text)
    except Lack:
        found = blocks(text) if fenced else []
        labelled = [block.code for block in found if block.language in ("json", "jsonc", "json5")]
        candidates = labelled or [block.code for block in found if not block.language]
        if not candidates:
            raise
    return json_text.parse(candidates[-1])


@builtin()
def is_json(text: str, fenced: bool = True) -> bool:
    """Whether `json` can read `text`."""
    try:
        json(text, fenced)
    except Lack:
        return False
    return True


@builtin()
def find_json(text: str) -> Value:
    """What `json` reads, or else the last map within prose, or else the last list. With none, fails the line."""
    try:
        return json(text)
    except Lack:
        found = find_all_json(text)
    if not found:
        raise Lack("there is no JSON in the text")
    # Maps come first, since a citation such as [1] is a JSON list too.
    return next((value for value in reversed(found) if type(value) is dict), found[-1])


@builtin()
def find_all_json(text: str) -> list[Value]:
    """Every outermost JSON map and list within `text`."""
    return list(json_text.embedded(text))


@builtin()
def to_json(value: Value, indent: int | None = None) -> str:
    """A value written as JSON."""
    try:
        return dumps(value, ensure_ascii=False, indent=None if indent is None else min(int(indent), 16))
    except TypeError:
        raise Lack(f"a {kind_of(value)} cannot be written as JSON") from None


@builtin()
def has(value: Value, path: str) -> bool:
    """Whether a value holds a key, or a path of keys and positions such as `"items[0].name"`."""
    if type(value) is dict and path in value:
        return True
    for step in re.findall(r"[^.\[\]]+", path) or [path]:
        if type(value) is dict and step in value:
            value = value[step]
        elif type(value) is list and re.fullmatch(r"[0-9]{1,9}", step) and int(step) < len(value):
            value = value[int(step)]
        else:
            return False
    return True


@builtin()
def subset(part: Value, whole: Value) -> bool:
    """Whether `whole` is `part` with, at most, more keys in its maps. Lists must agree item by item."""
    if type(part) is type(whole) is dict:
        return all(key in whole and subset(item, whole[key]) for key, item in part.items())
    if type(part) is type(whole) is list:
        return len(part) == len(whole) and all(map(subset, part, whole))
    return equal(part, whole)


@builtin()
def is_type(value: Value, name: Literal["string", "number", "bool", "list", "map", "null"]) -> bool:
    """Whether a value has this type, as in `is_type(json(output).age, "number")`."""
    return kind_of(value) == name
