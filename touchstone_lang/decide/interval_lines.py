"""Lines that an interval decides: `no_regression`, `no_worse`, and bounds on `.low` and `.high`."""

from dataclasses import dataclass

from touchstone_lang.decide import wording
from touchstone_lang.decide.interval import Counted, condensed, negated, shown_above, z_for
from touchstone_lang.decide.looks import Look
from touchstone_lang.decide.power import cases_needed
from touchstone_lang.decide.sample import Sample
from touchstone_lang.decide.verdicts import Cause, Check, Verdict
from touchstone_lang.plan.gate import GateLine


@dataclass(frozen=True, slots=True)
class Rule:
    """The claims that one line makes, each at its own critical value.

    A gate passes only if every line does, so a false pass needs no correction however many lines there are. It fails
    if any line does, so the chance of a false failure is divided among its `family` of comparisons.
    """

    line: GateLine
    z: float
    z_fail: float
    early: bool

    @classmethod
    def of(cls, line: GateLine, look: Look, family: int) -> "Rule":
        return cls(line, z_for(look.error), z_for(look.error / family), look.cases is not None)

    def verdict(self, worst: Counted, best: Counted) -> Verdict:
        if self.line.statistic == "high":
            worst, best = best, worst
        return "fail" if self.fails(best) else "pass" if self.passes(worst) else "inconclusive"

    def passes(self, values: Counted) -> bool:
        line = self.line
        if line.kind == "no_regression":
            # It is there to find drops smaller than `detect` too, so it passes only once it has seen every case.
            return not (self.early or self.dropped(values)) and shown_above(values, -line.limit, -1.0, self.z)
        if line.kind == "no_worse":
            return shown_above(values, -line.limit, -1.0, self.z)
        if line.statistic == "high":
            return _shown_below(values, line.limit, self.z)
        return line.limit <= 0 or shown_above(values, line.limit, 0.0, self.z)

    def fails(self, values: Counted) -> bool:
        line = self.line
        if line.statistic == "high":
            return shown_above(values, line.limit, 0.0, self.z_fail)
        bar = {"no_regression": 0.0, "no_worse": -line.limit}.get(line.kind, line.limit)
        return _shown_below(values, bar, self.z_fail)

    def dropped(self, values: Counted) -> bool:
        """Uncorrected, so that adding lines to a gate can never turn a failure into a pass."""
        return _shown_below(values, 0.0, self.z)


def check_interval(rule: Rule, sample: Sample, errors: str, unit: str) -> Check:
    """`errors` describes what could not be graded, and `unit` is "case" or "group"."""
    line, figure, interval = rule.line, sample.figure, sample.interval()
    limit = -line.limit if line.compares else line.limit
    if figure is None or interval is None:
        return Check(line, "inconclusive", f"nothing to decide on: {errors}", "errors", limit=limit)
    worst, seen, best = condensed(sample.worst), condensed(sample.seen), condensed(sample.best)
    verdict = rule.verdict(worst, best)
    cause: Cause | None = None
    needed = None
    if verdict != "inconclusive":
        finding = _finding(line, verdict)
    elif errors and any(rule.verdict(each, each) != "inconclusive" for each in (worst, seen, best)):
        cause, finding = "errors", f"{errors}, which could change the verdict"
    elif rule.early:
        cause, finding = "errors", "not decided when the run stopped"
    else:
        needed = cases_needed(sample.seen, lambda values: rule.verdict(values, values) != "inconclusive")
        more = f"about {wording.counted(needed, unit)} like these would" if needed else "more cases would not"
        cause, finding = "noise", f"{_doubt(rule, seen)}; {more} decide it"
    figures = wording.change(figure, interval) if line.compares else wording.rate(figure, interval)
    reason = f"{finding} ({figures}, {wording.counted(int(sum(sample.seen.values())), unit)})"
    return Check(line, verdict, reason, cause, figure, interval, limit, sample.cases, needed)


def _shown_below(values: Counted, bar: float, z: float) -> bool:
    return shown_above(negated(values), -bar, -1.0, z)


def _finding(line: GateLine, verdict: Verdict) -> str:
    size = wording.points(line.limit)
    if not line.compares:
        above = (verdict == "pass") == (line.statistic == "low")
        return f"shown to be {'above' if above else 'below'} {wording.percent(line.limit)}"
    if verdict == "fail":
        by_more = line.kind == "no_worse" and line.limit
        return f"worse than the baseline by more than {size}" if by_more else "worse than the baseline"
    if line.kind == "no_regression":
        return f"no drop is shown, and one of {size} is ruled out"
    return f"a drop of {size} is ruled out" if line.limit else "better than the baseline"


def _doubt(rule: Rule, seen: Counted) -> str:
    line = rule.line
    if not line.compares:
        return f"too close to {wording.percent(line.limit)} to tell"
    if line.kind == "no_regression" and rule.dropped(seen):
        return "it looks worse, but one of this gate's comparisons could by chance"
    return f"a drop of {wording.points(line.limit)} is not ruled out" if line.limit else "not shown to be better"
