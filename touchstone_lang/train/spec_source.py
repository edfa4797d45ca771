"""Finds the run that a spec's training data comes from, and makes the trials that a named candidate lacks."""

from collections.abc import Callable, Iterator
from pathlib import Path

from touchstone_lang.decide.decision import Decision
from touchstone_lang.errors import UserError
from touchstone_lang.execute.conclude import conclude
from touchstone_lang.execute.execution import Execution
from touchstone_lang.execute.jobs import selection
from touchstone_lang.execute.settings import Settings
from touchstone_lang.plan.base import digest
from touchstone_lang.plan.plan import Plan
from touchstone_lang.plan.training import Training
from touchstone_lang.results.run import Run
from touchstone_lang.spelling import suggest
from touchstone_lang.store import runs
from touchstone_lang.store.database import Database
from touchstone_lang.train.sources import Source

Runner = Callable[[Execution], tuple[Run, Decision]]


def latest_run(spec: Path, matrix: str | None = None) -> Run | None:
    if not Database.exists(spec.parent):
        return None
    database = Database(spec.parent)
    for entry in runs.entries(database, spec.name):
        if matrix is None or runs.plan_of(database, entry).matrix == matrix:
            return runs.load(database, entry)
    return None


def chosen_training(plan: Plan | None, name: str | None) -> Training:
    declared = plan.trainings if plan else {}
    if name is not None and name not in declared:
        raise UserError(f"there is no train block `{name}`", suggest(name, declared, "train blocks"))
    if name is None and len(declared) > 1:
        raise UserError("this spec has several train blocks", f"pick one with --train: {', '.join(declared)}")
    return declared[name] if name else next(iter(declared.values()), Training(name="default"))


def spec_source(
    spec: Path, plan: Plan, training: Training, latest: Run | None, budget: float | None, runner: Runner
) -> Source:
    """Only a named teacher or student is ever asked. The other candidates give what is stored."""
    named = named_candidates(plan, training)
    database = Database(spec.parent)
    run = latest
    if named and not (run and not run.only and _asks_the_same(run.plan, plan) and _has_every_trial(run, named)):
        only = tuple(named) if len(named) < len(plan.candidates) else ()
        if selection(plan, only)[1] is not None:
            raise UserError(f"a case has the name of the candidate {' or '.join(named)}", "rename the case")
        run = _run(Execution(plan, spec, database, Settings(only=only, any_age=True, budget=budget)), runner)
        if only and len(named) == 1:  # the others fill the role that is not named
            budget = None if budget is None else max(0, budget - run.calls.spent)
            run = None
    if run is None:
        run = _run(Execution(plan, spec, database, Settings(any_age=True, offline=True, budget=budget)), runner)
    distrusted = conclude(run, spec.parent, database).distrusted if run.plan.judges else ()
    return Source(run, spec, distrusted=frozenset(distrusted), notes=tuple(_notes(run, plan, named)))


def named_candidates(plan: Plan, training: Training) -> list[str]:
    return [candidate.name for candidate in plan.candidates if candidate.name in (training.teacher, training.student)]


def _notes(run: Run, plan: Plan, named: list[str]) -> Iterator[str]:
    if not _asks_the_same(run.plan, plan):
        yield f"Run {run.id} differs from the spec as it is now; `touchstone run` makes a new one"
    elif not _has_every_trial(run, named):
        yield f"Some trials of {' and '.join(named)} are missing or ended in an error; run this again to retry them"
    if run.only and run.only != tuple(named):
        yield f"Run {run.id} was limited to {', '.join(run.only)}"


def _asks_the_same(one: Plan, other: Plan) -> bool:
    return len({digest([plan.trials, plan.variations, plan.candidates]) for plan in (one, other)}) == 1


def _has_every_trial(run: Run, named: list[str]) -> bool:
    cases = sum(len(run.plan.cases_of(candidate)) for candidate in run.plan.candidates if candidate.name in named)
    return sum(trial.candidate in named and trial.outcome != "error" for trial in run.trials) == cases * run.plan.trials


def _run(execution: Execution, runner: Runner) -> Run:
    run, _ = runner(execution)
    if run.status == "interrupted":
        raise KeyboardInterrupt
    return run
