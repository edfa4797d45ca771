"""The maps that promptfoo finds within prose: JSON, or else YAML in braces, which it closes if they are left open."""

from __future__ import annotations

import re
from collections.abc import Iterator

from . import flow_yaml, json_text
from .faults import GradingError, Lack
from .values import Value

_WINDOW = 100_000  # no longer map is found
_MAX_REREAD = 500_000  # characters, since a map that cannot be read is tried again from each brace within it
# An apostrophe beside a letter neither opens nor closes a text.
_QUOTED = r""""(?:\\.|[^"\\\n])*"?|(?<![A-Za-z])'(?:\\.|[^'\\\n]|'(?=[A-Za-z]))*'?"""
_COMMENT = rf"{_QUOTED}|://[^\s\"']*|(/{{2,}})(.*)"


def maps_in(text: str) -> Iterator[dict[str, Value]]:
    decoder, start, allowance = json_text.decoder(), text.find("{"), _MAX_REREAD
    while start >= 0:
        window = text[start : start + _WINDOW]
        try:
            end = decoder.raw_decode(window)[1]
            found = json_text.parse(window[:end])
        except (ValueError, RecursionError, Lack):
            end, unclosed = _extent(window)
            found = _yaml_map(window[:end] + "}" * unclosed) if end > 1 else None
        if found is not None:
            yield found
        elif (allowance := allowance - end) < 0:
            raise GradingError("the answer has too many braces that hold no JSON to search them all")
        start = text.find("{", start + (1 if found is None else end))


def _extent(text: str) -> tuple[int, int]:
    """Where the first brace is closed, and how many are open there. Those within quotes count too."""
    depth = 0
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end(), 0
    return len(text), depth


def _yaml_map(text: str) -> Value:
    try:
        return flow_yaml.parse(re.sub(_COMMENT, lambda found: f"#{found[2]}" if found[1] else found[0], text))
    except Lack:
        return None
