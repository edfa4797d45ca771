"""Runs a spec's `test` blocks and the soundness checks of its cases."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import cast

from touchstone_lang.authoring.marking import Marking, Paper
from touchstone_lang.authoring.soundness import Finding, Soundness
from touchstone_lang.errors import UserError
from touchstone_lang.execute.settings import Settings
from touchstone_lang.grading.grade import Grade, Outcome
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.conversation import Conversation, State
from touchstone_lang.plan.plan import Plan, Variation
from touchstone_lang.plan.spec_test import Expectation, SpecTest
from touchstone_lang.results.run import Calls

_TESTS = "test"  # the variation that holds the environments of `test` blocks; a real one's name has a colon


@dataclass
class Expected:
    """One `expect` line, and what its grader made of the answer."""

    test: SpecTest
    expectation: Expectation
    grade: Grade | None = None

    @property
    def outcome(self) -> Outcome:
        """An error is never taken for the failure that `expect not` asks for."""
        if self.grade is None or self.grade["outcome"] == "error":
            return "error"
        return "passed" if (self.grade["outcome"] == "passed") == self.expectation.passes else "failed"


@dataclass(frozen=True)
class Examination:
    expected: list[Expected]
    cases: int
    findings: list[Finding]
    calls: Calls
    halt: Exception | None

    def exit_code(self, strict: bool = False) -> int:
        outcomes = {each.outcome for each in self.expected}
        levels = {each.level for each in self.findings}
        if isinstance(self.halt, UserError):
            return 2
        if "failed" in outcomes or "unsound" in levels or (strict and "warning" in levels):
            return 1
        return 4 if "error" in outcomes or "error" in levels else 0


def examine(plan: Plan, root: Path, settings: Settings, soundness: Soundness | None = None) -> Examination:
    """With `settings.only`, just the cases that it selects are checked, and no `test` block."""
    tests = () if settings.only else plan.tests.values()
    expected = [Expected(test, expectation) for test in tests for expectation in test.expectations]
    environments = {test.name: test.environment for test in tests if test.environment}
    variations = plan.variations | {_TESTS: Variation(name=_TESTS, cases=[], environments=environments)}
    soundness = soundness or Soundness(plan, settings.only)
    gradings = soundness.gradings | {f"expect {n}": each.expectation.grading for n, each in enumerate(expected)}
    marking = Marking(plan.model_copy(update={"variations": variations, "gradings": gradings}), root, settings)
    marking.mark(chain(_papers(expected), soundness.papers()))
    return Examination(expected, soundness.cases, soundness.findings(), marking.calls, marking.halt)


def _papers(expected: list[Expected]) -> Iterator[Paper]:
    for number, each in enumerate(expected):
        test = each.test
        case = Case(
            id=test.name,
            suite="test",
            messages=test.messages,
            grading=f"expect {number}",
            environment=test.name if test.environment else None,
            conversation=None if test.state is None else Conversation(state=State(value=test.state)),
        )
        attempt, on_grade = cast(Attempt, test.attempt), partial(setattr, each, "grade")
        yield Paper(case, attempt, on_grade, _TESTS, test.script)
