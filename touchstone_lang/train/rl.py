"""The cases that a student passes only sometimes, where reinforcement learning has something to learn from."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import tomli_w

from touchstone_lang.grading.chat import to_messages, to_steps
from touchstone_lang.harbor.dataset import write_dataset
from touchstone_lang.harbor.job_files import TASKS
from touchstone_lang.harbor.names import task_name
from touchstone_lang.harbor.owned_folder import LEDGER, sync
from touchstone_lang.plan.plan import Plan
from touchstone_lang.scrub import scrub_value
from touchstone_lang.train.examples import is_text
from touchstone_lang.train.folder import FORMAT, Draft
from touchstone_lang.train.sources import Posed

RL_TASKS = "rl_tasks.toml"
PROMPTS = "grpo.jsonl"
DATASET = "rl"

_FROM_ONE_REPLY = {"output", "python"}  # what the reward function can give a grading line


class Choice(NamedTuple):
    posed: Posed
    passed: int
    graded: int


class Routing:
    def __init__(self, students: frozenset[str], secrets: Sequence[str]) -> None:
        self.chosen: list[Choice] = []
        self._students = students
        self._secrets = secrets

    def route(self, posings: Sequence[Posed]) -> tuple[bool, str]:
        """Whether a case goes to RL under any variation, and why. An error is neither a pass nor a failure."""
        by_variation: dict[str, list[Posed]] = defaultdict(list)
        for posed in posings:
            by_variation[posed.variation.name].append(posed)
        before = len(self.chosen)
        reasons = {name: self._route(alike) for name, alike in by_variation.items()}
        return len(self.chosen) > before, "; ".join(f"{why} ({name})" if name else why for name, why in reasons.items())

    def _route(self, alike: list[Posed]) -> str:
        posed = alike[0]
        if posed.distrusted:
            return "its judge did not pass its audit"
        outcomes = [trial.outcome for each in alike for trial in each.trials if trial.candidate in self._students]
        passed, graded = outcomes.count("passed"), len(outcomes) - outcomes.count("error")
        if not graded:
            return "the student has no graded trial"
        why = f"the student passed {passed} of {graded}"
        if not 0 < passed < graded:
            return why
        case = posed.case
        content = [case.messages, case.values, case.solution, posed.source.run.plan.gradings[case.grading].tree]
        if posed.source.spec and scrub_value(content, self._secrets) != content:
            return f"{why}, but its task would hold a secret"
        self.chosen.append(Choice(posed, passed, graded))
        return why


def draft_rl(chosen: Sequence[Choice], draft: Draft, secrets: Sequence[str]) -> None:
    if chosen:
        draft.file(RL_TASKS).write(f"format = {FORMAT}\n".encode())
    for posed, passed, graded in chosen:
        task = scrub_value(_task(posed), secrets)
        entry = {**task, "case": posed.case.id, "pass_rate": round(passed / graded, 6), "trials": graded}
        draft.file(RL_TASKS).write(f"\n[[tasks]]\n{tomli_w.dumps(entry)}".encode())
        draft.rows[RL_TASKS] += 1
        if _is_one_reply(posed):
            draft.add_row(PROMPTS, {"prompt": to_messages(to_steps(posed.case.messages)), "task": task["path"]})


def compile_rl(chosen: Sequence[Choice], draft: Draft) -> list[str]:
    """Write the tasks of a spec's chosen cases, and nothing of its other cases. Returns notes for their owner."""
    ours = [choice.posed for choice in chosen if choice.posed.source.spec]
    folder = draft.out / DATASET
    if not ours:
        if (folder / LEDGER).exists():
            sync(folder, {})
        return []
    source = ours[0].source
    assert source.spec is not None
    return write_dataset(_limited(source.run.plan, ours), source.spec.parent, folder).notes


def _limited(plan: Plan, kept: list[Posed]) -> Plan:
    """The dataset carries its plan. Recordings and gold labels go too, since they can answer held-out cases."""
    variations = {}
    for name, variation in plan.variations.items():
        cases = [posed.case for posed in kept if posed.variation.name == name]
        environments = {
            case.environment: variation.environments[case.environment] for case in cases if case.environment
        }
        variations[name] = variation.model_copy(update={"cases": cases, "environments": environments})
    gradings = {posed.case.grading: plan.gradings[posed.case.grading] for posed in kept}
    judges = {name for grading in gradings.values() for name in grading.judges}
    return Plan(
        name=plan.name,
        matrix=plan.matrix,
        trials=plan.trials,
        variations=variations,
        candidates=[],
        gradings=gradings,
        judges={name: plan.judges[name].model_copy(update={"audit": None}) for name in sorted(judges)},
        responders=plan.responders,
    )


def _task(posed: Posed) -> dict[str, Any]:
    if posed.source.spec:
        name = task_name(posed.case.id, posed.variation)
        return {"name": name, "path": f"{DATASET}/{TASKS}/{name}"}
    task = posed.source.tasks[posed.variation.name, posed.case.id]
    return {"name": task.name, **task.source}


def _is_one_reply(posed: Posed) -> bool:
    case = posed.case
    return (
        posed.source.spec is not None
        and _FROM_ONE_REPLY.issuperset(posed.source.run.plan.gradings[case.grading].reads)
        and is_text(case.messages)
        and not any(message.get("tool_calls") for message in case.messages)
        and case.conversation is None
        and case.environment is None
    )
