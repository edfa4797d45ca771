"""Brings a baseline up to date: where grading has changed or may have, its stored answers are graded again."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched, count, groupby
from typing import NamedTuple

from touchstone_lang.decide.grading_hash import grading_hashes
from touchstone_lang.decide.side import Side
from touchstone_lang.decide.tally import Tally
from touchstone_lang.decide.usage import Usage
from touchstone_lang.execute import services
from touchstone_lang.execute.graders import Graders
from touchstone_lang.execute.jobs import Job, key_of
from touchstone_lang.execute.lookup import BATCH, currency_test
from touchstone_lang.execute.workshop import GRADED_AT_ONCE, Workshop
from touchstone_lang.grading.grade import Grade
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.models.exchange import NOT_STORED
from touchstone_lang.plan.base import canonical
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Candidate, Plan
from touchstone_lang.plan.selection import selected_cases
from touchstone_lang.results.positions import Positions
from touchstone_lang.results.run import Run
from touchstone_lang.store import answers, runs
from touchstone_lang.store.database import Database

# These can grade differently while the plan stays the same: a judge drifts, and the user's code reads its own files.
_UNSTEADY = {"judge", "python"}


class _Answered(NamedTuple):
    case: Case  # today's grading, with the messages that the baseline was given
    attempts: list[Attempt]


class Regrading:
    """One pinned side under the grading that `plan` gives `candidate`. What needs no service is done at once."""

    def __init__(
        self, side: Side, run: str | None, plan: Plan, candidate: str, database: Database, only: Sequence[str] = ()
    ) -> None:
        self._side, self._run_id, self._plan = side, run, plan
        self._candidate = next(each for each in plan.candidates if each.name == candidate)
        cases, before = plan.cases_of(self._candidate), side.hashes
        hashes = grading_hashes(plan, cases)
        self._stale = {id_ for id_, now in hashes.items() if before.get(id_, now) != now}
        unsteady = {key for key, each in plan.gradings.items() if not _UNSTEADY.isdisjoint(each.reads)}
        due = [
            case
            for case in (selected_cases(plan, only)[candidate] if run and (self._stale or unsteady) else ())
            if case.id in self._stale or (case.grading in unsteady and case.id in before)
        ]
        self._hashes = {case.id: hashes[case.id] for case in due}
        self._tallies: dict[str, Tally] = {}
        self._waiting: dict[str, Case] = {}
        # Until each of these is graded again, the side's results rest on the files that its graders read then.
        self._on_old_files = {
            case.id
            for case in (cases if side.graded_with else ())
            if case.id in before and plan.gradings[case.grading].may_run_python
        }
        self._run = _stored_run(database, run) if due else None
        if self._run is None:
            return
        is_alike = _asked_alike(self._run, side.name, plan, self._candidate, database)
        # What only a judge's drift can have changed holds for any input.
        due = [case for case in due if is_alike(case) or not (case.id in self._stale or "python" in self._reads(case))]
        free = {case.id: case for case in due if services.NAMES.isdisjoint(self._reads(case))}
        with Graders(plan.gradings, database.folder.parent).at_work() as graders:
            for case, attempts in self._answered(free):
                self._tallies[case.id] = self._tally(case, [graders.grade(case, attempt) for attempt in attempts])
        for batch in batched((case for case in due if case.id not in free), BATCH):
            found = answers.find(database, [self._key(case) for case in batch])
            for case in batch:
                if stored := found.get(self._key(case)):
                    self._tallies[case.id] = tuple(stored.value())
                if not stored or case.grading in unsteady:
                    self._waiting[case.id] = case

    @property
    def has_changed(self) -> bool:
        return bool(self._tallies or (self._side.graded_with and not self._on_old_files))

    @property
    def needs_calls(self) -> bool:
        return bool(self._waiting)

    @property
    def needs_no_command(self) -> bool:
        """Whether `gather` has work to do, and none in a workspace."""
        return self.needs_calls and not any("workspace" in self._reads(case) for case in self._waiting.values())

    def to_grade(self) -> Iterator[tuple[Case, list[tuple[Job, Attempt]]]]:
        """The answers whose grading needs a service, case by case."""
        positions = count(-1, -1)  # apart from those of the run's own trials
        for case, attempts in self._answered(self._waiting):
            job = Job(0, self._candidate, case, 0, self._key(case))
            yield case, [(job._replace(position=next(positions), number=n), one) for n, one in enumerate(attempts, 1)]

    async def gather(self, workshop: Workshop) -> None:
        """The results are kept, so that reports need no call."""
        import asyncio

        waiting = self.to_grade()

        async def work() -> None:
            for case, trials in waiting:
                grades = [await workshop.graded(*trial) for trial in trials]
                tally, is_whole = self._tally(case, grades), all(grade["outcome"] != "error" for grade in grades)
                pinned = None if case.id in self._stale else self._side.results.tallies[case.id]
                if is_whole:
                    self._on_old_files.discard(case.id)
                known = self._tallies.get(case.id, pinned)
                is_unasked = any(NOT_STORED in grade.get("reason", "") for grade in grades)
                if tally != known and (is_whole or (known is None and not is_unasked)):
                    self._tallies[case.id] = tally
                    if is_whole:
                        await workshop.ledger.keep(self._key(case), tally)

        async with asyncio.TaskGroup() as group:
            for _ in range(GRADED_AT_ONCE):
                group.create_task(work())
        self._waiting = {}

    def side(self) -> Side:
        side, planned = self._side, self._plan.cases_of(self._candidate)
        cases = {id_: side.pinned_cases[id_]._replace(grading=self._hashes[id_]) for id_ in self._tallies}
        before = side.results.tallies
        # In the plan's order, which spares the gates a lookup for each case.
        tallies = {case.id: tally for case in planned if (tally := before.get(case.id))}
        if len(tallies) < len(before):
            tallies |= before
        return replace(
            side,
            pinned_usage=self._comparable_usage(),
            results=replace(side.results, tallies=tallies | self._tallies),
            pinned_cases=side.pinned_cases | cases,
            graded_with=side.graded_with if self._on_old_files else {},
            graded_as=planned if self._stale <= cases.keys() else None,
        )

    def _comparable_usage(self) -> Mapping[str, Usage]:
        """One model at two prices shows that the price was corrected, and nothing about what it spends."""
        side, model = self._side, self._candidate.model
        if side.model != model.id or None in (side.price, model.price) or side.price == model.price:
            return side.pinned_usage
        return {
            suite: {name: figure for name, figure in usage.items() if not name.startswith("cost.")}
            for suite, usage in side.pinned_usage.items()
        }

    def _answered(self, cases: dict[str, Case]) -> Iterator[_Answered]:
        if self._run is None or not cases:
            return
        name, positions = self._side.name, Positions(self._run.plan)
        trials = [trial for trial in self._run.trials if trial.candidate == name and trial.case in cases]
        for id_, details in groupby(self._run.details(trials), lambda detail: detail.result.case):
            case = cases[id_].model_copy(update={"messages": positions.case(name, id_).messages})
            yield _Answered(case, [detail.attempt for detail in details if detail.attempt])

    def _tally(self, case: Case, grades: Iterable[Grade]) -> Tally:
        """Trials that had no answer stay errors."""
        _, graded_before, errors_before, _ = self._side.results.tallies[case.id]
        graded = [grade for grade in grades if grade["outcome"] != "error"]
        passed = sum(grade["outcome"] == "passed" for grade in graded)
        errors = max(graded_before + errors_before - len(graded), 0)
        return passed, len(graded), errors, sum(grade["score"] for grade in graded)

    def _reads(self, case: Case) -> tuple[str, ...]:
        return self._plan.gradings[case.grading].reads

    def _key(self, case: Case) -> bytes:
        return key_of("regraded", self._run_id, self._side.name, case.id, self._hashes[case.id])


def _asked_alike(
    run: Run, baseline: str, now: Plan, candidate: Candidate, database: Database
) -> Callable[[Case], bool]:
    """New grading may be for a new task, such as another format or a renumbered row, that no old answer was given."""
    then = run.plan
    earlier = next((each for each in then.candidates if each.name == baseline), None)
    if earlier is None or canonical(_format_of(earlier)) != canonical(_format_of(candidate)):
        return lambda _: False
    pinned, variation = then.variations[earlier.variation], now.variations[candidate.variation]
    old = {case.id: case for case in pinned.cases}
    with_tools = (each for each in run.trials if each.candidate == baseline and old[each.case].conversation)
    is_current = currency_test(database)
    outdated = {result.case for result, attempt, _ in run.details(with_tools) if attempt and not is_current(attempt)}
    return lambda case: (
        bool(now.gradings[case.grading].tree)
        and case.id in old
        and case.id not in outdated
        and now.input_of(variation, case) == then.input_of(pinned, old[case.id])
    )


def _format_of(candidate: Candidate) -> list[object]:
    """What gives its answers their form, whichever model writes them."""
    model, harness = candidate.model, candidate.harness
    return [harness and harness.identity(), model.response_format, model.options.get("response_format")]


def _stored_run(database: Database, id_: str | None) -> Run | None:
    entry = next((each for each in runs.entries(database) if each.id == id_), None)
    return runs.load(database, entry) if entry else None
