"""Which candidate to ship, in one sentence with its evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from touchstone_lang.decide import wording
from touchstone_lang.decide.frontier import frontier, known_or_worst
from touchstone_lang.decide.interval import ERROR, Z95, Counted, Interval, condensed, negated, shown_above, z_for
from touchstone_lang.decide.power import cases_needed
from touchstone_lang.decide.sample import Sample, average, differences
from touchstone_lang.decide.summary import Summary
from touchstone_lang.decide.tally import Results, shared_cases
from touchstone_lang.decide.verdicts import GateResult
from touchstone_lang.plan.gate import DEFAULT_DETECT

MARGIN = 0.05  # how much of the best pass rate a saving may cost
_CHEAPER = 0.9  # smaller differences than these are not a reason to choose
_QUICKER = 0.8
_NOTICEABLE_SECONDS = 0.05

# best: shown to pass more than every other. value: shown to be within MARGIN of the best, for less. cheapest: ahead or
# level, not DEFAULT_DETECT behind, and cheaper than all that the data cannot tell from it.
# blocked: a gate or an audit stands in the way.
Basis = Literal["best", "value", "cheapest", "unclear", "blocked"]


@dataclass(frozen=True, slots=True)
class Recommendation:
    sentence: str
    ship: str | None  # None when the data names no candidate
    basis: Basis
    contenders: tuple[Summary, ...] = ()  # the candidates and pinned baselines that took part
    frontier: tuple[str, ...] = ()
    compared: tuple[str, str] | None = None  # the difference is the first one's pass rate minus the second's
    difference: float | None = None
    interval: Interval | None = None
    cases_needed: int | None = None


class Contender(NamedTuple):
    summary: Summary
    results: Results
    pinned: bool = False

    @property
    def name(self) -> str:
        return self.summary.name


class _Choice(NamedTuple):
    basis: Basis
    ours: Contender
    theirs: Contender
    sample: Sample  # ours minus theirs


def obstacles_in(gates: Sequence[GateResult]) -> dict[str, str]:
    """By candidate, the gravest gate that it has not passed, in words that follow its name."""
    unpassed = sorted((gate for gate in gates if gate.verdict != "pass"), key=lambda gate: gate.verdict == "fail")
    return {
        gate.candidate: f"{'fails' if gate.verdict == 'fail' else 'has not passed'} gate {gate.name}"
        for gate in unpassed
    }


def recommend(
    contenders: Sequence[Contender], obstacles: Mapping[str, str], distrusted: Sequence[str] = ()
) -> Recommendation | None:
    """None when there is no choice to make. `distrusted` names the failed judges that these cases use."""
    if len(contenders) < 2:
        return None
    summaries = tuple(each.summary for each in contenders)
    graded = [each for each in contenders if each.summary.pass_rate is not None]
    if distrusted:
        found = _none(f"judge {wording.listed(distrusted)} did not pass its audit", "blocked")
    elif len(graded) < len(contenders):
        ungraded = [each.name for each in contenders if each.summary.pass_rate is None]
        found = _none(f"no trial of {wording.listed(ungraded)} was graded")
    elif not any(each.summary.passed for each in graded):
        found = _none("no candidate passed a trial")
    else:
        found = _worded(_choose(graded, obstacles), obstacles)
    return replace(found, contenders=summaries, frontier=tuple(frontier(summaries)))


def _choose(contenders: list[Contender], obstacles: Mapping[str, str]) -> _Choice:
    leader, *rivals = sorted(contenders, key=_rank)
    leads = [_Choice("unclear", leader, rival, _paired(leader, rival)) for rival in rivals]
    savers = [rival for rival in rivals if _saves(rival.summary, leader.summary) and rival.name not in obstacles]
    for saver in sorted(savers, key=_expense):
        # Any one of them could look close by chance, so they share the error.
        sample = _paired(saver, leader)
        if sample.seen and shown_above(condensed(sample.worst), -MARGIN, -1.0, z_for(ERROR / len(savers))):
            return _Choice("value", saver, leader, sample)
    # The leader has to beat every rival, which needs no correction.
    close = [lead for lead in leads if not shown_above(condensed(lead.sample.worst), 0.0, -1.0, Z95)]
    if not close:
        return leads[0]._replace(basis="best")
    for lead in close:
        ahead = lead.sample.seen and round(average(lead.sample.worst), 9) >= 0
        not_far_behind = ahead and shown_above(condensed(lead.sample.worst), -DEFAULT_DETECT, -1.0, Z95)
        if not (not_far_behind and _saves(leader.summary, lead.theirs.summary)):
            return lead
    return close[0]._replace(basis="cheapest")


def _rank(contender: Contender) -> tuple[float, float, float, float, bool]:
    """Errors count against a candidate here, so that one lucky graded trial cannot lead."""
    summary = contender.summary
    graded = 1 - summary.errors / summary.trials
    quality = [-round((figure or 0.0) * graded, 9) for figure in (summary.pass_rate, summary.score)]
    return quality[0], quality[1], *_expense(contender), not contender.pinned


def _expense(contender: Contender) -> tuple[float, float]:
    return known_or_worst(contender.summary.cost_per_trial), known_or_worst(contender.summary.latency_p50)


def _paired(ours: Contender, theirs: Contender) -> Sample:
    shared = shared_cases(list(ours.results.tallies), theirs.results.tallies)
    return differences(shared, ours.results.tallies, theirs.results.tallies, ours.results.groups)


def _saves(ours: Summary, theirs: Summary) -> bool:
    """Clearly cheaper, or known to cost no more and clearly quicker."""
    if ours.cost_per_trial is None or theirs.cost_per_trial is None:
        return False
    if ours.cost_per_trial < _CHEAPER * theirs.cost_per_trial:
        return True
    return ours.cost_per_trial <= theirs.cost_per_trial and _quicker(ours, theirs)


def _quicker(ours: Summary, theirs: Summary) -> bool:
    if ours.latency_p50 is None or theirs.latency_p50 is None:
        return False
    return ours.latency_p50 < min(_QUICKER * theirs.latency_p50, theirs.latency_p50 - _NOTICEABLE_SECONDS)


def _worded(choice: _Choice, obstacles: Mapping[str, str]) -> Recommendation:
    basis, ours, theirs, sample = choice
    difference, interval = sample.figure, sample.interval()
    if difference is None or interval is None:
        return _none(f"{ours.name} and {theirs.name} share no graded case")
    rates = " against ".join(wording.percent(each.summary.pass_rate or 0.0) for each in (ours, theirs))
    grouped = "counting each group of cases once, " * bool(ours.results.groups)
    has_errors = sample.worst is not sample.seen
    evidence = f"({rates}; {'where both were graded, ' * has_errors}{grouped}{wording.change(difference, interval)})"
    ship, needed = None, None
    if basis == "unclear":
        needed = cases_needed(sample.seen, _told_apart) if not has_errors else None
        sentence = _unclear(choice, evidence, needed)
    else:
        claim = {
            "best": f"it passes more than {theirs.name}, the next best",
            "value": f"it is within {wording.points(MARGIN)} of {theirs.name}, the best",
            "cheapest": f"the data cannot tell its pass rate from that of {theirs.name}",
        }[basis]
        reason = f"{claim} {evidence}{_trade('it', ours.summary, theirs.summary)}"
        if ours.name in obstacles:
            basis, sentence = "blocked", f"{ours.name} {obstacles[ours.name]}, or it would be the choice: {reason}."
        else:
            ship, sentence = ours.name, f"{'Keep' if ours.pinned else 'Ship'} {ours.name}: {reason}."
    return Recommendation(sentence, ship, basis, (), (), (ours.name, theirs.name), difference, interval, needed)


def _unclear(choice: _Choice, evidence: str, needed: int | None) -> str:
    ours, theirs = choice.ours, choice.theirs
    if choice.sample.worst is not choice.sample.seen:
        errors = wording.counted(ours.summary.errors + theirs.summary.errors, "error")
        opening = f"With {errors}, the data cannot tell"
    else:
        opening = "The data cannot tell"
    trade = _trade(theirs.name, theirs.summary, ours.summary)
    unit = "group" if ours.results.groups else "case"
    more = f"; about {wording.counted(needed, unit)} would settle it" if needed else ""
    return f"{opening} {ours.name} and {theirs.name} apart {evidence}{trade}{more}."


def _told_apart(values: Counted) -> bool:
    return shown_above(values, 0.0, -1.0, Z95) or shown_above(negated(values), 0.0, -1.0, Z95)


def _trade(subject: str, ours: Summary, theirs: Summary) -> str:
    """What choosing `ours` saves and gives up."""
    parts = []
    if _has_partial_credit(ours, theirs) and (theirs.score or 0.0) - (ours.score or 0.0) > MARGIN:
        parts.append(
            f"scores less ({wording.percent(ours.score or 0.0)} against {wording.percent(theirs.score or 0.0)})"
        )
    cost, other = ours.cost_per_trial, theirs.cost_per_trial
    if cost is not None and other is not None:
        if cost < _CHEAPER * other or other < _CHEAPER * cost:
            amounts = f"{wording.dollars(cost * 1000)} against {wording.dollars(other * 1000)} per 1,000 trials"
            parts.append(f"costs {_ratio(cost, other)} ({amounts})")
    elif cost is not None or other is not None:
        parts.append(
            "has an unknown cost" if cost is None else f"costs {wording.dollars(cost * 1000)} per 1,000 trials"
        )
    if ours.latency_p50 is not None and theirs.latency_p50 is not None:
        times = f"{wording.seconds(ours.latency_p50)} against {wording.seconds(theirs.latency_p50)}"
        if _quicker(ours, theirs) or _quicker(theirs, ours):
            parts.append(f"is {'quicker' if _quicker(ours, theirs) else 'slower'} ({times})")
    return f"; {subject} {' and '.join(parts)}" if parts else ""


def _has_partial_credit(*summaries: Summary) -> bool:
    return any(abs((each.score or 0.0) - (each.pass_rate or 0.0)) > 1e-9 for each in summaries)


def _ratio(cost: float, other: float) -> str:
    if cost < other:
        return f"{min(round(100 - 100 * cost / other), 99)}% less" if cost else "nothing"
    if not other:
        return "more"
    return f"{cost / other:,.1f} times as much" if cost >= 2 * other else f"{100 * cost / other - 100:.0f}% more"


def _none(reason: str, basis: Basis = "unclear") -> Recommendation:
    return Recommendation(f"No recommendation: {reason}.", None, basis)
