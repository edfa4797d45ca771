"""A value as the bool, number or text that JavaScript would make of it."""

from tree_sitter import Node

from touchstone_lang.importers.promptfoo import expressions as build
from touchstone_lang.importers.promptfoo.expressions import Expression, binary, call
from touchstone_lang.importers.promptfoo.gaps import Untranslatable, excerpt
from touchstone_lang.importers.promptfoo.javascript.scope import Scope, Stake
from touchstone_lang.importers.promptfoo.javascript.syntax import operator_of, parts_of, pattern_of, text_of

UNDEFINED = Expression("js.undefined")


def truth(scope: Scope, node: Node, stake: Stake) -> Expression:
    node, stake = scope.resolved(node), stake if stake is Stake.TRUE else Stake.NONE
    if (operator := operator_of(node)) in ("&&", "||"):
        left, right = parts_of(node)
        one = truth(scope, left, stake if operator == "&&" else Stake.NONE)
        return binary(one, "and" if operator == "&&" else "or", truth(scope, right, stake))
    if found := matched(scope, node):
        return found
    value = scope.value(node, stake)
    if value.kind in ("string", "number"):
        return binary(value, "!=", "" if value.kind == "string" else 0)
    return value if value.kind == "bool" else call("js.truthy", "bool", value)


def matched(scope: Scope, node: Node) -> Expression | None:
    """Whether `text.match(/.../)` found anything, if `node` is that."""
    callee, *arguments = parts_of(node) or [node]
    if node.type != "call_expression" or not text_of(callee).endswith(".match") or not parts_of(arguments[0]):
        return None
    text = scope.value(parts_of(callee)[0], Stake.DEFINED)
    return build.matches(text, *pattern_of(scope.resolved(parts_of(arguments[0])[0])))


def number(scope: Scope, node: Node, stake: Stake) -> Expression:
    value = scope.value(node, min(stake, Stake.DEFINED))
    if value.kind == "number":
        return value
    needs_a_number(node, stake)
    return call("js.number", "number", value)


def needs_a_number(node: Node, stake: Stake) -> None:
    if not stake:
        raise Untranslatable(f"the script goes on when {excerpt(text_of(node))} gives `NaN`, which fails a line here")


def text(scope: Scope, node: Node) -> Expression:
    value = scope.value(node, Stake.NONE)
    return value if value.kind == "string" else call("js.string", "string", value)
