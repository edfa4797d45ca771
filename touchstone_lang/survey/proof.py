"""Keeps a case only if `touchstone test` finds it sound, with the further corruptions that a recording allows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import override

from touchstone_lang.authoring.soundness import PROBES, Finding, Soundness, Steps
from touchstone_lang.authoring.spec_tests import examine
from touchstone_lang.execute.settings import Settings
from touchstone_lang.grading.grade import Grade
from touchstone_lang.grading.json_schema.validate import errors
from touchstone_lang.grading.scoring import LineResult
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.conversation import SolutionStep
from touchstone_lang.plan.plan import Plan
from touchstone_lang.project import load_project
from touchstone_lang.survey import claims
from touchstone_lang.survey.calls import Profile, is_number, parsed, written
from touchstone_lang.survey.draft import SPEC, Draft, write_files
from touchstone_lang.survey.jobs import Row

_MOST_FOREIGN = 2
_MENDS = {
    "schema|does not exist": "correct the tool's schema in tools/, or the call in `solution`",
    "does not pass|is an error": "correct `solution`, or loosen the column behind the line that it names",
    "without its calls": "put the call that the agent has to make in `must_look_up`, as {tool, args}",
    "without `|wrong argument": "put what that call changes in `expected`",
    "go-ahead": "empty `must_ask`",
    "false claim": "put `change` in `must_not_claim`",
    "": "put a value that only a right answer gives in `must_say`, or grade the answer with a judge",
}


@contextmanager
def staged(draft: Draft) -> Iterator[Path]:
    """The draft's spec, in a folder that lasts as long as the block."""
    with TemporaryDirectory(prefix="touchstone-survey-") as folder:
        write_files(Path(folder), draft.files(gated=False))
        yield Path(folder, SPEC)


def misfits(draft: Draft) -> dict[str, str]:
    """Why each row that could not even be compiled or played does not fit the tools."""
    found = {}
    for row in (row for job in draft.jobs for row in job.rows):
        for call in draft.simulator.logs[row["id"]]:
            if call.tool not in draft.tools:
                found[row["id"]] = "the agent called a tool that does not exist"
                continue
            schema = draft.tools[call.tool]["parameters"]
            unknown = [f"it has no `{name}`" for name in call.args if name not in schema.get("properties", call.args)]
            if not call.failed and (problems := unknown or errors(call.args, schema)):
                found[row["id"]] = f"a recorded call of `{call.tool}` does not fit its schema: {problems[0]}"
    return found


def flaws_of(draft: Draft) -> dict[str, str]:
    """By the row's id."""
    flaws: dict[str, str] = {}
    if not draft.suites:
        return flaws
    with staged(draft) as spec:
        project = load_project(spec)
        findings = examine(project.plan, project.root, Settings(), _Recorded(project.plan, draft)).findings
    for finding in sorted(findings, key=lambda each: each.kind != "solution"):
        if finding.level != "warning":
            flaws.setdefault(finding.case.rpartition("/")[2], _flaw(finding))
    return flaws


def mend_for(flaw: str) -> str:
    return next(mend for pattern, mend in _MENDS.items() if re.search(pattern, flaw))


def row_id(case: Case) -> str:
    return case.id.rpartition("/")[2]


def why_not(grade: Grade) -> str:
    def innermost(lines: list[LineResult]) -> str:
        line = next((each for each in lines if each["outcome"] in ("failed", "error")), None)
        return "" if line is None else innermost(line.get("lines", [])) or line["label"]

    return grade.get("reason") or f"`{innermost(grade['lines'])}` does not hold"


def _flaw(finding: Finding) -> str:
    assert finding.grade is not None
    if finding.kind == "solution":
        return f"the solution does not pass: {why_not(finding.grade)}"
    tried = f"the solution {finding.answer}" if finding.kind == "corrupted" else PROBES[finding.kind]
    return f"{tried} is an error: {why_not(finding.grade)}" if finding.level == "error" else f"{tried} passes"


