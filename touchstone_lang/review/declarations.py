"""A `case` block in the source: its suite, its rows, and the columns that tell them apart."""

from functools import cached_property
from typing import Any

from touchstone_lang.grading.frame import Frame
from touchstone_lang.grading.values import Value, as_text
from touchstone_lang.review.reach import Place
from touchstone_lang.semantics.blocks.case import Declared, main_suite
from touchstone_lang.semantics.compiler import Compilation
from touchstone_lang.semantics.expansion import given_columns
from touchstone_lang.semantics.scope import Module
from touchstone_lang.semantics.terms import ROW
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.keywords import KEYWORDS
from touchstone_lang.syntax.writing import literal


class Declaration:
    """One `case` block. What is worked out here holds for all its rows."""

    def __init__(self, compilation: Compilation, suite: str, name: str) -> None:
        self.compilation = compilation
        world = compilation.root.world
        symbol = next((each for each in world.blocks("suite") if each.qualified == suite), None)
        module = symbol.scope.module if symbol else compilation.root
        self.module: Module = module
        self.place = Place(module.path, symbol.name if symbol else "", name)
        self.suite: tree.Block | None = symbol.node if symbol else None
        loose = [each.node for each in module.blocks.get("case", {}).values()]
        self.siblings: list[tree.Block] = blocks_in(symbol.node, "case") if symbol else loose
        self.block = next(each for each in self.siblings if each.name and inline(each.name) == name)
        cases: list[Declared] = (symbol.value() if symbol else main_suite(module)).cases
        self.declared = next(each for each in cases if each.name == name)

    @property
    def suite_places(self) -> dict[str, Place]:
        names = (inline(each.name) for each in self.siblings if each.name)
        return {f"{self.declared.suite}/{name}": self.place._replace(name=name) for name in names}

    @cached_property
    def rows(self) -> dict[str, Value]:
        """By the id of the case that each makes."""
        declared, plan = self.declared, self.compilation.plan
        assert plan is not None
        rows, frame, prefix = [], Frame(), f"{declared.id}/"
        condition = declared.condition and declared.session.prepare(declared.condition)
        for row in declared.rows or ():
            frame.names[ROW] = row
            if not condition or condition(frame):
                rows.append(row)
        for variation in plan.variations.values():
            ids = [case.id for case in variation.cases if case.id.startswith(prefix)]
            if len(ids) == len(rows):
                return dict(zip(ids, rows, strict=True))
        return {}

    @cached_property
    def keys(self) -> list[list[str]]:
        """Columns that tell a row from the others, the best first; none when a row is compared whole.

        Those that reach the candidate come first. They make a hashed id, so a correction lasts as long as its case.
        """
        rows: list[Any] = list(self.rows.values())
        if not rows or not all(isinstance(row, dict) for row in rows):
            return [[]]
        shared = [name for name in rows[0] if all(name in row for row in rows)]
        given = [name for name in shared if any(path[:1] == (name,) for path in given_columns([self.declared]))]
        ids = [name for name in ("id", "ID", "Id") if name in shared]
        free = shared if "id" in self.declared.settings else given
        shortest = sorted(free, key=lambda name: sum(len(as_text(row[name])) for row in rows[:50]))
        singles = [*ids, *(name for name in given if name in shortest[:2]), *shortest]
        for columns in (*([name] for name in singles), given):
            if columns and len({_cells(row, columns) for row in rows}) == len(rows):
                return [columns]
        return [*filter(None, [given]), shared]

    def sides(self, row: Any) -> tuple[str, str]:
        """Those of the `==` that holds for one row alone."""
        *better, last = self.keys

        def singles_it_out(columns: list[str]) -> bool:
            own = _cells(row, columns)
            return sum(_cells(each, columns) == own for each in self.rows.values()) == 1

        return self.sides_by(next(filter(singles_it_out, better), last), row)

    def sides_by(self, columns: list[str], row: Any) -> tuple[str, str]:
        assert self.block.loop is not None
        name = self.block.loop.variable.text
        if not columns:
            return name, _one_line(row)
        left = [f"{name}.{each}" if _is_name(each) else f"{name}[{_one_line(each)}]" for each in columns]
        values = [_one_line(row[each]) for each in columns]
        return (left[0], values[0]) if len(left) == 1 else (f"[{', '.join(left)}]", f"[{', '.join(values)}]")


def blocks_in(block: tree.Block, kind: str) -> list[tree.Block]:
    return [each for each in block.body if isinstance(each, tree.Block) and each.kind.text == kind]


def setting_in(block: tree.Block, key: str) -> tree.Setting | None:
    return next((each for each in block.body if isinstance(each, tree.Setting) and each.key.text == key), None)


def _cells(row: Any, columns: list[str]) -> str:
    return repr([row[name] for name in columns])


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and text not in KEYWORDS


def _one_line(value: Value) -> str:
    """A literal spelt as `inline` spells it, so that a condition is recognised by its text."""
    if isinstance(value, list):
        return f"[{', '.join(map(_one_line, value))}]"
    if isinstance(value, dict):
        entries = ", ".join(f"{_one_line(key)}: {_one_line(item)}" for key, item in value.items())
        return f"{{ {entries} }}" if entries else "{}"
    if isinstance(value, str) and "\n" in value:
        return '"' + "\\n".join(literal(f"{part}\t")[1:-3] for part in value.split("\n")) + '"'
    return literal(value)
