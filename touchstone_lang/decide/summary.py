"""Each candidate's figures."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import fsum
from operator import itemgetter

from touchstone_lang.decide.interval import Interval, counted_interval
from touchstone_lang.decide.tally import Results
from touchstone_lang.decide.units import mean_interval
from touchstone_lang.decide.usage import answered, known, quantile
from touchstone_lang.results.run import TrialResult


@dataclass(frozen=True, slots=True)
class Summary:
    """Rates average each case's graded trials, then the cases. What is not known is None."""

    name: str
    cases: int
    trials: int
    passed: int
    failed: int
    errors: int
    cut_off: int | None  # answers that reached the token limit
    score: float | None
    pass_rate: float | None
    pass_rate_interval: Interval | None
    pass_at_k: dict[int, float]  # the chance that any of k trials passes, over the cases with k graded trials
    pass_hat_k: dict[int, float]  # the chance that all of them do
    cases_with_most_trials: int  # those that the largest k rests on
    cost_usd: float | None  # None unless the cost of every answered trial is known
    cost_per_trial: float | None
    latency_p50: float | None  # seconds; None unless the latency of every answered trial is known
    latency_p95: float | None


def summary_of(results: Results) -> Summary:
    tallies = results.tallies
    shapes = _shapes(results)
    graded_cases = shapes.total()
    passed = sum(wins * cases for (wins, _), cases in shapes.items())
    graded = sum(tries * cases for (_, tries), cases in shapes.items())
    errors = sum(map(itemgetter(2), tallies.values()))
    trials = answered(results.trials) if errors else results.trials
    costs, latencies = known(trials, "cost"), sorted(known(trials, "latency"))
    pass_hat_k = _all_of_k(shapes)
    fail_hat_k = _all_of_k({(tries - wins, tries): cases for (wins, tries), cases in shapes.items()})
    scores = fsum([score / tries for _, tries, _, score in tallies.values() if tries])
    return Summary(
        name=results.name,
        cases=len(tallies),
        trials=graded + errors,
        passed=passed,
        failed=graded - passed,
        errors=errors,
        cut_off=list(map(itemgetter(TrialResult._fields.index("stop")), trials)).count("token_limit"),
        score=scores / graded_cases if graded_cases else None,
        pass_rate=pass_hat_k.get(1),
        pass_rate_interval=_pass_rate_interval(results, shapes) if graded_cases else None,
        pass_at_k={k: pass_hat_k[1] if k == 1 else 1 - chance for k, chance in fail_hat_k.items()},
        pass_hat_k=pass_hat_k,
        cases_with_most_trials=sum(cases for (_, tries), cases in shapes.items() if tries == len(pass_hat_k)),
        cost_usd=fsum(costs) if costs else None,
        cost_per_trial=fsum(costs) / len(costs) if costs else None,
        latency_p50=quantile(latencies, 0.5) if latencies else None,
        latency_p95=quantile(latencies, 0.95) if latencies else None,
    )


def pass_rate_of(results: Results) -> float | None:
    return _all_of_k(_shapes(results)).get(1)


def _shapes(results: Results) -> Counter[tuple[int, int]]:
    """How many cases have each number of passed and of graded trials."""
    shapes = Counter(map(itemgetter(0, 1), results.tallies.values()))
    del shapes[0, 0]
    return shapes


def chances_of_all(wins: int, tries: int) -> Iterator[float]:
    """For k from 1 to `tries`, the unbiased estimate C(wins, k) / C(tries, k) that k trials all win."""
    chance = 1.0
    for drawn in range(tries):
        chance *= max(wins - drawn, 0) / (tries - drawn)
        yield chance


def _all_of_k(shapes: Mapping[tuple[int, int], int]) -> dict[int, float]:
    most = max((tries for _, tries in shapes), default=0)
    sums, sizes = [0.0] * most, [0] * most
    for (wins, tries), cases in sorted(shapes.items()):
        for index, chance in enumerate(chances_of_all(wins, tries)):
            sums[index] += chance * cases
            sizes[index] += cases
    return {index + 1: sums[index] / sizes[index] for index in range(most)}


def _pass_rate_interval(results: Results, shapes: Mapping[tuple[int, int], int]) -> Interval:
    if results.groups:
        rates = {case: wins / tries for case, (wins, tries, _, _) in results.tallies.items() if tries}
        return mean_interval(rates, results.groups)
    counts: Counter[float] = Counter()
    for (wins, tries), cases in shapes.items():
        counts[wins / tries] += cases
    return counted_interval(counts, 0.0)
