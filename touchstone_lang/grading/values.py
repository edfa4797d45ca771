"""The language's values are JSON's. Units exist only in the checker: here they are seconds, bytes and dollars."""

from __future__ import annotations

import json
from typing import Any

from .faults import Lack

Value = Any

_KINDS = {str: "string", bool: "bool", int: "number", float: "number", list: "list", dict: "map", type(None): "null"}
_PREVIEW_LENGTH = 240
_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode  # `dumps` would make one each time


def kind_of(value: Value) -> str:
    return _KINDS.get(type(value)) or type(value).__name__.lower()


def described(value: Value) -> str:
    return "null" if value is None else f"the {kind_of(value)} {preview(value, 60)}"


def equal(left: Value, right: Value) -> bool:
    """Python's equality, except that `true` is not 1 at any depth."""
    if left != right:
        return False
    if type(left) is list:
        return all(map(equal, left, right))
    if type(left) is dict:
        return all(equal(item, right[key]) for key, item in left.items())
    return (type(left) is bool) == (type(right) is bool)


def as_text(value: Value) -> str:
    """How a template shows a value."""
    if type(value) is str:
        return value
    if value is None:
        raise Lack("the value is null, which has no text")
    try:
        return json.dumps(_whole(value), ensure_ascii=False)
    except TypeError:
        raise Lack(f"a {kind_of(value)} cannot be written into text") from None


def preview(value: Value, length: int = _PREVIEW_LENGTH) -> str:
    """A value on one line for a person. Long ones keep both ends, since answers tend to come last."""
    if type(value) is str and len(value) > 2 * length:
        value = value[:length] + value[-length:]
    text = _as_json(_whole(value))
    return text if len(text) <= length else f"{text[: length // 2]} … {text[-length // 2 :]}"


def _whole(value: Value) -> Value:
    return int(value) if type(value) is float and value.is_integer() and abs(value) < 1e15 else value
