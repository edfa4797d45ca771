"""How far each judge can be trusted, as reports say it."""

from collections.abc import Iterator
from typing import NamedTuple

from touchstone_lang.decide.decision import Decision
from touchstone_lang.decide.verdicts import Verdict
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Plan


class JudgeStanding(NamedTuple):
    name: str
    standing: str
    tone: Verdict
    sentence: str


def judges_of(plan: Plan, decision: Decision) -> list[JudgeStanding]:
    return []


def audit_checks(decision: Decision) -> list[tuple[str, Verdict, str]]:
    return []


class JudgeMarks:
    def __init__(self, plan: Plan, decision: Decision) -> None:
        self.suites: dict[str, str] = {}
        self.overall = ""

    def of(self, case: Case) -> list[str]:
        return []

    def doubt(self, case: Case) -> str:
        return ""

    def named(self, suite: str) -> str:
        return suite

    def cautions(self) -> Iterator[str]:
        yield from ()
