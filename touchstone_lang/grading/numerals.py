"""Numbers as they are written in prose, Markdown and LaTeX."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from .faults import Lack
from .json_text import MAX_DIGITS

_CURRENCY = r"(?:\\?\$|[€£¥₹₩₽])"
_MINUS = r"[-\u2212\u2013\uff0d]"
_GROUPING = r"(?:,|\{,\}|,\\!|\\,|[\u00a0\u2009\u202f])"
_VULGAR = r"[¼-¾⅐-⅞]"
_NUMERAL = rf"""
    # A dash is a sign unless it joins two things, as in 10-20 and COVID-19.
    (?P<minus> (?:(?<![0-9A-Za-z%)\]}}-]){_MINUS} | \u2212(?<![\d)]\u2212)) {_CURRENCY}? )?
    (?:
        (?P<units>\d{{1,3}})? \\[dt]?frac\{{(?P<latex_top>-?\d+)\}}\{{(?P<latex_bottom>0*[1-9]\d*)\}}
      | (?<![\d/]) (?:(?P<mixed>\d{{1,3}})\ (?=\d/|\d\d/\d\d))?
        (?P<top>\d+) / (?P<bottom>[1-9]\d*) (?![\d/]|[.,]\d)
      | (?P<before>\d{{1,3}})? (?P<vulgar>{_VULGAR})
      | (?: (?P<whole> [1-9]\d{{0,2}}(?:{_GROUPING}\d{{3}}(?!\d))+ | \d+ ) | (?<![\w.)])(?=\.\d) )
        (?:\.(?P<decimals>\d+))?
        (?:[eE](?P<exponent>[-+]?\d+)(?![A-Za-z]))?
    )
"""
# The digits of CO2 and cm^2 are not numbers; those of USD5, 2x3 and \approx3 are.
_PASSED_OVER = r"""
    (?<=[A-Za-z}]) \^ (?:-?\d+|\{-?\d+\})
  | (?<=[A-Za-z]) (?<!USD)(?<!EUR)(?<!GBP)(?<!INR)(?<!Rs)(?<!\dx) \d+(?:\.\d+)*
"""
_LEADING = rf"[\s*_`]*(?:\+|{_CURRENCY}\ ?)?"
_TRAILING = rf"(?:\ ?(?:\\?%|{_CURRENCY}))?[\s*_`.!]*"
_TAIL = 48


@cache
def _scanner() -> re.Pattern[str]:
    # A command takes its number along, or the number would look like part of a name.
    command = r"(?:\\(?![dt]?frac)[A-Za-z]+)?"
    first = r"(?=[-\d.\\^\u2212\u2013\uff0d¼-¾⅐-⅞])"
    return re.compile(rf"{first}(?:(?P<skip>{_PASSED_OVER})|{command}{_NUMERAL})", re.VERBOSE)


@cache
def _lone() -> re.Pattern[str]:
    return re.compile(_LEADING + _NUMERAL + _TRAILING, re.VERBOSE)


def _numerals(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    return (match for match in _scanner().finditer(text, start) if match["skip"] is None)


def every(text: str) -> Iterator[float]:
    return map(_value, _numerals(text))


def last(text: str) -> float | None:
    """Reads ever longer tails, each from a space that no number can span."""
    length = _TAIL
    while True:
        start: int | None = 0
        if length < len(text):
            gap = re.compile(r"(?<!\d)\s").search(text, len(text) - length)
            start = gap.start() if gap else None
        final = None
        if start is not None:
            for final in _numerals(text, start):  # noqa: B007
                pass
        if final:
            return _value(final)
        if length >= len(text):
            return None
        length *= 8


def only(text: str) -> float | None:
    """The number that is the whole of `text`."""
    match = _lone().fullmatch(text)
    return _value(match) if match else None


def _value(match: re.Match[str]) -> float:
    if match.end() - match.start() > MAX_DIGITS and sum(map(str.isdigit, match[0])) > MAX_DIGITS:
        raise Lack(f"the number has more than {MAX_DIGITS:,} digits")
    try:
        size = _magnitude(match)
    except OverflowError:
        size = math.inf
    if size == math.inf:
        raise Lack("the number is too large")
    return -size if match["minus"] else size


def _magnitude(match: re.Match[str]) -> float:
    whole, decimals, exponent = match.group("whole", "decimals", "exponent")
    if whole or decimals:
        digits = whole if whole and whole.isdigit() else re.sub(r"\D", "", whole or "0")
        if exponent or (decimals and decimals.strip("0")):
            return float(f"{digits}.{decimals or 0}e{exponent or 0}")
        return int(digits)
    if match["vulgar"]:
        return int(match["before"] or 0) + unicodedata.numeric(match["vulgar"])
    bottom = int(match["bottom"] or match["latex_bottom"])
    top = int(match["top"] or match["latex_top"]) + bottom * int(match["mixed"] or match["units"] or 0)
    return top / bottom if top % bottom else top // bottom
