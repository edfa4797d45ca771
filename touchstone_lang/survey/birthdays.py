"""Finds birthdays, and gives each another day of its year in whatever spelling it had."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date

from touchstone_lang.grading.dates import MONTHS, Written, dates_in

ABOUT_BIRTH = re.compile(r"(?i)\b(?:born|birth(?:day|date)?|d[./]?o[./]?b|b-?day)\b")
_BEFORE = re.compile(rf"{ABOUT_BIRTH.pattern}(?:\W{{1,5}}(?:date|is|was|on|the|s|in \w+|dd|mm|yyyy))*\W{{0,6}}$")
_AFTER = re.compile(rf"(?i)\W{{1,3}}(?:(?:is|that's) )?(?:my|his|her|the) (?:date of )?{ABOUT_BIRTH.pattern[4:]}")
_ANY_YEAR = 2000  # a leap year, for a birthday that is given without its own


class Birthdays:
    def __init__(self, fake: Callable[[str], str]) -> None:
        """`fake` takes and gives an ISO date."""
        self._fake = fake
        self._known: dict[tuple[int, int], list[date]] = {}  # by month and day

    def add(self, text: str) -> bool:
        """Whether the text has a date with a year. One that can be read as a known birthday is taken for that."""
        dated = [each for each in dates_in(text) if each.year]
        for each in dated:
            if not self._recognised(each) and (day := _first_reading(each)):
                self._known.setdefault((day.month, day.day), []).append(day)
        return bool(dated)

    def spans(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Without its year, a date is a birthday only where it is called one."""
        for each in dates_in(text) if self._known or ABOUT_BIRTH.search(text) else ():
            real = self._recognised(each) if each.year else _first_reading(each) if _is_labelled(each.match) else None
            if real:
                yield *each.match.span(), _respelt(each, real, date.fromisoformat(self._fake(real.isoformat())))

    def _recognised(self, written: Written) -> date | None:
        known = (day for reading in written.readings for day in self._known.get(reading, ()))
        return next((day for day in known if written.means(day.year, day.month, day.day)), None)


def birthdays_in(text: str) -> list[str]:
    if not ABOUT_BIRTH.search(text):
        return []
    bare = [each[0] for each in re.finditer(r"\b(?:\d{6}|\d{8})\b", text) if _is_labelled(each)]
    return [*(each.match[0] for each in dates_in(text) if _is_labelled(each.match)), *bare]


def _is_labelled(found: re.Match[str]) -> bool:
    text, (start, end) = found.string, found.span()
    return bool(_BEFORE.search(text[max(0, start - 50) : start]) or _AFTER.match(text, end))


def _first_reading(written: Written) -> date | None:
    year = int(written.year or _ANY_YEAR)
    if year < 100:
        year += 1900 if year > 25 else 2000
    for month, day in written.readings:
        with suppress(ValueError):
            return date(year, month, day)
    return None


def _respelt(written: Written, real: date, fake: date) -> str:
    match, is_swapped = written.match, written.readings[0] != (real.month, real.day)
    values = {"day": fake.month, "month": fake.day} if is_swapped else {"day": fake.day, "month": fake.month}
    is_padded = match["month"].isdigit() and len(match["day"]) == len(match["month"]) == 2
    text = match[0]
    for group in sorted(values, key=match.start, reverse=True):
        old, value = match[group], values[group]
        if old.isdigit():
            new = f"{value:02}" if is_padded or old[0] == "0" else str(value)
        elif group == "month":
            new = MONTHS[value - 1][: None if old.title() in MONTHS else 3]
        else:
            new = f"{value}{'th' if 10 < value < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(value % 10, 'th')}"
        text = text[: match.start(group) - match.start()] + new + text[match.end(group) - match.start() :]
    return text
