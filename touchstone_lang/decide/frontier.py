"""The Pareto frontier of quality, cost and latency."""

from collections.abc import Sequence
from math import inf

from touchstone_lang.decide.summary import Summary


def frontier(summaries: Sequence[Summary]) -> list[str]:
    """The candidates that no other matches on pass rate, cost and median latency while beating them on one.

    Errors count against the one that would displace another.
    """
    graded = [each for each in summaries if each.pass_rate is not None]
    rivals = [_point(each, 1 - each.errors / each.trials) for each in graded]
    return [each.name for each in graded if not any(_dominates(rival, _point(each, 1)) for rival in rivals)]


def _point(summary: Summary, counted: float) -> tuple[float, ...]:
    quality = round((summary.pass_rate or 0.0) * counted, 9)
    return -quality, known_or_worst(summary.cost_per_trial), known_or_worst(summary.latency_p50)


def known_or_worst(figure: float | None) -> float:
    """An unknown cost is never cheap, and an unknown latency never quick."""
    return inf if figure is None else round(figure, 12)


def _dominates(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    return one != other and all(ours <= theirs for ours, theirs in zip(one, other, strict=True))
