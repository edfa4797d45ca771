"""Where the marks of an experiment's plots go, in the units of the report's own plots."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from touchstone_lang.decide import wording
from touchstone_lang.improve import columns
from touchstone_lang.improve.outcome import Line, Outcome
from touchstone_lang.improve.records import Point
from touchstone_lang.report.html.plots import HEIGHT, Scale, Tick, Whisker, linear

_COLOURS = 6


class Mark(NamedTuple):
    x: float
    y: float
    kept: bool
    nominated: bool
    description: str


class Series(NamedTuple):
    style: str
    marks: list[Mark]
    joins: list[tuple[Mark, Mark]]


class Plot(NamedTuple):
    title: str
    axis: str
    across: list[Tick]
    down: list[Tick]
    level: float  # the base's
    series: list[Series]


def style(outcome: Outcome, line: Line) -> str:
    if line.arm.is_control:
        return "control"
    return f"method-{list(outcome.experiment.methods).index(line.arm.method) % _COLOURS} {line.arm.mode}"


def against_cost(outcome: Outcome, base: str) -> list[Plot]:
    """Every base's plots have the same axes: dollars if each method's are known, or else trials."""
    every = [point for line in outcome.lines for point in line.points]
    in_dollars = all(point.cost.usd is not None for point in every) and any(point.cost.usd for point in every)

    def cost(point: Point) -> float:
        return (point.cost.usd or 0.0) if in_dollars else point.cost.trials

    across = linear(0, max(map(cost, every)) or 1, wording.dollars if in_dollars else "{:,g}".format)
    axis = "Dollars spent so far" if in_dollars else "Practice trials so far"

    def plot(title: str, read: Callable[[Point], float | None], label: Callable[[float], str]) -> Plot:
        values = [value for point in every if (value := read(point)) is not None]
        up = linear(min(values), max(*values, min(values) + 0.1), label)

        def height(value: float) -> float:
            return round(HEIGHT * (1 - up.at(value) / 100), 1)

        series = []
        for line in outcome.on(base):
            marks = [
                Mark(across.at(cost(each)), height(value), each.status != "rejected", each.nominated, _told(line, each))
                for each in line.points
                if (value := read(each)) is not None
            ]
            series.append(Series(style(outcome, line), marks[1:], list(pairwise(each for each in marks if each.kept))))
        down = [Tick(height(value), label(value)) for value in up.values]
        return Plot(title, axis, across.ticks, down, height(read(outcome.on(base)[0].points[0]) or 0.0), series)

    return [
        plot("Hold-out score", lambda point: point.score, wording.percent),
        plot("Gap: practice gain less hold-out gain, in points", lambda point: point.gap, wording.signed),
    ]


def gain_scale(lines: Sequence[Line]) -> Scale:
    ends = [end for line in lines if line.shown.holdout for end in line.shown.holdout.interval]
    return linear(min(-0.01, *ends), max(0.01, *ends), wording.signed)


def gain_whisker(scale: Scale, point: Point) -> Whisker | None:
    if point.holdout is None or point.holdout.difference is None:
        return None
    return Whisker.on(scale, point.holdout.difference, point.holdout.interval)


def _told(line: Line, point: Point) -> str:
    scores = f"practice {columns.score(point.practice)}, hold-out {columns.score(point.holdout)}"
    return f"{line.title}, round {point.round}, {point.status}: {scores}"
