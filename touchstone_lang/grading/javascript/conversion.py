"""How JavaScript turns a value into text or a number, and how it counts characters."""

from __future__ import annotations

import json
import math
import re
from decimal import Decimal

from ..values import Value

# The language has no value for a missing key, so this map stands for one.
UNDEFINED = {"$undefined": True}
SPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))

_DECIMAL = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|Infinity)"
_OTHER_BASES = r"(?i)0(?:x[0-9a-f]{1,200}|o[0-7]{1,200}|b[01]{1,200})"


def is_object(value: Value) -> bool:
    return type(value) in (list, dict) and value != UNDEFINED


def primitive(value: Value) -> Value:
    return to_text(value) if is_object(value) else value


def to_text(value: Value) -> str:
    if type(value) is list:
        return ",".join("" if each in (None, UNDEFINED) else to_text(each) for each in value)
    if type(value) is dict:
        return "undefined" if value == UNDEFINED else "[object Object]"
    return value if type(value) is str else stringified(value)


def to_number(value: Value) -> float:
    value = primitive(value)
    if value == UNDEFINED:
        return math.nan
    if type(value) is not str:
        return float(value or 0)
    text = value.strip(SPACE) or "0"
    if re.fullmatch(_OTHER_BASES, text):
        return int(text, 0)
    return float(text) if re.fullmatch(_DECIMAL, text) else math.nan


def stringified(value: Value) -> str:
    """As `JSON.stringify` writes it."""
    if type(value) is list:
        return f"[{','.join(map(stringified, value))}]"
    if type(value) is dict:
        return (
            "{" + ",".join(f"{stringified(key)}:{stringified(item)}" for key, item in properties(value).items()) + "}"
        )
    if type(value) is not float:
        return json.dumps(value, ensure_ascii=False)
    if value and not 1e-6 <= abs(value) < 1e21:
        return re.sub(r"e([-+])0", r"e\1", repr(value))
    return f"{Decimal(repr(value + 0)).normalize():f}"


def properties(value: Value) -> dict[str, Value]:
    """What `Object.keys` goes through. Keys that are whole numbers come first, in rising order."""
    if type(value) is dict:
        return {**{key: value[key] for key in sorted(filter(is_position, value), key=int)}, **value}
    if type(value) is str:
        value = [joined(unit) for unit in units(value)]
    return {str(position): item for position, item in enumerate(value)} if type(value) is list else {}


def is_position(key: str) -> bool:
    return re.fullmatch(r"0|[1-9][0-9]{0,8}", key) is not None


def units(text: str) -> str:
    """`text` in UTF-16, where an emoji is two characters. It cannot be stored until it is `joined`."""

    def halves(found: re.Match[str]) -> str:
        high, low = divmod(ord(found[0]) - 0x10000, 0x400)
        return chr(0xD800 + high) + chr(0xDC00 + low)

    return text if text.isascii() else re.sub("[\U00010000-\U0010ffff]", halves, text)


def joined(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
