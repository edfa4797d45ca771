"""Translates simple Python into an expression. The script is parsed, and never run."""

import ast
import textwrap
import warnings
from functools import reduce

from touchstone_lang.importers.promptfoo import expressions as build
from touchstone_lang.importers.promptfoo.expressions import Check, Expression, binary, call, constant, negated
from touchstone_lang.importers.promptfoo.gaps import Untranslatable, excerpt
from touchstone_lang.importers.promptfoo.variables import Variables

_OPERATORS: dict[type, str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
    ast.And: "and",
    ast.Or: "or",
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
}
_FUNCTIONS = {"len": "number", "abs": "number", "all": "bool", "any": "bool"}
_METHODS = {
    "lower": ("lower", "string"),
    "upper": ("upper", "string"),
    "strip": ("trim", "string"),
    "replace": ("replace", "string"),
    "split": ("split", "list"),
    "startswith": ("starts_with", "bool"),
    "endswith": ("ends_with", "bool"),
    "count": ("count", "number"),
    "get": ("get", "any"),
}


def check(code: str, output: Expression, variables: Variables, threshold: float | None, inverse: bool) -> Check:
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(textwrap.dedent(code).strip()).body
    except (SyntaxError, ValueError, MemoryError):
        raise Untranslatable(f"{excerpt(code)} is not valid Python") from None
    match [each for each in statements if ast.unparse(each) not in ("import json", "import re")]:
        case [ast.Return(value=ast.expr() as result)] | [ast.Expr(value=result)]:
            found = build.script_check(_Script({"output": output}, variables).value(result), threshold)
            return Check(negated(found.passes) if inverse else found.passes, found.score)
    raise Untranslatable('this Python is more than one expression; move it to a file and call `python("file.py:name")`')


def _compared(left: Expression, sign: str, right: Expression) -> Expression:
    """In Python, true equals 1 and false equals 0."""
    for value, other in ((left, right), (right, left)):
        for alike in (("1", "true"), ("0", "false")):
            if sign in ("==", "!=") and value.kind == "any" and other.source in alike:
                return binary(value, "in" if sign == "==" else "not in", Expression(f"[{', '.join(alike)}]", "list"))
    return binary(left, sign, right)


class _Script:
    def __init__(self, names: dict[str, Expression], variables: Variables) -> None:
        self.names, self.variables = names, variables

    def test(self, node: ast.expr) -> Expression:
        if (value := self.value(node)).kind != "bool":
            raise Untranslatable(f"the Python {excerpt(ast.unparse(node))} may not be a bool")
        return value

    def value(self, node: ast.expr) -> Expression:
        match node:
            case ast.Constant(value=str() | int() | float() | None as value):
                return constant(value)
            case ast.Name(id=name) if name in self.names:
                return self.names[name]
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return build.listed([self.value(item) for item in items])
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return negated(self.test(operand))
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return constant(-number)
            case ast.BoolOp(op=joiner, values=sides):
                return reduce(lambda one, other: binary(one, _OPERATORS[type(joiner)], other), map(self.test, sides))
            case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _OPERATORS:
                return binary(self.value(left), _OPERATORS[type(operator)], self.value(right))
            case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot() as sign], comparators=[ast.Constant() as right]):
                return binary(self.value(left), "==" if isinstance(sign, ast.Is) else "!=", self.value(right))
            case ast.Compare(left=left, ops=signs, comparators=rest) if all(type(each) in _OPERATORS for each in signs):
                values = [self.value(each) for each in (left, *rest)]
                pairs = map(_compared, values, (_OPERATORS[type(sign)] for sign in signs), values[1:])
                return reduce(lambda one, other: binary(one, "and", other), pairs)
            case ast.IfExp(test=test, body=then, orelse=otherwise):
                return build.conditional(self.test(test), self.value(then), self.value(otherwise))
            case ast.Subscript(value=owner, slice=ast.Constant(value=str() as key)):
                if ast.unparse(owner) != "context['vars']":
                    return build.member(self.value(owner), key)
                if key in self.variables.values:
                    return self.variables.read(key)
            case ast.Subscript(value=owner, slice=ast.Slice(lower=start, upper=stop, step=None)):
                return build.sliced(self.value(owner), *(self.value(end) if end else "" for end in (start, stop)))
            case ast.Subscript(value=owner, slice=position):
                return Expression(f"{self.value(owner).within(build.ATOM)}[{self.value(position)}]")
            case ast.GeneratorExp(elt=item, generators=[loop]) | ast.ListComp(elt=item, generators=[loop]):
                if isinstance(loop.target, ast.Name) and len(loop.ifs) < 2:
                    name = self.variables.names.of_item(loop.target.id)
                    inner = _Script(self.names | {loop.target.id: Expression(name)}, self.variables)
                    condition = inner.test(loop.ifs[0]) if loop.ifs else None
                    return build.for_each(inner.value(item), name, self.value(loop.iter), condition)
            case ast.Call(func=function, args=arguments, keywords=[]) if found := self.called(function, arguments):
                return found
        raise Untranslatable(f"the Python {excerpt(ast.unparse(node))} has no translation")

    def called(self, function: ast.expr, arguments: list[ast.expr]) -> Expression | None:
        match ast.unparse(function), arguments:
            case "json.loads", [text]:
                return build.parsed_json(self.value(text))
            case "bool", [ast.Call(func=inner, args=[pattern, text], keywords=[])] if ast.unparse(inner) == "re.search":
                return call("matches", "bool", self.value(text), self.value(pattern))
            case "min" | "max" as name, [_, _, *_]:
                return call(name, "number", build.listed([self.value(each) for each in arguments]))
            case name, [argument] if name in _FUNCTIONS:
                return call(name, _FUNCTIONS[name], self.value(argument))
        if isinstance(function, ast.Attribute) and function.attr in _METHODS:
            if function.attr in ("count", "startswith", "endswith") and len(arguments) != 1:
                return None  # a position, where the built-in takes `ignore_case`
            return call(*_METHODS[function.attr], *(self.value(each) for each in (function.value, *arguments)))
        return None
