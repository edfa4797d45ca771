"""Lines that a plain figure decides: bounds on rates, cost and latency, and cases that must pass."""

import operator
from collections.abc import Mapping
from math import inf

from touchstone_lang.decide import wording
from touchstone_lang.decide.interval import Interval
from touchstone_lang.decide.sample import Sample, average
from touchstone_lang.decide.tally import Tally, in_order
from touchstone_lang.decide.usage import QUANTILES, answered, known, statistic_of
from touchstone_lang.decide.verdicts import Check, Verdict
from touchstone_lang.plan.gate import GateLine
from touchstone_lang.results.run import TrialResult

_OPERATORS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_HOLDS = {">=": "reaches", ">": "is above", "<=": "is within", "<": "is below"}
_BREAKS = {">=": "is below", ">": "is not above", "<=": "is above", "<": "is not below"}


def check_rate(line: GateLine, sample: Sample, interval: Interval | None, errors: str) -> Check:
    """`sample` counts cases, as the reported figure does; `interval` counts groups where there are any."""
    figure = sample.figure
    if figure is None or interval is None:
        return Check(line, "inconclusive", f"nothing to decide on: {errors}", "errors", limit=line.limit)
    worst, best = average(sample.worst), average(sample.best)
    verdict = _between(line, line.limit, worst, best)
    low, high = min(interval[0], figure), max(interval[1], figure)
    noisy = low < line.limit < high
    if verdict == "inconclusive":
        reason = f"{errors}, so it could be anywhere from {wording.percent(worst)} to {wording.percent(best)}"
        return Check(line, verdict, reason, "errors", figure, (low, high), line.limit, sample.cases, None, noisy)
    reason = _compared(line, verdict, wording.percent(figure), wording.percent(line.limit))
    reason += ", though within noise" if noisy else ""
    reason += f" (95% interval {wording.percent(low)} to {wording.percent(high)}, "
    reason += f"{wording.counted(sample.cases, 'case')})"
    return Check(line, verdict, reason, None, figure, (low, high), line.limit, sample.cases, None, noisy)


def check_must_pass(line: GateLine, cases: list[str], tallies: Mapping[str, Tally], errors: str) -> Check:
    found = in_order(cases, tallies)
    failing = tuple(case for case, (passed, graded, _, _) in zip(cases, found, strict=True) if passed < graded)
    count = wording.counted(len(cases), "case")
    if failing:
        reason = f"{len(failing):,} of {count} failed a trial: {wording.listed(failing)}"
        return Check(line, "fail", reason, cases=len(cases), failing=failing)
    if any(errored for _, _, errored, _ in found):
        return Check(line, "inconclusive", f"{errors}, which could change the verdict", "errors", cases=len(cases))
    return Check(line, "pass", f"every trial of {count} passed", cases=len(cases))


def check_usage(line: GateLine, trials: list[TrialResult], unrun: int, baseline: float | None) -> Check:
    """`unrun` counts the trials that the run never reached, and `baseline` is what a relative bound multiplies."""
    answers = answered(trials)
    if not answers:
        return Check(line, "inconclusive", "nothing to decide on: no trial was answered", "errors")
    values = sorted(known(answers, line.measure))
    if not values:
        advice = "; give the model a `price`, and check that its server counts tokens" if line.measure == "cost" else ""
        return Check(line, "inconclusive", f"the {line.measure} of some trials is not known{advice}", "unknown")
    figure, cases = statistic_of(values, line.statistic), len({trial.case for trial in answers})
    show = wording.dollars if line.measure == "cost" else wording.seconds
    limit, bar = line.limit, show(line.limit)
    if line.relative:
        if baseline is None:
            reason = (
                f"the baseline's {line.measure} is not known, or was counted at another price; run and pin it again"
            )
            return Check(line, "inconclusive", reason, "unknown", figure, cases=cases)
        limit *= baseline
        bar = f"{show(limit)}, {wording.percent(line.limit)} of the baseline's"
    lost = len(trials) - len(answers)
    # A lost trial ranks last. In a sum it counts as the largest seen, or one error would block every bound on a mean.
    against = [inf if line.statistic in QUANTILES else values[-1]] * lost + [inf] * unrun
    least = statistic_of([0.0] * (lost + unrun) + values, line.statistic)
    verdict = _between(line, limit, least, statistic_of(values + against, line.statistic))
    if verdict == "inconclusive":
        reason = f"{show(figure)} so far, but {wording.counted(lost + unrun, 'trial')} with no answer could change that"
        return Check(line, verdict, reason, "errors", figure, limit=limit, cases=cases)
    return Check(line, verdict, _compared(line, verdict, show(figure), bar), None, figure, limit=limit, cases=cases)


def _between(line: GateLine, limit: float, *extremes: float) -> Verdict:
    # Rounded, so that 8 of 10 reaches 80% however the sum was ordered.
    holds = [_OPERATORS[line.operator](round(extreme, 12), round(limit, 12)) for extreme in extremes]
    return "pass" if all(holds) else "inconclusive" if any(holds) else "fail"


def _compared(line: GateLine, verdict: Verdict, figure: str, bar: str) -> str:
    return f"{figure} {(_HOLDS if verdict == 'pass' else _BREAKS)[line.operator]} {bar}"
