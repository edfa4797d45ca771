"""The bounded score interval: Wilson's on 0/1 data, Tango's on paired 0/1 data, and defined for any bounded score."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import fsum

Interval = tuple[float, float]
Counted = list[tuple[float, float]]  # each distinct value, and how often it occurs

ERROR = 0.025  # the chance that one end of a 95% interval is wrong
Z95 = 1.959963984540054

_ORDINARY_SKEW = 0.1  # of a mean; samples from even worlds seldom show more
_BINS = 512
_PRECISION = 1e-11


def rate_interval(values: Iterable[float], z: float = Z95) -> Interval:
    """The interval for the mean of independent values from 0 to 1. With none it is the whole range."""
    return counted_interval(Counter(values), 0.0, z)


def difference_interval(differences: Iterable[float], z: float = Z95) -> Interval:
    """The interval for the mean of independent differences from -1 to 1. With none it is the whole range."""
    return counted_interval(Counter(differences), -1.0, z)


def counted_interval(counts: Mapping[float, float], floor: float, z: float = Z95) -> Interval:
    """The interval for values from `floor` to 1, given how often each occurs."""
    if not counts:
        return floor, 1.0
    return _interval(tuple(condensed(counts)), floor, z)


@lru_cache(1024)  # small suites and tags often have equal counts
def _interval(counted: tuple[tuple[float, float], ...], floor: float, z: float) -> Interval:
    return _lower([*counted], floor, z), 0.0 - _lower(negated([*counted]), -1.0, z)


def shown_above(values: Counted, mu: float, floor: float, z: float) -> bool:
    """Whether the mean is shown to exceed `mu`: the test that the interval inverts."""
    return _exceeds(values, mu, floor, _allowing_for_skew(values, z))


def _allowing_for_skew(values: Counted, z: float) -> float:
    """A few large gains among many small slips look like a gain too often, so `z` gets its Cornish-Fisher term.

    Only the skew that fractions bring counts: `v**3 - v` is zero for whole values, and not positive for a rate.
    """
    of_fractions = sum(n * (v**3 - v) for v, n in values)
    if of_fractions <= 0 or all(v <= 0 for v, _ in values):
        return z
    mean = _mean(values)
    scale = sum(n * (v - mean) ** 2 for v, n in values) ** 1.5
    skew = min(of_fractions, sum(n * (v - mean) ** 3 for v, n in values) - _ORDINARY_SKEW * scale)
    return z + float(skew / scale) * (z * z - 1) / 6 if skew > 0 and scale else z


def _exceeds(values: Counted, mu: float, floor: float, z: float) -> bool:
    excess = sum(count * (value - mu) for value, count in values)
    z2 = z * z
    # The first test allows for a value at the floor that the sample missed, and keeps each divisor positive.
    return excess > z2 * (mu - floor) and sum(n * (v - mu) / (excess + z2 * (v - mu)) for v, n in values) > 0


def z_for(error: float) -> float:
    """The critical value at which one one-sided claim is wrong with the given chance."""
    from statistics import NormalDist

    return Z95 if error == ERROR else NormalDist().inv_cdf(1 - error)


def negated(values: Counted) -> Counted:
    return [(-value, count) for value, count in values]


def condensed(counts: Mapping[float, float]) -> Counted:
    return _binned(counts) if len(counts) > _BINS else sorted(counts.items())


def _lower(values: Counted, floor: float, z: float) -> float:
    """The largest figure that the mean is shown to exceed."""
    low, high, z = floor, _mean(values), _allowing_for_skew(values, z)
    while high - low > _PRECISION:
        middle = (low + high) / 2
        low, high = (middle, high) if _exceeds(values, middle, floor, z) else (low, middle)
    return low


def _mean(values: Counted) -> float:
    return fsum(value * count for value, count in values) / sum(count for _, count in values)


def _binned(counts: Mapping[float, float]) -> Counted:
    """Near values merged at their mean. It keeps the overall mean and moves a limit by less than 1e-5."""
    sums = [0.0] * (2 * _BINS + 1)
    sizes = sums.copy()
    for value, count in counts.items():
        index = int((value + 1) * _BINS)
        sums[index] += value * count
        sizes[index] += count
    return [(total / size, size) for total, size in zip(sums, sizes, strict=True) if size]