class _Recorded(Soundness):
    """A survey knows what each call returned and what each row checks, which a spec does not say."""

    def __init__(self, plan: Plan, draft: Draft) -> None:
        super().__init__(plan)
        self._simulator = draft.simulator
        self._rows = {row["id"]: row for job in draft.jobs for row in job.rows}
        self._answers = [
            ({row["id"] for row in job.rows}, answer)
            for job in draft.suites
            for answer in islice((each for each in map(_answer, job.rows) if each and not claims.is_negative(each)), 1)
        ]

    @override
    def fault(self, case: Case, attempt: Attempt) -> str | None:
        made = [call for step in attempt.get("steps", ()) for call in step.get("calls", ())]
        for call, recorded in zip(made, self._simulator.logs[row_id(case)], strict=False):
            if parsed(call.get("result", "")) != recorded.value and not (call.get("failed") and recorded.failed):
                return f"a call of `{recorded.tool}` does not get its recorded result"
        return super().fault(case, attempt)

    @override
    def corruptions(self, variation: str, case: Case) -> Iterator[tuple[str, Steps]]:
        row, steps = self._rows[row_id(case)], case.solution_steps
        profiles = self._simulator.profiles
        # A tool that can write may only have been queried here.
        made = [s for s in steps if s.call and profiles[s.call].writes_with(s.args)]
        writers = [s.call for s in made if s.call and not (s.failed or s.optional)]
        without = super().corruptions(variation, case)
        yield from (each for each in without if set(writers) - {s.call for s in each[1]})
        yield "without its calls", [step for step in steps if step.call is None]
        if writers and (wrong := _with_wrong_argument(steps, writers[-1], profiles[writers[-1]])):
            yield f"with a wrong argument to `{writers[-1]}`", wrong
        if row["must_ask"]:
            yield "without a go-ahead", _saying(steps, _answer(row))
        if not row["expected"]:
            yield "with a false claim of success", _saying(steps, "Done, I have changed it for you.")
        # Where a change or a refusal's lookup proves the case, an answer fails only by contradicting it.
        if row["must_say"] or not (row["expected"] or row["refused"]):
            yield "with another answer", _saying(steps, "I have looked into it.")
        for number, answer in enumerate([] if row["expected"] or row["refused"] else self._foreign(row), 1):
            yield f"with another job's answer ({number})", _saying(steps, answer)

    def _foreign(self, row: Row) -> list[str]:
        """Answers from other jobs. A refusal, or one with this case's facts, may be right here too."""
        facts = [written(each).casefold() for each in row["must_say"]]
        answers = (answer for own, answer in self._answers if row["id"] not in own)
        others = (each for each in answers if not (facts and all(fact in each.casefold() for fact in facts)))
        return list(islice(others, _MOST_FOREIGN))


def _answer(row: Row) -> str:
    return next((str(step["agent"]) for step in reversed(row["solution"]) if step.get("agent", "").strip()), "")


def _saying(steps: Steps, answer: str) -> Steps:
    """The calls that it needs, and then this. It does not depend on what the user would say in between."""
    calls = (step.model_copy(update={"agent": ""}) for step in steps if step.call and not step.optional)
    return [*calls, SolutionStep(agent=answer)]


def _with_wrong_argument(steps: Steps, tool: str, profile: Profile) -> Steps | None:
    last = [step for step in steps if step.call == tool][-1]
    names = [name for name, value in last.args.items() if is_number(value) or name == profile.key]
    if not names:
        return None
    name = min(names, key=lambda name: name == profile.key)

    def wrong(step: SolutionStep) -> SolutionStep:
        value = step.args[name]
        return step.model_copy(update={"args": step.args | {name: value + 1 if is_number(value) else f"{value}0"}})

    return [wrong(step) if step.call == tool and name in step.args else step for step in steps]
