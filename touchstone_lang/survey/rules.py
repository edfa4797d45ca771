"""A rule answers calls that were never recorded. It is data, and applies only within what was seen.

    needs    {field: [values]}                  the record must hold one of these
    limits   [[argument, field or null], ...]   0 < argument <= field
    refuse   [{field, values, result}]          the service's refusal
    set      {field: formula}                   the effect on the record; absent if it was never seen
    result   formula

A formula is a list that begins with one of the words in `_value`.
"""

import ast
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from touchstone_lang.grading.values import Value
from touchstone_lang.survey.calls import Arguments, Record, is_number, written

Rule = dict[str, Any]
Formula = list[Any]

_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, SyntaxError, RecursionError)


class Answer(NamedTuple):
    result: str
    after: Record | None = None
    made_up: tuple[str, ...] = ()  # fields of the result, such as a new id, whose value is only a recorded sample


def apply(rule: Rule, args: Arguments, record: Record | None) -> Answer | None:
    """None when the rule does not cover the call."""
    held = record or {}
    try:
        for refusal in rule.get("refuse", ()):
            if held[refusal["field"]] in refusal["values"]:
                return Answer(written(_value(refusal["result"], args, held)), record)
        if not all(held[name] in values for name, values in rule.get("needs", {}).items()):
            return None
        if not all(0 < args[name] <= (held[field] if field else args[name]) for name, field in rule.get("limits", ())):
            return None
        after = None
        if "set" in rule:
            after = held | {name: _value(formula, args, held) for name, formula in rule["set"].items()}
        result = rule["result"]
        parts = result[1] if result[0] == "map" else rule.get("set", {}) if result[0] == "record" else {}
        fresh = tuple(name for name, formula in parts.items() if formula[0] == "fresh")
        return Answer(written(_value(result, args, held if after is None else after)), after, fresh)
    except _MALFORMED:
        return None


def gives(formula: Formula, args: Arguments, record: Record | None, expected: Value) -> bool:
    try:
        return bool(_value(formula, args, record or {}) == expected)
    except _MALFORMED:
        return False


def _value(formula: Formula, args: Arguments, record: Record) -> Value:
    match formula:
        case ["const" | "fresh", value]:
            return value
        case ["arg", name]:
            return args[name]
        case ["field", name]:
            return record[name]
        case ["record"]:
            return record
        case ["plus" | "minus" as way, name, argument] if is_number(record[name]):
            return round(record[name] + (args[argument] if way == "plus" else -args[argument]), 9)
        case ["append", name, item]:
            return [*record[name], _value(item, args, record)]
        case ["map", parts]:
            return {name: _value(part, args, record) for name, part in parts.items()}
        case ["text", *parts]:
            return "".join(part if isinstance(part, str) else written(_value(part, args, record)) for part in parts)
        case ["arithmetic", name, places]:
            return round(_arithmetic(ast.parse(args[name].strip(), mode="eval").body), places)
    raise ValueError(formula)


def _arithmetic(node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.UnaryOp(ast.USub(), inner):
            return -_arithmetic(inner)
        case ast.BinOp(left, sign, right):
            return _OPERATORS[type(sign)](_arithmetic(left), _arithmetic(right))
    raise ValueError(node)
