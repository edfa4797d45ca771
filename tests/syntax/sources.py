"""Seeded random trees, their text in a careless layout, and damaged copies of it."""

import json
import re

from touchstone_lang.syntax import tree
from touchstone_lang.syntax.formatter import type_name
from touchstone_lang.syntax.literals import read_number, read_string
from touchstone_lang.syntax.parser import parse
from touchstone_lang.syntax.source import Source

NAMES = ["a", "row", "output", "größe", "_x1", "r", "notes", "inner", "a_rather_long_name_that_fills_the_line"]
NUMBERS = ["0", "42", "1_000", "1e-3", "0.5", ".5", "60%", "250ms", "2m", "4GB", "$0.10", "$1"]
STRINGS = [
    *(
        '""',
        '"x"',
        '"# no comment"',
        '"{{ a }} \\" \\\\"',
        '"é😀 ) ] }"',
        'r"\\d+\\"',
        '"\\{{ x }}"',
        f'"{"long " * 12}"',
    ),
    *('"""one "line" """', '"""\n      a\n\n        b  \n    """', 'r"""first\n\t\tsecond\\n"""', '""" \n a \\\n b"""'),
    *('"""\n"""', '"""\n  \u00a0\n   x\n"""'),
]
# Expressions by how loosely they bind.
CONDITIONAL, OR, AND, NOT, COMPARISON, RANGE, SUM, PRODUCT, SIGNED, POSTFIX = range(10)
_BINARY = {OR: ["or"], AND: ["and"], RANGE: [".."], SUM: ["+", "-"], PRODUCT: ["*", "/"]}


def parsed(text):
    file, diagnostics = parse(Source("spec.tstone", text))
    assert not diagnostics, (diagnostics[0].message, str(diagnostics[0].span), text)
    return file


def walk(nodes):
    for node in nodes:
        yield node
        yield from walk(tree.children(node))


class Trees:
    def __init__(self, random):
        self.random = random

    def maybe(self, make, *arguments):
        return make(*arguments) if self.random.random() < 0.5 else None

    def some(self, make, most=3):
        return [make() for _ in range(self.random.randint(0, most))]

    def name(self):
        return tree.Name(0, 0, self.random.choice(NAMES))

    def string(self):
        return read_string(self.random.choice(STRINGS), 0)

    def number(self):
        return read_number(self.random.choice(NUMBERS), 0)

    def loop(self, size):
        return tree.Loop(0, 0, self.name(), self.expression(size, OR), self.maybe(self.expression, size, OR))

    def arguments(self, size):
        return self.some(lambda: (self.maybe(self.name), self.expression(size)))

    def expression(self, size=3, loosest=CONDITIONAL):
        choose, make = self.random.choice, self.expression
        if size == 0 or self.random.random() < 0.2:
            return choose([self.name, self.string, self.number, lambda: tree.Constant(0, 0, choose([True, None]))])()
        size -= 1
        level = choose([*range(loosest, POSTFIX), *[POSTFIX] * 9])
        if level in _BINARY:
            return tree.Binary(
                0, 0, choose(_BINARY[level]), make(size, level + (level == RANGE)), make(size, level + 1)
            )
        if level in (NOT, SIGNED):
            return tree.Unary(0, 0, "not" if level == NOT else "-", make(size, level))
        if level == CONDITIONAL:
            return tree.Conditional(0, 0, make(size, OR), make(size, OR), make(size))
        if level == COMPARISON:
            operators = [choose(["==", "<=", "in", "not in"]) for _ in range(self.random.randint(1, 2))]
            return tree.Comparison(0, 0, operators, [make(size, RANGE) for _ in range(len(operators) + 1)])
        key = choose([self.name, self.string, self.number])
        return choose(
            [
                lambda: tree.Group(0, 0, make(size)),
                lambda: tree.List(0, 0, self.some(lambda: make(size))),
                lambda: tree.Map(0, 0, self.some(lambda: (key(), make(size)))),
                lambda: tree.Comprehension(0, 0, make(size), self.loop(size)),
                lambda: tree.Field(0, 0, make(size, POSTFIX), tree.Name(0, 0, choose(["b", "weight", "in"]))),
                lambda: tree.Index(0, 0, make(size, POSTFIX), make(size)),
                lambda: tree.Slice(0, 0, make(size, POSTFIX), self.maybe(make, size), self.maybe(make, size)),
                lambda: tree.Call(0, 0, make(size, POSTFIX), self.arguments(size)),
            ]
        )()

    def parameter(self):
        annotation = tree.TypeName(0, 0, self.name(), self.maybe(tree.TypeName, 0, 0, self.name(), None))
        return tree.Parameter(0, 0, self.name(), annotation, self.maybe(self.expression, 1))

    def block(self, size):
        name = self.maybe(self.random.choice([self.name, self.string]))
        parameters = self.maybe(self.some, self.parameter) if isinstance(name, tree.Name) else None
        body = self.some(lambda: self.statement(size - 1))
        return tree.Block(0, 0, self.name(), name, parameters, self.maybe(self.loop, 1), body, 0)

    def statement(self, size=2):
        choose, value, maybe = self.random.choice, self.expression, self.maybe
        if size and self.random.random() < 0.4:
            return self.block(size)
        return choose(
            [
                lambda: tree.Import(0, 0, choose([self.string(), [self.name(), self.name()]]), maybe(self.name)),
                lambda: tree.Binding(0, 0, choose(["let", "param"]), self.name(), value()),
                lambda: tree.Setting(0, 0, self.name(), value()),
                lambda: tree.Line(0, 0, choose(["require", "score"]), value(), maybe(value, 1), maybe(self.string)),
                lambda: tree.Vary(0, 0, self.name(), value()),
                lambda: tree.Rule(0, 0, choose(["reply", "deny"]), maybe(value), maybe(value)),
                lambda: tree.BareCall(0, 0, tree.Call(0, 0, self.name(), self.arguments(2))),
            ]
        )()


