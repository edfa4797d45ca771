"""A test's assertions as grading lines that reach promptfoo's verdict.

With no threshold every assertion must pass, whatever the weights. With one, only the weighted mean counts.
"""

import re

from touchstone_lang.importers.promptfoo import assertions, judged, replies, stand_ins, trajectories  # noqa: F401  (they add types)
from touchstone_lang.importers.promptfoo.documents import Entries, entries
from touchstone_lang.importers.promptfoo.draft import Statement
from touchstone_lang.importers.promptfoo.expressions import Expression, call, percent
from touchstone_lang.importers.promptfoo.gaps import Place, Untranslatable
from touchstone_lang.importers.promptfoo.library import Library
from touchstone_lang.importers.promptfoo.variables import Variables
from touchstone_lang.syntax.writing import literal


def grading_lines(
    given: list[Entries],
    threshold: float | None,
    place: Place,
    options: Entries,
    variables: Variables,
    library: Library,
) -> list[Statement]:
    averaged, remarks = threshold is not None, library.remarks
    weighted = averaged or any(each.number("weight") not in (None, 0, 1) for each in given)
    lines = []
    for entry in given:
        weight = entry.number("weight")
        if weight == 0:
            remarks.note(entry.place, "an assertion of weight 0 decides nothing, and became a comment")
            lines.append(Statement("#", f"`{entry.get('type')}` has weight 0, so it decides nothing.", entry.place))
            continue
        try:
            if entry.get("type") == "assert-set":
                source = _set(entry, averaged, options, variables, library).source
            else:
                check = assertions.check(entry, options, variables, library)
                source = ((check.score if averaged else None) or check.passes).source
        except Untranslatable as reason:
            source = remarks.todo(entry.place, reason)
        except RecursionError:
            source = remarks.todo(entry.place, "this script is nested too deeply")
        tail = f" weight {weight}" if weight not in (None, 1) else ""
        if label := entry.get("metric"):
            tail += f" as {literal(str(label))}"
        lines.append(Statement("score" if weighted else "require", source, entry.place, tail))
    if all(line.head == "#" for line in lines):
        where = " in a column named `__expected`" if place.path.suffix.lower() == ".csv" else ""
        if where and (meant := [name for name in variables.values if re.match(r"(?i)\W*expected", name)]):
            where += f"; if `{meant[0]}` holds one, rename it"
        return [*lines, Statement("require", remarks.todo(place, f"this test has no assertion{where}"), place)]
    if threshold is not None:
        lines.append(Statement("threshold =", percent(threshold), place))
    return lines


def _set(entry: Entries, averaged: bool, options: Entries, outer: Variables, library: Library) -> Expression:
    members = [entries(each, place, "an assertion") for each, place in entry.each("assert")]
    threshold, variables = entry.number("threshold"), Variables(outer.values, outer.names)
    # Within a mean, a set gives its own mean, whether it passed or not.
    body = grading_lines(
        members, 1 if averaged and threshold is None else threshold, entry.place, options, variables, library
    )
    arguments = [outer.read(variable) for variable in variables.used]
    parameters = ", ".join(f"{each}: any" for each in arguments)
    return call(library.grader(str(entry.get("metric") or "checks"), parameters, body), "bool", *arguments)
