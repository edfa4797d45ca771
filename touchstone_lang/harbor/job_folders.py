"""Reads anyone's Harbor job folders as a run, without importing Harbor."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from touchstone_lang.errors import UserError
from touchstone_lang.grading.trace import ToolKind
from touchstone_lang.harbor.job_tasks import GRADING, JobTask, TaskFinder
from touchstone_lang.harbor.trial_folder import HarborTrial, read_object, read_trial
from touchstone_lang.plan.case import Case, Grading
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Candidate, Plan, Variation
from touchstone_lang.results.run import Calls, Run, Status, TrialDetail, TrialResult
from touchstone_lang.scrub import is_secret_name, scrub_secrets

_DEPTH = 3  # a folder of folders of jobs
_NAMING = ("name", "import_path", "model_name")
_NO_EFFECT_ON_ANSWERS = ("n_concurrent", "concurrency_group")
_SHOWN_LENGTH = 40


class Jobs(NamedTuple):
    run: Run
    tasks: dict[tuple[str, str], JobTask]  # by variation and case id


class _Agent(NamedTuple):
    stem: str
    model: str
    variation: str
    settings: tuple[tuple[str, str], ...]


class _Entry(NamedTuple):
    started: float
    folder: str
    agent: _Agent
    result: TrialResult  # not yet named or numbered


def trial_folders(path: Path, depth: int = _DEPTH) -> Iterator[Path]:
    """The trials at or under `path`, in name order."""
    if _is_trial(path):
        yield path
    elif depth:
        for child in sorted(path.iterdir()):
            if child.is_dir() and not child.name.startswith("."):
                yield from trial_folders(child, depth - 1)


def _is_trial(folder: Path) -> bool:
    return "task" in read_object(folder / "config.json") or "task_name" in read_object(folder / "result.json")


def read_jobs(path: Path, extra: Mapping[str, ToolKind] | None = None) -> Run:
    """A trial, a job or a folder of jobs as one run. `extra` adds tool kinds."""
    return open_jobs([path], extra=extra).run


def open_jobs(paths: Sequence[Path], spec: Plan | None = None, extra: Mapping[str, ToolKind] | None = None) -> Jobs:
    """Each distinct agent entry is a candidate and each task a case. Trials are numbered in the order they began.

    A task that was compiled from `spec` becomes its case again, even when its folder is gone.
    """
    entries: list[_Entry] = []
    agents: dict[_Agent, _Agent] = {}
    finder = TaskFinder(spec)
    tasks: dict[tuple[str, str], JobTask] = {}
    jobs: Counter[Path] = Counter()
    unfinished = 0
    for folder in _all_trials(paths):
        trial = read_trial(folder)
        task = finder.task_of(trial)
        tasks[task.variation, task.case.id] = task
        agent = _agent_of(trial.agent, task.variation)
        result = _result_of(trial, task.case.id)
        entries.append(_Entry(trial.started or 0.0, str(folder), agents.setdefault(agent, agent), result))
        jobs[folder.parent] += 1
        unfinished += not trial.finished
    partly_read = {path.resolve().parent for path in paths}
    unfinished += sum(max(0, _planned(job) - found) for job, found in jobs.items() if job not in partly_read)

    names = _names(list(agents))
    entries.sort(key=lambda entry: (names[entry.agent], entry.result.case, entry.started, entry.folder))
    folders: dict[tuple[str, str], list[str]] = defaultdict(list)
    trials = []
    for entry in entries:
        cell = folders[names[entry.agent], entry.result.case]
        cell.append(entry.folder)
        trials.append(entry.result._replace(candidate=names[entry.agent], number=len(cell)))

    def details(wanted: Iterable[TrialResult]) -> Iterator[TrialDetail]:
        for result in wanted:
            trial = read_trial(Path(folders[result.candidate, result.case][result.number - 1]))
            attempt = trial.attempt(extra)
            yield TrialDetail(result, attempt if "steps" in attempt or not trial.error else None, trial.grade())

    name = "+".join(path.resolve().name for path in paths)
    cases: dict[str, list[Case]] = defaultdict(list)
    for variation, case_id in sorted(tasks):
        cases[variation].append(tasks[variation, case_id].case)
    plan = Plan(
        name=name,
        trials=max(map(len, folders.values())),
        variations={variation: Variation(name=variation, cases=its_cases) for variation, its_cases in cases.items()},
        candidates=[
            Candidate(
                name=names[agent], model=Model(name=names[agent], id=agent.model or None), variation=agent.variation
            )
            for agent in sorted(agents, key=names.__getitem__)
        ],
        gradings={GRADING: Grading(tree=[], reads=())},
    )
    started = min((entry.started for entry in entries if entry.started), default=paths[0].stat().st_mtime)
    note = f"{unfinished} of the trials that Harbor planned did not finish" if unfinished else ""
    status: Status = "interrupted" if unfinished else "finished"
    return Jobs(Run(name, started, status, plan, trials, details, Calls(recorded=len(trials)), note=note), tasks)


def _all_trials(paths: Sequence[Path]) -> Iterator[Path]:
    seen: set[str] = set()
    for path in paths:
        if not path.is_dir():
            raise UserError(f"{path} is not a folder", "give a Harbor job folder, or a folder of jobs")
        found = False
        for folder in trial_folders(path.resolve()):
            found = True
            if str(folder) not in seen:
                seen.add(str(folder))
                yield folder
        if not found:
            raise UserError(
                f"{path} holds no Harbor trials",
                "a job folder has a folder for each trial, with config.json and result.json in it",
            )


def _planned(job: Path) -> int:
    total = read_object(job / "result.json").get("n_total_trials")
    return total if isinstance(total, int) else 0


def _result_of(trial: HarborTrial, case: str) -> TrialResult:
    grade = trial.grade()
    figures = trial.cost, trial.latency, trial.input_tokens, trial.output_tokens
    return TrialResult("", case, 0, grade["outcome"], grade.get("score"), *figures, None if trial.error else trial.stop)


def _agent_of(config: Mapping[str, Any], variation: str) -> _Agent:
    settings: dict[str, Any] = {}
    for key, value in config.items():
        if key in ("kwargs", "env") and isinstance(value, dict):
            settings |= {name if key == "kwargs" else f"env.{name}": item for name, item in value.items()}
        elif value and key not in _NAMING and key not in _NO_EFFECT_ON_ANSWERS:
            settings[key] = value
    kept = sorted(
        (key, json.dumps(value, sort_keys=True)) for key, value in settings.items() if not is_secret_name(key)
    )
    name, model = str(config.get("name") or config.get("import_path")), str(config.get("model_name") or "")
    if name.startswith("touchstone_lang.") and "candidate" in settings:
        return _Agent(str(settings["candidate"]), model, variation, ())
    stem = f"{name}:{model}" if model else name
    return _Agent(f"{stem}({variation})" if variation else stem, model, variation, tuple(kept))


def _names(agents: list[_Agent]) -> dict[_Agent, str]:
    """`agent:model`, followed by the settings that tell it from others of that name."""
    families: dict[str, list[_Agent]] = defaultdict(list)
    for agent in agents:
        families[agent.stem].append(agent)
    names: dict[_Agent, str] = {}
    taken: Counter[str] = Counter()
    for stem, family in families.items():
        shared = set.intersection(*(set(agent.settings) for agent in family))
        for agent in sorted(family):
            shown = ", ".join(_shown(*setting) for setting in agent.settings if setting not in shared)
            name = f"{stem}({shown})" if shown else stem
            taken[name] += 1
            names[agent] = name if taken[name] == 1 else f"{name}~{taken[name]}"
    return names


def _shown(key: str, value: str) -> str:
    if key.startswith("env.") or len(value) > _SHOWN_LENGTH:
        return key
    return f"{key}: {scrub_secrets(value).strip('"')}"
