"""A spec's trials as it is now: its latest run, regraded if need be, and those that a named candidate lacks."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from touchstone_lang.decide.decision import Decision
from touchstone_lang.errors import UserError
from touchstone_lang.execute.execution import Execution
from touchstone_lang.execute.jobs import Job, jobs_of
from touchstone_lang.execute.lookup import changed_reading, look_up
from touchstone_lang.execute.settings import Settings
from touchstone_lang.plan.base import canonical
from touchstone_lang.plan.plan import Plan
from touchstone_lang.plan.selection import selection
from touchstone_lang.plan.training import Training
from touchstone_lang.results.run import Run, StreamedRun, TrialResult
from touchstone_lang.semantics.session import Options
from touchstone_lang.spelling import suggest
from touchstone_lang.store import runs
from touchstone_lang.store.database import Database
from touchstone_lang.train.reasons import LeftOut
from touchstone_lang.train.regrading import free_execution, unpaid_trials
from touchstone_lang.train.run_options import Latest
from touchstone_lang.train.sources import Source
from touchstone_lang.train.trust import distrusted_judges

Runner = Callable[[Execution], tuple[Run, Decision]]


def chosen_training(plan: Plan | None, name: str | None) -> Training:
    declared = plan.trainings if plan else {}
    if name is not None and name not in declared:
        raise UserError(f"there is no train block `{name}`", suggest(name, declared, "train blocks"))
    if name is None and len(declared) > 1:
        raise UserError("this spec has several train blocks", f"pick one with --train: {', '.join(declared)}")
    return declared[name] if name else next(iter(declared.values()), Training(name="default"))


def run_as_it_was(spec: Path, wanted: str) -> Source:
    if not Database.exists(spec.parent):
        raise UserError(f"there is no run `{wanted}`", "`touchstone run` makes one")
    database = Database(spec.parent)
    entry = runs.find(database, wanted, spec.name)
    if entry.spec != spec.name:
        raise UserError(f"run {entry.id} is of {entry.spec}, not of {spec.name}", "name that spec")
    run = runs.stream(database, entry)
    notes = (f"Run {run.id} is used as it was, whatever the spec says now", *_notes(run, []))
    return Source(run, spec, distrusted=distrusted_judges(run.plan, spec.parent), notes=notes)


class SpecTrials:
    """`plan` was compiled with `options`. Only a named teacher or student is ever asked."""

    def __init__(self, spec: Path, plan: Plan, options: Options, latest: Latest | None, runner: Runner) -> None:
        self._spec, self._plan, self._options, self._runner = spec, plan, options, runner
        self._database = Database(spec.parent)
        self._is_guess = latest is not None and latest.is_guess
        self._latest = runs.stream(self._database, latest.entry, plan) if latest else None

    @contextmanager
    def source(self, training: Training, budget: float | None) -> Iterator[Source]:
        """Judges are paid only with a `budget` or a named candidate. A free regrading is not kept as a run."""
        latest, named = self._latest, named_candidates(self._plan, training)
        is_current = latest is not None and _is_current(latest, self._plan, self._database)
        if latest and is_current and not _lacks_trials(latest, named, budget):
            yield self._source(replace(latest, plan=self._plan.without_recordings()), named)
        elif named or budget is not None:
            run = self._paid(named, budget)
            yield self._source(run, named) if is_current else self._regraded(run, named)
        else:
            run, _ = self._runner(free_execution(self._plan, self._spec, self._database, self._limit()))
            try:
                unpaid = unpaid_trials(_whole(run))
                graded = [trial for trial in run.trials if trial not in unpaid]
                id_, plan = latest.id if latest else "stored", self._plan.without_recordings()
                yield self._regraded(replace(run, id=id_, plan=plan, trials=graded), named, unpaid)
            finally:
                runs.discard(self._database, run.id)

    def _paid(self, named: list[str], budget: float | None) -> Run:
        if self._latest and self._is_guess and _asks_otherwise(self._latest.plan, self._plan):
            raise UserError(
                f"run {self._latest.id} asked other things than the spec does now, and its options are not on record",
                "give its --set and --model; or, to pay for the spec as it is, use `touchstone run` first",
            )
        if not named:
            return self._run(Settings(only=self._limit(), any_age=True, offline=True, budget=budget))
        only = tuple(named) if len(named) < len(self._plan.candidates) else ()
        if selection(self._plan, only)[1] is not None:
            raise UserError(f"a case has the name of the candidate {' or '.join(named)}", "rename the case")
        run = self._run(Settings(only=only, any_age=True, budget=budget))
        if only and len(named) == 1:  # the others fill the role that is not named
            left = None if budget is None else max(0, budget - run.calls.spent)
            return self._run(Settings(any_age=True, offline=True, budget=left))
        return run

    def _run(self, settings: Settings) -> Run:
        run, _ = self._runner(Execution(self._plan, self._spec, self._database, settings))
        return _whole(run)

    def _limit(self) -> tuple[str, ...]:
        """The latest run's `--only`, while the spec has what it names."""
        only = self._latest.only if self._latest else ()
        try:
            selection(self._plan, only)
        except UserError:
            return ()
        return only

    def _source(self, run: Run | StreamedRun, named: list[str]) -> Source:
        flags, distrusted = self._options.flags.as_typed(), distrusted_judges(self._plan, self._spec.parent)
        notes = [f"The spec was compiled with {flags}"] if flags else []
        return Source(run, self._spec, distrusted=distrusted, notes=(*notes, *_notes(run, named)), flags=flags)

    def _regraded(self, run: Run, named: list[str], unpaid: Collection[TrialResult] = ()) -> Source:
        """It counts the latest run's trials that `run` lacks."""
        source, lost, notes = self._source(run, named), Counter({LeftOut.NOT_REGRADED: len(unpaid)}), []
        if self._latest:
            notes.append(f"The spec differs from run {self._latest.id}, so the stored answers were graded as it is now")
            if self._latest.status != "finished" and run.id == self._latest.id:
                notes.append(f"That run is {self._latest.status}, so some trials may be missing")
            if self._is_guess:
                notes.append("That run's options are not on record, so give `--set` and `--model` again if it had any")
            seen = {trial[:3] for trial in (*run.trials, *unpaid)}
            asked = {(job.candidate.name, job.case.id, job.number) for job in self._ungraded(run)}
            for trial in (trial for trial in self._latest.trials if trial[:3] not in seen):
                if trial.outcome == "error":
                    lost[LeftOut.ERROR] += 1
                elif named and run.only and trial.candidate not in named:
                    lost[LeftOut.NO_ROLE] += 1
                else:
                    lost[LeftOut.NOT_REGRADED if trial[:3] in asked else LeftOut.OUTDATED] += 1
        if lost[LeftOut.NOT_REGRADED]:
            notes.append("`touchstone run` or `--budget` pays for the grading that the other answers need")
        return replace(source, lost=+lost, regraded=self._latest is not None, notes=(*notes, *source.notes))

    def _ungraded(self, run: Run) -> Iterator[Job]:
        """The jobs with a stored answer, where a budget or a gate stopped the run before it reached them all."""
        for batch in look_up(self._database, jobs_of(self._plan), {}) if run.status != "finished" else ():
            yield from (job for job, stored in batch if stored)


