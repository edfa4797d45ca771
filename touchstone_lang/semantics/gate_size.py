"""Warns, before any call is paid for, of gates that have too few cases to pass."""

from touchstone_lang.decide import wording
from touchstone_lang.decide.interval import ERROR, z_for
from touchstone_lang.decide.looks import final_error
from touchstone_lang.decide.power import fewest_to_pass
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.gate import GateLine
from touchstone_lang.semantics.session import Session
from touchstone_lang.syntax.source import Span


def check_size(line: GateLine, cases: list[Case], staged_units: int | None, span: Span, session: Session) -> None:
    """`cases` are those that it reads. `staged_units` is the size of a run that may stop early, and so is stricter."""
    asks_for_a_gain = line.kind == "no_worse" and not line.limit
    if asks_for_a_gain or not (line.compares or line.statistic in ("low", "high")):
        return
    units = count_units(cases)
    needed = fewest_to_pass(line, z_for(ERROR if staged_units is None else final_error(staged_units)))
    if needed is not None and units >= needed:
        return
    have = wording.counted(units, "case" if units == len(cases) else "group")
    where = f" in `{part}`" if (part := line.scope.case or line.scope.tag or line.scope.suite) else ""
    if needed is None:
        message, hint = "no number of cases can show this", "use a plain bound, or `must_pass()`"
    else:
        best = "even if nothing changed" if line.compares else "even with a perfect result"
        message = f"{have}{where} cannot pass this line {best}; it needs at least {needed:,}"
        looser = {"no_regression": "raise `detect`", "no_worse": "widen the `margin`"}.get(
            line.kind, "use a plain bound"
        )
        hint = f"add cases, {looser}, or use `must_pass()`; more trials of the same cases do not help"
    session.warn("too-few-cases", message, span, hint)


def count_units(cases: list[Case]) -> int:
    return len({case.group for case in cases} - {None}) + sum(case.group is None for case in cases)
