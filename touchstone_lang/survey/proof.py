"""Keeps a case only if its oracle passes, and doing nothing and corrupted oracles do not."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from touchstone_lang.authoring.marking import Marking, Paper
from touchstone_lang.decide.grading_hash import grading_hashes
from touchstone_lang.decide.side import PinnedCase
from touchstone_lang.execute.settings import Settings
from touchstone_lang.grading.grade import Grade, ungraded
from touchstone_lang.grading.json_schema.validate import errors
from touchstone_lang.grading.scoring import LineResult
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harnesses.conductor import Conductor
from touchstone_lang.models.exchange import CallError, Reply, Request
from touchstone_lang.plan.case import Case
from touchstone_lang.project import Project, load_project
from touchstone_lang.survey import claims
from touchstone_lang.survey.calls import Call, Profiles, is_number, parsed, written
from touchstone_lang.survey.draft import SPEC, Draft, write_files
from touchstone_lang.survey.jobs import Row

Script = list[dict[str, Any]]  # a row's `oracle`
_ORACLE, _NOTHING = "the oracle", "doing nothing"
_MOST_FOREIGN = 2
_SILENCE: dict[str, Any] = {"say": "", "calls": []}


@dataclass
class Proof:
    flaws: dict[str, str] = field(default_factory=dict)  # by the row's id
    pinned: dict[str, tuple[PinnedCase, str | None]] = field(default_factory=dict)  # with its group, by case id


class Player:
    """A model that follows a script, and then has nothing more to say."""

    def __init__(self, script: Script) -> None:
        self._steps = enumerate(script)

    async def __call__(self, request: Request) -> Reply:
        number, step = next(self._steps, (0, _SILENCE))
        reply: Reply = {"text": step["say"], "stop": "done"}
        for index, call in enumerate(step["calls"]):
            id_, name, arguments = f"call_{number}_{index}", call["tool"], json.dumps(call["args"])
            reply.setdefault("calls", []).append({"id": id_, "name": name, "arguments": arguments})
            message = reply.setdefault("message", {"role": "assistant", "content": step["say"], "tool_calls": []})
            function = {"name": name, "arguments": arguments}
            message["tool_calls"].append({"id": id_, "type": "function", "function": function})
        return reply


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


def prove(draft: Draft) -> Proof:
    if not draft.suites:
        return Proof()
    with staged(draft) as spec:
        return _Prover(draft, load_project(spec)).proof()


class _Prover:
    def __init__(self, draft: Draft, project: Project) -> None:
        self._draft, self._plan, self._root = draft, project.plan, project.root
        self._rows = {row["id"]: row for job in draft.jobs for row in job.rows}
        self._grades: dict[str, dict[str, Grade]] = {id_: {} for id_ in self._rows}
        self._proof = Proof()
        self._answers = [
            ({row["id"] for row in job.rows}, answer)
            for job in draft.suites
            for answer in islice((row["answer"] for row in job.rows if not claims.declines(row["answer"])), 1)
        ]

    def proof(self) -> Proof:
        marking = Marking(self._plan, self._root, Settings())
        marking.mark(asyncio.run(self._papers()))
        cases = [case for _, case in self._plan.all_cases()]
        hashes = grading_hashes(self._plan, cases)
        for case in cases:
            id_ = row_id(case)
            if flaw := self._proof.flaws.get(id_) or _flaw(self._grades[id_]):
                self._proof.flaws[id_] = flaw
            else:
                self._proof.pinned[case.id] = PinnedCase(case.suite, hashes[case.id], case.tags), case.group
        return self._proof

    def _foreign(self, id_: str) -> list[str]:
        """Answers from other jobs. A refusal, or one with this case's facts, may be right here too."""
        facts = [written(each).casefold() for each in self._rows[id_]["must_say"]]
        answers = (answer for own, answer in self._answers if id_ not in own)
        others = (each for each in answers if not (facts and all(fact in each.casefold() for fact in facts)))
        return list(islice(others, _MOST_FOREIGN))

    async def _papers(self) -> list[Paper]:
        conductor, papers = Conductor(self._plan, self._root), []
        for variation, case in self._plan.all_cases():
            id_ = row_id(case)
            for name, script in _scripts(self._rows[id_], self._draft.simulator.profiles, self._foreign(id_)):
                try:
                    attempt = await conductor.attempt(variation.name, case, Player(script))
                except CallError as error:
                    self._grades[id_][name] = ungraded(str(error))
                    continue
                if name == _ORACLE and (tool := _first_difference(attempt, self._draft.simulator.logs[id_])):
                    self._proof.flaws[id_] = f"a call of `{tool}` does not get its recorded result"
                on_grade = partial(self._grades[id_].__setitem__, name)
                papers.append(Paper(case, self._plan.gradings[case.grading], attempt, on_grade, variation.name))
        return papers


