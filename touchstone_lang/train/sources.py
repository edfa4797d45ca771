"""The runs that training data is drawn from, regrouped by case on disk."""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.harbor.job_folders import Jobs
from touchstone_lang.harbor.job_tasks import JobTask
from touchstone_lang.plan.case import Case, Grading
from touchstone_lang.plan.plan import Plan, Variation
from touchstone_lang.results.run import Run, StreamedRun, TrialDetail, TrialResult
from touchstone_lang.results.scratch import Scratch, needing_room
from touchstone_lang.train.reasons import LeftOut
from touchstone_lang.train.trust import CurrentGrading, TaskChecker

# A posing is the case at `place` in a plan's variation, or else a job's pickled `task` and objection.
_SCHEMA = """
CREATE TABLE posings (id TEXT, source INTEGER, variation TEXT, place INTEGER, task BLOB);
CREATE TABLE trials (
    id TEXT, source INTEGER, variation TEXT, candidate TEXT, number INTEGER, outcome TEXT, score REAL, stop TEXT)"""


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    run: Run | StreamedRun
    spec: Path | None = None  # set for our own runs
    jobs: tuple[Path, ...] = ()
    tasks: Callable[[], Iterator[JobTask]] = lambda: iter(())  # of the jobs, whose plan lists no cases
    compiled_from: Plan | None = None  # the spec, as it is now, that some of those tasks may come from
    distrusted: frozenset[str] = frozenset()  # the judges whose audit failed or is incomplete
    notes: tuple[str, ...] = ()  # how it falls short of what the user may expect
    lost: Mapping[LeftOut, int] = field(default_factory=dict)  # trials that are left out of `run`
    regraded: bool = False
    flags: str = ""  # the options that the spec was compiled with
    secret_names: frozenset[str] = frozenset()  # of the specs that the jobs' tasks were compiled from


@needing_room()
def job_source(folders: Sequence[Path], spec: Plan | None = None, root: Path = Path()) -> Source:
    """`root` is the spec's folder."""
    jobs = Jobs(folders, spec, CurrentGrading(spec, root).differs_from) if spec else Jobs(folders)
    lost = {LeftOut.OUTDATED: jobs.outdated} if jobs.outdated else {}
    return Source(
        jobs.run, jobs=tuple(folders), tasks=jobs.tasks, compiled_from=spec, lost=lost, secret_names=jobs.secret_names
    )


class Posed(NamedTuple):
    """A case as one source posed it under one variation, with the trials that answered it."""

    source: Source
    variation: Variation
    case: Case
    task: JobTask | None  # where the source is jobs
    trials: list[TrialResult]  # without their costs, times and tokens
    objection: LeftOut | None  # why their grades cannot be relied on

    @property
    def grading(self) -> Grading:
        return self.source.run.plan.gradings[self.case.grading]


class Cases:
    """Every case of every source, in the plans' order. Only the one that is being read is in memory."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._scratch = Scratch(_SCHEMA)
        self.trials = {source: self._add(number, source) for number, source in enumerate(sources)}  # how many
        self._scratch.execute("CREATE INDEX posings_by_id ON posings (id)")
        self._scratch.execute("CREATE INDEX trials_by_posing ON trials (id, source, variation)")

    def _add(self, number: int, source: Source) -> int:
        plan, insert = source.run.plan, self._scratch.executemany
        for name, variation in plan.variations.items():
            planned = ((case.id, number, name, place) for place, case in enumerate(variation.cases))
            insert("INSERT INTO posings VALUES (?, ?, ?, ?, NULL)", planned)
        check = TaskChecker(source.compiled_from, source.distrusted).objection
        tasks = ((task.case.id, number, task.variation, pickle.dumps((task, check(task)))) for task in source.tasks())
        insert("INSERT INTO posings VALUES (?, ?, ?, NULL, ?)", tasks)
        variations = {candidate.name: candidate.variation for candidate in plan.candidates}
        trials = (
            (t.case, number, variations[t.candidate], t.candidate, t.number, t.outcome, t.score, t.stop)
            for t in source.run.trials
        )
        return insert("INSERT INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?)", trials).rowcount

    def __len__(self) -> int:
        return int(self._scratch.execute("SELECT count(DISTINCT id) FROM posings").fetchone()[0])

    def items(self, *, answered: bool = True) -> Iterator[tuple[str, list[Posed]]]:
        """Each id with its posings, which have their trials only if `answered`."""
        query = "SELECT * FROM posings AS own ORDER BY (SELECT min(rowid) FROM posings WHERE id = own.id), rowid"
        for case_id, rows in groupby(self._scratch.execute(query), itemgetter(0)):
            posings = []
            for _, number, name, place, pickled in rows:
                source = self._sources[number]
                plan, variation = source.run.plan, source.run.plan.variations[name]
                task, objection = pickle.loads(pickled) if pickled else (None, None)
                case = task.case if task else variation.cases[place]
                if not source.distrusted.isdisjoint(plan.judges_of(case)):
                    objection = LeftOut.DISTRUSTED_JUDGE
                trials = self._trials(case_id, number, name) if answered else []
                posings.append(Posed(source, variation, case, task, trials, objection))
            yield case_id, posings

    def _trials(self, case_id: str, source: int, variation: str) -> list[TrialResult]:
        query = """SELECT candidate, number, outcome, score, stop FROM trials
            WHERE id = ? AND source = ? AND variation = ? ORDER BY rowid"""
        rows = self._scratch.execute(query, (case_id, source, variation))
        return [TrialResult(name, case_id, n, outcome, score, stop=stop) for name, n, outcome, score, stop in rows]


class Texts:
    """Streams the text of the wanted trials. Ask for them in the order given."""

    def __init__(self, wanted: Mapping[Source, Sequence[TrialResult]]) -> None:
        self._streams = {source: source.run.details(trials) for source, trials in wanted.items()}

    def take(self, source: Source, count: int) -> Iterator[TrialDetail]:
        return islice(self._streams[source], count) if count else iter(())
