"""Numbers as they are written in prose, Markdown and LaTeX."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from .faults import Lack
from .json_text import MAX_DIGITS

_CURRENCY = r"(?:\\?\$|[€£¥₹₩₽])"
_MINUS = r"[-\u2010\u2011\u2212\u2013\uff0d]"
_GROUPING = r"(?:[,'’]|\{,\}|,\\!|\\,|[\u00a0\u2009\u202f])"
_VULGAR = r"[¼-¾⅐-⅞]"
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻\u2212", "0123456789--", "^{}()+")
_POWER = r"(?:\^(?:[-+\u2212]?\d{1,3}(?!\.?\d)|[{(][-+\u2212]?\d{1,3}[})])|⁻?[⁰¹²³⁴-⁹]{1,3})"
_SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_GROUPED = rf"""
    [1-9]\d{{0,2}} (?:{_GROUPING}\d{{3}}(?!\d))+
  | [1-9]\d? (?:,\d\d){{1,4}} ,\d{{3}} (?!,?\d)  # in lakhs and crores
    # Spaces also part the items of a list, as in 101 205 310, but none of those begins with 0.
  | (?<!\d\ ) (?: [1-9]\d? | [1-9]\d\d(?=(?:\ \d{{3}}){{0,4}}\ 0) ) (?:\ \d{{3}}){{1,5}} (?![-/]|\ ?\d)
