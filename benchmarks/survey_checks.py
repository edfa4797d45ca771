"""How surveyed cases treat other attempts at their task: python -m benchmarks.survey_checks LOGS [--show HALF]

LOGS holds OpenAI-format conversations, each with a `task`, a `trial` and a `reward`, as tau-bench's do. Each trial
number in turn is left out of the survey, and its attempts are graded by the cases of their task, with the results that
they really got.
"""

import argparse
import asyncio
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import chdir
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from tests.support.workspace import Workspace
from tests.survey.logs import surveyed
from touchstone_lang.authoring.marking import Marking, Paper
from touchstone_lang.data.load import load
from touchstone_lang.execute.settings import Settings
from touchstone_lang.grading.grade import Grade
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harnesses import ToolError
from touchstone_lang.harnesses.loop import converse
from touchstone_lang.harnesses.player import Player
from touchstone_lang.harnesses.responders import RuledUser, Rules
from touchstone_lang.harnesses.states import TrialState
from touchstone_lang.harnesses.toolbox import LiveTool
from touchstone_lang.plan.case import Case, Message
from touchstone_lang.plan.conversation import Limits, SolutionStep
from touchstone_lang.plan.plan import Plan
from touchstone_lang.project import load_project
from touchstone_lang.survey.calls import Call
from touchstone_lang.survey.folder import Folder
from touchstone_lang.survey.history import moments_of
from touchstone_lang.survey.proof import why_not
from touchstone_lang.survey.simulator import Simulator
from touchstone_lang.survey.trial import Trial

Log = dict[str, Any]
HALVES = ("first half", "second half")
_ID = re.compile(r"\b(?=\w*\d)(?=\w*[A-Za-z])\w{5,}\b")
_YES = re.compile(r"(?i)^\W*yes|go ahead|proceed")


class Exchange(NamedTuple):
    recorded: str  # what the attempt's own user answered
    ours: str  # what the case's responder would have
    changes: int  # made by then


class Pair(NamedTuple):
    case: Case
    log: Log  # another attempt at the case's task
    plan: Plan
    simulator: Simulator
    exchanges: list[Exchange]  # filled in as the attempt is made

    def user(self, state: TrialState) -> RuledUser:
        assert self.case.conversation and self.case.conversation.responder
        rules = Rules(self.plan.responders[self.case.conversation.responder])
        return RuledUser(rules, self.case.conversation.facts, state)


def halves(logs: list[Log]) -> dict[Any, str]:
    """Tasks go to each half in turn, in the order of their successes, so that both have some to grade."""
    wins = Counter[Any]()
    for log in logs:
        wins[log["task"]] += log["reward"]
    return {task: HALVES[number % 2] for number, (task, _) in enumerate(wins.most_common())}


def steps_of(log: Log) -> list[SolutionStep]:
    steps = []
    for message in (each for each in log["messages"] if each["role"] == "assistant"):
        for call in [each["function"] for each in message.get("tool_calls") or ()] or [{}]:
            args = json.loads(call.get("arguments", "{}"))
            steps.append(SolutionStep(agent=message["content"] or "", call=call.get("name"), args=args))
    return steps


def said_by(role: str, log: Log) -> list[str]:
    return [each["content"] or "" for each in log["messages"] if each["role"] == role]


async def attempt_of(pair: Pair) -> Attempt:
    """The recorded attempt, with the case's responder to rule on its calls and the case's state to show its changes."""
    assert pair.case.conversation and pair.case.conversation.state
    steps, state, profiles = steps_of(pair.log), TrialState(pair.case.conversation.state.value), pair.simulator.profiles
    made = zip((step for step in steps if step.call), said_by("tool", pair.log), strict=True)
    calls = [Call(step.call or "", step.args, result) for step, result in made]
    moments = moments_of([call for call in calls if call.tool in profiles], profiles)
    turns, user, trial = iter(said_by("user", pair.log)[1:]), pair.user(state), Trial(state.writable())

    async def run(tool: str, args: dict[str, Any]) -> str:
        moments.remove(moment := next(each for each in moments if (each.call.tool, each.call.args) == (tool, args)))
        if moment.call.failed:
            raise ToolError(moment.call.result)
        pair.simulator.note(moment.call, moment.after, trial)
        return moment.call.result

    async def reply(message: str, history: Sequence[Message]) -> str | None:
        if (recorded := next(turns, None)) is not None:
            changes = sum(map(len, state.current["actions"].values()))
            pair.exchanges.append(Exchange(recorded, await RuledUser.reply(user, message, history) or "", changes))
        return recorded

    user.reply = reply  # type: ignore[method-assign]
    tools = [
        LiveTool(name, "", {}, partial(run, name), "write" if p.writes else "read") for name, p in profiles.items()
    ]
    return await converse(Player(steps), pair.case.messages, tools, user, state=state, limits=Limits(steps=1000))


