"""Grades the stored answers under the spec as it is now, with no call to any model."""

from pathlib import Path

from touchstone_lang.execute.execution import Execution
from touchstone_lang.execute.settings import Settings, refusing
from touchstone_lang.models.exchange import NOT_STORED
from touchstone_lang.plan.plan import Plan
from touchstone_lang.results.run import Run, TrialResult
from touchstone_lang.store.database import Database


def free_execution(plan: Plan, spec: Path, database: Database, only: tuple[str, ...]) -> Execution:
    """With no gate, which could stop it early, and no audit, whose stored record a refused call would replace."""
    judges = {name: judge.model_copy(update={"audit": None}) for name, judge in plan.judges.items()}
    bare = plan.model_copy(update={"gates": {}, "judges": judges})
    return Execution(bare, spec, database, Settings(only=only, offline=True, any_age=True, clients=refusing))


def unpaid_trials(run: Run) -> set[TrialResult]:
    """Those of a free execution that needed a verdict or an embedding that is not stored."""
    errors = run.details(trial for trial in run.trials if trial.outcome == "error")
    return {trial for trial, _, grade in errors if NOT_STORED in grade.get("reason", "")}