def named_candidates(plan: Plan, training: Training) -> list[str]:
    return [candidate.name for candidate in plan.candidates if candidate.name in (training.teacher, training.student)]


def _notes(run: Run | StreamedRun, named: list[str]) -> Iterator[str]:
    if named and not _has_every_trial(run, named):
        yield f"Some trials of {' and '.join(named)} are missing or ended in an error; run this again to retry them"
    if run.only and run.only != tuple(named):
        yield f"Run {run.id} was limited to {', '.join(run.only)}"


def _is_current(run: StreamedRun, plan: Plan, database: Database) -> bool:
    """Whether it asked and graded as the spec does now, and used the recorded answers that the spec has now."""
    parts = () if run.plan.variations is plan.variations else zip_longest(_parts(run.plan), _parts(plan))
    if any(ours != theirs for ours, theirs in parts):
        return False
    if changed_reading(database, run.id):
        return False
    jobs = jobs_of(plan) if any(candidate.recordings for candidate in plan.candidates) else ()
    recorded = (job for job in jobs if job.candidate.recordings)
    return all(runs.answer_key(database, run.id, job.position) in (None, job.key) for job in recorded)


def _parts(plan: Plan) -> Iterator[bytes]:
    yield canonical([plan.trials, plan.without_recordings().candidates, plan.gradings, plan.responders])
    for variation in plan.variations.values():
        yield canonical(variation.model_copy(update={"cases": []}))
        yield from map(canonical, variation.cases)


def _asks_otherwise(then: Plan, now: Plan) -> bool:
    """Whether any request to a live candidate that was made then would not be made now."""
    keys = {job.key for job in jobs_of(now)}
    return any(job.key not in keys for job in jobs_of(then) if job.candidate.recordings is None)


def _lacks_trials(run: StreamedRun, named: list[str], budget: float | None) -> bool:
    """Of those that may be paid for. A budget may have stopped it before every stored answer was graded."""
    if named:
        return bool(run.only) or not _has_every_trial(run, named)
    return budget is not None and run.status == "stopped"


def _has_every_trial(run: Run | StreamedRun, named: list[str]) -> bool:
    cases = sum(len(run.plan.cases_of(candidate)) for candidate in run.plan.candidates if candidate.name in named)
    return sum(trial.candidate in named and trial.outcome != "error" for trial in run.trials) == cases * run.plan.trials


def _whole(run: Run) -> Run:
    if run.status == "interrupted":
        raise KeyboardInterrupt
    return run
