"""Where a case stands in the source, which lines grade it, and how to single it out from the rows beside it."""

import re
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from touchstone_lang.errors import UserError
from touchstone_lang.grading.frame import Frame
from touchstone_lang.grading.values import Value, as_text
from touchstone_lang.plan.case import Case
from touchstone_lang.review.checks import describe
from touchstone_lang.semantics.blocks.case import Declared, main_suite
from touchstone_lang.semantics.compiler import Compilation
from touchstone_lang.semantics.expansion import given_columns
from touchstone_lang.semantics.scope import Symbol
from touchstone_lang.semantics.terms import ROW
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.keywords import KEYWORDS
from touchstone_lang.syntax.literals import TEMPLATE_MARK
from touchstone_lang.syntax.writing import literal


class Written(NamedTuple):
    """A grading line as it applies to one case."""

    line: tree.Line
    block: tree.Block
    position: int  # among the lines of the trial's grade
    test: tree.Expression  # without the conditions that single cases out
    words: str


class CheckGone(UserError):
    """The check that a correction was about cannot be found in the spec as it is now."""


class Declaration:
    """One `case` block. What is worked out here holds for all its rows."""

    def __init__(self, compilation: Compilation, suite: str, name: str) -> None:
        self.compilation = compilation
        world = compilation.root.world
        symbol = next((each for each in world.blocks("suite") if each.qualified == suite), None)
        module = symbol.scope.module if symbol else compilation.root
        self.path: Path = module.path
        self.text = module.source.text
        self.suite: tree.Block | None = symbol.node if symbol else None
        loose = [each.node for each in module.blocks.get("case", {}).values()]
        self.siblings: list[tree.Block] = blocks_in(symbol.node, "case") if symbol else loose
        self.block = next(each for each in self.siblings if each.name and inline(each.name) == name)
        cases: list[Declared] = (symbol.value() if symbol else main_suite(module)).cases
        self.declared = next(each for each in cases if each.name == name)

    @cached_property
    def rows(self) -> dict[str, Value]:
        """By the id of the case that each makes."""
        declared, plan = self.declared, self.compilation.plan
        assert plan is not None
        rows, frame = [], Frame()
        condition = declared.condition and declared.session.prepare(declared.condition)
        for row in declared.rows or ():
            frame.names[ROW] = row
            if not condition or condition(frame):
                rows.append(row)
        for variation in plan.variations.values():
            ids = [case.id for case in variation.cases if case.id.startswith(f"{declared.id}/")]
            if len(ids) == len(rows):
                return dict(zip(ids, rows, strict=True))
        return {}

    @cached_property
    def key(self) -> list[str]:
        """The columns that tell rows apart; none when a row is compared whole.

        Those that reach the candidate come first, since reading any other in a prompt would change hashed ids.
        """
        rows: list[Any] = list(self.rows.values())
        if not rows or not all(isinstance(row, dict) for row in rows):
            return []
        shared = [name for name in rows[0] if all(name in row for row in rows)]
        given = [name for name in shared if any(path[:1] == (name,) for path in given_columns([self.declared]))]
        ids = [name for name in ("id", "ID", "Id") if name in shared]
        free = shared if "id" in self.declared.settings else given
        shortest = sorted(free, key=lambda name: sum(len(as_text(row[name])) for row in rows[:50]))
        singles = [*ids, *(name for name in given if name in shortest[:2]), *shortest]
        for columns in (*([name] for name in singles), given):
            if columns and len({repr([row[name] for name in columns]) for row in rows}) == len(rows):
                return columns
        return shared


