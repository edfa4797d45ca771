"""Reads anyone's Harbor job folders as a run, without importing Harbor."""

import os
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from touchstone_lang.errors import UserError
from touchstone_lang.harbor.job_agents import JobAgent, agent_of, names_of
from touchstone_lang.harbor.job_tasks import GRADING, JobTask, TaskFinder
from touchstone_lang.harbor.trial_folder import HarborTrial, Origin, read_object, trial_in
from touchstone_lang.plan.case import Grading
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Candidate, Plan, Variation
from touchstone_lang.results.run import Calls, Run, Status, StreamedRun, TrialDetail, TrialResult
from touchstone_lang.results.scratch import Scratch, needing_room

_DEPTH = 3  # a folder of folders of jobs
_SEVERAL = "several"  # in place of a fingerprint, where trials were graded with different versions of a file
_FIGURES = ", ".join(TrialResult._fields[3:])
_SCHEMA = f"""
{"".join(f"CREATE TABLE listing{depth} (name BLOB);" for depth in range(_DEPTH))}
CREATE TABLE kept (trial BLOB);
CREATE TABLE tasks (name TEXT PRIMARY KEY, variation TEXT, id TEXT, task BLOB);
CREATE TABLE found (agent INTEGER, id TEXT, started REAL, path BLOB, kept INTEGER, {_FIGURES});
CREATE TABLE names (agent INTEGER PRIMARY KEY, candidate TEXT);
CREATE TABLE trials (
    candidate, id, number, path, kept, {_FIGURES}, PRIMARY KEY (candidate, id, number)) WITHOUT ROWID"""
_NUMBER = f"""INSERT INTO trials
SELECT candidate, id, row_number() OVER (PARTITION BY candidate, id ORDER BY started, path), path, kept, {_FIGURES}
FROM found JOIN names USING (agent)"""


@needing_room()
def read_jobs(path: Path) -> Run:
    """A trial, a job or a folder of jobs as one run."""
    jobs = Jobs([path])
    run, trials = jobs.run, list(jobs.run.trials)
    variations = {name: Variation(name=name, cases=[]) for name in sorted(run.plan.variations)}
    for task in jobs.tasks():
        variations[task.variation].cases.append(task.case)
    plan = run.plan.model_copy(update={"variations": variations, "trials": max(trial.number for trial in trials)})
    note = f"{jobs.unfinished} of the trials that Harbor planned did not finish" if jobs.unfinished else ""
    started = jobs.started() or path.stat().st_mtime
    calls = Calls(recorded=len(trials))
    return Run(run.id, started, run.status, plan, trials, run.details, calls, note=note, graded_with=jobs.graded_with)


