"""Which lines grade a case, and how to single it out from the cases that share them."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from touchstone_lang.bundled import STDLIB
from touchstone_lang.errors import UserError
from touchstone_lang.plan.case import Case
from touchstone_lang.review.conditions import FLAG, is_literal
from touchstone_lang.review.declarations import Declaration, blocks_in, setting_in
from touchstone_lang.review.line_words import words_of
from touchstone_lang.review.reach import named
from touchstone_lang.review.shapes import Layout
from touchstone_lang.semantics.compiler import Compilation
from touchstone_lang.semantics.scope import Module, Symbol
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline

_MOST_LINES = 500  # graders that call one another can come to thousands


class Use(NamedTuple):
    """A line's call of a grader."""

    by: "Written"
    call: tree.Call
    grader: Symbol
    is_sole: bool  # it is the line's only one and is made once, so the line's result lists that grader's lines alone

    def argument(self, name: str) -> tree.Expression | None:
        names = [each.name.text for each in self.grader.node.parameters or ()]
        given = zip([*names, *[""] * len(self.call.arguments)], self.call.arguments, strict=False)
        return next((value for own, (said, value) in given if (said.text if said else own) == name), None)

    def default(self, name: str) -> tree.Expression | None:
        return next((each.default for each in self.grader.node.parameters or () if each.name.text == name), None)


class Written(NamedTuple):
    """A grading line as it applies to one case."""

    line: tree.Line
    block: tree.Block
    module: Module
    position: int  # among the lines of the trial's grade, or of its grader's
    test: tree.Expression  # without the conditions that single cases out
    words: str = ""
    within: Use | None = None  # for a line of a grader

    @property
    def uses(self) -> list[Use]:
        """The calls that lead to it, the case's own first."""
        return [*self.within.by.uses, self.within] if self.within else []


class CheckGone(UserError):
    """The check that a correction was about cannot be found in the spec as it is now."""


