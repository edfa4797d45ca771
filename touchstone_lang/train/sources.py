"""The runs that training data is drawn from, regrouped by case."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.harbor.job_folders import open_jobs
from touchstone_lang.harbor.job_tasks import JobTask
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Plan, Variation
from touchstone_lang.results.run import Run, TrialDetail, TrialResult


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    run: Run
    spec: Path | None = None  # set for our own runs
    jobs: tuple[Path, ...] = ()
    tasks: Mapping[tuple[str, str], JobTask] = field(default_factory=dict)  # of the jobs, by variation and case id
    distrusted: frozenset[str] = frozenset()  # the judges whose audit failed or is incomplete
    notes: tuple[str, ...] = ()  # how it falls short of what the user may expect


def job_source(folders: Sequence[Path], spec: Plan | None = None) -> Source:
    jobs = open_jobs(folders, spec)
    return Source(jobs.run, jobs=tuple(folders), tasks=jobs.tasks)


class Posed(NamedTuple):
    """A case as one source posed it under one variation, with the trials that answered it."""

    source: Source
    variation: Variation
    case: Case
    trials: list[TrialResult]

    @property
    def distrusted(self) -> bool:
        return not self.source.distrusted.isdisjoint(self.source.run.plan.gradings[self.case.grading].judges)


def by_case(sources: Sequence[Source]) -> dict[str, list[Posed]]:
    """Every case of every plan, in the plans' order."""
    cases: dict[str, list[Posed]] = defaultdict(list)
    for source in sources:
        plan = source.run.plan
        trials: dict[str, dict[str, list[TrialResult]]] = {name: {} for name in plan.variations}
        for variation, case in plan.all_cases():
            cases[case.id].append(Posed(source, variation, case, trials[variation.name].setdefault(case.id, [])))
        of_candidate = {candidate.name: trials[candidate.variation] for candidate in plan.candidates}
        for trial in source.run.trials:
            of_candidate[trial.candidate][trial.case].append(trial)
    return dict(cases)


class Texts:
    """Streams the text of the wanted trials, with one pass over each source. Ask for them in the order given."""

    def __init__(self, wanted: Mapping[Source, Sequence[TrialResult]]) -> None:
        self._streams = {source: source.run.details(trials) for source, trials in wanted.items()}

    def take(self, source: Source, count: int) -> Iterator[TrialDetail]:
        return islice(self._streams[source], count) if count else iter(())
