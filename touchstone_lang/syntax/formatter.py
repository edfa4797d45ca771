"""Prints a source in the language's one style. The tree, the comments and every string's value stay as they are."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from touchstone_lang.errors import UserError
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.comments import Comments
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.layout import (
    INDENT,
    NEWLINE,
    SOFT,
    SPACE,
    WIDTH,
    Break,
    Grouped,
    Indented,
    Layout,
    Note,
    WhenBroken,
    render,
)
from touchstone_lang.syntax.literals import dedent
from touchstone_lang.syntax.parser import parse
from touchstone_lang.syntax.source import Source

_TRAILING_COMMA = re.compile(r"(?:\s|#[^\n]*+)*+,")
_PRECEDENCE = {"or": 0, "and": 1, "+": 2, "-": 2, "*": 3, "/": 3, "..": 4}


def format_source(source: Source) -> str:
    """Raises UserError for a source that does not parse."""
    file, diagnostics = parse(source)
    if diagnostics:
        raise UserError(f"{diagnostics[0].span}: {diagnostics[0].message}", diagnostics[0].hint)
    return format_file(file, source.text)


def format_file(file: tree.File, text: str) -> str:
    """`file` is the tree of `text`, which has no syntax error."""
    lines = _Printer(text, file.comments).statements(file.statements, 0, len(text), depth=0)
    return render([*lines[1:], NEWLINE]) if lines else ""


def format_expression(node: tree.Expression) -> str:
    """For a tree that was built, and so has no text or comments."""
    return render(_Printer("", []).expression(node, bracketed=False))


class _Item(NamedTuple):
    start: int
    end: int
    layout: Layout


class _Printer:
    def __init__(self, text: str, comments: list[tree.Comment]) -> None:
        self._text = text
        self._comments = Comments(text, comments)

    def statements(self, body: list[tree.Statement], start: int, end: int, depth: int) -> list[Layout]:
        """Each statement and comment after a NEWLINE. Single blank lines stay, and one sets off each tall block."""
        parts: list[Layout] = []
        position, first, owed = start, True, False

        def begin_line(node: tree.Node, apart: bool) -> None:
            nonlocal position, first, owed
            if not first and (apart or owed or self._comments.blank_line_between(position, node.start)):
                parts.append(NEWLINE)
            parts.append(NEWLINE)
            position, first, owed = node.end, False, False

        for statement in [*body, None]:
            layout, tall = self._statement(statement, depth) if statement else ("", False)
            apart = tall and depth == 0
            for comment in self._comments.take(position, statement.start if statement else end):
                if self._comments.follows_code(comment):
                    parts.append(Note(comment.text))
                else:
                    begin_line(comment, apart)
                    parts.append(comment.text)
                    apart = False
            if statement:
                begin_line(statement, apart)
                parts.append(layout)
                owed = tall
        return parts

    def _statement(self, node: tree.Statement, depth: int) -> tuple[Layout, bool]:
        """Its layout, and whether it is a block of several lines."""
        if isinstance(node, tree.Block):
            return self._block(node, depth)
        clause = self._clause
        match node:
            case tree.Import():
                target = node.target
                path = ".".join(name.text for name in target) if isinstance(target, list) else _string(target)
                return ["import ", path, clause(" as ", node.alias)], False
            case tree.Binding():
                return clause(f"{node.keyword} {node.name.text} = ", node.value), False
            case tree.Setting():
                return clause(f"{node.key.text} = ", node.value), False
            case tree.Line():
                test = clause(f"{node.keyword} ", node.test)
                clauses = ((" weight ", node.weight), (" when ", node.condition), (" as ", node.label))
                return [test, *(clause(*each) for each in clauses)], False
            case tree.Vary():
                return clause(f"vary {node.name.text} in ", node.choices), False
            case tree.Rule():
                return [node.keyword, clause(" ", node.value), clause(" when ", node.condition)], False
            case tree.BareCall():
                return clause("", node.call), False

    def _clause(self, words: str, node: tree.Expression | None, bracketed: bool = False) -> Layout:
        return [words, self.expression(node, bracketed)] if node else ""

    def _block(self, node: tree.Block, depth: int) -> tuple[Layout, bool]:
        header: list[Layout] = [node.kind.text, self._clause(" ", node.name)]
        if node.name and node.parameters is not None:
            items = [self._parameter(parameter) for parameter in node.parameters]
            header.append(self._brackets("()", items, node.name.end, node.loop.start if node.loop else node.opening))
        if loop := node.loop:
            header += [self._clause(f" for {loop.variable.text} in ", loop.items), self._clause(" if ", loop.condition)]
        body = self.statements(node.body, node.opening + 1, node.end, depth + 1)
        if not body:
            return [header, " {}"], False
        if self._text.find("\n", node.start, node.end) < 0:
            line = render([header, " { ", body[1], " }"], WIDTH - depth * len(INDENT))
            if "\n" not in line and len(line) + depth * len(INDENT) <= WIDTH:
                return line, False
        return [header, " {", Indented(body), NEWLINE, "}"], True

    def _parameter(self, node: tree.Parameter) -> _Item:
        default = self._clause(" = ", node.default, bracketed=True)
        return _Item(node.start, node.end, [f"{node.name.text}: {type_name(node.type)}", default])

    def expression(self, node: tree.Expression, bracketed: bool = True) -> Layout:
        """Only within brackets can a line end between operands. None are added: plans quote expressions."""
        match node:
            case tree.Name() | tree.Number() | tree.Constant():
                return inline(node)
            case tree.String():
                return _string(node)
            case tree.Call():
                return [self.expression(node.function, bracketed), self._arguments(node)]
            case tree.Field():
                return [self.expression(node.target, bracketed), f".{node.name.text}"]
            case tree.List():
                return self._brackets("[]", [self._item(None, item) for item in node.items], node.start, node.end)
            case tree.Map():
                return self._brackets("{}", [self._item(*entry) for entry in node.entries], node.start, node.end)
            case tree.Group():
                return self._brackets("()", [self._item(None, node.inner)], node.start, node.end, commas=False)
            case tree.Comprehension():
                loop = node.loop
                clauses = [("", node.body), (f"for {loop.variable.text} in ", loop.items), ("if ", loop.condition)]
                items = [_Item(part.start, part.end, [words, self.expression(part)]) for words, part in clauses if part]
                return self._brackets("[]", items, node.start, node.end, commas=False)
            case tree.Index():
                return self._subscript(node, self.expression(node.key), bracketed)
            case tree.Slice():
                low, high = (self._clause("", bound, bracketed=True) for bound in (node.low, node.high))
                return self._subscript(node, [low, ":", high], bracketed)
            case tree.Unary():
                return ["not " if node.operator == "not" else node.operator, self.expression(node.operand, bracketed)]
            case tree.Binary(operator=".."):
                return [self.expression(node.left, bracketed), "..", self.expression(node.right, bracketed)]
            case tree.Binary():
                return self._chain(*_operands(node), bracketed)
            case tree.Comparison():
                return self._chain(node.operands, node.operators, bracketed, breaks=False)
            case tree.Conditional():
                return self._chain([node.then, node.condition, node.otherwise], ["if", "else"], bracketed)

    def _item(self, key: tree.Expression | None, value: tree.Expression) -> _Item:
        label: Layout = [self.expression(key), ": "] if key else ""
        return _Item((key or value).start, value.end, [label, self.expression(value)])

    def _arguments(self, call: tree.Call) -> Layout:
        items = [self._item(*argument) for argument in call.arguments]
        start = call.function.end
        if len(items) == 1 and _hugs(call.arguments[0][1]) and not self._ends_in_comma(items[0]):
            value = call.arguments[0][1]
            if not (self._comments.any_within(start, value.start) or self._comments.any_within(value.end, call.end)):
                return ["(", items[0].layout, ")"]
        return self._brackets("()", items, start, call.end)

    def _subscript(self, node: tree.Index | tree.Slice, key: Layout, bracketed: bool) -> Layout:
        target = self.expression(node.target, bracketed)
        if notes := self._comments.after(node.target.end, node.end):
            return [target, "[", Indented([notes, NEWLINE, key]), NEWLINE, "]"]
        return [target, "[", key, "]"]

    def _chain(
        self, operands: Sequence[tree.Expression], operators: list[str], bracketed: bool, breaks: bool = True
    ) -> Layout:
        parts = [self.expression(operands[0], bracketed)]
        for before, operator, operand in zip(operands, operators, operands[1:], strict=False):
            notes = self._comments.after(before.start, operand.start) if bracketed else []
            gap = NEWLINE if notes else SPACE if bracketed and breaks else " "
            parts += [notes, gap, f"{operator} ", self.expression(operand, bracketed)]
        return Grouped(parts) if bracketed else parts

    def _brackets(self, pair: str, items: list[_Item], start: int, end: int, commas: bool = True) -> Layout:
        """One line, or else one item a line. A comment or a comma after the last item asks for the second."""
        limits = [*(item.start for item in items), end]
        inside = self._comments.after(start, limits[0])
        edge: Break = SPACE if pair == "{}" and items else SOFT
        if not items and not inside:
            return pair
        broken = bool(inside) or (commas and self._ends_in_comma(items[-1]))
        for index, item in enumerate(items):
            last = index == len(items) - 1
            notes = self._comments.after(item.start, limits[index + 1])
            comma: Layout = "" if not commas else WhenBroken(",") if last else ","
            inside += [SPACE if index else edge, item.layout, comma, notes]
            broken = broken or bool(notes)
        return Grouped([pair[0], Indented(inside), NEWLINE if broken else edge, pair[1]])

    def _ends_in_comma(self, last: _Item) -> bool:
        return _TRAILING_COMMA.match(self._text, last.end) is not None


def type_name(node: tree.TypeName) -> str:
    return f"{node.name.text}[{type_name(node.item)}]" if node.item else node.name.text


def _operands(node: tree.Binary) -> tuple[list[tree.Expression], list[str]]:
    """The run of operators that bind as tightly as this one."""
    operands: list[tree.Expression] = [node.left]
    operators: list[str] = []
    if isinstance(node.left, tree.Binary) and _PRECEDENCE[node.left.operator] == _PRECEDENCE[node.operator]:
        operands, operators = _operands(node.left)
    return [*operands, node.right], [*operators, node.operator]


def _hugs(argument: tree.Expression) -> bool:
    """Whether a lone argument breaks by itself, so that the call's parentheses need no lines of their own."""
    if isinstance(argument, tree.String):
        return "\n" in argument.written
    return isinstance(argument, tree.List | tree.Map | tree.Comprehension)


def _string(node: tree.String) -> Layout:
    if "\n" not in node.written:
        return node.written
    opening, _, rest = node.written.partition("\n")
    *lines, last = dedent(rest[:-3]).split("\n")
    if opening.lstrip("r")[3:].strip() == "":
        opening = opening.rstrip()
    body: list[Layout] = [[NEWLINE, line] for line in lines]
    if last:
        return [opening, Indented([body, NEWLINE, last]), '"""']
    return [opening, Indented(body), NEWLINE, '"""']
