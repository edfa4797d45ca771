"""A judge's leanings: toward the answer shown first, toward longer answers, and toward a pass."""

from collections.abc import Sequence
from math import fsum, hypot

from touchstone_lang.decide.agreement import share
from touchstone_lang.decide.audit import Figure, PositionBias
from touchstone_lang.decide.audit_rows import Judged, Scheme
from touchstone_lang.decide.interval import difference_interval, rate_interval

_FEWEST_FOR_LENGTH = 4


def position_bias(rows: Sequence[Judged], scheme: Scheme) -> PositionBias | None:
    both = [(row.label, *row.orders) for row in rows if row.orders]
    if not both:
        return None
    consistency = share(sum(first == second for _, first, second in both), len(both))
    accuracy = _mean([((first == label) + (second == label)) / 2 for label, first, second in both])
    if not (scores := scheme.scores):
        return PositionBias(consistency, accuracy, None)
    firsts = [(scores[first] + 1 - scores[second]) / 2 for _, first, second in both]
    return PositionBias(consistency, accuracy, Figure(_mean(firsts), rate_interval(firsts)))


def length_bias(rows: Sequence[Judged], scheme: Scheme) -> Figure | None:
    """Measured against the labels, since longer answers may really be better.

    A verdict that changed with the order shows a leaning to a position, and none to a length.
    """
    scores = scheme.scores
    excess = [
        (row.lengths, scores[row.verdict] - scores[row.label])
        for row in rows
        if scores and row.verdict is not None and row.lengths and not (row.orders and len({*row.orders}) > 1)
    ]
    pairs = [(lengths, lift) for lengths, lift in excess if len(lengths) == 2 and lengths[0] != lengths[1]]
    if len(pairs) >= _FEWEST_FOR_LENGTH:
        lifts = [lift if lengths[0] > lengths[1] else -lift for lengths, lift in pairs]
        return Figure(_mean(lifts), difference_interval(lifts))
    single = [(lengths[0], lift) for lengths, lift in excess if len(lengths) == 1]
    if len(single) < _FEWEST_FOR_LENGTH:
        return None
    ordered = sorted(length for length, _ in single)
    cut = ordered[len(ordered) // 2] - (ordered[len(ordered) // 2] > ordered[0])
    longer, shorter = [lift for size, lift in single if size > cut], [-lift for size, lift in single if size <= cut]
    if not longer:
        return None
    return _sum(*(Figure(_mean(half), difference_interval(half)) for half in (longer, shorter)))


def corrected_rate(judged: Sequence[float], gold: Sequence[tuple[float, float]]) -> Figure:
    """Prediction-powered inference (PPI++), with a score interval for each of its two terms.

    `judged` has the judge's pass rate on each case. `gold` has a label and a verdict, as 0 or 1, for a random sample.
    """
    label_mean, verdict_mean = _mean([label for label, _ in gold]), _mean([verdict for _, verdict in gold])
    covariance = _mean([(label - label_mean) * (verdict - verdict_mean) for label, verdict in gold])
    variance = verdict_mean * (1 - verdict_mean)
    weight = min(max(covariance / ((1 + len(gold) / len(judged)) * variance), 0), 1) if variance else 0.0
    # Each residual lies between -weight and 1, and is moved onto 0 to 1 for its interval.
    residuals = [(label - weight * verdict + weight) / (1 + weight) for label, verdict in gold]
    total = _sum(_rate(judged, weight, 0), _rate(residuals, 1 + weight, -weight))
    assert total.value is not None and total.interval is not None
    value, low, high = (min(max(each, 0.0), 1.0) for each in (total.value, *total.interval))
    return Figure(value, (low, high))


def _rate(values: Sequence[float], scale: float, shift: float) -> Figure:
    low, high = rate_interval(values)
    return Figure(_mean(values) * scale + shift, (low * scale + shift, high * scale + shift))


def _sum(*independent: Figure) -> Figure:
    """The distances to the ends of the intervals add in quadrature."""
    parts = [(each.value, *each.interval) for each in independent if each.value is not None and each.interval]
    total = sum(value for value, _, _ in parts)
    below, above = hypot(*(value - low for value, low, _ in parts)), hypot(*(high - value for value, _, high in parts))
    return Figure(total, (total - below, total + above))


def _mean(values: Sequence[float]) -> float:
    return fsum(values) / len(values)
