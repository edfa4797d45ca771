"""An audit outside any run: of a spec's judges, or of verdicts recorded in a file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from touchstone_lang.data.load import load
from touchstone_lang.decide.audit import Trust
from touchstone_lang.decide.audit_recorded import Columns, recorded_rows
from touchstone_lang.decide.audit_standing import audit
from touchstone_lang.errors import UserError
from touchstone_lang.execute.audits import Audits, suites_by_judge
from touchstone_lang.execute.ledger import Ledger
from touchstone_lang.execute.settings import Settings
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.plan.judge import AuditLine
from touchstone_lang.plan.plan import Plan
from touchstone_lang.results.run import Calls
from touchstone_lang.spelling import suggest
from touchstone_lang.store.database import Database


def audit_spec(plan: Plan, root: Path, wanted: Sequence[str], settings: Settings) -> tuple[tuple[Trust, ...], Calls]:
    """The judges in `wanted`, or else all that have an audit or grade a case."""
    judges, used = {name: judge for name, judge in plan.judges.items() if judge.models}, suites_by_judge(plan)
    for name in wanted:
        if name not in judges:
            raise UserError(f"there is no judge `{name}`", suggest(name, judges, "judges"))
    names = wanted or [name for name, judge in judges.items() if judge.audit or name in used]
    if not any(judges[name].audit for name in names):
        hint = 'add `audit { gold = load("gold.csv") }` to a judge, with rows of prompt, output and label'
        raise UserError(f"judge `{names[0]}` has no audit" if names else "this spec has no judge to audit", hint)
    database = Database(root)
    audits = Audits(plan, database, names, settings.fresh)
    workshop = Workshop(plan, root, database, Ledger(database), settings)
    workshop.calls.cached = audits.cached
    if audits.calls_needed:
        _ask(audits, workshop)
    if isinstance(workshop.halt, UserError):
        raise workshop.halt
    return audits.standings(), workshop.calls


def _ask(audits: Audits, workshop: Workshop) -> None:
    import asyncio

    async def ask() -> None:
        async with workshop.clients:
            await audits.gather(workshop)

    try:
        asyncio.run(ask())
    finally:
        workshop.ledger.flush()


def audit_file(path: Path, columns: Columns, least_kappa: float | None) -> Trust:
    rows, lines = load(path)
    if not isinstance(rows, list) or not rows or not all(isinstance(row, dict) for row in rows):
        raise UserError(f"{path} holds no rows", "give a table, or JSON objects, with a label and a verdict in each")
    judged, scheme = recorded_rows(
        rows, lines or range(1, len(rows) + 1), columns, lambda row: f"row {row} ({path}{f':{row}' if lines else ''})"
    )
    bar = (
        [] if least_kappa is None else [AuditLine(label=f"kappa >= {least_kappa:g}", figure="kappa", limit=least_kappa)]
    )
    return replace(audit(columns.verdict, judged, scheme, bar), gold=str(path))
