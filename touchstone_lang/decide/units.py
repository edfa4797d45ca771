"""What an interval counts: cases, or the groups that they declare, and never trials."""

from collections.abc import Collection, Mapping
from math import fsum

from touchstone_lang.decide.interval import Z95, Interval, rate_interval


def mean(values: Collection[float]) -> float:
    return fsum(values) / len(values)


def by_unit(values: Mapping[str, float], groups: Mapping[str, str]) -> Collection[float]:
    """One value for each case outside a group, and the mean of each group. Both maps are keyed by case id."""
    if not groups:
        return values.values()
    units: list[float] = []
    members: dict[str, list[float]] = {}
    for case, value in values.items():
        if case in groups:
            members.setdefault(groups[case], []).append(value)
        else:
            units.append(value)
    return units + [mean(group) for group in members.values()]


def mean_interval(values: Mapping[str, float], groups: Mapping[str, str], z: float = Z95) -> Interval:
    """The interval for a rate over cases."""
    low, high = rate_interval(by_unit(values, groups), z)
    if not (groups and values):
        return low, high
    # Groups of unequal size can put the mean of the cases outside the interval for the mean of the groups.
    figure = mean(values.values())
    return min(low, figure), max(high, figure)
