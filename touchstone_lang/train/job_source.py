"""Harbor job folders as a source. It names and numbers trials as `read_jobs` does, but keeps the list on disk."""

import os
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from touchstone_lang.errors import UserError
from touchstone_lang.harbor.job_folders import _DEPTH, _Agent, _agent_of, _is_trial, _names, _planned, _result_of
from touchstone_lang.harbor.job_tasks import GRADING, JobTask, TaskFinder
from touchstone_lang.harbor.trial_folder import HarborTrial, read_trial
from touchstone_lang.plan.case import Grading
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Candidate, Plan, Variation
from touchstone_lang.results.run import StreamedRun, TrialDetail, TrialResult
from touchstone_lang.train.scratch import Scratch, needing_room
from touchstone_lang.train.sources import Source

_SCHEMA = """
CREATE TABLE folders (path BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE tasks (name TEXT PRIMARY KEY, variation TEXT, id TEXT, task BLOB);
CREATE TABLE found (agent INTEGER, id TEXT, started REAL, path BLOB, outcome TEXT, score REAL, stop TEXT);
CREATE TABLE names (agent INTEGER PRIMARY KEY, candidate TEXT);
CREATE TABLE trials (
    candidate TEXT, id TEXT, number INTEGER, outcome TEXT, score REAL, stop TEXT, path BLOB,
    PRIMARY KEY (candidate, id, number)) WITHOUT ROWID"""
_NUMBER = """INSERT INTO trials
SELECT candidate, id, row_number() OVER (PARTITION BY candidate, id ORDER BY started, path), outcome, score, stop, path
FROM found JOIN names USING (agent)"""


@needing_room()
def job_source(folders: Sequence[Path], spec: Plan | None = None) -> Source:
    """A task that was compiled from `spec` becomes its case again."""
    index = _Index(spec)
    for folder in folders:
        index.find(folder)
    is_whole = index.read({folder.resolve().parent for folder in folders})
    candidates = index.number()
    name = "+".join(folder.resolve().name for folder in folders)
    plan = Plan(
        name=name,
        variations={each.variation: Variation(name=each.variation, cases=[]) for each in candidates},
        candidates=candidates,
        gradings={GRADING: Grading(tree=[], reads=())},
    )
    run = StreamedRun(name, "finished" if is_whole else "interrupted", plan, index.trials, index.details)
    return Source(run, jobs=tuple(folders), tasks=index.tasks)


class _Passing(Path):
    """Python 3.12 interns each part of a path, and never frees it. That would keep the name of every trial."""

    @classmethod
    def _parse_path(cls, path: str) -> tuple[str, str, list[str]]:
        drive, root, rest = os.path.splitroot(path)
        return drive, root, [part for part in rest.split("/") if part not in ("", ".")]


class _Index(TaskFinder):
    def __init__(self, spec: Plan | None) -> None:
        super().__init__(spec)
        self._scratch = Scratch(_SCHEMA)
        self._agents: dict[_Agent, int] = {}

    def find(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder", "give a Harbor job folder, or a folder of jobs")
        paths = ((os.fsencode(path),) for path in _trial_folders(folder.resolve(), _DEPTH))
        if self._scratch.executemany("INSERT OR REPLACE INTO folders VALUES (?)", paths).rowcount < 1:
            hint = "a job folder has a folder for each trial, with config.json and result.json in it"
            raise UserError(f"{folder} holds no Harbor trials", hint)

    def read(self, partly_read: set[Path]) -> bool:
        """Whether every trial that Harbor planned has finished."""
        jobs, finished = Counter[Path](), True
        for (path,) in self._scratch.execute("SELECT path FROM folders ORDER BY path"):
            trial = read_trial(_Passing(os.fsdecode(path)))
            variation, case_id = self._case_of(trial)
            agent = self._agents.setdefault(_agent_of(trial.agent, variation), len(self._agents))
            result = _result_of(trial, case_id)
            row = (agent, case_id, trial.started or 0.0, path, result.outcome, result.score, result.stop)
            self._scratch.execute("INSERT INTO found VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            jobs[trial.folder.parent] += 1
            finished &= trial.finished
        return finished and all(job in partly_read or _planned(job) <= found for job, found in jobs.items())

    def _case_of(self, trial: HarborTrial) -> tuple[str, str]:
        known = self._scratch.execute("SELECT variation, id FROM tasks WHERE name = ?", (trial.task,)).fetchone()
        if known is not None:
            return known[0], known[1]
        task = self.task_of(trial)
        self._tasks.clear()  # the table is the cache
        row = (task.name, task.variation, task.case.id, pickle.dumps(task))
        self._scratch.execute("INSERT INTO tasks VALUES (?, ?, ?, ?)", row)
        return task.variation, task.case.id

    def number(self) -> list[Candidate]:
        names = _names(list(self._agents))
        self._scratch.executemany("INSERT INTO names VALUES (?, ?)", ((n, names[a]) for a, n in self._agents.items()))
        self._scratch.execute(_NUMBER)
        return [
            Candidate(name=name, model=Model(name=name, id=agent.model or None), variation=agent.variation)
            for agent, name in sorted(names.items(), key=lambda named: named[1])
        ]

    def tasks(self) -> Iterator[JobTask]:
        query = "SELECT task, max(rowid) FROM tasks GROUP BY variation, id ORDER BY variation, id"
        return (pickle.loads(task) for task, _ in self._scratch.execute(query))

    def trials(self) -> Iterator[TrialResult]:
        query = "SELECT candidate, id, number, outcome, score, stop FROM trials ORDER BY candidate, id, number"
        return (TrialResult(*row[:5])._replace(stop=row[5]) for row in self._scratch.execute(query))

    def details(self, wanted: Iterable[TrialResult]) -> Iterator[TrialDetail]:
        query = "SELECT path FROM trials WHERE candidate = ? AND id = ? AND number = ?"
        for result in wanted:
            trial = read_trial(_Passing(os.fsdecode(self._scratch.execute(query, result[:3]).fetchone()[0])))
            attempt = trial.attempt()
            yield TrialDetail(result, attempt if "steps" in attempt or not trial.error else None, trial.grade())


def _trial_folders(folder: Path, depth: int) -> Iterator[Path]:
    """In no order, since a sorted listing of a job is as large as the job."""
    if _is_trial(folder):
        yield folder
    elif depth:
        with os.scandir(folder) as children:
            for child in children:
                if child.is_dir() and not child.name.startswith("."):
                    yield from _trial_folders(_Passing(child.path), depth - 1)
