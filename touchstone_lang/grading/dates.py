"""Dates and times of day as they are written in English prose, and full dates in some other languages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
MONTHS_ABROAD = [
    names.split()
    for names in (
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
        "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
        "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
        "januari februari maart april mei juni juli augustus september oktober november december",
    )
]
_NUMBERS = {
    name.casefold(): number
    for names in (MONTHS, [each[:3] for each in MONTHS], *MONTHS_ABROAD)
    for number, name in enumerate(names, 1)
} | {"sept": 9}
_ABROAD = "|".join(name for names in MONTHS_ABROAD for name in names if name.title() not in MONTHS)
_HOURS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_MONTH = "|".join([*MONTHS, "Sept", *(name[:3] for name in MONTHS)])
_DAY = r"(?P<day>[0-3]?\d(?:st|nd|rd|th)?)"
_YEAR = r"(?:(?:,? |[-/.,]| of )?(?P<year>(?:19|20)\d\d|(?:(?<=[-/.])|['’])\d\d|[3-9]\d(?= ?(?:[,.;)]|$)))(?![\d:]))?"
_DATES = (
    r"(?<![\d.])(?P<year>(?:19|20)\d\d)(?:(?P<gap>[-/.])|年)(?P<month>[01]?\d)(?:(?P=gap)|月)(?P<day>[0-3]?\d)(?!\d)",
    r"(?<![\w/.-])(?P<day>[0-3]?\d)(?P<gap>[-/.]|\. | (?=\d\d? \d{4}))(?P<month>[0-3]?\d)(?P=gap)"
    r"(?P<year>(?:19|20)?\d\d)(?![\w/]|[-.]\d)",
    rf"(?<!\w)(?P<day>[0-3]?\d)(?:er)?(?: de |\.? )(?-i:(?P<month>{_ABROAD}))\b"
    r"(?:(?: del?)? (?P<year>(?:19|20)\d\d)\b)?",
    rf"(?<!\w)(?<!\d:){_DAY}(?: of |\.? |[-/.])?(?P<month>{_MONTH})(?![a-z])(?:\.(?= \d))?{_YEAR}",
    rf"\b(?P<month>{_MONTH})(?:\.? (?:the )?|[-/.])?{_DAY}(?![\w:]){_YEAR}",
    r"(?<![\w/.-])(?P<day>[0-3]?\d)/(?P<month>[0-3]?\d)(?![\w/]|\.\d)",
)
_CLOCK = (
    r"(?<![\d:.£$€])(?:(?P<part>half past|half|quarter past|quarter to) )?"
    rf"(?P<hour>[0-2]?\d|\b(?:{'|'.join(_HOURS)})\b)(?:(?P<mark>[:.h]?)(?P<minute>[0-5]\d)(?::[0-5]\d(?:\.\d+)?)?)?(?!\d)"
    r"(?:\s?(?:(?P<half>[ap])\.?m\b|(?P<unit>o['’]?clock|hrs\b|hours\b|h\b)))?"
    r"|\b(?P<named>noon|midday|midnight)\b"
)


class Written(NamedTuple):
    match: re.Match[str]  # with the groups `day` and `month`
    year: str  # of four digits, two or none
    readings: list[tuple[int, int]]  # each month and day that it can mean; the second has the groups swapped

    def means(self, year: int, month: int, day: int) -> bool:
        return (month, day) in self.readings and f"{year:04}".endswith(self.year)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def dates_in(text: str) -> Iterator[Written]:
    """A stretch of text is read once, in the fullest form that fits it. A reading may be of no real day."""
    taken: set[int] = set()
    for form, pattern in enumerate(_DATES if re.search(r"\d", text) else ()):
        for match in _compiled(pattern).finditer(text):
            day, name = int(re.sub(r"\D", "", match["day"])), match["month"]
            month = int(name) if name.isdigit() else _NUMBERS[name.casefold()]
            readings = [(month, day), *([(day, month)] if form and name.isdigit() else [])]
            if any(1 <= m <= 12 and 1 <= d <= 31 for m, d in readings) and taken.isdisjoint(range(*match.span())):
                taken.update(range(*match.span()))
                yield Written(match, (match.groupdict().get("year") or "").lstrip("'’"), readings)


def times_in(text: str) -> Iterator[int]:
    """In minutes after midnight. `2:30` gives both of its meanings, and `02:30` one."""
    for match in _compiled(_CLOCK).finditer(text):
        if match["named"]:
            yield 0 if match["named"].lower() == "midnight" else 720
            continue
        hour, part, unit = match["hour"].lower(), (match["part"] or "").lower(), (match["unit"] or "").lower()
        follows_at = text[max(0, match.start() - 4) : match.start()].lower().split()[-1:] == ["at"]
        has_unit = unit.startswith("o") or (unit and (match["minute"] or unit == "h"))
        if not (match["mark"] in (":", "h") or match["half"] or part or has_unit or follows_at):
            continue
        hours = int(hour) if hour.isdigit() else 1 + _HOURS.index(hour)
        minutes = int(match["minute"] or 0) + (
            -15 if part.endswith("to") else 30 if "half" in part else 15 * bool(part)
        )
        if match["half"]:
            yield (60 * (hours % 12 + 12 * (match["half"].lower() == "p")) + minutes) % 1440
        else:
            is_either = 1 <= hours <= 12 and not hour.startswith("0")
            yield from ((60 * each + minutes) % 1440 for each in (hours, hours + 12)[: 1 + is_either])
