"""Names, literals and keys, and which module translates each other kind of expression."""

import re

from tree_sitter import Node

from touchstone_lang.importers.promptfoo import expressions as build
from touchstone_lang.importers.promptfoo.expressions import Expression, call, constant
from touchstone_lang.importers.promptfoo.javascript import calls, operators
from touchstone_lang.importers.promptfoo.javascript.conversions import UNDEFINED, truth
from touchstone_lang.importers.promptfoo.javascript.scope import Scope, Stake
from touchstone_lang.importers.promptfoo.javascript.syntax import parts_of, string_of, text_of, unknown


def translate(scope: Scope, node: Node, stake: Stake) -> Expression:
    parts, text = parts_of(node), text_of(node)
    match node.type:
        case "identifier" | "shorthand_property_identifier" if isinstance(named := scope.names.get(text), Expression):
            return named
        case "true" | "false" | "null":
            return Expression(text, "null" if text == "null" else "bool", constant=True)
        case "undefined":
            return UNDEFINED
        case "number" if re.fullmatch(r"(0|[1-9]\d{0,14})?(\.\d+)?", text):
            return constant(float(text) if "." in text else int(text))
        case "string" | "template_string":
            return constant(string_of(node))
        case "array":
            return build.listed([scope.value(part, Stake.NONE) for part in parts])
        case "member_expression" | "subscript_expression" if len(parts) == 2:
            return _key(scope, node, stake)
        case "unary_expression":
            return operators.unary(scope, node, stake)
        case "binary_expression":
            return operators.operation(scope, node, stake)
        case "ternary_expression":
            then, otherwise = (scope.value(part, stake) for part in parts[1:])
            decides = stake is Stake.TRUE and otherwise.source in ("false", "0")
            return build.conditional(truth(scope, parts[0], Stake.TRUE if decides else Stake.NONE), then, otherwise)
        case "call_expression" if parts[-1].type == "arguments" and len(parts) == 2:
            return calls.called(scope, node, stake)
    raise unknown(node)


def _key(scope: Scope, node: Node, stake: Stake) -> Expression:
    owner, name = parts_of(node)
    is_position = name.type == "number" and text_of(name).isdecimal()
    key = text_of(name) if is_position or name.type == "property_identifier" else string_of(name)
    if text_of(owner) == "context.vars":
        if key not in scope.variables.values:
            raise unknown(node)
        return scope.variables.read(key)
    value = scope.value(owner, Stake.DEFINED)
    if key == "length" and value.kind == "list":
        return call("len", "number", value)
    if key == "length" and (stake or value.kind == "string"):
        return call("js.length", "number", value)
    if not is_position and value.kind not in ("any", "map"):
        raise unknown(node)
    if not stake:
        return call("js.get", "any", value, key)
    if is_position:
        return Expression(f"{value.within(build.ATOM)}[{int(key)}]", value.items)
    return build.member(value, key)