class Site:
    def __init__(self, declaration: Declaration, case: Case, layout: Layout) -> None:
        self.declaration, self.case, self._layout = declaration, case, layout
        self.block, self.suite = declaration.block, declaration.suite
        self.row: Any = declaration.rows.get(case.id) if self.block.loop else None
        self._flags: dict[str, bool] = {}  # what this case passes to its graders; `lines` fills it

    @cached_property
    def sides(self) -> tuple[str, str] | None:
        if self.block.loop is None or self.case.id not in self.declaration.rows:
            return None
        return self.declaration.sides(self.row)

    @cached_property
    def _keyed(self) -> dict[str, str]:
        """This row's side of each `==` that may single a row out."""
        return dict(self.declaration.sides_by(columns, self.row) for columns in self.declaration.keys)

    @cached_property
    def guard(self) -> str | None:
        """A condition that holds for this row alone. None for a case that is written out."""
        if self.block.loop and self.sides is None:
            raise UserError("I cannot tell which row made this case", "say “always” to change the whole suite")
        if self.block.loop and sum(row == self.row for row in self.declaration.rows.values()) > 1:
            raise UserError("another case is made from just the same row", "give the rows an id, or say “always”")
        return self.sides and " == ".join(self.sides)

    def setting(self, key: str) -> tree.Setting | None:
        """The case's own, or else its suite's."""
        return setting_in(self.block, key) or (setting_in(self.suite, key) if self.suite else None)

    def holds(self, condition: tree.Expression) -> bool | None:
        """Whether a condition that singles cases out picks this one. None for any other condition."""
        match condition:
            case tree.Constant(value=bool() as value):
                return value
            case tree.Name(text=name):
                bound = (each for block in (self.block, self.suite) if block for each in block.body)
                let = next((each for each in bound if isinstance(each, tree.Binding) and each.name.text == name), None)
                return self.holds(let.value) if let else self._flags.get(name)
            case tree.Unary(operator="not", operand=operand) if (holds := self.holds(operand)) is not None:
                return not holds
            case tree.Binary(operator="and"):
                both = self.holds(condition.left), self.holds(condition.right)
                return False if False in both else None if None in both else True
            case tree.Comparison(operators=["==" | "!=" as sign], operands=[left, right]) if is_literal(right):
                if self.sides and (own := self._keyed.get(inline(left))):
                    return (inline(right) == own) == (sign == "==")
        return None

    def resolved(self, node: tree.Expression) -> tree.Expression:
        """The part of an expression that applies to this case."""
        if isinstance(node, tree.Group):
            return self.resolved(node.inner)
        if isinstance(node, tree.Conditional) and (holds := self.holds(node.condition)) is not None:
            return self.resolved(node.then if holds else node.otherwise)
        return node

    @cached_property
    def turns(self) -> dict[int, tree.Block]:
        """By their number, in which a `prompt` or `messages` counts as the first."""
        first = 1 + any(self.setting(key) for key in ("prompt", "messages"))
        return dict(enumerate(blocks_in(self.block, "turn"), first))

    @cached_property
    def lines(self) -> list[Written]:
        """In the order of a grade's lines, each followed by those of the spec's own graders that it calls.

        Those that are off for this case are left out.
        """
        blocks = [*self.turns.values(), *filter(None, [self.suite]), self.block]
        return list(islice(self._lines_of(blocks, self.declaration.module, None), _MOST_LINES))

    def _lines_of(self, blocks: list[tree.Block], module: Module, within: Use | None) -> Iterator[Written]:
        when = {id(turn): f"in turn {number}, " for number, turn in self.turns.items()}
        statements = [(each, block) for block in blocks for each in block.body]
        lets = {each.name.text: each.value for each, _ in statements if isinstance(each, tree.Binding)}
        every = [(each, block) for each, block in statements if isinstance(each, tree.Line | tree.BareCall)]
        every.sort(key=lambda pair: isinstance(pair[0], tree.Line) and pair[0].keyword == "score")
        for position, (line, block) in enumerate(every):
            if not isinstance(line, tree.Line):
                continue
            written = Written(line, block, module, position, self.resolved(line.test), "", within)
            if self._is_off(written):
                continue
            yield (written := written._replace(words=when.get(id(block), "") + words_of(written, self)))
            calls = list(self._calls(written.test, module, dict(lets), True))
            for call, grader, is_once in calls:
                if not grader.scope.module.path.is_relative_to(STDLIB):
                    use = Use(written, call, grader, is_once and len(calls) == 1)
                    self._note_flags(use)
                    yield from self._lines_of([grader.node], grader.scope.module, use)

    def _is_off(self, written: Written) -> bool:
        if written.line.condition is None:
            return written.test == tree.Constant(0, 0, True)
        if (holds := self.holds(written.line.condition)) is not None:
            return not holds
        # The compiler has decided any other condition. Only a sole call's lines have known places.
        is_off, layout = False, self._layout
        for each in (*(use.by for use in written.uses), written):
            is_off, layout = layout[each.position] if each.position < len(layout) else (False, ())
        return is_off and all(use.is_sole for use in written.uses)

    def _calls(
        self, node: tree.Node, module: Module, lets: dict[str, tree.Expression], is_once: bool
    ) -> Iterator[tuple[tree.Call, Symbol, bool]]:
        """Of graders, through the `let` names that the line reads."""
        if isinstance(node, tree.Name) and node.text in lets:
            yield from self._calls(lets.pop(node.text), module, lets, is_once)
        if isinstance(node, tree.Call) and (symbol := named(node.function, module.scope)) and symbol.kind == "grader":
            yield node, symbol, is_once
        for child in tree.children(node):
            yield from self._calls(child, module, lets, is_once and not isinstance(node, tree.Comprehension))

    def _note_flags(self, use: Use) -> None:
        for parameter in use.grader.node.parameters or ():
            name = parameter.name.text
            given = name.startswith(FLAG) and (use.argument(name) or parameter.default)
            if given and (holds := self.holds(given)) is not None:
                self._flags[name] = holds or self._flags.get(name, False)

    def inside(self, written: Written) -> list[Written]:
        """A line, and those of the graders that it calls."""
        return [each for each in self.lines if each is written or any(use.by is written for use in each.uses)]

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
            graders = [(use.grader.qualified, use.by.words) for use in each.uses]
            return each.line.keyword, each.test, each.words, each.block.kind.text, graders

        numbered = list(enumerate(self.lines, 1))
        found = [number for number, each in numbered if _nodes(each) == _nodes(meant)]
        found = found or [number for number, each in numbered if identity(each) == identity(meant)]
        if len(found) != 1:
            fate = "is now there more than once" if found else "has since been changed or removed"
            raise CheckGone(f"the check “{meant.words}” {fate}, so I dropped the draft", "nothing was written")
        return found[0]

    def judges(self, written: Written) -> list[Symbol]:
        """Those that a line calls by name, or that the lines of its graders do."""

        def called(node: tree.Node, module: Module) -> Iterator[Symbol]:
            yield from filter(None, [_judge_called(node, module)])
            yield from (judge for child in tree.children(node) for judge in called(child, module))

        return list(dict.fromkeys(judge for each in self.inside(written) for judge in called(each.test, each.module)))

    @staticmethod
    def judge_of(written: Written) -> Symbol | None:
        """The judge whose verdict is the whole of a line."""
        return _judge_called(written.test, written.module)


class Sites:
    def __init__(self, compilation: Compilation) -> None:
        self._compilation = compilation
        self._declarations: dict[tuple[str, str], Declaration] = {}

    def of(self, case: Case, layout: Layout) -> Site:
        key = case.suite, case.id[len(case.suite) + 1 :].partition("/")[0]
        if key not in self._declarations:
            self._declarations[key] = Declaration(self._compilation, *key)
        return Site(self._declarations[key], case, layout)


def _nodes(written: Written) -> list[int]:
    """What tells one call's copy of a grader's line from another's, within a compilation."""
    return [id(written.line), *(id(use.call) for use in written.uses)]


def _judge_called(node: tree.Node, module: Module) -> Symbol | None:
    symbol = named(node.function, module.scope) if isinstance(node, tree.Call) else None
    return symbol if symbol and symbol.kind == "judge" else None
