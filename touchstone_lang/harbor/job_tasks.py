"""Works out which case a Harbor trial's task stands for."""

import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.harbor.job_files import PLAN
from touchstone_lang.harbor.names import task_name
from touchstone_lang.harbor.trial_folder import HarborTrial, Origin
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Plan
from touchstone_lang.plan.secrets import secret_names

GRADING = "harbor"  # the key of the one grading in a job's plan, which stands for each task's own verifier
_SHELVES_REMEMBERED = 16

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
        self.secret_names = set(secret_names(spec))  # and those of each dataset that has been found
        self._datasets: dict[Path, _Compiled] = {}
        self._shelves = lru_cache(_SHELVES_REMEMBERED)(_shelves)

    def task_of(self, trial: HarborTrial, origin: Origin | None) -> JobTask:
        folder, name = self._folder_of(trial), trial.task.rpartition("/")[2]
        compiled = self._spec.get(name) or (self._dataset(folder.parent.parent).get(name) if folder else None)
        variation, case = compiled or (_named_case(origin) if origin else ("", _foreign_case(trial.task, folder)))
        source = {"path": str(folder)} if folder else trial.task_source
        case = case.model_copy(update={"grading": GRADING, "grading_hash": origin.grading if origin else None})
        return JobTask(trial.task, variation, case, source)

    def _folder_of(self, trial: HarborTrial) -> Path | None:
        if "path" not in trial.task_source or "git_url" in trial.task_source:
            return None
        shelf, name = os.path.split(trial.task_source["path"])
        for place in (each / name for each in self._shelves(trial.folder.parent, shelf)):
            # Unlike `Path.is_file`, this is false for a folder of another account that cannot be entered.
            if os.path.isfile(f"{place}/task.toml"):  # noqa: PTH113
                return place.resolve() if name == ".." or place.is_symlink() else place
        return None

    def _dataset(self, folder: Path) -> _Compiled:
        if folder not in self._datasets:
            try:
                plan = Plan.from_json((folder / PLAN).read_bytes())
                self._datasets[folder] = _by_task_name(plan)
                self.secret_names.update(secret_names(plan))
            except (OSError, ValueError, AttributeError):  # someone else's dataset
                self._datasets[folder] = {}
        return self._datasets[folder]


def _by_task_name(plan: Plan) -> _Compiled:
    return {task_name(case.id, variation): (variation.name, case) for variation, case in plan.all_cases()}


def _shelves(job: Path, shelf: str) -> list[Path]:
    """Where a folder of tasks may be. Its path is relative to where Harbor ran, which is usually above the job."""
    places = (parent / shelf for parent in job.parents[:3])
    return [place.resolve() for place in places if os.path.isdir(place)]  # noqa: PTH112


def _named_case(origin: Origin) -> tuple[str, Case]:
    """With the dataset out of reach there is no prompt, but the trial still pairs with ours."""
    messages = [{"role": "user", "content": ""}]
    return origin.variation, Case(id=origin.case, suite=origin.suite, messages=messages, grading=GRADING)


def _foreign_case(name: str, folder: Path | None) -> Case:
    case_id = name if "/" in name else f"main/{name}"
    instruction = folder / "instruction.md" if folder else None
    text = instruction.read_text("utf-8", "replace") if instruction and instruction.is_file() else ""
    messages = [{"role": "user", "content": text}]
    return Case(id=case_id, suite=case_id.partition("/")[0], messages=messages, grading=GRADING)
