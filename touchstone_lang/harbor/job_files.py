"""The job files beside a dataset's tasks. Their paths are relative to the dataset's folder."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from touchstone_lang.harbor.agent_entries import Terms, agent_settings
from touchstone_lang.harbor.environment_files import SETUP_SECONDS
from touchstone_lang.harbor.kit import kit_folder
from touchstone_lang.harbor.names import file_word, mark
from touchstone_lang.harbor.sites import SANDBOX as SANDBOX
from touchstone_lang.harbor.sites import Site
from touchstone_lang.harbor.task_files import needs_our_agent
from touchstone_lang.harbor.variables import with_aliases
from touchstone_lang.harnesses.loop import STEPS_PER_TURN
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.harness import Harness
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Candidate, Plan
from touchstone_lang.plan.stock_agents import stock_agent

TASKS = "tasks"
PLAN = "plan.json"
CHAT_AGENT = "touchstone_lang.harbor:LoopAgent"
SOLUTION_AGENT = "touchstone_lang.harbor:SolutionAgent"
# Harbor would otherwise grade the missing answer, and write a 0 beside the error.
UNANSWERED_IS_UNGRADED = {"ApiError": {"should_grade": False}}
NO_SYSTEM_OPTION = ("codex", "gemini-cli", "mini-swe-agent", "openclaw", "opencode", "openhands", "terminus-2")
_STOCK = Harness(name="", agent="claude-code")


class Task(NamedTuple):
    name: str
    variation: str
    case: Case
    shelf: str = TASKS

    @property
    def path(self) -> str:
        return f"{self.shelf}/{self.name}"


def job_files(
    plan: Plan, tasks: Sequence[Task], reworded: Mapping[tuple[str, str], Task], site: Site | None = None
) -> dict[str, bytes]:
    """One for the oracle, one for each candidate, and one for a stock agent under each variation and system prompt.

    `reworded` has the tasks that a candidate gets in place of the common ones, by its name and theirs.
    """
    jobs: dict[str, dict[str, Any]] = {}

    def add(name: str, chosen: Sequence[Task], place: Site | None, settings: dict[str, Any]) -> None:
        settings = settings | ({"environment": place.config()} if place else {})
        if len(chosen) == len(tasks) > 0 and all(task.shelf == TASKS for task in chosen):
            jobs[name] = {**settings, "datasets": [{"path": TASKS}]}
        elif chosen:
            jobs[name] = {**settings, "tasks": [{"path": task.path} for task in chosen]}

    def add_agent(name: str, its_tasks: Sequence[Task], place: Site | None, candidate: Candidate) -> None:
        harness, by_terms = _priced(candidate.harness or _STOCK, candidate.model), dict[Terms, list[Task]]()
        harness = harness.model_copy(update={"env": with_aliases(harness.env)})
        if harness.agent == "oracle":  # with no solution it would do nothing, and score 0
            its_tasks = [task for task in its_tasks if task.case.solution is not None]
        for task in (task for task in its_tasks if not needs_our_agent(task.case)):
            by_terms.setdefault(Terms.of(harness, task.case), []).append(
                reworded.get((candidate.name, task.name), task)
            )
        skills = [f"{kit_folder(candidate)}/skills/{skill.at}" for skill in harness.skills]
        in_sandbox = bool(place and place.is_sandbox)
        for terms, chosen in by_terms.items():
            settings = agent_settings(harness, candidate.model, terms, skills, in_sandbox=in_sandbox)
            add(f"{name}.{mark([*terms])}" if len(by_terms) > 1 else name, chosen, place, attempts | settings)

    attempts = {"n_attempts": plan.trials}
    solved = [task for task in tasks if task.case.solution is not None and not needs_our_agent(task.case)]
    solved = [task for task in solved if not task.case.solution_steps]
    add("oracle", solved, site, {"agents": [{"name": "oracle"}]})
    player = chat_agent("oracle", plan=PLAN) | {"import_path": SOLUTION_AGENT}
    played = {"agents": [player], "override_error_policy": UNANSWERED_IS_UNGRADED}
    add("oracle.steps" if solved else "oracle", [task for task in tasks if task.case.solution_steps], site, played)
    by_variation: dict[str, list[Task]] = {}
    for task in tasks:
        by_variation.setdefault(task.variation, []).append(task)
    for candidate in plan.candidates:
        name, its_tasks = f"model.{file_word(candidate.name)}", by_variation.get(candidate.variation, [])
        agent = candidate.harness.agent if candidate.harness else None
        needs_container = any(
            each.needs_container for each in plan.variations[candidate.variation].environments.values()
        )
        place = site or (None if needs_container or stock_agent(agent or "").is_installed else Site("sandbox"))
        if agent:
            add_agent(name, its_tasks, place, candidate)
            continue
        ours = chat_agent(candidate.name, plan=PLAN)
        if candidate.harness and candidate.harness.is_process:
            ours["override_timeout_sec"] = _time_for(candidate.harness, its_tasks)
            place = _for_a_program(place, candidate.harness)
        add(name, its_tasks, place, attempts | {"agents": [ours], "override_error_policy": UNANSWERED_IS_UNGRADED})
    for variation, its_tasks in by_variation.items():
        name = f"agent.{file_word(variation)}" if variation else "agent"
        add_agent(name, its_tasks, site, Candidate(name="", model=Model(name="")))
    return {
        f"job.{name}.json": json.dumps(job, indent=2, ensure_ascii=False).encode() + b"\n" for name, job in jobs.items()
    }


def _priced(harness: Harness, model: Model) -> Harness:
    """Under Harbor alone an agent works out its own cost, and LiteLLM knows only list prices."""
    price, agent = model.price, stock_agent(str(harness.agent))
    if price is None or agent.is_installed or not agent.takes("model_info"):
        return harness
    rates = {
        "input_cost_per_token": price.input,
        "output_cost_per_token": price.output,
        "cache_read_input_token_cost": price.input if price.cached_input is None else price.cached_input,
    }
    info = {name: rate / 1e6 for name, rate in rates.items()} | (harness.options.get("model_info") or {})
    return harness.model_copy(update={"options": harness.options | {"model_info": info}})


def _time_for(harness: Harness, tasks: Sequence[Task]) -> float:
    """Our agent holds a program to its own limits, and Harbor must not cut in before them."""
    prompts = 1
    for own in filter(None, (task.case.conversation for task in tasks)):
        turns = 1 + len(own.turns)
        prompts = max(prompts, (own.limits.steps or STEPS_PER_TURN * turns) if own.responder else turns)
    return prompts * harness.timeout + SETUP_SECONDS


def _for_a_program(place: Site | None, harness: Harness) -> Site | None:
    """In the built-in sandbox it gets what it gets under `touchstone run`."""
    if place is None or not place.is_sandbox:
        return place
    return place._replace(options=(("packages", "true"), *[("agent_network", "true")] * harness.direct, *place.options))


def chat_agent(candidate: str, **options: str) -> dict[str, Any]:
    return {
        "import_path": CHAT_AGENT,
        "model_name": candidate.replace("__", "_"),  # Harbor keys its totals by it, and splits the key at `__`
        "skip_model_parsing": True,  # parsing imports LiteLLM, which takes seconds
        "kwargs": {"candidate": candidate, **options},
    }
