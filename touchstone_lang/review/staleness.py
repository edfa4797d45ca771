"""Whether a spec still says what it said when a run was made."""

from pathlib import Path

from touchstone_lang.errors import UserError
from touchstone_lang.execute.lookup import changed_reading
from touchstone_lang.plan.plan import Plan
from touchstone_lang.results.run import Run
from touchstone_lang.store import sources
from touchstone_lang.store.database import Database

_DECIDING = {"variations", "gradings", "judges", "gates", "responders"}


def has_changed(spec: Path, run: Run, database: Database, *, gates: bool = True) -> bool:
    """A plan depends only on the files read and on the flags, and the flags are the run's own."""
    if changed_reading(database, run.id):
        return True
    if not spec.is_file() or sources.are_unchanged(database, run.id):
        return False
    from touchstone_lang.review.compiling import Compiler, plan_of
    from touchstone_lang.semantics.session import Options

    try:
        return not _is_same(
            plan_of(Compiler(spec, Options()).whole(run.plan)),
            run.plan,
            _DECIDING if gates else _DECIDING - {"gates", "judges"},
        )
    except UserError:
        return True  # it compiled then


def _is_same(plan: Plan, stored: Plan, parts: set[str]) -> bool:
    asked = {each.name: each.identity() for each in stored.candidates}
    if any(asked.get(each.name, each.identity()) != each.identity() for each in plan.candidates):
        return False
    now, then = (each.__pydantic_serializer__.to_json(each, include=parts) for each in (plan, stored))
    return now == then