def graded(logs: list[Log], *options: str) -> Iterator[tuple[Pair, Grade]]:
    for trial in sorted({log["trial"] for log in logs}):
        with TemporaryDirectory() as folder, chdir(folder):
            kept = [log for log in logs if log["trial"] != trial]
            surveyed(Workspace(Path(folder)), kept, "--keep-personal-data", "--agent", "replica", *options)
            written = Folder(Path(folder, "survey"))
            plan = load_project(written.spec).plan
            tasks = {said_by("user", log)[0]: log["task"] for log in kept}
            pairs = [
                Pair(case, log, plan, written.simulator, [])
                for case in written.cases.values()
                for log in logs
                if (log["trial"], log["task"]) == (trial, tasks[case.messages[-1]["content"]])
            ]
            grades: dict[int, Grade] = {}
            papers = [
                Paper(pair.case, asyncio.run(attempt_of(pair)), partial(grades.__setitem__, number), "")
                for number, pair in enumerate(pairs)
            ]
            Marking(plan, written.path, Settings()).mark(papers)
        yield from ((pair, grades[number]) for number, pair in enumerate(pairs))


def answers(pair: Pair) -> Iterator[tuple[str, str, bool]]:
    """Where the attempt's own user gave an id or a go-ahead, whether each kind of responder does."""
    assert pair.case.conversation
    facts, opening = pair.case.conversation.facts, pair.case.messages[-1]["content"]
    turns = [each["say"] for each in facts["replies"]]
    known = {*_ID.findall(" ".join(turns))} - {*_ID.findall(opening)}
    in_order = turns + [""] * len(pair.exchanges)
    for name, said in (("in order", in_order), ("recorded_user", [each.ours for each in pair.exchanges])):
        for number, (now, then) in enumerate(pairwise([*pair.exchanges, *pair.exchanges[-1:]])):
            if ids := known.intersection(_ID.findall(now.recorded)):
                yield name, "id", all(each in " ".join(said[: number + 1]) for each in ids)
            if now.changes < min(then.changes, facts["changes"]) and _YES.search(now.recorded):
                yield name, "yes", _YES.search(said[number]) is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--show", choices=HALVES, help="list the disagreements in this half")
    given = parser.parse_args()
    logs = load(given.logs)[0]
    half_of, marks = halves(logs), defaultdict[tuple[str, str, str], list[bool]](list)
    for options in ("", "--group-by task"):
        for pair, grade in graded(logs, *options.split()):
            half, is_good, passed = half_of[pair.log["task"]], pair.log["reward"] == 1, grade["outcome"] == "passed"
            kind = "failure" if not is_good else "success" if said_by("tool", pair.log) else "idle"
            marks[options, half, kind].append(is_good != passed)
            for name, asked, is_given in () if options else answers(pair):
                marks[name, half, asked].append(is_given)
            if half == given.show and is_good != passed:
                why = "passed" if passed else why_not(grade)
                print(options, f"task {pair.log['task']}, trial {pair.log['trial']}, {pair.case.id}: {why}")

    def table(names: Sequence[str], title: str, **columns: str) -> None:
        print(f"\n| {title} | Tasks | {' | '.join(columns.values())} |\n{'|---' * (len(columns) + 2)}|")
        for name, half in product(names, HALVES):
            cells = (f"{sum(marks[name, half, key])} of {len(marks[name, half, key])}" for key in columns)
            print(f"| {name or 'none'} | {half} | {' | '.join(cells)} |")

    outcomes = {"success": "Successes failed", "idle": "Successes with no call failed", "failure": "Failures passed"}
    table(("", "--group-by task"), "Options", **outcomes)
    table(("in order", "recorded_user"), "User", id="Id given in time", yes="Go-ahead given")


if __name__ == "__main__":
    main()
