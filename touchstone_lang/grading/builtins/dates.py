"""Dates and times"""

from __future__ import annotations

import re
from datetime import date

from ..dates import dates_in, times_in
from ..faults import Lack
from ..table import builtin, refinement
from ..typography import as_typed
from ..values import preview

Day = str
Clock = str


@refinement("Day", "str")
def _check_day(day: str) -> None:
    _day(day)


@refinement("Clock", "str")
def _check_clock(clock: str) -> None:
    _clock(clock)


def _day(text: str) -> date:
    """Not by `fromisoformat` alone, which takes more spellings on some Pythons than on others."""
    days, text = set(), text.strip()
    if plain := re.match(r"(\d{4})-(\d\d)-(\d\d)(?:[T ][\d:.+Z-]+)?\Z", text):
        days.add(tuple(map(int, plain.groups())))
    for each in () if plain else dates_in(text):
        if each.match[0] == text and len(each.year) == 2:
            raise Lack(f'{preview(text, 60)} does not give its century; write it like "2027-03-17"')
        if each.match[0] == text and len(each.year) == 4:
            days.update((int(each.year), month, day) for month, day in each.readings if month <= 12)
    if len(days) > 1:
        raise Lack(f'{preview(text, 60)} could have its day or its month first; write it like "2027-03-17"')
    try:
        return date(*days.pop())
    except (KeyError, ValueError):
        raise Lack(f'{preview(text, 60)} is not a date such as "2027-03-17"') from None


def _clock(text: str) -> int:
    """In minutes after midnight."""
    if plain := re.fullmatch(r"([01]\d|2[0-3]):([0-5]\d)(?::[0-5]\d)?", text.strip()):
        return 60 * int(plain[1]) + int(plain[2])
    if re.fullmatch(r"(?i)(?:0?\d|1[0-2])(?::[0-5]\d){0,2}\s?[ap]m", text.strip()):
        return next(times_in(text))
    raise Lack(f'{preview(text, 60)} is not a time such as "09:30", "14:30" or "2:30 pm"')


def _prose(text: str) -> str:
    return as_typed(text).replace("**", "")


@builtin()
def contains_date(text: str, day: Day) -> bool:
    """Whether `text` gives a day such as `"2027-03-17"` in any common spelling: "17 March", "Mar 17th" or "3/17/27".

    The year may be left out. A day and a month in figures are read in either order. "Tomorrow" is not read.
    Months are also read in Spanish, Portuguese, French, Italian, German and Dutch, as in "17 de marzo".
    """
    wanted = _day(day)
    return any(each.means(wanted.year, wanted.month, wanted.day) for each in dates_in(_prose(text)))


@builtin()
def contains_time(text: str, clock: Clock) -> bool:
    """Whether `text` gives a time such as `"14:30"` in any common spelling: "2:30", "2.30 pm" or "half past two"."""
    return _clock(clock) in times_in(_prose(text))
