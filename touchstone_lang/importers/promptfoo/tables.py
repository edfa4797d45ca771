"""Keeps data as data: rows that differ only in their values become one case with `for`."""

import os
import re
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from touchstone_lang.grading.promptfoo_cells import LABELS, read_cell
from touchstone_lang.grading.values import kind_of
from touchstone_lang.importers.promptfoo.cases import Case
from touchstone_lang.importers.promptfoo.documents import Entries, is_reference
from touchstone_lang.importers.promptfoo.expressions import Expression, call, member
from touchstone_lang.importers.promptfoo.gaps import Untranslatable
from touchstone_lang.importers.promptfoo.variables import PLAIN_NAME
from touchstone_lang.syntax.writing import identifier, literal

ROW = Expression("row")
_FEWEST_ROWS = 3  # fewer read better as cases of their own
# The assertions whose value is text that needs no translation.
_BY_VALUE = ("equals", "contains", "icontains", "starts-with", "levenshtein", "similar", "llm-rubric", "factuality")


class Table(NamedTuple):
    case: Case  # with columns in place of values
    name: str
    rows: str  # source
    id: Expression | None


def tabulated(cases: list[Case], folder: Path, refused: set[str]) -> list[Case | Table]:
    """`folder` is the spec's. `refused` has the places of tables whose rows must each be a case."""
    found: list[Case | Table] = []
    for origin, run in groupby(cases, lambda case: case.origin):
        rows = list(run)
        if origin is None:
            found += rows
            continue
        shapes: dict[str, list[Case]] = {}
        for case in rows:
            shapes.setdefault(_shape(case), []).append(case)
        for alike in shapes.values():
            table = None
            if str(alike[0].place) not in refused:
                if len(shapes) == 1 and isinstance(origin, Path) and origin.suffix.lower() in (".csv", ".jsonl"):
                    table = _loaded(alike, origin, folder)
                if table is None and len(alike) >= _FEWEST_ROWS:
                    table = _written_out(alike, origin.stem if isinstance(origin, Path) else alike[0].description)
            found += [table] if table else alike
    return found


def _is_column(assertion: Entries) -> bool:
    value = assertion.get("value")
    plain = isinstance(value, str) and value.strip() and "{" not in value and not is_reference(value)
    return bool(plain) and str(assertion.get("type")).removeprefix("not-") in _BY_VALUE


def _shape(case: Case) -> str:
    assertions = [{**each, "value": ...} if _is_column(each) else each for each in case.assertions]
    unwritable = any(value is None or isinstance(value, Untranslatable) for value in case.values.values())
    kinds = id(case) if unwritable else {name: kind_of(value) for name, value in case.values.items()}
    return repr((kinds, _written_in(case), assertions, case.options, case.threshold, case.gaps))


def _written_in(case: Case) -> dict[str, Any]:
    """The values that go into the text of a pattern or a script, and so cannot be columns."""
    parsed = [
        each
        for each in case.assertions
        if str(each.get("type")).removeprefix("not-") not in _BY_VALUE and not isinstance(each.get("value"), list)
    ]
    return {name: case.values.get(name) for name in PLAIN_NAME.findall(str(parsed))}


def _varying(cases: list[Case]) -> list[int]:
    """The positions of the assertions whose value differs between rows."""
    positions = [position for position, each in enumerate(cases[0].assertions) if _is_column(each)]
    return [position for position in positions if len({case.assertions[position]["value"] for case in cases}) > 1]


def _case(first: Case, values: dict[str, Any], expected: dict[int, Expression], tags: Any) -> Case:
    assertions = list(first.assertions)
    for position, column in expected.items():
        assertions[position] = Entries(assertions[position].place, {"value": column}).over(assertions[position])
    return replace(first, description="", values=first.values | values, assertions=assertions, tags=tags)


def _has_ids(cases: list[Case]) -> bool:
    return len({case.description for case in cases} - {""}) == len(cases)


def _loaded(cases: list[Case], path: Path, folder: Path) -> Table | None:
    """A loop over the file itself, if its cells can be used as they are."""
    first, rows = cases[0], [case.row or {} for case in cases]
    sheet = path.suffix.lower() == ".csv"
    if any(case.tags != first.tags for case in cases) or len({id(row) for row in rows}) < len(rows):
        return None
    values = {}
    for name, value in first.values.items():
        if name in _written_in(first):
            continue
        cells = [(row if sheet else row.get("vars") or {}) for row in rows]
        if all(isinstance(c, dict) and c.get(name) == case.values[name] for c, case in zip(cells, cases, strict=True)):
            values[name] = member(ROW if sheet else member(ROW, "vars"), name, kind_of(value))
        elif any(case.values[name] != value for case in cases):
            return None
    columns = [name for name, cell in rows[0].items() if sheet and name.startswith("__expected") and cell.strip()]
    read = set(values)
    expected, start = {}, len(first.assertions) - len(columns)
    for position in sorted({*_varying(cases), *range(start, len(first.assertions))}):
        if position < start:
            return None
        name = columns[position - start]
        if not _is_column(first.assertions[position]):
            continue
        kinds = {read_cell(row[name]).head for row in rows}
        if len(kinds) > 1:
            return None
        expected[position] = call("promptfoo.expected", "string", member(ROW, name), kinds.pop())
        read.add(name)
    # What the rows share is written into the case, so a row that is added later must share it too.
    shared = [name for name in rows[0] if sheet and name not in read and not re.match(LABELS, name)]
    if any(row[name].strip() != rows[0][name].strip() for name in shared for row in rows):
        return None
    guards = [str(call("promptfoo.unchanged", "bool", member(ROW, name), rows[0][name].strip())) for name in shared]
    if sheet:
        known = [name for name in rows[0] if name.startswith("__") and not re.match(LABELS, name)]
        guards.append(str(call("promptfoo.has_only", "bool", ROW, known)))
    label = member(ROW, "__description" if sheet else "description") if _has_ids(cases) else None
    has_spaces = sheet and any(cell != cell.strip() for row in rows for cell in row.values())
    source = f"load({literal(Path(os.path.relpath(path, folder)).as_posix())}{', trim: false' * has_spaces})"
    source += f" if {' and '.join(guards)}" if guards else ""
    return Table(_case(first, values, expected, first.tags), path.stem, source, label)


def _written_out(cases: list[Case], name: str) -> Table:
    first = cases[0]
    rows: list[dict[str, Any]] = [{} for _ in cases]

    def column(wish: str, cells: list[Any]) -> Expression:
        key = identifier(wish, {*rows[0], "id"})
        for row, cell in zip(rows, cells, strict=True):
            row[key] = cell
        return member(ROW, key, kind_of(cells[0]))

    descriptions = [case.description for case in cases]
    label = column("description", descriptions) if len(set(descriptions)) > 1 else None
    changing = [key for key, value in first.values.items() if any(case.values[key] != value for case in cases)]
    values = {key: column(key, [case.values[key] for case in cases]) for key in changing}
    expected = {at: column("expected", [case.assertions[at]["value"] for case in cases]) for at in _varying(cases)}
    same_tags = all(case.tags == first.tags for case in cases)
    tags = first.tags if same_tags else column("tags", [case.tags for case in cases])
    return Table(
        _case(first, values, expected, tags), name or "rows", literal(rows), label if _has_ids(cases) else None
    )
