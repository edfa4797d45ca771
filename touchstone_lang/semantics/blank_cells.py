"""Warns of blank cells that may be meant, and so are no error, but are more often rows left unfinished."""

from touchstone_lang.grading.values import Value
from touchstone_lang.plan.case import Case
from touchstone_lang.semantics.blocks.case import Declared
from touchstone_lang.semantics.terms import COLUMN
from touchstone_lang.syntax.diagnostic import Diagnostic
from touchstone_lang.syntax.writing import literal

_DEEPEST = 3


def warn_of_blank_cells(declared: Declared, given: list[tuple[str, ...]], made: list[tuple[int, Case]]) -> None:
    """`made` has each case with its row's index, and `given` the parts of a row that reach the candidate."""
    session, rows = declared.session, declared.rows or []
    if not made or type(rows[made[0][0]]) is not dict:
        return

    def is_blank(index: int, column: str) -> bool:
        return type(row := rows[index]) is dict and row.get(column) == ""

    columns = [path[0] for path in given if path]
    if columns and len(made) > 1 and all(is_blank(index, column) for index, _ in made for column in columns):
        message = f"`{columns[0]}` is blank in every row, so these {len(made):,} cases all ask the same"
        session.warn("blank-cell", message, declared.span, "check that it is the right column, and was saved")
    reads = (read.split("\0") for read in sorted(declared.graded_reads))
    for column in (read[1] for read in reads if read[0] == COLUMN and len(read) == 2 and read[1] not in columns):
        if blank := [index for index, case in made if is_blank(index, column) and _holds_blank(case.values)]:
            message = f"`{column}` is blank, so the answer is graded against empty text"
            cell = f"row.{column}" if column.isidentifier() else f"row[{literal(column)}]"
            hint = f'fill it in, or skip the line with `when {cell} != ""`'
            warning = Diagnostic("blank-cell", message, declared.span, hint, level="warning")
            session.report(session.in_row(warning, rows[blank[0]], blank[0] + 1, len(blank) - 1))


def _holds_blank(value: Value, depth: int = _DEEPEST) -> bool:
    """A line that does not apply to a row keeps none of its values."""
    parts = value.values() if type(value) is dict else value if type(value) is list else ()
    return value == "" or (depth > 0 and any(_holds_blank(part, depth - 1) for part in parts))
