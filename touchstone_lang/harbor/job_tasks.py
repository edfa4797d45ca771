"""Works out which case a Harbor trial's task stands for."""

import os
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.harbor.job_files import PLAN
from touchstone_lang.harbor.names import task_name
from touchstone_lang.harbor.trial_folder import HarborTrial
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Plan

GRADING = "harbor"  # the key of the one grading in a job's plan, which stands for each task's own verifier

_Compiled = dict[str, tuple[str, Case]]  # the variation and the case, by task name


class JobTask(NamedTuple):
    name: str
    variation: str
    case: Case
    source: dict[str, str]  # an entry for a job's `tasks`; its path is absolute where the task is on this machine


class TaskFinder:
    """A task that Touchstone compiled gets its case back, so that it pairs with our runs and keeps its hold-out."""

    def __init__(self, spec: Plan | None = None) -> None:
        self._spec = _by_task_name(spec) if spec else {}
        self._datasets: dict[Path, _Compiled] = {}

    def task_of(self, trial: HarborTrial) -> JobTask:
        folder, name = _folder_of(trial), trial.task.rpartition("/")[2]
        compiled = self._spec.get(name) or (self._dataset(folder.parent.parent).get(name) if folder else None)
        variation, case = compiled or _named_case(trial) or ("", _foreign_case(trial.task, folder))
        source = {"path": str(folder)} if folder else trial.task_source
        case = case.model_copy(update={"grading": GRADING, "grading_hash": trial.grading_hash()})
        return JobTask(trial.task, variation, case, source)

    def _dataset(self, folder: Path) -> _Compiled:
        if folder not in self._datasets:
            try:
                self._datasets[folder] = _by_task_name(Plan.from_json((folder / PLAN).read_bytes()))
            except (OSError, ValueError, AttributeError):  # someone else's dataset
                self._datasets[folder] = {}
        return self._datasets[folder]


def _by_task_name(plan: Plan) -> _Compiled:
    return {task_name(case.id, variation): (variation.name, case) for variation, case in plan.all_cases()}


def _folder_of(trial: HarborTrial) -> Path | None:
    """A relative task path is relative to where Harbor ran, which is usually a folder above the job."""
    if "path" not in trial.task_source or "git_url" in trial.task_source:
        return None
    places = (parent / trial.task_source["path"] for parent in trial.folder.parents[1:4])
    # Unlike `Path.is_file`, this is false for a folder of another account that cannot be entered.
    return next((place.resolve() for place in places if os.path.isfile(place / "task.toml")), None)  # noqa: PTH113


def _named_case(trial: HarborTrial) -> tuple[str, Case] | None:
    """With the dataset out of reach there is no prompt, but the trial still pairs with ours."""
    if (origin := trial.origin()) is None:
        return None
    messages = [{"role": "user", "content": ""}]
    return origin.variation, Case(id=origin.case, suite=origin.suite, messages=messages, grading=GRADING)


def _foreign_case(name: str, folder: Path | None) -> Case:
    case_id = name if "/" in name else f"main/{name}"
    instruction = folder / "instruction.md" if folder else None
    text = instruction.read_text("utf-8", "replace") if instruction and instruction.is_file() else ""
    messages = [{"role": "user", "content": text}]
    return Case(id=case_id, suite=case_id.partition("/")[0], messages=messages, grading=GRADING)
