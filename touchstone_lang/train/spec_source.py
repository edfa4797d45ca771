"""Finds the run that a spec's training data comes from, and makes the trials that a named candidate lacks."""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.decide.decision import Decision
from touchstone_lang.errors import UserError
from touchstone_lang.execute.execution import Execution
from touchstone_lang.execute.jobs import jobs_of, selection
from touchstone_lang.execute.settings import Settings
from touchstone_lang.plan.base import canonical
from touchstone_lang.plan.plan import Plan
from touchstone_lang.plan.training import Training
from touchstone_lang.results.run import Run, StreamedRun
from touchstone_lang.spelling import suggest
from touchstone_lang.store import runs
from touchstone_lang.store.database import Database
from touchstone_lang.train.sources import Source

Runner = Callable[[Execution], tuple[Run, Decision]]


class Latest(NamedTuple):
    entry: runs.RunEntry
    matrix: str | None


def latest_run(spec: Path, matrix: str | None = None) -> Latest | None:
    if not Database.exists(spec.parent):
        return None
    database = Database(spec.parent)
    found = (Latest(entry, runs.matrix_of(database, entry)) for entry in runs.entries(database, spec.name))
    return next((latest for latest in found if matrix in (None, latest.matrix)), None)


def streamed(spec: Path, latest: Latest, plan: Plan) -> StreamedRun:
    return runs.stream(Database(spec.parent), latest.entry, plan)


def chosen_training(plan: Plan | None, name: str | None) -> Training:
    declared = plan.trainings if plan else {}
    if name is not None and name not in declared:
        raise UserError(f"there is no train block `{name}`", suggest(name, declared, "train blocks"))
    if name is None and len(declared) > 1:
        raise UserError("this spec has several train blocks", f"pick one with --train: {', '.join(declared)}")
    return declared[name] if name else next(iter(declared.values()), Training(name="default"))


def spec_source(
    spec: Path, plan: Plan, training: Training, latest: StreamedRun | None, budget: float | None, runner: Runner
) -> Source:
    """Only a named teacher or student is ever asked. The other candidates give what is stored."""
    named = named_candidates(plan, training)
    database = Database(spec.parent)
    run: Run | StreamedRun | None = latest
    is_current = run is None or _is_current(run, plan, database)
    if named and not (run and not run.only and is_current and _has_every_trial(run, named)):
        is_current = True
        only = tuple(named) if len(named) < len(plan.candidates) else ()
        if selection(plan, only)[1] is not None:
            raise UserError(f"a case has the name of the candidate {' or '.join(named)}", "rename the case")
        run = _run(Execution(plan, spec, database, Settings(only=only, any_age=True, budget=budget)), runner)
        if only and len(named) == 1:  # the others fill the role that is not named
            budget = None if budget is None else max(0, budget - run.calls.spent)
            run = None
    if run is None:
        run = _run(Execution(plan, spec, database, Settings(any_age=True, offline=True, budget=budget)), runner)
    return Source(run, spec, distrusted=_distrusted(run, database), notes=tuple(_notes(run, is_current, named)))


def _distrusted(run: Run | StreamedRun, database: Database) -> frozenset[str]:
    """A judge's standing rests on its audit alone, so no trial is read."""
    if not run.plan.judges:
        return frozenset()
    from touchstone_lang.execute.audits import trust_of

    bare = Run(run.id, 0.0, run.status, run.plan, [], run.details, only=run.only)
    return frozenset(trust.judge for trust in trust_of(bare, database) if trust.blocks)


def named_candidates(plan: Plan, training: Training) -> list[str]:
    return [candidate.name for candidate in plan.candidates if candidate.name in (training.teacher, training.student)]


def _notes(run: Run | StreamedRun, is_current: bool, named: list[str]) -> Iterator[str]:
    if not is_current:
        yield f"Run {run.id} differs from the spec as it is now; `touchstone run` makes a new one"
    elif named and not _has_every_trial(run, named):
        yield f"Some trials of {' and '.join(named)} are missing or ended in an error; run this again to retry them"
    if run.only and run.only != tuple(named):
        yield f"Run {run.id} was limited to {', '.join(run.only)}"


def _is_current(run: Run | StreamedRun, plan: Plan, database: Database) -> bool:
    """Whether it asked what the spec asks now, and used the recorded answers that the spec has now."""
    parts = () if run.plan.variations is plan.variations else zip_longest(_parts(run.plan), _parts(plan))
    if any(ours != theirs for ours, theirs in parts):
        return False
    jobs = jobs_of(plan) if any(candidate.recordings for candidate in plan.candidates) else ()
    recorded = (job for job in jobs if job.candidate.recordings)
    return all(runs.answer_key(database, run.id, job.position) in (None, job.key) for job in recorded)


def _parts(plan: Plan) -> Iterator[bytes]:
    yield canonical([plan.trials, plan.without_recordings().candidates])
    for variation in plan.variations.values():
        yield canonical(variation.model_copy(update={"cases": []}))
        yield from map(canonical, variation.cases)


def _has_every_trial(run: Run | StreamedRun, named: list[str]) -> bool:
    cases = sum(len(run.plan.cases_of(candidate)) for candidate in run.plan.candidates if candidate.name in named)
    return sum(trial.candidate in named and trial.outcome != "error" for trial in run.trials) == cases * run.plan.trials


def _run(execution: Execution, runner: Runner) -> Run:
    run, _ = runner(execution)
    if run.status == "interrupted":
        raise KeyboardInterrupt
    return run