class Jobs:
    """Each distinct agent entry is a candidate and each task a case. Trials are numbered in the order they began.

    The list of trials is kept on disk, and the plan of `run` holds no cases: see `tasks`. A task that was compiled from
    `spec` becomes its case again, even when its folder is gone. A trial that `is_outdated` is only counted.
    """

    def __init__(
        self, folders: Sequence[Path], spec: Plan | None = None, is_outdated: Callable[[Origin], bool] = lambda _: False
    ) -> None:
        self._is_outdated, self.outdated = is_outdated, 0
        self.graded_with: dict[str, str | None] = {}
        self._finder, self._scratch = TaskFinder(spec), Scratch(_SCHEMA)
        self._agents: dict[JobAgent, int] = {}
        self.unfinished, self.secret_names = self._read(folders), frozenset(self._finder.secret_names)
        candidates, name = self._number(), "+".join(folder.resolve().name for folder in folders)
        plan = Plan(
            name=name,
            variations={each.variation: Variation(name=each.variation, cases=[]) for each in candidates},
            candidates=candidates,
            gradings={GRADING: Grading(tree=[], reads=())},
        )
        status: Status = "interrupted" if self.unfinished else "finished"
        self.run = StreamedRun(name, status, plan, self._trials, self._details)

    def tasks(self) -> Iterator[JobTask]:
        query = "SELECT task, max(rowid) FROM tasks GROUP BY variation, id ORDER BY variation, id"
        return (pickle.loads(task) for task, _ in self._scratch.execute(query))

    def started(self) -> float | None:
        first: float | None = self._scratch.execute("SELECT min(started) FROM found").fetchone()[0]
        return first

    def _read(self, folders: Sequence[Path]) -> int:
        """How many of the trials that Harbor planned have not finished."""
        jobs, unfinished, read = Counter[str](), 0, list[Path]()
        for folder in sorted(folders, key=Path.resolve):
            if not folder.is_dir():
                raise UserError(f"{folder} is not a folder", "give a Harbor job folder, or a folder of jobs")
            top, trial = folder.resolve(), None
            # How far below each folder already read this one lies. What that reading reached is not counted again.
            below = [len(top.parts) - len(each.parts) for each in read if top.is_relative_to(each)]
            for trial, depth in self._trials_under(_Passing(top), 0):
                if all(depth + levels > _DEPTH for levels in below):
                    self._add(trial)
                    jobs[str(trial.folder).rpartition("/")[0]] += 1
                    unfinished += not trial.finished
            if trial is None:
                hint = "a job folder has a folder for each trial, with config.json and result.json in it"
                raise UserError(f"{folder} holds no Harbor trials", hint)
            read.append(top)
        partly_read = {str(each.parent) for each in read}
        return unfinished + sum(max(0, _planned(job) - n) for job, n in jobs.items() if job not in partly_read)

    def _trials_under(self, folder: Path, depth: int) -> Iterator[tuple[HarborTrial, int]]:
        """In the order of their names, which are sorted on disk: a listing of a job is as large as the job."""
        if trial := trial_in(folder):
            yield trial, depth
        elif depth < _DEPTH:
            self._scratch.execute(f"DELETE FROM listing{depth}")
            with os.scandir(os.fsencode(folder)) as children:
                names = ((child.name,) for child in children if child.is_dir() and not child.name.startswith(b"."))
                self._scratch.executemany(f"INSERT INTO listing{depth} VALUES (?)", names)
            for (name,) in self._scratch.execute(f"SELECT name FROM listing{depth} ORDER BY name"):
                yield from self._trials_under(_Passing(f"{folder}/{os.fsdecode(name)}"), depth + 1)

    def _add(self, trial: HarborTrial) -> None:
        variation, case_id = self._case_of(trial, origin := trial.origin())
        agent = self._agents.setdefault(agent_of(trial.agent, variation), len(self._agents))
        if origin and self._is_outdated(origin):
            self.outdated += 1
            return
        for key, state in origin.graded_with.items() if origin else ():
            self.graded_with[key] = state if self.graded_with.get(key, state) == state else _SEVERAL
        grade, stop = trial.grade(), None if trial.error else trial.stop
        # So that only its trajectory is left to read. The agent's entry may hold secrets.
        kept = pickle.dumps((trial._asdict() | {"folder": None, "agent": {}}, grade))
        number = self._scratch.execute("INSERT INTO kept VALUES (?)", (kept,)).lastrowid
        usage = trial.cost, trial.latency, trial.input_tokens, trial.output_tokens
        figures = grade["outcome"], grade.get("score"), *usage, stop
        row = (agent, case_id, trial.started or None, os.fsencode(trial.folder), number, *figures)
        self._scratch.execute(f"INSERT INTO found VALUES ({', '.join('?' * len(row))})", row)

    def _case_of(self, trial: HarborTrial, origin: Origin | None) -> tuple[str, str]:
        known = self._scratch.execute("SELECT variation, id FROM tasks WHERE name = ?", (trial.task,)).fetchone()
        if known is not None:
            return known[0], known[1]
        task = self._finder.task_of(trial, origin)
        row = (task.name, task.variation, task.case.id, pickle.dumps(task))
        self._scratch.execute("INSERT INTO tasks VALUES (?, ?, ?, ?)", row)
        return task.variation, task.case.id

    def _number(self) -> list[Candidate]:
        names = names_of(list(self._agents))
        self._scratch.executemany("INSERT INTO names VALUES (?, ?)", ((n, names[a]) for a, n in self._agents.items()))
        self._scratch.execute(_NUMBER)
        return [
            Candidate(name=name, model=Model(name=name, id=agent.model or None), variation=agent.variation)
            for agent, name in sorted(names.items(), key=lambda named: named[1])
        ]

    def _trials(self) -> Iterator[TrialResult]:
        query = f"SELECT candidate, id, number, {_FIGURES} FROM trials ORDER BY candidate, id, number"
        return map(TrialResult._make, self._scratch.execute(query))

    def _details(self, wanted: Iterable[TrialResult]) -> Iterator[TrialDetail]:
        query = """SELECT path, trial FROM trials JOIN kept ON kept.rowid = kept
            WHERE candidate = ? AND id = ? AND number = ?"""
        for result in wanted:
            path, kept = self._scratch.execute(query, result[:3]).fetchone()
            fields, grade = pickle.loads(kept)
            trial = HarborTrial(**fields | {"folder": _Passing(os.fsdecode(path))})
            attempt = trial.attempt()
            yield TrialDetail(result, attempt if "steps" in attempt or not trial.error else None, grade)


class _Passing(Path):
    """Python 3.12 interns each part of a path, and never frees it. That would keep the name of every trial."""

    @classmethod
    def _parse_path(cls, path: str) -> tuple[str, str, list[str]]:
        drive, root, rest = os.path.splitroot(path)
        return drive, root, [part for part in rest.split("/") if part not in ("", ".")]


def _planned(job: str) -> int:
    total = read_object(f"{job}/result.json").get("n_total_trials")
    return total if isinstance(total, int) else 0
