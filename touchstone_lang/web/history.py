"""Runs over time, from the figures that each run keeps beside its id. No trial is read."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from touchstone_lang.report.html.plots import HEIGHT
from touchstone_lang.store.runs import RunEntry

MOST_RUNS = 100
_MOST_LINES = 6  # the style sheet has this many colours


class Row(NamedTuple):
    entry: RunEntry
    when: str
    trials: int
    errors: int
    rates: dict[str, float]  # each candidate's pass rate


class Point(NamedTuple):
    x: float  # a percentage of the plot's width
    y: float
    row: Row


class History(NamedTuple):
    rows: list[Row]  # newest first
    candidates: list[str]
    lines: dict[str, list[Point]]
    ends: tuple[str, ...]  # when the first and the last of the plotted runs started
    more: int


def history(entries: Sequence[RunEntry]) -> History:
    """Only whole runs are plotted, since a part of the cases has a pass rate of its own."""
    rows = [_row(entry) for entry in entries[:MOST_RUNS]]
    candidates = list(dict.fromkeys(name for row in rows for name in row.rates))
    whole = [row for row in reversed(rows) if row.entry.status == "finished" and not row.entry.facts["only"]]
    lines = {
        name: [
            Point(round(100 * at / (len(whole) - 1), 2), round(HEIGHT * (1 - row.rates[name]), 1), row)
            for at, row in enumerate(whole)
            if name in row.rates
        ]
        for name in (candidates[:_MOST_LINES] if len(whole) > 1 else ())
    }
    return History(rows, candidates, lines, tuple(row.when for row in whole[:1] + whole[-1:]), len(entries) - len(rows))


def _row(entry: RunEntry) -> Row:
    outcomes: dict[str, dict[str, int]] = entry.facts.get("outcomes", {})
    graded = {name: each["passed"] + each["failed"] for name, each in outcomes.items()}
    errors, moment = sum(each["error"] for each in outcomes.values()), datetime.fromtimestamp(entry.started, UTC)
    rates = {name: rate for name, rate in entry.facts.get("pass_rates", {}).items() if rate is not None}
    return Row(entry, f"{moment.day} {moment:%b, %H:%M}", sum(graded.values()) + errors, errors, rates)
