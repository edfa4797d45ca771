"""Marks the scores that rest on a judge which has not passed an audit."""

from collections.abc import Iterable, Iterator

from touchstone_lang.decide.audit import BEST_TO_WORST, Standing, trust_by_suite
from touchstone_lang.decide.decision import Decision
from touchstone_lang.decide.verdicts import Verdict
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.gate import CaseIndex
from touchstone_lang.plan.plan import Plan

STANDINGS: dict[Standing, str] = {
    "passed": "audit passed",
    "measured": "audit sets no bar",
    "unaudited": "unaudited",
    "incomplete": "audit incomplete",
    "failed": "audit failed",
}
TONES: dict[Standing, Verdict] = {
    "passed": "pass",
    "measured": "skipped",
    "unaudited": "inconclusive",
    "incomplete": "inconclusive",
    "failed": "fail",
}
_DOUBTS = {"unaudited": "unaudited judge", "incomplete": "judge's audit incomplete", "failed": "judge failed audit"}


class JudgeMarks:
    def __init__(self, plan: Plan, decision: Decision) -> None:
        self._plan, self._judges = plan, decision.judges
        self._standings = {each.judge: each.standing for each in decision.judges}
        self.overall = self._worst(self._standings)
        self.suites = {each.suite: _DOUBTS.get(each.standing, "") for each in trust_by_suite(decision.judges)}

    def of(self, case: Case) -> list[str]:
        """Each judge of the case, with its standing."""
        return [f"{name} ({STANDINGS[self._standing(name)]})" for name in self._plan.judges_of(case)]

    def doubt(self, case: Case) -> str:
        """Empty unless one of the case's judges is in doubt."""
        return self._worst(self._plan.judges_of(case))

    def doubt_under(self, name: str) -> str:
        """Of the judges that grade the cases which a gate reads."""
        if not self.overall:
            return ""
        plan, gate = self._plan, self._plan.gates[name]
        candidate = next(each for each in plan.candidates if each.name == gate.candidate)
        cases = CaseIndex(gate.select(plan.cases_of(candidate)))
        read = (case for line in gate.lines if not line.reads_usage for case in cases.select(line.scope))
        return self._worst({judge for case in read for judge in plan.judges_of(case)})

    def doubt_in(self, judge: str) -> str:
        return self._worst([judge])

    def named(self, suite: str) -> str:
        return f"{suite} ({doubt})" if (doubt := self.suites.get(suite)) else suite

    def cautions(self) -> Iterator[str]:
        return (
            f"Suite {each.suite} {each.summary}." for each in trust_by_suite(self._judges) if self.suites[each.suite]
        )

    def _standing(self, judge: str) -> Standing:
        return self._standings.get(judge, "unaudited")

    def _worst(self, judges: Iterable[str]) -> str:
        return _DOUBTS.get(max(map(self._standing, judges), key=BEST_TO_WORST.index, default=""), "")
