"""The Pareto frontier of quality, cost and latency."""

from collections.abc import Sequence
from math import inf

from touchstone_lang.decide.summary import Summary


def frontier(summaries: Sequence[Summary]) -> list[str]:
    """The candidates that no other matches on pass rate, cost and median latency while beating them on one."""
    points = {
        each.name: (-round(each.pass_rate, 9), known_or_worst(each.cost_per_trial), known_or_worst(each.latency_p50))
        for each in summaries
        if each.pass_rate is not None
    }
    return [name for name, point in points.items() if not any(_dominates(other, point) for other in points.values())]


def known_or_worst(figure: float | None) -> float:
    """An unknown cost is never cheap, and an unknown latency never quick."""
    return inf if figure is None else round(figure, 12)


def _dominates(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    return one != other and all(ours <= theirs for ours, theirs in zip(one, other, strict=True))
