"""Accuracy, Cohen's kappa and Krippendorff's alpha of verdicts against labels."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from random import Random

from touchstone_lang.decide.audit import Agreement, Figure
from touchstone_lang.decide.interval import counted_interval

Table = Mapping[tuple[int, int], float]  # how often each label met each verdict, by their places among the classes

_DRAWS = 1000
_NOTHING = 1e-12


def agreement_of(
    pairs: Iterable[tuple[str, str]], classes: Sequence[str], ordered: bool, criterion: str = ""
) -> Agreement:
    """`pairs` are a label and a verdict. On an `ordered` scale, near misses count for something in alpha."""
    place = {name: index for index, name in enumerate(classes)}
    table = Counter((place[label], place[verdict]) for label, verdict in pairs)
    size, total = len(classes), table.total()
    seen = sorted({index for cell in table for index in cell})
    statistics: list[Callable[[Table, int], float]] = [_kappa, _ordinal_alpha if ordered else _nominal_alpha]
    statistics += [_weighted_kappa] * ordered
    if len(seen) > 1:
        draws = _draws(table, seen)
        figures = [_estimate(statistic, table, draws, size) for statistic in statistics]
    else:
        why = "there is no verdict to compare"
        if seen:
            why = f"every label and verdict is `{classes[seen[0]]}`, so agreement cannot be told from chance"
        figures = [Figure(None, None, why)] * len(statistics)
    accuracy = share(sum(count for (label, verdict), count in table.items() if label == verdict), total)
    shown = range(size) if size <= 11 else seen
    confusion = tuple(tuple(table[label, verdict] for verdict in shown) for label in shown)
    names, weighted = tuple(classes[index] for index in shown), figures[2] if ordered else None
    return Agreement(criterion, total, accuracy, figures[0], weighted, figures[1], names, confusion)


def share(count: int, total: int) -> Figure:
    if not total:
        return Figure(None, None, "there is no verdict to compare")
    counts = {value: times for value, times in ((1.0, count), (0.0, total - count)) if times}
    return Figure(count / total, counted_interval(counts, 0.0))


def _draws(table: Table, seen: list[int]) -> list[Table]:
    """A seeded Bayesian bootstrap of the table.

    Each draw adds half a row at the four cells where two classes meet. That is Jeffreys' prior for two classes, and
    keeps a few rows in perfect agreement from giving an interval with no width, as plain resampling would.
    """
    random, total, draws = Random(0), sum(table.values()), []
    cells = sorted(table.items())
    for _ in range(_DRAWS):
        shapes, pair = dict(cells), random.sample(seen, 2)
        for cell in ((label, verdict) for label in pair for verdict in pair):
            shapes[cell] = shapes.get(cell, 0) + 0.5
        weights = {cell: random.gammavariate(shape, 1) for cell, shape in shapes.items()}
        scale = total / sum(weights.values())
        draws.append({cell: weight * scale for cell, weight in weights.items()})
    return list(draws)


def _estimate(statistic: Callable[[Table, int], float], table: Table, draws: list[Table], size: int) -> Figure:
    value, spread = statistic(table, size), sorted(statistic(draw, size) for draw in draws)
    tail = len(spread) // 40
    return Figure(value, (min(spread[tail], value), max(spread[-tail - 1], value)))


def _margins(table: Table, size: int) -> tuple[list[float], list[float], float]:
    labels, verdicts = [0.0] * size, [0.0] * size
    for (label, verdict), count in table.items():
        labels[label] += count
        verdicts[verdict] += count
    return labels, verdicts, sum(labels)


def _missed(table: Table) -> float:
    return sum(count for (label, verdict), count in table.items() if label != verdict)


def _kappa(table: Table, size: int) -> float:
    labels, verdicts, total = _margins(table, size)
    by_chance = total - sum(one * other for one, other in zip(labels, verdicts, strict=True)) / total
    return 1 - _missed(table) / max(by_chance, _NOTHING)


def _weighted_kappa(table: Table, size: int) -> float:
    labels, verdicts, total = _margins(table, size)
    (label_mean, label_squares), (verdict_mean, verdict_squares) = (
        _moments(range(size), counts) for counts in (labels, verdicts)
    )
    by_chance = label_squares + verdict_squares + total * (label_mean - verdict_mean) ** 2
    missed = sum(count * (label - verdict) ** 2 for (label, verdict), count in table.items())
    return 1 - missed / max(by_chance, _NOTHING)


def _nominal_alpha(table: Table, size: int) -> float:
    labels, verdicts, total = _margins(table, size)
    unlike = (2 * total) ** 2 - sum((one + other) ** 2 for one, other in zip(labels, verdicts, strict=True))
    return 1 - (2 * total - 1) * 2 * _missed(table) / max(unlike, _NOTHING)


def _ordinal_alpha(table: Table, size: int) -> float:
    """Krippendorff's ordinal distance is the squared distance between mid-ranks."""
    labels, verdicts, total = _margins(table, size)
    counts = [one + other for one, other in zip(labels, verdicts, strict=True)]
    ranks = [end - count / 2 for end, count in zip(accumulate(counts), counts, strict=True)]
    missed = sum(count * (ranks[label] - ranks[verdict]) ** 2 for (label, verdict), count in table.items())
    return 1 - (2 * total - 1) * missed / max(2 * total * _moments(ranks, counts)[1], _NOTHING)


def _moments(values: Sequence[float], counts: Sequence[float]) -> tuple[float, float]:
    """The mean, and the sum of squares about it."""
    mean = sum(value * count for value, count in zip(values, counts, strict=True)) / sum(counts)
    return mean, sum(count * (value - mean) ** 2 for value, count in zip(values, counts, strict=True))
