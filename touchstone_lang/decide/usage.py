"""Statistics of what trials cost and how long they took."""

from collections.abc import Sequence
from math import fsum
from operator import itemgetter

from touchstone_lang.plan.gate import STATISTICS
from touchstone_lang.results.run import TrialResult

# Figures by names such as "cost.mean" and "latency.p95". One that is not known is absent.
Usage = dict[str, float]

QUANTILES = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99, "max": 1.0}


def answered(trials: list[TrialResult]) -> list[TrialResult]:
    """The trials in which the candidate gave an answer, whether or not it could be graded."""
    return [trial for trial in trials if trial.outcome != "error" or trial.stop or trial.cost is not None]


def known(trials: list[TrialResult], measure: str) -> list[float]:
    """Each trial's cost or latency, or nothing if any is unknown."""
    values = list(map(itemgetter(TrialResult._fields.index(measure)), trials))
    return [] if None in values else values


def quantile(ordered: Sequence[float], share: float) -> float:
    position = share * (len(ordered) - 1)
    below = int(position)
    if below == position or ordered[below] == ordered[below + 1]:  # either may be infinite
        return ordered[below]
    return ordered[below] + (ordered[below + 1] - ordered[below]) * (position - below)


def statistic_of(ordered: Sequence[float], statistic: str) -> float:
    if statistic in QUANTILES:
        return quantile(ordered, QUANTILES[statistic])
    return fsum(ordered) / (len(ordered) if statistic == "mean" else 1)


def usage_of(trials: list[TrialResult]) -> Usage:
    trials = answered(trials)
    return {
        f"{measure}.{statistic}": statistic_of(values, statistic)
        for measure in ("cost", "latency")
        if (values := sorted(known(trials, measure)))
        for statistic in STATISTICS
    }
