"""Grades a stored run's answers under another plan. No candidate is asked, and no run is written."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple, NoReturn

from touchstone_lang.decide.decision import Decision
from touchstone_lang.errors import UserError
from touchstone_lang.execute.conclude import Evidence, conclude
from touchstone_lang.execute.driver import Driver
from touchstone_lang.execute.jobs import Job, key_of
from touchstone_lang.execute.ledger import Ledger
from touchstone_lang.execute.settings import Settings
from touchstone_lang.execute.workshop import GRADING_THREADS, Workshop
from touchstone_lang.grading.grade import Grade
from touchstone_lang.models.clients import Clients
from touchstone_lang.models.exchange import BudgetSpent, CallError
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Candidate, Plan
from touchstone_lang.results.positions import Positions
from touchstone_lang.results.run import Calls, Run, TrialDetail, TrialResult
from touchstone_lang.store.answers import decode, encode
from touchstone_lang.store.database import Database
from touchstone_lang.store.runs import RunEntry

Key = tuple[str, str, int]  # candidate, case and trial number
_NOT_ASKED = "its verdict is not stored"


@dataclass(frozen=True, eq=False)
class Regraded:
    run: Run  # without the trials whose question has changed, or whose judge has yet to be asked
    grades: dict[Key, bytes]  # those that replace the stored ones, encoded to take less room
    root: Path
    database: Database
    unasked: int = 0  # the calls to judges that it would take to grade everything
    calls: int = 0  # those that it made
    serial: int = field(default_factory=count().__next__)

    @cached_property
    def results(self) -> dict[Key, TrialResult]:
        return {trial[:3]: trial for trial in self.run.trials}

    @cached_property
    def positions(self) -> Positions:
        return Positions(self.run.plan)

    @cached_property
    def decision(self) -> Decision:
        return conclude(self.run, self.root, self.database)

    def detail(self, key: Key) -> TrialDetail:
        return next(self.run.details([self.results[key]]))


class Purse(NamedTuple):
    """What a whole review has spent, and the most that it may."""

    calls: Calls
    budget: float | None


class Move(NamedTuple):
    before: TrialResult
    after: TrialResult | None  # None when it needs a new run


def moves(before: Regraded, after: Regraded) -> list[Move]:
    """The trials whose outcome or score differs."""
    return [Move(trial, now) for trial in before.run.trials if (now := after.results.get(trial[:3])) != trial]


@dataclass(frozen=True)
class Regrader:
    stored: Run
    entry: RunEntry
    root: Path
    database: Database

    def regrade(self, plan: Plan, earlier: Regraded | None = None, purse: Purse | None = None) -> Regraded:
        """Grades that `earlier` made under the same lines are reused. Without a `purse` no model is called."""
        ask, made = purse is not None, purse.calls.made if purse else 0
        plan = plan.model_copy(update={"trials": self.stored.plan.trials})
        results, grades, waiting = self._sorted(plan, earlier)
        ledger, refusing = _Grades(self.database, self.entry), _Refusing(Calls())
        settings = Settings(offline=True, clients=lambda _: Clients(*purse) if purse else refusing)
        workshop = Workshop(plan, self.root, self.database, ledger, settings)
        evidence = Evidence(plan, self.root, self.database) if ask or (earlier and plan.judges) else None
        self._grade(workshop, waiting, evidence if ask else None)
        for position, result in workshop.results.items():
            if position in ledger.grades:
                results[position], grades[result[:3]] = result, ledger.grades[position]

        def details(trials: Iterable[TrialResult]) -> Iterator[TrialDetail]:
            for detail in self.stored.details(trials):
                grade = grades.get(detail.result[:3])
                yield detail._replace(grade=decode(grade)) if grade else detail

        run = replace(self.stored, plan=plan, trials=[each for each in results if each], details=details)
        if evidence and ask:
            evidence.for_gates(run)  # this stores what the audits heard, where `conclude` reads it
        unasked = refusing.refused + (evidence.audit_calls if evidence else 0)
        return Regraded(run, grades, self.root, self.database, unasked, purse.calls.made - made if purse else 0)

    def _sorted(
        self, plan: Plan, earlier: Regraded | None
    ) -> tuple[list[TrialResult | None], dict[Key, bytes], list[Job]]:
        """The results that stand, by their place in the stored run; their grades; and the trials to grade."""
        asked = {each.name: each for each in self.stored.plan.candidates}
        now = {
            each.name: (each, _cases(plan, each), _cases(self.stored.plan, asked[each.name]))
            for each in plan.candidates
            if each.name in asked and each.identity() == asked[each.name].identity()
        }
        results: list[TrialResult | None] = [None] * len(self.stored.trials)
        grades: dict[Key, bytes] = {}
        waiting: list[Job] = []
        for place, trial in enumerate(self.stored.trials):
            if trial.candidate not in now:
                continue
            candidate, cases, old_cases = now[trial.candidate]
            case, old, key = cases.get(trial.case), old_cases[trial.case], trial[:3]
            variations = plan.variations[candidate.variation], self.stored.plan.variations[asked[key[0]].variation]
            if case is None or plan.input_of(variations[0], case) != self.stored.plan.input_of(variations[1], old):
                continue
            if trial.stop is None or _graded_alike(case, old):  # with no `stop` there was no answer
                results[place] = trial
            elif earlier and key in earlier.grades and _graded_alike(case, earlier.positions.case(*key[:2])):
                results[place], grades[key] = earlier.results[key], earlier.grades[key]
            else:
                waiting.append(Job(place, candidate, case, trial.number, b""))
        return results, grades, waiting

    def _grade(self, workshop: Workshop, jobs: Sequence[Job], evidence: Evidence | None) -> None:
        here = [job for job in jobs if not workshop.services_of(job)]
        with workshop.watchdog.watching():
            details = self.stored.details(self.stored.trials[job.position] for job in here)
            for job, (_, attempt, _) in zip(here, details, strict=True):
                if attempt and (grade := workshop.graders.quickly(job.case, attempt)):
                    workshop.record(job, None, attempt, grade)
        rest = [job for job in jobs if job.position not in workshop.results]
        if rest or (evidence and evidence.needs_calls):
            driver = Driver(workshop)
            try:
                driver.complete({}, [], _Slow(self.stored, iter(rest), evidence))
            except BudgetSpent:
                raise UserError("the budget for judges has run out", "start again with a larger --budget") from None
            finally:
                driver.close()


def _cases(plan: Plan, candidate: Candidate) -> dict[str, Case]:
    return {case.id: case for case in plan.cases_of(candidate)}


def _graded_alike(one: Case, other: Case) -> bool:
    return one.grading == other.grading and one.values == other.values


class _Slow(NamedTuple):
    """Trials whose lines take long, or wait for a judge, a command or the user's code."""

    stored: Run
    jobs: Iterator[Job]
    evidence: Evidence | None

    async def gather(self, workshop: Workshop) -> None:
        async def work() -> None:
            for job in self.jobs:
                result, attempt, _ = next(self.stored.details([self.stored.trials[job.position]]))
                assert attempt is not None
                job = job._replace(key=key_of("regraded", self.stored.id, *result[:3]))
                grade = await workshop.graded(job, attempt)
                if grade["outcome"] == "error" and "backtracking" in grade["reason"]:
                    raise UserError(grade["reason"])  # every other trial could take as long
                workshop.record(job, None, attempt, grade)

        if self.evidence:
            await self.evidence.gather(workshop)
        async with asyncio.TaskGroup() as group:
            for _ in range(GRADING_THREADS):
                group.create_task(work())


class _Grades(Ledger):
    """Stores what was paid for, as a run does, and holds the grades in memory."""

    def __init__(self, database: Database, entry: RunEntry) -> None:
        super().__init__(database, entry)
        self.grades: dict[int, bytes] = {}

    def add(self, position: int, result: TrialResult, answer: int | None, grade: Grade) -> None:
        if not grade.get("reason", "").endswith(_NOT_ASKED):
            self.grades[position] = bytes(memoryview(encode(grade)))  # a copy, without the room to grow


class _Refusing(Clients):
    """Counts the calls that would be made."""

    refused = 0

    def prepare(self, model: Model) -> None:
        pass

    async def ask(self, model: Model, request: object) -> NoReturn:
        self.refused += 1
        raise CallError(_NOT_ASKED)

    async def embed(self, model: Model, texts: list[str]) -> NoReturn:
        await self.ask(model, texts)
