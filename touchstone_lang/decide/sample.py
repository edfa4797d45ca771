"""The values that an interval is taken over, as they stand and with every error counted each way."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from itertools import islice
from math import fsum

from touchstone_lang.decide.interval import Z95, Interval, counted_interval
from touchstone_lang.decide.summary import chances_of_all
from touchstone_lang.decide.tally import Tally, in_order
from touchstone_lang.decide.units import by_unit
from touchstone_lang.plan.gate import Measure

# A case's value: with errors counted against the candidate, over its graded trials, and with errors in its favour.
Span = tuple[float, float | None, float]
Counts = Mapping[float, float]


@dataclass(frozen=True, slots=True)
class Sample:
    worst: Counts
    seen: Counts
    best: Counts
    floor: float
    cases: int  # those with a graded trial, on both sides of a comparison

    @property
    def units(self) -> int:
        return int(sum(self.worst.values()))

    @property
    def figure(self) -> float | None:
        return average(self.seen) if self.seen else None

    def interval(self, z: float = Z95) -> Interval | None:
        return counted_interval(self.seen, self.floor, z) if self.seen else None


def average(counts: Counts) -> float:
    return fsum(value * count for value, count in counts.items()) / sum(counts.values())


def rates(
    cases: list[str],
    tallies: Mapping[str, Tally],
    groups: Mapping[str, str],
    measure: Measure = "pass_rate",
    k: int = 1,
) -> Sample:
    return _sample(cases, in_order(cases, tallies), groups, lambda tally: span(tally, measure, k), 0.0)


def differences(
    cases: list[str],
    candidate: Mapping[str, Tally],
    baseline: Mapping[str, Tally],
    groups: Mapping[str, str],
    measure: Measure = "pass_rate",
    k: int = 1,
) -> Sample:
    """Candidate minus baseline, paired by case."""

    def difference(pair: tuple[Tally, Tally]) -> Span:
        low, ours, high = span(pair[0], measure, k)
        their_low, theirs, their_high = span(pair[1], measure, k)
        return low - their_high, None if ours is None or theirs is None else ours - theirs, high - their_low

    pairs = list(zip(in_order(cases, candidate), in_order(cases, baseline), strict=True))
    return _sample(cases, pairs, groups, difference, -1.0)


def span(tally: Tally, measure: Measure = "pass_rate", k: int = 1) -> Span:
    passed, graded, errors, score = tally
    if k == 1:
        earned = score if measure == "score" else passed
        trials = graded + errors
        return earned / trials, earned / graded if graded else None, (earned + errors) / trials
    chance = _all_pass if measure == "pass_hat_k" else _any_passes
    trials = max(graded + errors, k)
    seen = chance(passed, graded, k) if graded >= k else None
    return chance(passed, trials, k), seen, chance(passed + trials - graded, trials, k)


def _all_pass(passed: int, trials: int, k: int) -> float:
    return next(islice(chances_of_all(passed, trials), k - 1, None))


def _any_passes(passed: int, trials: int, k: int) -> float:
    return 1 - _all_pass(trials - passed, trials, k)


def _sample[Key: Hashable](
    cases: list[str], keys: list[Key], groups: Mapping[str, str], span_of: Callable[[Key], Span], floor: float
) -> Sample:
    """Each distinct key is worked out once: a large suite has few."""
    occurrences = Counter(keys)
    spans = {key: span_of(key) for key in occurrences}

    def counts(end: int) -> Counts:
        if groups:
            values = {case: v for case, key in zip(cases, keys, strict=True) if (v := spans[key][end]) is not None}
            return Counter(by_unit(values, groups))
        counted: dict[float, float] = {}
        for key, times in occurrences.items():
            if (value := spans[key][end]) is not None:
                counted[value] = counted.get(value, 0) + times
        return counted

    graded = sum(times for key, times in occurrences.items() if spans[key][1] is not None)
    seen = counts(1)
    if all(low == high for low, _, high in spans.values()) and graded == len(cases):
        return Sample(seen, seen, seen, floor, graded)
    return Sample(counts(0), seen, counts(2), floor, graded)
