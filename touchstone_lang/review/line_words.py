"""A written line in plain words, with one case's values filled in."""

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from touchstone_lang.grading.values import Value, as_text
from touchstone_lang.review.conditions import FLAG, usual
from touchstone_lang.review.meanings import describe
from touchstone_lang.review.reach import named
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.literals import TEMPLATE_MARK

if TYPE_CHECKING:
    from touchstone_lang.review.sites import Site, Use, Written


def words_for_all(written: "Written", site: "Site") -> str:
    """A line's words with this row's values left out, for a change that reaches every row."""
    when = written.words.removesuffix(words_of(written, site))
    return when + re.sub(r"“(each row(?:'s [^”]*)?)”", r"\1", words_of(written, site, True))


def words_of(written: "Written", site: "Site", by_column: bool = False) -> str:
    line, test = written.line, written.test
    label = line.label.value if line.label and not TEMPLATE_MARK.search(line.label.value) else None
    if isinstance(test, tree.Call):  # what singles a case out is no part of a check
        given = [(name, value) for name, value in test.arguments if not (name and name.text.startswith(FLAG))]
        test = replace(test, arguments=given)
    meaning = describe(test, partial(_known, site=site, within=written.within, by_column=by_column))
    called = named(test.function, written.module.scope) if isinstance(test, tree.Call) else None
    if called and called.kind == "judge":
        meaning = f"is judged {called.name.replace('_', ' ')}"
    elif called and called.kind == "grader" and label and label != inline(test):
        # Its label says more than its name does, and several arguments would mean little without theirs.
        is_single = isinstance(test, tree.Call) and len(test.arguments) == 1
        return ": ".join(filter(None, (label, (meaning or "").partition(": ")[2] * is_single)))
    if label and meaning and label != inline(test) and meaning.split()[:2] != label.split()[:2]:
        return f"{label}: {meaning}"
    return meaning or label or inline(test)


def value_words(node: tree.Expression, written: "Written", site: "Site", by_column: bool = False) -> str:
    """A part of a line: its value if that is known, or else its source."""
    own = usual(node) if by_column else site.resolved(node)
    return _known(own, site, written.within, by_column) or inline(own)


def _known(node: tree.Expression, site: "Site", within: "Use | None", by_column: bool) -> str | None:
    node = usual(node) if by_column else site.resolved(node)
    again = partial(_known, site=site, within=within, by_column=by_column)
    variable = site.block.loop.variable.text if site.block.loop and not within else None
    match node:
        case tree.Name(text=name) if within and (given := within.argument(name)):
            return name.replace("_", " ") if by_column else _known(given, site, within.by.within, by_column)
        case tree.Name(text=name) if within and (default := within.default(name)):
            return name.replace("_", " ") if by_column else _known(default, site, None, by_column)
        case tree.Number():
            return node.written
        case tree.List(items=items) if None not in (known := [*map(again, items)]):
            return ", ".join(map(str, known))
        case tree.String() if node.raw or not TEMPLATE_MARK.search(node.value):
            return node.value
        case tree.Name(text=name) if name == variable:
            return "each row" if by_column else as_text(site.row)
        case tree.Name(text=name) if any(
            name == each.name for each in site.declaration.compilation.root.world.blocks("tool")
        ):
            return name
        case (
            tree.Field(target=tree.Name(text=name), name=tree.Name(text=column))
            | tree.Index(target=tree.Name(text=name), key=tree.String(value=column))
        ) if name == variable and isinstance(site.row, dict) and column in site.row:
            return f"each row's {column}" if by_column else _plain(site.row[column])
        case tree.Call(function=tree.Name(text="number" | "last_number" | "string"), arguments=[(None, inner)]):
            return again(inner)
    return None


def _plain(value: Value) -> str:
    is_flat = isinstance(value, list) and not any(isinstance(each, list | dict) for each in value)
    return ", ".join(map(as_text, value)) if is_flat else as_text(value)