class Scribbler:
    """Prints a tree with random spacing, and with numbered comments wherever the grammar allows one."""

    def __init__(self, random, chatter):
        self.random, self.chatter, self.comments = random, chatter, []

    def newline(self):
        comment = ""
        if self.random.random() < self.chatter:
            self.comments.append(f'# note {len(self.comments)} "{{ ,')
            comment = self.comments[-1]
        again = self.newline() if self.random.random() < 0.3 else ""
        return f"{comment}\n{' ' * self.random.randint(0, 5)}{again}"

    def statements(self, body):
        return "".join(self.statement(statement) + self.newline() for statement in body)

    def statement(self, node):
        text, depth = "", 0
        for token in self.tokens(node):
            depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
            text += token + " " * self.random.randint(1, 2)
            if depth and self.random.random() < self.chatter / 3:
                text += self.newline()
        if not isinstance(node, tree.Block):
            return text
        if len(node.body) == 1 and self.random.random() < 0.5:
            return f"{text}{{{self.statement(node.body[0])}}}"
        return f"{text}{{{self.newline()}{self.statements(node.body)}}}"

    def tokens(self, *parts):
        for part in parts:
            if isinstance(part, str):
                yield part
            elif part is not None:
                yield from self.tokens(*(self.parts(part) if isinstance(part, tree.Node) else part))

    def listed(self, items):
        parts = [part for item in items for part in (item, ",")]
        return parts if self.random.random() < 0.2 else parts[:-1]

    def parts(self, node):
        def after(word, part):
            return part and [word, part]

        match node:
            case tree.Name():
                return [node.text]
            case tree.Number() | tree.String():
                return [node.written]
            case tree.Constant():
                return [json.dumps(node.value)]
            case tree.Group():
                return ["(", node.inner, ")"]
            case tree.List():
                return ["[", self.listed(node.items), "]"]
            case tree.Map():
                return ["{", self.listed([key, ":", value] for key, value in node.entries), "}"]
            case tree.Loop():
                return ["for", node.variable, "in", node.items, after("if", node.condition)]
            case tree.Comprehension():
                return ["[", node.body, node.loop, "]"]
            case tree.Field():
                return [node.target, ".", node.name]
            case tree.Index():
                return [node.target, "[", node.key, "]"]
            case tree.Slice():
                return [node.target, "[", node.low, ":", node.high, "]"]
            case tree.Call():
                arguments = ([name and [name, ":"], value] for name, value in node.arguments)
                return [node.function, "(", self.listed(arguments), ")"]
            case tree.Unary():
                return [node.operator, node.operand]
            case tree.Binary():
                return [node.left, node.operator, node.right]
            case tree.Comparison():
                return [node.operands[0], list(zip(node.operators, node.operands[1:], strict=True))]
            case tree.Conditional():
                return [node.then, "if", node.condition, "else", node.otherwise]
            case tree.Import():
                target = node.target
                target = ".".join(name.text for name in target) if isinstance(target, list) else target
                return ["import", target, after("as", node.alias)]
            case tree.Binding():
                return [node.keyword, node.name, "=", node.value]
            case tree.Setting():
                return [node.key, "=", node.value]
            case tree.Line():
                return [node.keyword, node.test, after("weight", node.weight), after("as", node.label)]
            case tree.Vary():
                return ["vary", node.name, "in", node.choices]
            case tree.Rule():
                return [node.keyword, node.value, after("when", node.condition)]
            case tree.BareCall():
                return [node.call]
            case tree.Parameter():
                return [node.name, ":", type_name(node.type), after("=", node.default)]
            case tree.Block():
                parameters = None if node.parameters is None else ["(", self.listed(node.parameters), ")"]
                return [node.kind, node.name, parameters, node.loop]


def random_source(random):
    """Statements, a text of them, and the comments in that text."""
    trees, scribbler = Trees(random), Scribbler(random, chatter=random.choice([0, 0.15, 0.6]))
    statements = trees.some(trees.statement, 5)
    text = scribbler.newline() + scribbler.statements(statements)
    return statements, text, scribbler.comments


_DEBRIS = [
    *"(){}[]\"'\\#,.:=$%\n\t\0\r;é😀\ufeff",
    '"""',
    'r"',
    'r"""',
    "require ",
    " for ",
    "1e999",
    "9zz",
    "case x {\n",
]


def damaged(random, text):
    pieces = re.findall(r"\w+|\W", text)
    for _ in range(random.randint(1, 4)):
        at = random.randint(0, len(pieces))
        edits = [[], [random.choice(_DEBRIS)], pieces[at : at + 3] * 2]
        pieces[at : at + random.choice([0, 1, 1, 4, len(pieces)])] = random.choice(edits)
    return "".join(pieces)
