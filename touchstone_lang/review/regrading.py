"""Grades a stored run's answers under another plan. No candidate is asked, and no run is written."""

import asyncio
from collections.abc import Callable, Iterator
from typing import NamedTuple

from touchstone_lang.errors import UserError
from touchstone_lang.execute.conclude import Evidence
from touchstone_lang.execute.driver import Driver
from touchstone_lang.execute.jobs import Job, key_of
from touchstone_lang.execute.ledger import Ledger
from touchstone_lang.execute.settings import Settings
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.grading.grade import Grade
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.models.clients import Clients
from touchstone_lang.models.exchange import NOT_STORED, BudgetSpent
from touchstone_lang.models.refusing import Refusing
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Plan, Variation
from touchstone_lang.results.run import Calls
from touchstone_lang.review.regraded import Marks, Original, Regraded, shrink

_AT_ONCE = 64  # trials that wait for a judge, a command or the user's code


class Purse(NamedTuple):
    """What a whole review has spent, and the most that it may."""

    calls: Calls
    budget: float | None


def regrade(
    original: Original,
    plan: Plan,
    earlier: Regraded | None = None,
    purse: Purse | None = None,
    covers: Callable[[str], bool] | None = None,
) -> Regraded:
    """Only the trials that neither `earlier` nor the stored run graded alike. Without a `purse` no model is called.

    With `covers`, the plan is the part that has the cases with those ids, and the rest stays as `earlier` has it.
    """
    made = purse.calls.made if purse else 0
    regrading = _Regrading(original, plan, earlier, covers)
    # The ledger keeps what judges say. It is given no run's number, so that it adds its calls to none.
    ledger, refusing = Ledger(original.database, original.entry._replace(number=0)), Refusing()
    settings = Settings(offline=True, clients=lambda _: Clients(*purse) if purse else refusing)
    wanted = purse or (earlier and plan.judges)
    evidence = Evidence(plan, original.root, original.database, Settings()) if wanted else None
    regrading.evidence = evidence if purse else None
    regrading.grade(Workshop(plan, original.root, original.database, ledger, settings))
    unasked = len(refusing.refused) + (evidence.audit_calls if evidence else 0)
    graded = Regraded(original, regrading.plan, regrading.marks, unasked, purse.calls.made - made if purse else 0)
    if evidence and purse and covers is None:
        evidence.for_gates(graded.run)  # this stores what the audits heard, where `conclude` reads it
    return graded


