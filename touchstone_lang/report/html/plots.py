"""Where the marks of each plot go.

Horizontal positions are percentages of the plot's width and vertical ones are pixels, so a plot fits any screen while
its text keeps its size.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from touchstone_lang.decide import wording
from touchstone_lang.decide.interval import Interval
from touchstone_lang.decide.summary import Summary
from touchstone_lang.decide.verdicts import Check
from touchstone_lang.report.columns import per_thousand
from touchstone_lang.report.wording import percent

HEIGHT = 220
_LABEL_HEIGHT = 14
_LABEL_LENGTH = 24
_CHARACTER_WIDTH = 2.3  # as a percentage of a plot on a phone
_MOST_LABELS = 10


class Tick(NamedTuple):
    at: float
    label: str


@dataclass(frozen=True, slots=True)
class Scale:
    values: Sequence[float]  # of the ticks, which include both ends
    label: Callable[[float], str]
    logarithmic: bool = False

    def at(self, value: float) -> float:
        low, high, value = map(math.log if self.logarithmic else float, (self.values[0], self.values[-1], value))
        return round(100 * (value - low) / (high - low), 2)

    @property
    def ticks(self) -> list[Tick]:
        return [Tick(self.at(value), self.label(value)) for value in self.values]


def linear(low: float, high: float, label: Callable[[float], str], steps: int = 4) -> Scale:
    """Round ticks that cover `low` to `high`."""
    rough = (high - low) / steps or 1.0
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= rough * 0.999)
    first = math.floor(round(low / step, 6))
    last = max(math.ceil(round(high / step, 6)), first + 1)
    return Scale([index * step for index in range(first, last + 1)], label)


def _spread(values: Sequence[float], label: Callable[[float], str]) -> Scale:
    """From zero, or by powers of ten when the small values would otherwise pile up."""
    low, high = min(values), max(values)
    if low <= 0 or high / low < 30:
        return linear(0, high * 1.05, label)
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    stride = math.ceil((last - first) / 4)
    return Scale([10.0**power for power in range(first, last + stride, stride)], label, logarithmic=True)


RATES = linear(0, 1, wording.percent)


class Whisker(NamedTuple):
    low: float
    at: float
    high: float

    @classmethod
    def on(cls, scale: Scale, figure: float, interval: Interval) -> "Whisker":
        return cls(scale.at(interval[0]), scale.at(figure), scale.at(interval[1]))


def rate_whisker(summary: Summary) -> Whisker | None:
    if summary.pass_rate is None or summary.pass_rate_interval is None:
        return None
    return Whisker.on(RATES, summary.pass_rate, summary.pass_rate_interval)


class Claim(NamedTuple):
    """A gate line's interval, beside what it was held against."""

    whisker: Whisker
    limit: Tick
    zero: Tick | None


def claim(check: Check) -> Claim | None:
    if check.figure is None or check.interval is None or check.limit is None or check.line.reads_usage:
        return None
    compares = check.line.compares
    marks = [*check.interval, check.limit, *([0.0] if compares else [])]
    margin = 0.08 * (max(marks) - min(marks)) or 0.01
    scale = Scale([min(marks) - margin, max(marks) + margin], wording.signed if compares else wording.percent)
    limit, zero = (Tick(scale.at(value), scale.label(value)) for value in (check.limit, 0.0))
    if abs(zero.at - limit.at) < 12:
        zero = zero._replace(label="")
    return Claim(Whisker.on(scale, check.figure, check.interval), limit, zero if compares else None)


class Point(NamedTuple):
    name: str
    description: str
    x: float
    y: float
    top: float
    bottom: float
    on_frontier: bool
    label: str = ""
    label_y: float = 0.0

    @property
    def leftward(self) -> bool:
        return self.x > 55


class Scatter(NamedTuple):
    title: str
    axis: str
    across: list[Tick]
    down: list[Tick]
    points: list[Point]
    edge: list[tuple[Point, Point]]  # joins the points that none beats on both of this plot's axes
    unknown: list[str]  # the candidates that cannot be placed


def frontier_plots(summaries: Sequence[Summary], frontier: Collection[str]) -> list[Scatter]:
    """Pass rate against cost and against latency, each if it is known for two candidates and is not always zero."""
    graded = [each for each in summaries if each.pass_rate is not None]
    plots = []
    for title, axis, read, label in (
        ("Pass rate against cost", "Cost per 1,000 trials", per_thousand, _dollars),
        ("Pass rate against latency", "Median latency", lambda each: each.latency_p50, _seconds),
    ):
        known = [(value, each) for each in graded if (value := read(each)) is not None]
        if len(known) > 1 and any(value for value, _ in known):
            across = _spread([value for value, _ in known], label)
            down, points = _points(known, across, frontier)
            unknown = [each.name for each in graded if read(each) is None]
            note = " (log scale)" * across.logarithmic
            plots.append(Scatter(title, axis + note, across.ticks, down, _labelled(points), _edge(points), unknown))
    return plots


def _points(
    known: Sequence[tuple[float, Summary]], across: Scale, frontier: Collection[str]
) -> tuple[list[Tick], list[Point]]:
    ends = [end for _, each in known for end in each.pass_rate_interval or ()]
    up = linear(min(ends), max(ends), wording.percent)

    def height(share: float) -> float:
        return round(HEIGHT * (1 - up.at(share) / 100), 1)

    points = []
    for value, each in known:
        low, high = each.pass_rate_interval or (0.0, 1.0)
        description = f"{each.name}: {percent(each.pass_rate)}, {across.label(value)}"
        place = across.at(value), height(each.pass_rate or 0.0), height(high), height(low)
        points.append(Point(each.name, description, *place, each.name in frontier))
    return [Tick(height(value), up.label(value)) for value in up.values], points


def _labelled(points: Sequence[Point]) -> list[Point]:
    """Moves a label down until it is clear of the others. In a crowd, only the frontier is named."""
    taken: list[tuple[float, float, float]] = []
    placed = []
    for point in sorted(points, key=lambda point: point.y):
        if len(points) > _MOST_LABELS and not point.on_frontier:
            placed.append(point)
            continue
        name, half = point.name, _LABEL_LENGTH // 2
        label = name if len(name) <= _LABEL_LENGTH else f"{name[: half - 1]}…{name[-half:]}"
        width = 4 + _CHARACTER_WIDTH * len(label)
        left, y = point.x - width * point.leftward, point.y
        for other_left, other_right, other_y in sorted(taken, key=lambda box: box[2]):
            if left < other_right and other_left < left + width and abs(y - other_y) < _LABEL_HEIGHT:
                y = other_y + _LABEL_HEIGHT
        taken.append((left, left + width, y))
        placed.append(point._replace(label=label, label_y=y) if y <= HEIGHT else point)
    return placed


def _edge(points: Sequence[Point]) -> list[tuple[Point, Point]]:
    best: list[Point] = []
    for point in sorted(points, key=lambda point: (point.x, point.y)):
        if not best or point.y < best[-1].y:
            best.append(point)
    return list(pairwise(best))


def _dollars(amount: float) -> str:
    return wording.dollars(amount).removesuffix(".00")


def _seconds(duration: float) -> str:
    return wording.seconds(duration).replace(".0 s", " s") if duration else "0"
