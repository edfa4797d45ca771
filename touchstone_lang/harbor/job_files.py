"""The job files beside a dataset's tasks. Their paths are relative to the dataset's folder."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from touchstone_lang.harbor.names import file_word, mark
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Plan

TASKS = "tasks"
PLAN = "plan.json"
SANDBOX = "touchstone_lang.harbor:Sandbox"
CHAT_AGENT = "touchstone_lang.harbor:ChatAgent"
# Harbor would otherwise grade the missing answer, and write a 0 beside the error.
UNANSWERED_IS_UNGRADED = {"ApiError": {"should_grade": False}}
# The option of each stock agent that takes a system prompt.
SYSTEM_OPTIONS = {"claude-code": "append_system_prompt", "fabric": "fabric_system_instruction"}
NO_SYSTEM_OPTION = ("codex", "gemini-cli", "mini-swe-agent", "openclaw", "opencode", "openhands", "terminus-2")
_STOCK_AGENT = "claude-code"


class Task(NamedTuple):
    name: str
    variation: str
    case: Case


def job_files(plan: Plan, tasks: Sequence[Task]) -> dict[str, bytes]:
    """One for the oracle, one for each candidate, and one for a stock agent under each variation and system prompt."""
    jobs: dict[str, dict[str, Any]] = {}

    def add(name: str, chosen: Sequence[Task], **settings: Any) -> None:
        if len(chosen) == len(tasks) > 0:
            jobs[name] = {**settings, "datasets": [{"path": TASKS}]}
        elif chosen:
            jobs[name] = {**settings, "tasks": [{"path": f"{TASKS}/{task.name}"} for task in chosen]}

    add("oracle", [task for task in tasks if task.case.solution is not None], agents=[{"name": "oracle"}])
    by_variation: dict[str, list[Task]] = {}
    for task in tasks:
        by_variation.setdefault(task.variation, []).append(task)
    for candidate in (each for each in plan.candidates if each.harness is None):
        add(
            f"model.{file_word(candidate.name)}",
            by_variation.get(candidate.variation, []),
            n_attempts=plan.trials,
            environment={"import_path": SANDBOX},
            agents=[chat_agent(candidate.name, plan=PLAN)],
            override_error_policy=UNANSWERED_IS_UNGRADED,
        )
    for variation, its_tasks in by_variation.items():
        by_system: dict[str | None, list[Task]] = {}
        for task in its_tasks:
            by_system.setdefault(task.case.system, []).append(task)
        for system, chosen in by_system.items():
            words = ("agent", variation and file_word(variation), len(by_system) > 1 and mark(system))
            add(".".join(word for word in words if word), chosen, n_attempts=plan.trials, agents=[_stock(system)])
    return {
        f"job.{name}.json": json.dumps(job, indent=2, ensure_ascii=False).encode() + b"\n" for name, job in jobs.items()
    }


def chat_agent(candidate: str, **options: str) -> dict[str, Any]:
    return {
        "import_path": CHAT_AGENT,
        "model_name": candidate.replace("__", "_"),  # Harbor keys its totals by it, and splits the key at `__`
        "skip_model_parsing": True,  # parsing imports LiteLLM, which takes seconds
        "kwargs": {"candidate": candidate, **options},
    }


def _stock(system: str | None) -> dict[str, Any]:
    return {"name": _STOCK_AGENT, **({"kwargs": {SYSTEM_OPTIONS[_STOCK_AGENT]: system}} if system else {})}