class _Regrading:
    def __init__(
        self, original: Original, plan: Plan, earlier: Regraded | None, covers: Callable[[str], bool] | None
    ) -> None:
        self._original, self._stored, self._new = original, original.run.plan, plan
        self.evidence: Evidence | None = None
        original.shapes.gradings |= plan.gradings
        asked = {each.name: each.identity() for each in self._stored.candidates}
        same = frozenset(each.name for each in plan.candidates if each.identity() == asked.get(each.name))
        fits = earlier is not None and (covers is not None or earlier.marks.candidates == same)
        before = earlier.marks if earlier and fits else self._as_stored(same)
        self.marks, self._unfinished = before.copy(), before.unfinished
        self.marks.unfinished.update(case for case in before.unfinished if covers and not covers(case))
        self._waiting: list[tuple[int, Case]] = []
        variations = {name: self._sorted(each, covers) for name, each in plan.variations.items()}
        used = {case.grading for each in variations.values() for case in each.cases}
        gradings = {key: original.shapes.gradings[key] for key in used}
        self.plan = plan if covers else plan.model_copy(update={"variations": variations, "gradings": gradings})

    def _as_stored(self, candidates: frozenset[str]) -> Marks:
        slots = [trial if trial and trial.candidate in candidates else None for trial in self._original.slots]
        return self._original.graded.marks._replace(slots=slots, candidates=candidates)

    def _sorted(self, variation: Variation, covers: Callable[[str], bool] | None) -> Variation:
        """Marks what stands and lists what to grade. The cases that come back have the lines of their grades."""
        if (stored := self._stored.variations.get(variation.name)) is None:
            return variation
        original, marks, alike = self._original, self.marks, self._original.shapes.alike
        name = variation.name
        indexes, cases, layouts = original.indexes[name], marks.cases[name], marks.layouts[name]
        starts = zip(self._stored.candidates, original.positions.starts, strict=False)
        own = [start for each, start in starts if each.variation == name and each.name in marks.candidates]
        trials, kept, present = self._stored.trials, [], bytearray(len(cases))

        def positions(index: int) -> list[int]:
            return [start + index * trials + number for start in own for number in range(trials)]

        for case in variation.cases:
            index = indexes.get(case.id)
            if index is None or (covers and not covers(case.id)):
                kept.append(case)
                continue
            old, last = stored.cases[index], cases[index]
            if self._new.input_of(variation, case) != self._stored.input_of(stored, old):
                kept.append(case)
                continue
            stands = last is not None and alike(last, case)
            if last and stands and case.id not in self._unfinished:
                graded = _with_lines_of(last, case)
            elif alike(old, case):
                graded = _with_lines_of(old, case)
                for position in positions(index):
                    marks.slots[position], marks.grades[position] = original.slots[position], 0
            else:
                shrink(graded := case, old)
                redone = not (last and stands and last.grading == case.grading)
                self._wait([each for each in positions(index) if redone or marks.slots[each] is None], case)
            present[index], cases[index] = True, graded
            layouts[index] = None if graded.grading == case.grading else original.shapes.of(case).layout
            kept.append(graded)
        for index, old in enumerate(stored.cases):
            if not present[index] and (covers is None or covers(old.id)):
                cases[index] = None
                for position in positions(index):
                    marks.slots[position], marks.grades[position] = None, 0
        return variation.model_copy(update={"cases": kept})

    def _wait(self, positions: list[int], case: Case) -> None:
        for position in positions:
            trial = self._original.slots[position]
            is_answered = trial is not None and trial.stop is not None
            self.marks.slots[position], self.marks.grades[position] = None if is_answered else trial, 0
            if is_answered:
                self._waiting.append((position, case))

    def grade(self, workshop: Workshop) -> None:
        self._waiting.sort(key=lambda each: each[0])  # the order that the store reads quickest
        slow: list[tuple[int, Case]] = []
        with workshop.graders.at_work() as graders:
            for job, attempt in self._jobs(self._waiting):
                if workshop.services_of(job):
                    slow.append((job.position, job.case))
                else:
                    self._keep(job, graders.grade(job.case, attempt))
        self._waiting = slow
        if slow or (self.evidence and self.evidence.needs_calls):
            driver = Driver(workshop)
            try:
                driver.complete({}, [], self)
            except BudgetSpent:
                raise UserError("the budget for judges has run out", "start again with a larger --budget") from None
            finally:
                driver.close()

    async def gather(self, workshop: Workshop) -> None:
        """Grades the lines that need a service, on the driver's loop."""
        jobs = self._jobs(self._waiting)

        async def work() -> None:
            for job, attempt in jobs:
                key = key_of("regraded", self._original.run.id, job.candidate.name, job.case.id, job.number)
                self._keep(job, await workshop.graded(job._replace(key=key), attempt))

        if self.evidence:
            await self.evidence.gather(workshop)
        async with asyncio.TaskGroup() as group:
            for _ in range(_AT_ONCE):
                group.create_task(work())

    def _jobs(self, waiting: list[tuple[int, Case]]) -> Iterator[tuple[Job, Attempt]]:
        """The answers are read as they are wanted."""
        candidates, original = {each.name: each for each in self._stored.candidates}, self._original
        details = original.run.details(filter(None, (original.slots[position] for position, _ in waiting)))
        for (position, case), (trial, attempt, _) in zip(waiting, details, strict=True):
            assert attempt is not None
            yield Job(position, candidates[trial.candidate], case, trial.number, b""), attempt

    def _keep(self, job: Job, grade: Grade) -> None:
        reason, trial = grade.get("reason", ""), self._original.slots[job.position]
        assert trial is not None
        if grade["outcome"] == "error" and "backtracking" in reason:
            raise UserError(reason)  # every other trial could take as long
        if reason.endswith(NOT_STORED):
            self.marks.unfinished.add(job.case.id)
            return
        outcome, score = grade["outcome"], grade.get("score")
        is_same = (trial.outcome, trial.score) == (outcome, score)
        self.marks.slots[job.position] = trial if is_same else trial._replace(outcome=outcome, score=score)
        self.marks.grades[job.position] = self._original.grades.add(grade)


def _with_lines_of(graded: Case, case: Case) -> Case:
    """`graded` itself if nothing else differs, so that a large spec's cases are in memory once."""
    lines = {"grading": graded.grading, "values": graded.values}
    return graded if vars(case) | lines == vars(graded) else case.model_copy(update=lines)
