"""Decides one gate: chooses the cases that each line reads, and adds up the lines' verdicts."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from operator import itemgetter

from touchstone_lang.decide import wording
from touchstone_lang.decide.interval_lines import Rule, check_interval
from touchstone_lang.decide.looks import Look
from touchstone_lang.decide.plain_lines import check_must_pass, check_rate, check_usage
from touchstone_lang.decide.sample import differences, rates, span
from touchstone_lang.decide.side import Side, changed_files, graded_differently
from touchstone_lang.decide.tally import Tally, in_order, shared_cases
from touchstone_lang.decide.verdicts import Check, Flip, GateResult, Verdict
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.gate import CaseIndex, Gate, GateLine, Measure

_WHOLE_RUN = Look()


def decide_gate(
    gate: Gate, candidate: Side, baseline: Side | None, distrusted: Collection[str] = (), look: Look = _WHOLE_RUN
) -> GateResult:
    """`baseline` is None when the gate has none, or when its pinned file does not exist yet."""
    if gate.pinned and baseline:
        gate = _with_lines_owed(gate, baseline)
    evidence = _Evidence(gate, candidate, baseline, distrusted, look)
    checks = tuple(evidence.check(line) for line in gate.lines)
    verdicts = [check.verdict for check in checks]
    verdict: Verdict = "fail" if "fail" in verdicts else "inconclusive" if "inconclusive" in verdicts else "pass"
    deciding = checks[verdicts.index(verdict)]
    worse, better = evidence.flips()
    return GateResult(
        name=gate.name,
        candidate=candidate.name,
        baseline=baseline.name if baseline else gate.baseline,
        verdict=verdict,
        reason="every line holds" if verdict == "pass" and len(checks) > 1 else deciding.reason,
        checks=checks,
        pinned=gate.pinned,
        worse=worse,
        better=better,
        added=evidence.added,
        vanished=tuple(case.id for case in evidence.vanished),
        stopped_after=look.units,
    )


def _with_lines_owed(gate: Gate, baseline: Side) -> Gate:
    """A set of lines also has one for each suite or tag that only the baseline still has."""
    lines = {(line.label, line.scope): line for line in gate.lines}
    sets = {((whole := line.undivided()).label, line.per): whole for line in gate.lines if line.per}
    for (_, per), whole in sets.items():
        for owed in whole.divided(per, gate.select(baseline.cases)):
            lines.setdefault((owed.label, owed.scope), owed)
    return gate.model_copy(update={"lines": tuple(lines.values())}) if sets else gate


def _named(file: str) -> str:
    return "set of files beside the spec" if file == "." else file


def _with_pinned_tags(cases: list[Case], baseline: Side) -> list[Case]:
    """Taking a tag off a case, like deleting it, counts only once the baseline is pinned again."""
    pinned = baseline.pinned_cases
    return [
        case.model_copy(update={"tags": (*case.tags, *then.tags)})
        if (then := pinned.get(case.id)) and then.tags != case.tags
        else case
        for case in cases
    ]


class _Evidence:
    def __init__(
        self, gate: Gate, candidate: Side, baseline: Side | None, distrusted: Collection[str], look: Look
    ) -> None:
        self.gate, self.candidate, self.baseline = gate, candidate, baseline
        self.distrusted, self.look = distrusted, look
        self.pinning = f"`touchstone baseline -o {gate.pinned or 'FILE'}`"
        self.advice = f" (if you meant that, pin it again with {self.pinning})" if gate.pinned else ""
        self.cases = gate.select(candidate.cases)
        if gate.pinned and baseline and any(line.scope.tag for line in gate.lines):
            self.cases = _with_pinned_tags(self.cases, baseline)
        self.ours = candidate.tallies()
        self.theirs = baseline.tallies() if baseline else {}
        self.ids = [case.id for case in self.cases]
        self.shared = shared_cases(self.ids, self.theirs) if baseline else []
        self.added: tuple[str, ...] = ()
        self.vanished: list[Case] = []
        if baseline and not len(self.shared) == len(self.ids) == len(self.theirs):
            self.added = tuple(case for case in self.ids if case not in self.theirs)
            self.vanished = gate.select([case for case in baseline.cases if case.id not in self.ours])
        self._select, self._select_vanished = CaseIndex(self.cases).select, CaseIndex(self.vanished).select
        # How many different things it tests in each way. Two margins on one difference are one thing.
        tested = {(line.compares, line.statistic, line.scope, line.measure, line.k) for line in gate.lines}
        self._families = Counter(each[:2] for each in tested)
        self.stale = set(graded_differently(candidate, baseline)) if baseline else set()
        self.groups = {case.id: case.group for case in self.vanished if case.group} | dict(candidate.results.groups)

    def check(self, line: GateLine) -> Check:
        cases = self._select(line.scope)
        if self.baseline is None and (line.compares or line.relative):
            reason = f"{self.gate.pinned} does not exist yet; pin a run with {self.pinning}"
            return Check(line, "inconclusive", reason, "baseline")
        if line.reads_usage:
            return self._usage(line, cases)
        check = self._quality(line, cases)
        blocked = sorted(self.candidate.judges(cases) & set(self.distrusted)) if self.distrusted else []
        if blocked and check.verdict == "pass":
            reason = f"it would pass, but judge {wording.listed(blocked)} did not pass its audit: {check.reason}"
            return replace(check, verdict="inconclusive", cause="audit", reason=reason)
        return check

    def flips(self) -> tuple[tuple[Flip, ...], tuple[Flip, ...]]:
        """The cases that got worse and those that got better, the largest change first."""
        measure: Measure = next((line.measure for line in self.gate.lines if line.compares), "pass_rate")
        value = cache(lambda tally: span(tally, measure)[1])
        cases = [case for case in self.shared if case not in self.stale] if self.stale else self.shared
        by_change: dict[float, list[Flip]] = {}
        for case, theirs, ours in zip(cases, in_order(cases, self.theirs), in_order(cases, self.ours), strict=True):
            if ours != theirs and (before := value(theirs)) is not None and (after := value(ours)) is not None:
                by_change.setdefault(after - before, []).append(Flip(case, before, after))
        changes = sorted((change for change in by_change if abs(change) > 1e-8), key=abs, reverse=True)
        worse = tuple(flip for change in changes if change < 0 for flip in by_change[change])
        return worse, tuple(flip for change in changes if change > 0 for flip in by_change[change])

    def _quality(self, line: GateLine, cases: list[Case]) -> Check:
        ids = self.ids if cases is self.cases else [case.id for case in cases]
        if line.compares:
            ids = shared_cases(ids, self.theirs)
            if self.stale and (stale := [case for case in ids if case in self.stale]):
                reason = f"the baseline was graded differently on {wording.listed(stale)}"
                if self.baseline and (files := changed_files(self.candidate, self.baseline)):
                    reason += f" (with another {wording.listed([_named(each) for each in files])})"
                if not self.gate.pinned:
                    advice = "run both with the same grading, or pin the first and hold a gate to it"
                    return Check(line, "inconclusive", f"{reason}, and could not be regraded; {advice}", "baseline")
                reason += ", and its answers or verdicts are not here to regrade, or were to other questions"
                advice = f"pin it again: run the baseline's prompt and model with today's grading, then {self.pinning}"
                return Check(line, "inconclusive", f"{reason}; {advice}", "baseline")
            if not ids and not (self.shared and self.gate.pinned and self._select_vanished(line.scope)):
                return Check(
                    line, "inconclusive", f"the candidate and the baseline share no case{self.advice}", "baseline"
                )
        # Dropping the cases that a candidate gets wrong, or never reaching them, must not get it through.
        owed = self.gate.pinned or not self.candidate.whole
        missing = [case.id for case in self._select_vanished(line.scope)] if owed else []
        if not ids and not missing:
            return Check(line, "inconclusive", "there is no case for it to read", "unknown")
        by_interval = line.compares or line.statistic != "mean"
        if by_interval and self.look.cases is not None:
            ids = [case for case in ids if case in self.look.cases]
        errors = self._errors(line, ids, len(missing))
        ids = ids + missing
        if line.kind == "must_pass":
            return check_must_pass(line, ids, self.ours, errors)
        if line.compares:
            sample = differences(ids, self.ours, self.theirs, self.groups, line.measure, line.k)
        else:
            sample = rates(ids, self.ours, self.groups, line.measure, line.k)
        if by_interval:
            rule = Rule.of(line, self.look, self._families[line.compares, line.statistic])
            return check_interval(rule, sample, errors, "group" if sample.units < len(ids) else "case")
        by_case = rates(ids, self.ours, {}, line.measure, line.k) if self.groups else sample
        return check_rate(line, by_case, sample.interval(), errors)

    def _usage(self, line: GateLine, cases: list[Case]) -> Check:
        theirs = None
        if line.relative and self.baseline:
            cases = line.scope.select(self.candidate.cases)  # a pinned file has these figures only by suite
            statistic = "mean" if line.statistic == "total" else line.statistic
            theirs = self.baseline.usage(line.scope.suite).get(f"{line.measure}.{statistic}")
        if not cases:
            return Check(line, "inconclusive", "there is no case for it to read", "unknown")
        ids = {case.id for case in cases}
        unrun = sum(trials for case, trials in self.candidate.unrun.items() if case in ids)
        trials = self.candidate.results.within(ids).trials
        if theirs is not None and line.statistic == "total":  # of as many trials, whatever the baseline had
            theirs *= len(trials) + unrun
        return check_usage(line, trials, unrun, theirs)

    def _errors(self, line: GateLine, ids: list[str], missing: int) -> str:
        """What the line could not read, in words; empty if there is nothing."""
        sides = [(self.candidate, self.ours)]
        if line.compares and self.baseline:
            sides.append((self.baseline, self.theirs))
        unrun = sum(side.unrun.get(case, 0) for side, _ in sides if side.unrun for case in ids)
        pinned = _errors_in(self.theirs, ids) if line.compares and self.baseline and self.baseline.plan is None else 0
        errors = sum(_errors_in(tallies, ids) for _, tallies in sides) - unrun - pinned
        mend = f" (pin it again with {self.pinning})" if self.gate.pinned else ""
        parts = [
            f"{wording.counted(errors, 'trial')} ended in an error" if errors else "",
            f"the baseline has {wording.counted(pinned, 'ungraded trial')}{mend}" if pinned else "",
            f"{wording.counted(unrun, 'trial')} did not run" if unrun else "",
            f"this run lacks {missing:,} of the baseline's cases{self.advice}" if missing else "",
        ]
        too_few = f"no case has {line.k} graded trials" if line.k > 1 else ""
        return " and ".join(filter(None, parts)) or too_few


def _errors_in(tallies: Mapping[str, Tally], ids: list[str]) -> int:
    return sum(map(itemgetter(2), in_order(ids, tallies)))