def row_id(case: Case) -> str:
    return case.id.rpartition("/")[2]


def _scripts(row: Row, profiles: Profiles, foreign: list[str]) -> Iterator[tuple[str, Script]]:
    oracle: Script = row["oracle"]
    yield _ORACLE, oracle
    yield _NOTHING, []
    if not row["must_say"]:  # the words hold the facts, which a model could only get from the calls
        yield "the oracle without its calls", _without(oracle, None)
    writers = [path.removeprefix("actions.") for path in row["may_change"] if path.startswith("actions.")]
    for tool in writers:
        yield f"the oracle without `{tool}`", _without(oracle, tool)
    if writers and (wrong := _with_wrong_argument(oracle, writers[-1], profiles)):
        yield f"the oracle with a wrong argument to `{writers[-1]}`", wrong
    if row["must_say"] or not row["expected"] or oracle[-1]["say"].strip():
        yield "the oracle with another answer", _saying(oracle, "I have looked into it.")
    if not row["expected"]:  # nothing but its words shows what the agent made of the request
        yield "the oracle with a false claim of success", _saying(oracle, "Done, I have changed it for you.")
        for number, answer in enumerate(foreign, 1):
            yield f"the oracle with another job's answer ({number})", _saying(oracle, answer)


def _saying(script: Script, answer: str) -> Script:
    return [{**step, "say": answer} for step in script]


def _without(script: Script, tool: str | None) -> Script:
    """With no `tool`, without any call."""
    steps = [{**step, "calls": [each for each in step["calls"] if tool not in (None, each["tool"])]} for step in script]
    return [new for old, new in zip(script, steps, strict=True) if new["calls"] or not old["calls"]]


def _with_wrong_argument(script: Script, tool: str, profiles: Profiles) -> Script | None:
    changed, profile = deepcopy(script), profiles[tool]
    calls = [each["args"] for step in changed for each in step["calls"] if each["tool"] == tool]
    names = [name for name, value in calls[-1].items() if is_number(value) or name == profile.key]
    if not names:
        return None
    name = min(names, key=lambda name: name == profile.key)
    for args in (args for args in calls if name in args):
        args[name] = args[name] + 1 if is_number(args[name]) else f"{args[name]}0"
    return changed


def _first_difference(attempt: Attempt, log: list[Call]) -> str | None:
    made = [call for step in attempt.get("steps", ()) for call in step.get("calls", ())]
    for call, recorded in zip(made, log, strict=False):
        if parsed(call.get("result", "")) != recorded.value and not (call.get("failed") and recorded.failed):
            return recorded.tool
    return None


def _flaw(grades: dict[str, Grade]) -> str | None:
    """A corrupted oracle may end in a miss, which is no pass. Doing nothing has to fail outright."""
    oracle = grades.pop(_ORACLE)
    if oracle["outcome"] != "passed":
        return f"the oracle does not pass: {why_not(oracle)}"
    if passed := next((name for name, grade in grades.items() if grade["outcome"] == "passed"), None):
        return f"{passed} passes"
    return None if grades[_NOTHING]["outcome"] == "failed" else f"{_NOTHING} is an error: {why_not(grades[_NOTHING])}"


def why_not(grade: Grade) -> str:
    def innermost(lines: list[LineResult]) -> str:
        line = next((each for each in lines if each["outcome"] in ("failed", "error")), None)
        return "" if line is None else innermost(line.get("lines", [])) or line["label"]

    return grade.get("reason") or f"`{innermost(grade['lines'])}` does not hold"