class Site:
    def __init__(self, declaration: Declaration, case: Case) -> None:
        self.declaration, self.case = declaration, case
        self.block, self.suite = declaration.block, declaration.suite
        self._world = declaration.compilation.root.world
        self.row: Any = declaration.rows.get(case.id) if self.block.loop else None

    @cached_property
    def _sides(self) -> tuple[str, str] | None:
        if self.block.loop is None or self.case.id not in self.declaration.rows:
            return None
        name, columns, row = self.block.loop.variable.text, self.declaration.key, self.row
        if not columns:
            return name, _one_line(row)
        left = [f"{name}.{each}" if _is_name(each) else f"{name}[{_one_line(each)}]" for each in columns]
        values = [_one_line(row[each]) for each in columns]
        return (left[0], values[0]) if len(left) == 1 else (f"[{', '.join(left)}]", f"[{', '.join(values)}]")

    @property
    def guard(self) -> str | None:
        """A condition that holds for this row alone. None for a case that is written out."""
        if self.block.loop and self._sides is None:
            raise UserError("I cannot tell which row made this case", "say “always” to change the whole suite")
        if self.block.loop and sum(row == self.row for row in self.declaration.rows.values()) > 1:
            raise UserError("another case is made from just the same row", "give the rows an id, or say “always”")
        return self._sides and " == ".join(self._sides)

    def setting(self, key: str) -> tree.Setting | None:
        """The case's own, or else its suite's."""
        return setting_in(self.block, key) or (setting_in(self.suite, key) if self.suite else None)

    def holds(self, condition: tree.Expression) -> bool | None:
        """Whether a condition that singles a case out picks this one. None for any other condition."""
        match condition:
            case tree.Constant(value=bool() as value):
                return value
            case tree.Name(text=name):
                bound = (each for block in (self.block, self.suite) if block for each in block.body)
                let = next((each for each in bound if isinstance(each, tree.Binding) and each.name.text == name), None)
                return self.holds(let.value) if let else None
            case tree.Comparison(operators=["=="], operands=[left, right]) if self._sides and _is_literal(right):
                return inline(right) == self._sides[1] if inline(left) == self._sides[0] else None
        return None

    def resolved(self, node: tree.Expression) -> tree.Expression:
        """The part of an expression that applies to this case."""
        if isinstance(node, tree.Group):
            return self.resolved(node.inner)
        if isinstance(node, tree.Conditional) and (holds := self.holds(node.condition)) is not None:
            return self.resolved(node.then if holds else node.otherwise)
        return node

    @cached_property
    def lines(self) -> list[Written]:
        """In the order of a grade's lines, without those that a correction switched off for this case."""
        turns = blocks_in(self.block, "turn")
        first = 1 + any(self.setting(key) for key in ("prompt", "messages"))
        when = {id(turn): f"in turn {number}, " for number, turn in enumerate(turns, first)}
        blocks = [*turns, *filter(None, [self.suite]), self.block]
        every = [
            (each, block) for block in blocks for each in block.body if isinstance(each, tree.Line | tree.BareCall)
        ]
        every.sort(key=lambda pair: isinstance(pair[0], tree.Line) and pair[0].keyword == "score")
        return [
            Written(line, block, position, test, when.get(id(block), "") + self._words(line, test))
            for position, (line, block) in enumerate(every)
            if isinstance(line, tree.Line) and (test := self.resolved(line.test)) != tree.Constant(0, 0, True)
        ]

    def line(self, wanted: int | str | None) -> Written:
        """By its number from 1, by words from its name, or the only one."""
        lines = self.lines
        if isinstance(wanted, int):
            found = lines[wanted - 1 : wanted] if wanted > 0 else []
        else:
            found = [each for each in lines if (wanted or "").casefold() in each.words.casefold()]
        if len(found) != 1:
            hint = f"name it by its number, from 1 to {len(lines)}" if len(lines) > 1 else "this case has one check"
            raise UserError("I cannot tell which check you mean" if found else f"there is no check “{wanted}”", hint)
        return found[0]

    def number_of(self, meant: Written) -> int:
        """The number that a line, perhaps of an earlier compilation, has now. It is known by what it checks."""

        def identity(each: Written) -> object:
            return each.line.keyword, each.test, each.words, each.block.kind.text

        numbered = list(enumerate(self.lines, 1))
        found = [number for number, each in numbered if each.line is meant.line]
        found = found or [number for number, each in numbered if identity(each) == identity(meant)]
        if len(found) != 1:
            fate = "is now there more than once" if found else "has since been changed or removed"
            raise CheckGone(f"the check “{meant.words}” {fate}, so I dropped the draft", "nothing was written")
        return found[0]

    def words_for_all(self, written: Written) -> str:
        """A line's words with this row's values left out, for a change that reaches every row."""
        when = written.words.removesuffix(self._words(written.line, written.test))
        return when + re.sub(r"“(each row(?:'s [^”]*)?)”", r"\1", self._words(written.line, written.test, True))

    def judges(self, node: tree.Node) -> Iterator[Symbol]:
        """Those that an expression calls by name."""
        if isinstance(node, tree.Call) and (judge := self.judge_of(node)):
            yield judge
        for child in tree.children(node):
            yield from self.judges(child)

    def judge_of(self, test: tree.Expression) -> Symbol | None:
        """The judge whose verdict is the whole of a line."""
        called = inline(test.function) if isinstance(test, tree.Call) else None
        return next((each for each in self._world.blocks("judge") if called in (each.name, each.qualified)), None)

    def _words(self, line: tree.Line, test: tree.Expression, by_column: bool = False) -> str:
        label = line.label.value if line.label and not TEMPLATE_MARK.search(line.label.value) else None
        meaning = describe(test, partial(self._known, by_column=by_column))
        if judge := self.judge_of(test):
            meaning = f"is judged {judge.name.replace('_', ' ')}"
        if label and meaning and label != inline(test) and meaning.split()[:2] != label.split()[:2]:
            return f"{label}: {meaning}"
        return meaning or label or inline(test)

    def _known(self, node: tree.Expression, by_column: bool) -> str | None:
        node = self.resolved(node)
        variable = self.block.loop.variable.text if self.block.loop else None
        match node:
            case tree.Number():
                return node.written
            case tree.List(items=items) if None not in (known := [self._known(each, by_column) for each in items]):
                return ", ".join(map(str, known))
            case tree.String() if node.raw or not TEMPLATE_MARK.search(node.value):
                return node.value
            case tree.Name(text=name) if name == variable:
                return "each row" if by_column else as_text(self.row)
            case tree.Name(text=name) if any(name == each.name for each in self._world.blocks("tool")):
                return name
            case (
                tree.Field(target=tree.Name(text=name), name=tree.Name(text=column))
                | tree.Index(target=tree.Name(text=name), key=tree.String(value=column))
            ) if name == variable and isinstance(self.row, dict) and column in self.row:
                return f"each row's {column}" if by_column else as_text(self.row[column])
            case tree.Call(function=tree.Name(text="number" | "last_number" | "string"), arguments=[(None, inner)]):
                return self._known(inner, by_column)
        return None


class Sites:
    def __init__(self, compilation: Compilation) -> None:
        self._compilation = compilation
        self._declarations: dict[tuple[str, str], Declaration] = {}

    def of(self, case: Case) -> Site:
        key = case.suite, case.id[len(case.suite) + 1 :].partition("/")[0]
        if key not in self._declarations:
            self._declarations[key] = Declaration(self._compilation, *key)
        return Site(self._declarations[key], case)


def blocks_in(block: tree.Block, kind: str) -> list[tree.Block]:
    return [each for each in block.body if isinstance(each, tree.Block) and each.kind.text == kind]


def setting_in(block: tree.Block, key: str) -> tree.Setting | None:
    return next((each for each in block.body if isinstance(each, tree.Setting) and each.key.text == key), None)


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and text not in KEYWORDS


def _is_literal(node: tree.Node) -> bool:
    if isinstance(node, tree.Map):
        return all(_is_literal(value) for _, value in node.entries)
    if isinstance(node, tree.List | tree.Unary):
        return all(map(_is_literal, tree.children(node)))
    return isinstance(node, tree.Number | tree.String | tree.Constant)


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
