"""Decides one gate: chooses the cases that each line reads, and adds up the lines' verdicts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter

from touchstone_lang.decide import wording
from touchstone_lang.decide.interval_lines import Rule, check_interval
from touchstone_lang.decide.looks import Look
from touchstone_lang.decide.plain_lines import check_must_pass, check_rate, check_usage
from touchstone_lang.decide.sample import differences, rates, span
from touchstone_lang.decide.side import Side, graded_differently
from touchstone_lang.decide.tally import Tally
from touchstone_lang.decide.verdicts import Check, Flip, GateResult, Verdict
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.gate import Gate, GateLine, Measure

_WHOLE_RUN = Look()
_PIN_AGAIN = "pin it again with `touchstone baseline`"


def decide_gate(
    gate: Gate, candidate: Side, baseline: Side | None, distrusted: Collection[str] = (), look: Look = _WHOLE_RUN
) -> GateResult:
    """`baseline` is None when the gate has none, or when its pinned file does not exist yet."""
    evidence = _Evidence(gate, candidate, baseline, distrusted, look)
    checks = tuple(evidence.check(line) for line in gate.lines)
    verdicts = [check.verdict for check in checks]
    verdict: Verdict = "fail" if "fail" in verdicts else "inconclusive" if "inconclusive" in verdicts else "pass"
    deciding = checks[verdicts.index(verdict)]
    flips = evidence.flips()
    return GateResult(
        name=gate.name,
        candidate=candidate.name,
        baseline=baseline.name if baseline else gate.baseline,
        verdict=verdict,
        reason="every line holds" if verdict == "pass" and len(checks) > 1 else deciding.reason,
        checks=checks,
        pinned=gate.pinned,
        worse=tuple(flip for flip in flips if flip.candidate < flip.baseline),
        better=tuple(flip for flip in flips if flip.candidate > flip.baseline),
        added=tuple(case.id for case in evidence.cases if baseline and case.id not in evidence.theirs),
        vanished=tuple(case.id for case in evidence.vanished),
        stopped_after=look.units,
    )


class _Evidence:
    def __init__(
        self, gate: Gate, candidate: Side, baseline: Side | None, distrusted: Collection[str], look: Look
    ) -> None:
        self.gate, self.candidate, self.baseline = gate, candidate, baseline
        self.distrusted, self.look = distrusted, look
        self.cases = gate.select(candidate.cases)
        self.ours = candidate.tallies()
        self.theirs = baseline.tallies() if baseline else {}
        self.vanished = gate.select([case for case in baseline.cases if case.id not in self.ours]) if baseline else []
        self.stale = set(graded_differently(candidate, baseline)) if baseline else set()
        self.groups = {case.id: case.group for case in self.vanished if case.group} | dict(candidate.results.groups)

    def check(self, line: GateLine) -> Check:
        cases = line.scope.select(self.cases)
        if self.baseline is None and (line.compares or line.relative):
            reason = f"{self.gate.pinned} does not exist yet; pin a run with `touchstone baseline`"
            return Check(line, "inconclusive", reason, "baseline")
        if line.reads_usage:
            return self._usage(line, cases)
        check = self._quality(line, cases)
        blocked = sorted(self.candidate.judges(cases) & set(self.distrusted)) if self.distrusted else []
        if blocked and check.verdict == "pass":
            reason = f"it would pass, but judge {wording.listed(blocked)} failed its audit: {check.reason}"
            return replace(check, verdict="inconclusive", cause="audit", reason=reason)
        return check

    def flips(self) -> list[Flip]:
        measure: Measure = next((line.measure for line in self.gate.lines if line.compares), "pass_rate")
        ours, theirs = self.ours, self.theirs
        changed = [case.id for case in self.cases if case.id in theirs and ours[case.id] != theirs[case.id]]
        values = {tally: span(tally, measure)[1] for tally in {side[id] for id in changed for side in (ours, theirs)}}
        flips = []
        for case in changed:
            before, after = values[theirs[case]], values[ours[case]]
            if before is not None and after is not None and abs(after - before) > 1e-8 and case not in self.stale:
                flips.append(Flip(case, before, after))
        return sorted(flips, key=lambda flip: -abs(flip.candidate - flip.baseline))

    def _quality(self, line: GateLine, cases: list[Case]) -> Check:
        ids = [case.id for case in cases]
        if line.compares:
            ids = [case for case in ids if case in self.theirs]
            if stale := [case for case in ids if case in self.stale]:
                reason = f"the baseline was graded differently on {wording.listed(stale)}, and its answers are not here"
                return Check(line, "inconclusive", f"{reason} to regrade; {_PIN_AGAIN}", "baseline")
            if not ids:
                return Check(line, "inconclusive", "the candidate and the baseline share no case", "baseline")
        # Dropping the cases that a candidate gets wrong, or never reaching them, must not get it through.
        owed = self.gate.pinned or not self.candidate.whole
        missing = [case.id for case in line.scope.select(self.vanished)] if owed else []
        if not ids and not missing:
            return Check(line, "inconclusive", "there is no case for it to read", "unknown")
        by_interval = line.compares or line.statistic != "mean"
        if by_interval and self.look.cases is not None:
            ids = [case for case in ids if case in self.look.cases]
        errors = self._errors(line, ids, len(missing))
        ids += missing
        if line.kind == "must_pass":
            return check_must_pass(line, ids, self.ours, errors)
        if line.compares:
            sample = differences(ids, self.ours, self.theirs, self.groups, line.measure, line.k)
        else:
            sample = rates(ids, self.ours, self.groups, line.measure, line.k)
        if by_interval:
            rule = Rule.of(line, self.look, self._family(line))
            return check_interval(rule, sample, errors, "group" if sample.units < len(ids) else "case")
        by_case = rates(ids, self.ours, {}, line.measure, line.k) if self.groups else sample
        return check_rate(line, by_case, sample.interval(), errors)

    def _usage(self, line: GateLine, cases: list[Case]) -> Check:
        theirs = None
        if line.relative and self.baseline:
            cases = line.scope.select(self.candidate.cases)  # a pinned file has these figures only by suite
            theirs = self.baseline.usage(line.scope.suite).get(f"{line.measure}.{line.statistic}")
        if not cases:
            return Check(line, "inconclusive", "there is no case for it to read", "unknown")
        ids = {case.id for case in cases}
        unrun = sum(trials for case, trials in self.candidate.unrun.items() if case in ids)
        return check_usage(line, self.candidate.results.within(ids).trials, unrun, theirs)

    def _family(self, line: GateLine) -> int:
        """How many different things the gate tests as this line does. Two margins on one difference are one thing."""
        alike = [
            other for other in self.gate.lines if (other.compares, other.statistic) == (line.compares, line.statistic)
        ]
        return len({(other.scope, other.measure, other.k) for other in alike})

    def _errors(self, line: GateLine, ids: Sequence[str], missing: int) -> str:
        """What the line could not read, in words; empty if there is nothing."""
        sides = [(self.candidate, self.ours)]
        if line.compares and self.baseline:
            sides.append((self.baseline, self.theirs))
        unrun = sum(side.unrun.get(case, 0) for side, _ in sides if side.unrun for case in ids)
        errors = sum(_errors_in(tallies, ids) for _, tallies in sides) - unrun
        advice = f" (if you meant that, {_PIN_AGAIN})" if self.gate.pinned else ""
        parts = [
            f"{wording.counted(errors, 'trial')} ended in an error" if errors else "",
            f"{wording.counted(unrun, 'trial')} did not run" if unrun else "",
            f"this run lacks {missing:,} of the baseline's cases{advice}" if missing else "",
        ]
        too_few = f"no case has {line.k} graded trials" if line.k > 1 else ""
        return " and ".join(filter(None, parts)) or too_few


def _errors_in(tallies: Mapping[str, Tally], ids: Sequence[str]) -> int:
    return sum(map(itemgetter(2), map(tallies.__getitem__, ids)))
