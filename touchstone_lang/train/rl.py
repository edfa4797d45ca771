"""The cases that a student passes only sometimes, where reinforcement learning has something to learn from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import tomli_w

from touchstone_lang.grading.chat import to_messages, to_steps
from touchstone_lang.harbor.dataset import write_dataset
from touchstone_lang.harbor.job_files import TASKS
from touchstone_lang.harbor.names import task_name
from touchstone_lang.harbor.owned_folder import LEDGER, sync
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Plan
from touchstone_lang.scrub import scrub_value
from touchstone_lang.train.folder import FORMAT, Draft
from touchstone_lang.train.leaks import Leaks
from touchstone_lang.train.reasons import LeftOut
from touchstone_lang.train.reward_files import REWARD_FOLDER, reward_files
from touchstone_lang.train.rewardable import NoReward, needs_touchstone, toolset, why_no_reward
from touchstone_lang.train.sources import Posed, Source
from touchstone_lang.train.trust import grades_only_its_run

RL_TASKS = "rl_tasks.toml"
PROMPTS = "grpo.jsonl"
DATASET = "rl"

Kept = list[tuple[str, Case]]  # a spec's cases, each with its variation's name


class Choice(NamedTuple):
    posed: Posed
    passed: int
    graded: int
    no_reward: NoReward | None


class Routing:
    def __init__(self, students: frozenset[str], secrets: Sequence[str]) -> None:
        self.chosen: Kept = []
        self.secret_places: Counter[str] = Counter()  # the tasks that were not made, by where their secret is
        self._students = students
        self._leaks = Leaks(secrets)

    def route(self, posings: Sequence[Posed]) -> tuple[list[Choice], str]:
        """The variations under which a case goes to RL, and why. An error is neither a pass nor a failure."""
        by_variation: dict[str, list[Posed]] = defaultdict(list)
        for posed in posings:
            by_variation[posed.variation.name].append(posed)
        routed = {name: self._route(alike) for name, alike in by_variation.items()}
        choices = [choice for choice, _ in routed.values() if choice]
        self.chosen += ((posed.variation.name, posed.case) for posed, *_ in choices if posed.source.spec)
        return choices, "; ".join(f"{why} ({name})" if name else why for name, (_, why) in routed.items())

    def _route(self, alike: list[Posed]) -> tuple[Choice | None, str]:
        objection, alike = alike[0].objection, [each for each in alike if not each.objection]
        if not alike:
            is_outdated = objection == LeftOut.OUTDATED
            return None, "it has changed since its job" if is_outdated else "its judge did not pass its audit"
        posed = alike[0]
        outcomes = [trial.outcome for each in alike for trial in each.trials if trial.candidate in self._students]
        passed, graded = outcomes.count("passed"), len(outcomes) - outcomes.count("error")
        if not graded:
            return None, "the student has no graded trial"
        why = f"the student passed {passed} of {graded}"
        if not 0 < passed < graded:
            return None, why
        if posed.task and grades_only_its_run(posed.task):
            return None, f"{why}, but its task was made for one run and cannot ask a judge; name the spec"
        if posed.source.spec and (place := self._leaks.place_in(posed, posed.source.spec)):
            self.secret_places[place] += 1
            return None, f"{why}, but its task would hold a secret from {place}"
        return Choice(posed, passed, graded, why_no_reward(posed, self._students)), why


class RlFiles:
    def __init__(self, draft: Draft, secrets: Sequence[str]) -> None:
        self.no_reward: Counter[NoReward] = Counter()  # with the prompts, these add up to the tasks
        self.needs_touchstone = False
        self.judges: set[str] = set()  # that the rewards ask
        self._draft, self._secrets = draft, secrets
        self._rewarded: Kept = []

    def add(self, choice: Choice) -> NoReward | None:
        """List its task, and its prompt unless there is a reason not to."""
        (posed, passed, graded, reason), draft = choice, self._draft
        if not draft.rows[RL_TASKS]:
            draft.file(RL_TASKS).write(f"format = {FORMAT}\n".encode())
        task = scrub_value(_task(posed), self._secrets)
        entry = {**task, "case": posed.case.id, "pass_rate": round(passed / graded, 6), "trials": graded}
        draft.file(RL_TASKS).write(f"\n[[tasks]]\n{tomli_w.dumps(entry)}".encode())
        draft.rows[RL_TASKS] += 1
        if reason:
            self.no_reward[reason] += 1
            return reason
        prompt = [{**message, "content": message["content"] or ""} for message in _messages(posed.case)]
        tools = toolset(posed)
        draft.add_row(PROMPTS, {"prompt": prompt, "task": task["path"], **({"environment": tools} if tools else {})})
        self._rewarded.append((posed.variation.name, posed.case))
        self.needs_touchstone |= needs_touchstone(posed.case, posed.grading)
        self.judges.update(posed.grading.judges)
        return None

    def compile(self, sources: Sequence[Source], chosen: Kept) -> list[str]:
        """Write what a spec's chosen cases need, and nothing of its other cases. Returns notes for their owner."""
        out, notes, written = self._draft.out, [], set()
        for source in sources:
            if source.spec and chosen:
                plan, root = source.run.plan, source.spec.parent
                files = reward_files(_limited(plan, self._rewarded), root) if self.needs_touchstone else {}
                notes += write_dataset(_limited(plan, chosen), root, out / DATASET).notes
                written.add(DATASET)
                if files:
                    sync(out / REWARD_FOLDER, {"": files})
                    written.add(REWARD_FOLDER)
        for stale in {DATASET, REWARD_FOLDER} - written:
            if (out / stale / LEDGER).exists():
                sync(out / stale, {})
        return notes


def _messages(case: Case) -> list[dict[str, Any]]:
    return to_messages(to_steps(case.messages))


def _limited(plan: Plan, kept: Kept) -> Plan:
    """A plan travels with its files. Recordings and gold labels go too, since they can answer held-out cases."""
    variations = {}
    for name, variation in plan.variations.items():
        cases = [case for its, case in kept if its == name]
        environments = {
            case.environment: variation.environments[case.environment] for case in cases if case.environment
        }
        tools = {key: variation.tools[key] for case in cases if case.conversation for key in case.conversation.tools}
        if cases:
            variations[name] = variation.model_copy(
                update={"cases": cases, "environments": environments, "tools": tools}
            )
    gradings = {case.grading: plan.gradings[case.grading] for _, case in kept}
    responders = {case.conversation.responder for _, case in kept if case.conversation}
    judges = {name for grading in gradings.values() for name in grading.judges}
    return Plan(
        name=plan.name,
        matrix=plan.matrix,
        trials=plan.trials,
        variations=variations,
        candidates=[],
        gradings=gradings,
        judges={name: plan.judges[name].model_copy(update={"audit": None}) for name in sorted(judges)},
        responders={name: each for name, each in plan.responders.items() if name in responders},
    )


def _task(posed: Posed) -> dict[str, Any]:
    if posed.task:
        return {"name": posed.task.name, **posed.task.source}
    assert posed.source.spec is not None
    theirs = posed.variation.environments[posed.case.environment].task if posed.case.environment else None
    if theirs and theirs.folder:
        folder = (posed.source.spec.parent / theirs.folder).resolve()
        return {"name": folder.name, "path": str(folder)}
    name = task_name(posed.case.id, posed.variation)
    return {"name": name, "path": f"{DATASET}/{TASKS}/{name}"}
