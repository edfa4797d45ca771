"""Builds tree nodes as the parser reduces. Each method is named for a rule of the grammar."""

from typing import Any

from touchstone_lang.syntax import tree
from touchstone_lang.syntax.keywords import CONSTANTS
from touchstone_lang.syntax.literals import read_number, read_string
from touchstone_lang.syntax.tokens import Token

Parts = list[Any]


def _name(token: Any) -> tree.Name:
    return tree.Name(token.start, token.end, token.value)


def _inside(parts: Parts) -> Parts:
    return [part for part in parts if not isinstance(part, Token)]


def _end(*nodes: tree.Node | None) -> int:
    return max((node.end for node in nodes if node is not None), default=0)


class Builder:
    def start(self, parts: Parts) -> Parts:
        return parts

    statements = parameters = start

    def import_(self, parts: Parts) -> tree.Import:
        keyword, target, alias = parts[0], parts[1], parts[-1] and _name(parts[-1])
        if isinstance(target, Token):
            target = self.string([target])
        last = target[-1] if isinstance(target, list) else target
        return tree.Import(keyword.start, _end(last, alias), target, alias)

    def dotted(self, parts: Parts) -> Parts:
        return [_name(part) for part in parts]

    def binding(self, parts: Parts) -> tree.Binding:
        keyword, name, _, value = parts
        return tree.Binding(keyword.start, value.end, keyword.value, _name(name), value)

    def setting(self, parts: Parts) -> tree.Setting:
        key, value = parts
        return tree.Setting(key.start, value.end, _name(key), value)

    def line(self, parts: Parts) -> tree.Line:
        keyword, test, weight, condition, label = parts
        end = (label or condition or weight or test).end
        return tree.Line(keyword.start, end, keyword.value, test, weight, label, condition)

    def vary(self, parts: Parts) -> tree.Vary:
        keyword, name, _, choices = parts
        return tree.Vary(keyword.start, choices.end, _name(name), choices)

    def rule(self, parts: Parts) -> tree.Rule:
        keyword, value, condition = parts
        end = _end(value, condition) or keyword.end
        return tree.Rule(keyword.start, end, keyword.value, value, condition)

    def bare_call(self, parts: Parts) -> tree.BareCall:
        call = self.call([_name(parts[0]), parts[1]])
        return tree.BareCall(call.start, call.end, call)

    def block(self, parts: Parts) -> tree.Block:
        kind, *header, loop, (opening, body, closing) = parts
        name = _name(header[0]) if isinstance(header[0], Token) else header[0]
        parameters = header[1] if len(header) > 1 else None
        return tree.Block(kind.start, closing.end, _name(kind), name, parameters, loop, body, opening.start)

    def body(self, parts: Parts) -> Parts:
        return parts

    def loop(self, parts: Parts) -> tree.Loop:
        variable, items, condition = parts
        return tree.Loop(variable.start, _end(items, condition), _name(variable), items, condition)

    def parameter(self, parts: Parts) -> tree.Parameter:
        name, annotation, default = parts
        return tree.Parameter(name.start, _end(annotation, default), _name(name), annotation, default)

    def type(self, parts: Parts) -> tree.TypeName:
        name, _, item, closing = parts
        return tree.TypeName(name.start, (closing or name).end, _name(name), item)

    def conditional(self, parts: Parts) -> tree.Conditional:
        return tree.Conditional(parts[0].start, parts[2].end, *parts)

    def binary(self, parts: Parts) -> tree.Binary:
        left, operator, right = parts
        return tree.Binary(left.start, right.end, operator.value, left, right)

    def unary(self, parts: Parts) -> tree.Unary:
        operator, operand = parts
        return tree.Unary(operator.start, operand.end, operator.value, operand)

    def comparison(self, parts: Parts) -> tree.Comparison:
        return tree.Comparison(parts[0].start, parts[-1].end, parts[1::2], parts[::2])

    def comparator(self, parts: Parts) -> str:
        return " ".join(part.value for part in parts)

    def field(self, parts: Parts) -> tree.Field:
        target, _, name = parts
        return tree.Field(target.start, name.end, target, _name(name))

    def index(self, parts: Parts) -> tree.Index:
        target, _, key, closing = parts
        return tree.Index(target.start, closing.end, target, key)

    def slice(self, parts: Parts) -> tree.Slice:
        target, _, low, _, high, closing = parts
        return tree.Slice(target.start, closing.end, target, low, high)

    def call(self, parts: Parts) -> tree.Call:
        function, (arguments, end) = parts
        return tree.Call(function.start, end, function, arguments)

    def arguments(self, parts: Parts) -> tuple[Parts, int]:
        return _inside(parts), parts[-1].end

    def argument(self, parts: Parts) -> tuple[tree.Name | None, tree.Expression]:
        return parts[0] and _name(parts[0]), parts[1]

    def name(self, parts: Parts) -> tree.Name:
        return _name(parts[0])

    def number(self, parts: Parts) -> tree.Number:
        return read_number(parts[0].value, parts[0].start)

    def string(self, parts: Parts) -> tree.String:
        return read_string(parts[0].value, parts[0].start)

    def constant(self, parts: Parts) -> tree.Constant:
        return tree.Constant(parts[0].start, parts[0].end, CONSTANTS[parts[0].value])

    def group(self, parts: Parts) -> tree.Group:
        return tree.Group(parts[0].start, parts[2].end, parts[1])

    def list(self, parts: Parts) -> tree.List:
        return tree.List(parts[0].start, parts[-1].end, _inside(parts))

    def comprehension(self, parts: Parts) -> tree.Comprehension:
        return tree.Comprehension(parts[0].start, parts[3].end, parts[1], parts[2])

    def map(self, parts: Parts) -> tree.Map:
        return tree.Map(parts[0].start, parts[-1].end, _inside(parts))

    def entry(self, parts: Parts) -> tuple[tree.Node, tree.Expression]:
        key, value = parts
        if isinstance(key, Token):
            key = _name(key) if key.type == "NAME" else self.number([key])
        return key, value
