"""Strict JSON: the same text is read the same way on every Python, and yields only values that can be stored."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import Callable

from .faults import Lack
from .values import Value

MAX_DEPTH = 100
MAX_DIGITS = 1000  # reading an integer takes quadratic time

_TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} deep"
_ESCAPE = r"(?i)\\(?:\\|ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(ud[89a-f][0-9a-f]{2}))"
_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_OPENING = r'\{\s*["}]|\[\s*(?:[-\d"\[\]{]|true|false|null)'
_TOKEN = rf"\s*(?:{_STRING}|([\[{{])|([\]}}])|[-+.,:\deE]+|true|false|null)"


class BadNumber(ValueError):
    def __init__(self, written: str, problem: str) -> None:
        super().__init__(f"`{written if len(written) < 30 else written[:20] + '…'}` {problem}")
        self.written = written


def _constant(written: str) -> float:
    raise BadNumber(written, "is not a JSON number")


def _integer(written: str) -> int:
    if len(written) > MAX_DIGITS:
        raise BadNumber(written, f"has more than {MAX_DIGITS:,} digits")
    return int(written)


def _decimal(written: str) -> float:
    value = float(written)
    if math.isinf(value):
        raise BadNumber(written, "is too large for a number")
    return value


def decoder(make_map: Callable[[list[tuple[str, Value]]], Value] | None = None) -> json.JSONDecoder:
    return json.JSONDecoder(
        parse_constant=_constant, parse_int=_integer, parse_float=_decimal, object_pairs_hook=make_map
    )


_DECODER = decoder()


def too_deep(value: Value) -> bool:
    level: list[Value] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            item
            for whole in level
            for item in (whole.values() if isinstance(whole, dict) else whole)
            if type(item) is dict or type(item) is list
        ]
        if not level:
            return False
    return True


def lone_surrogate(text: str) -> re.Match[str] | None:
    """The first escape that stands for half of a character."""
    if "\\ud" not in text and "\\uD" not in text:
        return None
    return next((escape for escape in re.finditer(_ESCAPE, text) if escape[1]), None)


def parse(text: str) -> Value:
    if lone_surrogate(text):
        text = re.sub(_ESCAPE, lambda escape: "\\ufffd" if escape[1] else escape[0], text)
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise Lack(f"the text is not JSON (see line {error.lineno}, column {error.colno})") from None
    except BadNumber as error:
        raise Lack(f"the text is not JSON: {error}") from None
    except RecursionError:
        raise Lack(_TOO_DEEP) from None
    if len(text) > 2 * MAX_DEPTH and too_deep(value):
        raise Lack(_TOO_DEEP)
    return value


def embedded(text: str) -> Iterator[Value]:
    """The outermost maps and lists within prose. The parts of a broken or cut-off one do not count."""
    opening, token = re.compile(_OPENING), re.compile(_TOKEN)
    position = 0
    while found := opening.search(text, position):
        position, depth = found.start(), 0
        while step := token.match(text, position):
            position = step.end()
            depth += bool(step[1]) - bool(step[2])
            if depth == 0:
                break
        if depth == 0:
            try:
                yield parse(text[found.start() : position])
            except Lack:
                continue
        elif ":" in text[found.start() : position]:
            position = _past_brackets(text, position, depth)


def _past_brackets(text: str, position: int, depth: int) -> int:
    for bracket in re.compile(r"([\[{])|[\]}]").finditer(text, position):
        depth += 1 if bracket[1] else -1
        if depth == 0:
            return bracket.end()
    return len(text)
