"""Builds tree nodes as the parser reduces. Each method is named for a rule of the grammar."""

from operator import itemgetter
from typing import Any

from touchstone_lang.syntax import tree
from touchstone_lang.syntax.keywords import CONSTANTS
from touchstone_lang.syntax.literals import read_number, read_string
from touchstone_lang.syntax.tokens import Token

Parts = list[Any]


def _name(token: Token) -> tree.Name:
    return tree.Name(token.start, token.end, token.value)


def _inside(parts: Parts) -> Parts:
    return [part for part in parts if type(part) is not Token]


def _statements(parts: Parts) -> Parts:
    """Of `(_NEWLINE | lines)? statement?`."""
    found = parts[0] if parts and type(parts[0]) is list else []
    if parts and isinstance(parts[-1], tree.Node):
        found.append(parts[-1])
    return found


def _clauses(parts: Parts) -> dict[str, Any]:
    """What follows each keyword."""
    return {keyword.value: value for keyword, value in zip(parts[::2], parts[1::2], strict=True)}


class Builder:
    start = staticmethod(_statements)
    parameters = staticmethod(_inside)
    expression = disjunction = conjunction = negation = range = sum = product = signed = itemgetter(0)

    def lines(self, parts: Parts) -> Parts:
        found = parts[0] if type(parts[0]) is list else []
        found.append(parts[-2])
        return found

    def import_(self, parts: Parts) -> tree.Import:
        keyword, target = parts[:2]
        target = self.string([target]) if type(target) is Token else target
        last = parts[-1][-1] if type(parts[-1]) is list else parts[-1]
        return tree.Import(keyword.start, last.end, target, _name(last) if len(parts) > 2 else None)

    def dotted(self, parts: Parts) -> Parts:
        return [_name(part) for part in parts[::2]]

    def binding(self, parts: Parts) -> tree.Binding:
        keyword, name, _, value = parts
        return tree.Binding(keyword.start, value.end, keyword.value, _name(name), value)

    def setting(self, parts: Parts) -> tree.Setting:
        key, _, value = parts
        return tree.Setting(key.start, value.end, _name(key), value)

    def line(self, parts: Parts) -> tree.Line:
        keyword = parts[0]
        line = tree.Line(keyword.start, parts[-1].end, keyword.value, parts[1], None, None)
        if len(parts) > 2:
            line.weight, line.condition, line.label = map(_clauses(parts[2:]).get, ("weight", "when", "as"))
        return line

    def vary(self, parts: Parts) -> tree.Vary:
        keyword, name, _, choices = parts
        return tree.Vary(keyword.start, choices.end, _name(name), choices)

    def rule(self, parts: Parts) -> tree.Rule:
        keyword, value = parts[0], parts[1] if len(parts) in (2, 4) else None
        return tree.Rule(keyword.start, parts[-1].end, keyword.value, value, parts[-1] if len(parts) > 2 else None)

    def bare_call(self, parts: Parts) -> tree.BareCall:
        call = self.call([_name(parts[0]), *parts[1:]])
        return tree.BareCall(call.start, call.end, call)

    def block(self, parts: Parts) -> tree.Block:
        name = parameters = loop = None
        for place, part in enumerate(parts[1:], 2):  # noqa: B007  (the body starts there)
            if type(part) is Token:
                if part.type == "LBRACE":
                    break
                name = _name(part)
            elif type(part) is list:
                parameters = part
            elif type(part) is tree.Loop:
                loop = part
            else:
                name = part
        kind, body = parts[0], _statements(parts[place:-1])
        return tree.Block(kind.start, parts[-1].end, _name(kind), name, parameters, loop, body, part.start)

    def loop(self, parts: Parts) -> tree.Loop:
        clauses = _clauses(parts)
        return tree.Loop(parts[1].start, parts[-1].end, _name(parts[1]), clauses["in"], clauses.get("if"))

    def parameter(self, parts: Parts) -> tree.Parameter:
        name, clauses = parts[0], _clauses(parts[1:])
        return tree.Parameter(name.start, parts[-1].end, _name(name), clauses[":"], clauses.get("="))

    def type(self, parts: Parts) -> tree.TypeName:
        return tree.TypeName(parts[0].start, parts[-1].end, _name(parts[0]), parts[2] if len(parts) > 1 else None)

    def conditional(self, parts: Parts) -> tree.Conditional:
        return tree.Conditional(parts[0].start, parts[-1].end, *parts[::2])

    def binary(self, parts: Parts) -> tree.Binary:
        left, operator, right = parts
        return tree.Binary(left.start, right.end, operator.value, left, right)

    def unary(self, parts: Parts) -> tree.Unary:
        operator, operand = parts
        return tree.Unary(operator.start, operand.end, operator.value, operand)

    def comparison(self, parts: Parts) -> tree.Comparison:
        left, operator, right = parts[0], parts[1].value if len(parts) == 3 else "not in", parts[-1]
        if type(left) is not tree.Comparison:
            return tree.Comparison(left.start, right.end, [operator], [left, right])
        left.end = right.end
        left.operators.append(operator)
        left.operands.append(right)
        return left

    def field(self, parts: Parts) -> tree.Field:
        target, _, name = parts
        return tree.Field(target.start, name.end, target, _name(name))

    def index(self, parts: Parts) -> tree.Index:
        target, _, key, closing = parts
        return tree.Index(target.start, closing.end, target, key)

    def slice(self, parts: Parts) -> tree.Slice:
        low, high = (None if type(part) is Token else part for part in (parts[2], parts[-2]))
        return tree.Slice(parts[0].start, parts[-1].end, parts[0], low, high)

    def call(self, parts: Parts) -> tree.Call:
        return tree.Call(parts[0].start, parts[-1].end, parts[0], parts[1] if type(parts[1]) is list else [])

    def arguments(self, parts: Parts) -> Parts:
        found = parts[0] if type(parts[0]) is list else []
        found.append((_name(parts[-3]) if len(parts) > 3 else None, parts[-1]))
        return found

    def name(self, parts: Parts) -> tree.Name:
        (token,) = parts
        return tree.Name(token.start, token.end, token.value)

    def number(self, parts: Parts) -> tree.Number:
        return read_number(parts[0].value, parts[0].start)

    def string(self, parts: Parts) -> tree.String:
        return read_string(parts[0].value, parts[0].start)

    def constant(self, parts: Parts) -> tree.Constant:
        return tree.Constant(parts[0].start, parts[0].end, CONSTANTS[parts[0].value])

    def group(self, parts: Parts) -> tree.Group:
        return tree.Group(parts[0].start, parts[2].end, parts[1])

    def list(self, parts: Parts) -> tree.List:
        return tree.List(parts[0].start, parts[-1].end, parts[1] if len(parts) > 2 else [])

    def items(self, parts: Parts) -> Parts:
        found = parts[0] if len(parts) > 1 else []
        found.append(parts[-1])
        return found

    def comprehension(self, parts: Parts) -> tree.Comprehension:
        return tree.Comprehension(parts[0].start, parts[3].end, parts[1], parts[2])

    def map(self, parts: Parts) -> tree.Map:
        return tree.Map(parts[0].start, parts[-1].end, parts[1] if len(parts) > 2 else [])

    def entries(self, parts: Parts) -> Parts:
        found = parts[0] if len(parts) > 3 else []
        found.append((parts[-3], parts[-1]))
        return found
