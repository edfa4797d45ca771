"""The maps that promptfoo finds within prose: JSON, or else YAML in braces, which it closes if they are left open."""

from __future__ import annotations

import re
from collections.abc import Iterator

from . import flow_yaml, json_text
from .faults import GradingError, Lack
from .values import Value

_WINDOW = 100_000  # no longer map is found
_MAX_REREAD = 2_000_000  # characters, since a map that cannot be read is tried again from each brace within it
# An apostrophe beside a letter neither opens nor closes a text.
_QUOTED = r""""(?:\\.|[^"\\\n])*"?|(?<![A-Za-z])'(?:\\.|[^'\\\n]|'(?=[A-Za-z]))*'?"""
_COMMENT = rf"{_QUOTED}|://[^\s\"']*|(/{{2,}})(.*)"


def maps_in(text: str) -> Iterator[dict[str, Value]]:
    start, allowance = text.find("{"), _MAX_REREAD
    while start >= 0:
        end, _ = _extent(text, start, r'"(?:\\.|[^"\\\n])*"?|[{}]')
        try:
            found = json_text.parse(text[start:end])
        except Lack:
            allowance -= end - start
            end, unclosed = _extent(text, start, "[{}]")  # here those within quotes count too
            found = _yaml_map(text[start:end] + "}" * unclosed) if end > start + 1 else None
            allowance -= end - start
        if found is not None:
            yield found
        if allowance < 0:
            raise GradingError("the answer has too many braces that hold no JSON to search them all")
        start = text.find("{", start + 1 if found is None else end)


def _extent(text: str, start: int, tokens: str) -> tuple[int, int]:
    """Where the brace at `start` is closed, and how many are open there."""
    depth, limit = 0, min(len(text), start + _WINDOW)
    for token in re.compile(tokens).finditer(text, start, limit):
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth:
            return token.end(), 0
    return limit, depth


def _yaml_map(text: str) -> Value:
    try:
        return flow_yaml.parse(re.sub(_COMMENT, lambda found: f"#{found[2]}" if found[1] else found[0], text))
    except Lack:
        return None
