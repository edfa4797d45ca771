"""Dates and times"""

from __future__ import annotations

from datetime import date, time

from ..dates import dates_in, times_in
from ..faults import Lack
from ..table import builtin, refinement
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
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise Lack(f'{preview(text, 60)} is not a date such as "2027-03-17"') from None


def _clock(text: str) -> time:
    try:
        return time.fromisoformat(text)
    except ValueError:
        raise Lack(f'{preview(text, 60)} is not a time such as "14:30"') from None


@builtin()
def contains_date(text: str, day: Day) -> bool:
    """Whether `text` gives a day such as `"2027-03-17"` in any common spelling: "17 March", "Mar 17th" or "3/17/27".

    The year may be left out. A day and a month in figures are read in either order. "Tomorrow" is not read.
    """
    wanted = _day(day)
    return any(each.means(wanted.year, wanted.month, wanted.day) for each in dates_in(text))


@builtin()
def contains_time(text: str, clock: Clock) -> bool:
    """Whether `text` gives a time such as `"14:30"` in any common spelling: "2:30", "2.30 pm" or "half past two"."""
    wanted = _clock(clock)
    return 60 * wanted.hour + wanted.minute in times_in(text)