"""
_NUMERAL = rf"""
    # A dash is a sign unless it joins two things, as in 10-20 and COVID-19.
    (?P<minus>
        (?: (?<![0-9A-Za-z%)\]}}-]){_MINUS} | \u2212(?<![\d)]\u2212) | (?<==\ ){_MINUS}\  ) (?:\*\*)? {_CURRENCY}?
    )?
    (?:
        (?P<units>\d{{1,3}})? \\[dt]?frac
        (?P<latex_top>\{{-?\d+\}}|\d) (?P<latex_bottom>\{{0*[1-9]\d*\}}|[1-9])
      | (?<![\d/]) (?:(?P<mixed>\d{{1,3}})\ (?=\d/|\d\d/\d\d))?
        (?P<top>\d+) [/\u2044] (?P<bottom>[1-9]\d*) (?![\d/]|[.,]\d)
      | (?P<before>\d{{1,3}})? (?P<vulgar>{_VULGAR})
      | (?:
            # A comma that cannot group thousands is a decimal point, except in a list or a pair: 1,2,3 and (3,5).
            (?<![\d(\[]) (?<!\d[,.]) (?<!\\\{{)
            (?P<continental>
                (?: [1-9]\d{{0,2}}(?:\.\d{{3}}){{1,5}} | 0 ) (?:,|\{{,\}}) \d+
              | (?: [1-9]\d{{0,2}}(?:[\ \u00a0\u2009\u202f]\d{{3}}){{1,5}} | \d+ ) (?:,|\{{,\}}) (?:\d\d?|\d{{4,}})
              | [1-9]\d{{0,2}}(?:\.\d{{3}}){{2,5}}
            ) (?!(?:[,.]|\{{,\}})?\d|\])
          | (?: (?P<whole> {_GROUPED} | \d+ ) | (?<![\w.)])(?=\.\d) ) (?:\.(?P<decimals>\d+))?
        )
        (?:
            [eE](?P<exponent>[-+]?\d+)(?![A-Za-z])
          | \s?(?:[x×·*]|\\times|\\cdot)\s?10(?P<tens>{_POWER})
          | (?P<power>{_POWER})
          | (?:[\ \u00a0\u202f]|\ ?\\text\{{\ ?) (?P<scale>{"|".join(_SCALES)}) \b
          | (?P<kilo>k) \b
        )?
    )
"""
# The digits of CO2, cm^2, an address and a citation are not numbers; those of USD5, 2x3 and \approx3 are.
_PASSED_OVER = r"""
    (?<=[A-Za-z}]) \^ (?:-?\d+|\{-?\d+\})
  | (?<=[A-Za-z]) (?<!USD)(?<!EUR)(?<!GBP)(?<!INR)(?<!Rs)(?<!\dx) \d+(?:\.\d+)*
  | ://[!-~]+
  | \[\^\d+\] | (?:(?<=[0-9A-Za-z.\]])|(?<=\d\ )) \[\d\d?\] | 【[\d:]{1,20}†[^】\s]{0,80}】
"""
_WRAPPING = r"""[\s*_`"“”]"""
_LEADING = rf"(?:{_WRAPPING}|\\[(\[]|\\(?:boxed|text|textbf|mathbf)\{{)*(?:\+|{_CURRENCY}\ ?)?"
_TRAILING = rf"(?:\ ?(?:\\?%|°|{_CURRENCY}))?(?:{_WRAPPING}|\\[)\]]|[}}.!])*"
_GAP = r"(?<=[^\W\d]{2})(?<!times)(?<!cdot)\s"  # no number spans it
_ROOTS = ("√", "√(", "\\sqrt{", "sqrt(")
_TAIL = 48


@cache
def _scanner() -> re.Pattern[str]:
    # A command takes its number along, or the number would look like part of a name.
    command = r"(?:\\(?![dt]?frac)[A-Za-z]+)?"
    opening = r"(?=[-\d.\\^:\[【\u2010\u2011\u2212\u2013\uff0d¼-¾⅐-⅞])"
    return re.compile(rf"{opening}(?:(?P<skip>{_PASSED_OVER})|{command}{_NUMERAL})", re.VERBOSE)


@cache
def _lone() -> re.Pattern[str]:
    return re.compile(_LEADING + _NUMERAL + _TRAILING, re.VERBOSE)


def _numerals(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    return (match for match in _scanner().finditer(text, start) if match["skip"] is None)


def every(text: str) -> Iterator[float]:
    """Without those too large to hold, since a mention of 7^999 must not hide the rest."""
    for match in _numerals(text):
        with suppress(Lack):
            yield _value(match)


def first(text: str) -> float | None:
    return next(map(_value, _numerals(text)), None)


def last(text: str) -> float | None:
    """Reads ever longer tails."""
    length = _TAIL
    while True:
        start: int | None = 0
        if length < len(text):
            gap = re.compile(_GAP).search(text, len(text) - length)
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
    # Where one cell is 1,5 the next may be 1,500, and reading the first would let the second pass for 1500.
    if match and match["continental"]:
        raise Lack(f"`{match[0].strip()[:60]}` has a decimal comma or points between thousands; write it like 1200.5")
    return _value(match) if match else None


def _value(match: re.Match[str]) -> float:
    if match.end() - match.start() > MAX_DIGITS and sum(map(str.isdigit, match[0])) > MAX_DIGITS:
        raise Lack(f"the number has more than {MAX_DIGITS:,} digits")
    try:
        size = _magnitude(match)
    except (OverflowError, ZeroDivisionError):
        size = math.inf
    if size == math.inf:
        raise Lack("the number is too large")
    start = match.start()
    before = match.string[max(start - 9, 0) : start]
    if before.endswith(_ROOTS) or match[0].startswith("\\sqrt"):
        return math.sqrt(size)
    return -size if match["minus"] or before.lower() == "negative " else size


def _magnitude(match: re.Match[str]) -> float:
    whole, decimals, continental = match.group("whole", "decimals", "continental")
    if continental:
        whole, _, decimals = continental.replace("{,}", ",").partition(",")
    if whole or decimals:
        return _decimal(match, whole if whole and whole.isdigit() else re.sub(r"\D", "", whole or "0"), decimals or "0")
    if match["vulgar"]:
        return int(match["before"] or 0) + unicodedata.numeric(match["vulgar"])
    top, bottom = (int((match[part] or match[f"latex_{part}"]).strip("{}")) for part in ("top", "bottom"))
    top += bottom * int(match["mixed"] or match["units"] or 0)
    return top / bottom if top % bottom else top // bottom


def _decimal(match: re.Match[str], digits: str, decimals: str) -> float:
    exponent, tens, power, scale = match.group("exponent", "tens", "power", "scale")
    exponent = tens.translate(_SUPERSCRIPTS) if tens else 3 if match["kilo"] else _SCALES.get(scale, exponent)
    size = float(f"{digits}.{decimals}e{exponent or 0}") if exponent or decimals.strip("0") else int(digits)
    if power:
        times = int(power.translate(_SUPERSCRIPTS))
        return size**times if float(size) ** times else 0  # the float overflows before an exact power grows long
    return size
