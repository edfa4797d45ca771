"""Finds birthdays, and gives each another day of its year in whatever spelling it had."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date

from touchstone_lang.grading.dates import MONTHS, MONTHS_ABROAD, Written, dates_in
from touchstone_lang.survey.personal import BIRTH, Field, says_what_it_holds

ABOUT_BIRTH = re.compile(
    rf"(?i)\b(?:born|(?:{BIRTH})(?:day|date|sdatum|datum|stag)?|d[./]?o[./]?b|b-?day"
    r"|(?<=\()b(?=\.)|turn(?:s|ing)? \d\d? on)\b"
)
_BEFORE = re.compile(rf"{ABOUT_BIRTH.pattern}(?:\W{{1,5}}(?:date|is|was|on|the|s|in \w+|dd|mm|yyyy))*\W{{0,6}}$")
_AFTER = re.compile(rf"(?i)\W{{1,3}}(?:(?:is|that's) )?(?:my|his|her|the) (?:date of )?{ABOUT_BIRTH.pattern[4:]}")
_OF_AN_EVENT = re.compile(
    r"(?i)(?:\b(?:on|since|from|until|to|by|before|after|date|of|version|(?!verif|confirm|check)\w+ed)"
    r"(?: the)?\W{1,3}|[\w/=-]|\d [-–] )$"
)
_ONLY_A_DATE = re.compile(
    rf"(?:[\d\W]|T|Z|UTC|GMT|[AP]M|st|nd|rd|th|(?:{'|'.join(m[:3] for m in MONTHS)})[a-z]*+){{6,36}}"
)
_LONG_AGO = 5  # years. A younger child's birthday is found only where it is called one.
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


def unmarked_birthdays(texts: Iterable[str], fields: Iterable[Field], systems: Iterable[str]) -> Iterator[str]:
    """A day long ago is taken for a birthday, unless a field, a system prompt or a word such as "since" explains it."""
    bare = {each.text for each in fields if _ONLY_A_DATE.fullmatch(each.text) and says_what_it_holds(each.key)}
    explained = {day for text in (*bare, *systems) for each in dates_in(text) for day in _days(each)}
    latest = date.today().year - _LONG_AGO
    for text in texts:
        for each in (each for each in dates_in(text) if each.year):
            (start, end), days = each.match.span(), _days(each)
            is_version = re.fullmatch(r"\d+\.\d+\.\d\d", each.match[0])
            is_event = _OF_AN_EVENT.search(text[max(0, start - 20) : start]) or re.match(
                r"[T ]\d\d:", text[end : end + 4]
            )
            if days and days[0].year < latest and explained.isdisjoint(days) and not (is_event or is_version):
                yield each.match[0]


def _is_labelled(found: re.Match[str]) -> bool:
    text, (start, end) = found.string, found.span()
    return bool(_BEFORE.search(text[max(0, start - 50) : start]) or _AFTER.match(text, end))


def _first_reading(written: Written) -> date | None:
    return next(iter(_days(written)), None)


def _days(written: Written) -> list[date]:
    year, days = int(written.year or _ANY_YEAR), []
    if year < 100:
        year += 1900 if year > date.today().year % 100 + _LONG_AGO else 2000
    for month, day in written.readings:
        with suppress(ValueError):
            days.append(date(year, month, day))
    return days


def _language_of(month: str) -> list[str] | None:
    return None if month.title() in MONTHS else next((each for each in MONTHS_ABROAD if month in each), None)


def _respelt(written: Written, real: date, fake: date) -> str:
    match, is_swapped = written.match, written.readings[0] != (real.month, real.day)
    values = {"day": fake.month, "month": fake.day} if is_swapped else {"day": fake.day, "month": fake.month}
    is_padded = match["month"].isdigit() and len(match["day"]) == len(match["month"]) == 2
    text = match[0]
    for group in sorted(values, key=match.start, reverse=True):
        old, value = match[group], values[group]
        if old.isdigit():
            new = f"{value:02}" if is_padded or old[0] == "0" else str(value)
        elif group == "month" and (names := _language_of(old)):
            new = names[value - 1]
        elif group == "month":
            new = MONTHS[value - 1][: None if old.title() in MONTHS else 3]
        else:
            new = f"{value}{'th' if 10 < value < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(value % 10, 'th')}"
        text = text[: match.start(group) - match.start()] + new + text[match.end(group) - match.start() :]
    return text
