"""Logic, comparisons and arithmetic."""

from tree_sitter import Node

from touchstone_lang.importers.promptfoo import expressions as build
from touchstone_lang.importers.promptfoo.expressions import Expression, binary, call, negated
from touchstone_lang.importers.promptfoo.javascript.conversions import (
    UNDEFINED,
    matched,
    needs_a_number,
    number,
    text,
    truth,
)
from touchstone_lang.importers.promptfoo.javascript.scope import Scope, Stake
from touchstone_lang.importers.promptfoo.javascript.syntax import operator_of, parts_of, string_of, unknown

_TYPES = {"string": "string", "number": "number", "boolean": "bool"}
_PRIMITIVES = {"string", "number", "bool", "null"}


def unary(scope: Scope, node: Node, stake: Stake) -> Expression:
    operand = scope.resolved(parts_of(node)[0])
    match operator_of(node):
        case "!" if operator_of(operand) == "!" and operand.type == "unary_expression":
            return truth(scope, parts_of(operand)[0], stake)
        case "!":
            return negated(truth(scope, operand, Stake.NONE))
        case "-":
            return Expression(f"-{number(scope, operand, stake).within(build.ATOM)}", "number", build.PRODUCT)
    raise unknown(node)


def operation(scope: Scope, node: Node, stake: Stake) -> Expression:
    left, right = map(scope.resolved, parts_of(node))
    match operator := operator_of(node):
        case "&&" | "||":
            return _logic(scope, left, operator, right, stake if stake is Stake.TRUE else Stake.NONE)
        case "===" | "==":
            return _equality(scope, left, operator, right, stake)
        case "!==" | "!=":
            return negated(_equality(scope, left, operator.replace("!", "="), right, Stake.NONE))
        case "<" | "<=" | ">" | ">=":
            return _order(scope, left, operator, right, stake)
        case "in":
            return call("js.has", "bool", scope.value(right, Stake.DEFINED), text(scope, left))
        case "+":
            return _sum(scope, node, left, right, stake)
        case "-" | "*" | "/":
            one, other = number(scope, left, stake), number(scope, right, stake)
            if operator != "/" or (other.constant and float(other.source)):
                return binary(one, operator, other)
            needs_a_number(node, stake)
            return call("js.divide", "number", one, other)
    raise unknown(node)


def _logic(scope: Scope, left: Node, operator: str, right: Node, stake: Stake) -> Expression:
    """These give one of their sides, as in `result.tags || []`."""
    first = stake if operator == "&&" else Stake.NONE
    test, other = truth(scope, left, first), scope.value(right, stake)
    # Where a false value fails the script, it does not matter which one `&&` gives.
    one = test if first else scope.value(left, first)
    if one.kind == other.kind == "bool":
        return binary(one, "and" if operator == "&&" else "or", other)
    return build.conditional(test, other, one) if operator == "&&" else build.conditional(test, one, other)


def _equality(scope: Scope, left: Node, sign: str, right: Node, stake: Stake) -> Expression:
    if operator_of(left) == "typeof":
        if (name := string_of(right)) in _TYPES:
            return call("is_type", "bool", scope.value(parts_of(left)[0], stake.of_operands), _TYPES[name])
        if name != "undefined":
            raise unknown(left.parent or left)
        return binary(scope.value(parts_of(left)[0], Stake.NONE), "==", UNDEFINED)
    if right.type == "null" and (found := matched(scope, left)):
        return negated(found)
    one, other = (scope.value(side, stake.of_operands) for side in (left, right))
    kinds = {one.kind, other.kind}
    # Two missing keys are equal, and so are a missing key and `null` to `==`.
    if not kinds & (_PRIMITIVES if sign == "===" else _PRIMITIVES - {"null"}):
        one, other = scope.value(left, Stake.NONE), scope.value(right, Stake.NONE)
    alike = len(kinds) == 1 and kinds <= _PRIMITIVES
    if alike or (sign == "===" and "any" in kinds and (kinds & _PRIMITIVES or UNDEFINED in (one, other))):
        return binary(one, "==", other)
    return call("js.compare", "bool", one, sign, other)


def _order(scope: Scope, left: Node, sign: str, right: Node, stake: Stake) -> Expression:
    one, other = (scope.value(side, stake.of_operands) for side in (left, right))
    if one.kind == other.kind == "number" or (stake is Stake.TRUE and "number" in (one.kind, other.kind)):
        return binary(number(scope, left, stake.of_operands), sign, number(scope, right, stake.of_operands))
    return call("js.compare", "bool", one, sign, other)


def _sum(scope: Scope, node: Node, left: Node, right: Node, stake: Stake) -> Expression:
    one, other = (scope.value(side, min(stake, Stake.DEFINED)) for side in (left, right))
    if "string" in (one.kind, other.kind):
        return binary(text(scope, left), "+", text(scope, right))
    if one.kind == other.kind == "number":
        return binary(one, "+", other)
    needs_a_number(node, stake)
    return call("js.add", "any", one, other)
