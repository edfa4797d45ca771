"""Global functions, and the methods of texts and lists."""

from tree_sitter import Node

from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.javascript.patterns import read_literal
from touchstone_lang.importers.promptfoo import expressions as build
from touchstone_lang.importers.promptfoo.expressions import Expression, binary, call
from touchstone_lang.importers.promptfoo.gaps import Untranslatable
from touchstone_lang.importers.promptfoo.javascript.conversions import UNDEFINED, number, text, truth
from touchstone_lang.importers.promptfoo.javascript.scope import Scope, Stake
from touchstone_lang.importers.promptfoo.javascript.syntax import parts_of, pattern_of, string_of, text_of, unknown

_TEXT_METHODS = {"toLowerCase": "lower", "toUpperCase": "upper", "trim": "js.trim"}
_TEXT_TESTS = {"startsWith": "starts_with", "endsWith": "ends_with"}


def called(scope: Scope, node: Node, stake: Stake) -> Expression:
    callee, given = parts_of(node)
    arguments = [scope.resolved(each) for each in parts_of(given)]
    found = _function(scope, text_of(callee), arguments, stake)
    if not found and callee.type == "member_expression" and len(parts_of(callee)) == 2:
        owner, name = parts_of(callee)
        if text_of(name) == "test" and len(arguments) == 1:
            return build.matches(text(scope, arguments[0]), *pattern_of(scope.resolved(owner)))
        found = _method(scope, scope.value(owner, Stake.DEFINED), text_of(name), arguments, stake)
    if not found:
        raise unknown(node)
    return found


def _function(scope: Scope, name: str, arguments: list[Node], stake: Stake) -> Expression | None:
    match name, arguments:
        case "Math.min" | "Math.max", [_, *_]:
            return call(name[5:], "number", build.listed([number(scope, each, stake) for each in arguments]))
        case "Math.abs" | "Math.floor" | "Math.ceil", [value]:
            return call(name[5:], "number", number(scope, value, stake))
        case "Object.keys" | "Object.values", [value]:
            found = call(name[7:], "list", call("js.object", "map", scope.value(value, Stake.DEFINED)))
            return found._replace(items="string") if name == "Object.keys" else found
        case "JSON.parse", [value]:
            source = scope.value(value, Stake.DEFINED)
            return build.parsed_json(source if source.kind == "string" else call("js.string", "string", source))
        case "Array.isArray", [value]:
            return call("is_type", "bool", scope.value(value, stake.of_operands), "list")
        case "Boolean", [value]:
            return truth(scope, value, stake)
        case "Number", [value]:
            return number(scope, value, stake)
        case "String", [value]:
            return text(scope, value)
    return None


def _method(scope: Scope, owner: Expression, name: str, arguments: list[Node], stake: Stake) -> Expression | None:
    match name, arguments:
        case _, [] if name in _TEXT_METHODS:
            return call(_TEXT_METHODS[name], "string", owner)
        case _, [part] if name in _TEXT_TESTS:
            wanted = scope.value(part, Stake.NONE)
            return call(f"{'js.' * (not _is_given(scope, wanted))}{_TEXT_TESTS[name]}", "bool", owner, wanted)
        case "includes", [part]:
            return _includes(scope, owner, part, stake)
        case "hasOwnProperty", [key]:
            return binary(call("js.get", "any", owner, text(scope, key)), "!=", UNDEFINED)
        case "split", [separator] if separator.type != "regex":
            return call("split", "list", owner, string_of(separator))._replace(items="string")
        case "split", [separator] if _separates(separator):
            return call("js.split", "list", owner, text_of(separator))._replace(items="string")
        case "slice", [_] | [_, _]:
            ends = [number(scope, each, Stake.NONE) for each in arguments]
            found = build.sliced(owner, *ends) if owner.kind == "list" else call("js.slice", owner.kind, owner, *ends)
            return found._replace(items=owner.items)
        case "replace" | "replaceAll", [old, new] if "$" not in string_of(new):
            if old.type == "regex" and (name == "replace" or "g" in pattern_of(old)[1]):
                return call("js.replace", "string", owner, text_of(old), string_of(new))
            if name == "replaceAll":
                return call("replace", "string", owner, string_of(old), string_of(new))
        case "every" | "some" | "filter", [function] if function.type == "arrow_function":
            return _each(scope, owner, name, function, stake)
    return None


def _includes(scope: Scope, owner: Expression, wanted: Node, stake: Stake) -> Expression:
    if owner.kind == "list" and owner.items in ("string", "number", "bool"):
        return binary(scope.value(wanted, stake.of_operands), "in", owner)
    part = scope.value(wanted, Stake.NONE)
    return call("contains" if owner.kind == "string" and _is_given(scope, part) else "js.includes", "bool", owner, part)


def _is_given(scope: Scope, part: Expression) -> bool:
    """Whether `part` is a text of the config's own. The built-ins refuse a blank one, which an answer may hold."""
    written = part.constant and bool(part.source.strip('" '))
    return part.kind == "string" and (written or part.source in scope.variables.names.variables.values())


def _separates(node: Node) -> bool:
    """Python splits as JavaScript does, unless the pattern has a group or can match no character."""
    try:
        expression, _ = read_literal(text_of(node))
    except Lack as reason:
        raise Untranslatable(str(reason)) from None
    return not (expression.groups or expression.search("") or any(mark in text_of(node) for mark in ("(?", r"\b")))


def _each(scope: Scope, owner: Expression, name: str, function: Node, stake: Stake) -> Expression | None:
    parameter, body = parts_of(function)
    written = parts_of(parameter) if parameter.type == "formal_parameters" else [parameter]
    if len(written) != 1:
        return None
    item, outer = Expression(scope.variables.names.of_item(text_of(written[0])), owner.items), scope.names
    scope.bind(written[0], item)
    test = truth(scope, body, stake if name == "every" else Stake.NONE)
    scope.names = outer
    if name == "filter":
        return build.for_each(item, item.source, owner, test)._replace(items=owner.items)
    reads_a_part = any(f"{text_of(written[0])}{mark}" in text_of(body) for mark in ".[")
    if owner.items == "any" and reads_a_part and (name, stake) != ("every", Stake.TRUE):
        scope.notes.add(f"`{name}` reads every item here, so one that would throw fails the line wherever it comes")
    return call("all" if name == "every" else "any", "bool", build.for_each(test, item.source, owner))
