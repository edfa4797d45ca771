"""Translates simple JavaScript into an expression. The script is parsed, and never run.

A missing key is `undefined` in JavaScript and fails the whole line in a spec. The two agree where a false value
would fail the script anyway, which is what `decisive` tracks. Elsewhere a key is read with `get`, or looked for first.
"""

import ast
import re
from collections.abc import Sequence
from functools import cache

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from touchstone_lang.importers.promptfoo import expressions as build
from touchstone_lang.importers.promptfoo.expressions import Check, Expression, binary, call, constant, negated
from touchstone_lang.importers.promptfoo.gaps import Untranslatable, excerpt
from touchstone_lang.importers.promptfoo.patterns import python_pattern
from touchstone_lang.importers.promptfoo.variables import Variables

_TEXT_METHODS = {"toLowerCase": "lower", "toUpperCase": "upper", "trim": "trim"}
_TEXT_TESTS = {"includes": "contains", "startsWith": "starts_with", "endsWith": "ends_with"}
_FUNCTIONS = {
    "Math.abs": ("abs", "number"),
    "Math.floor": ("floor", "number"),
    "Math.ceil": ("ceil", "number"),
    "Object.keys": ("keys", "list"),
    "Object.values": ("values", "list"),
}
_TYPES = {"string": "string", "number": "number", "boolean": "bool"}
_MAX_DEPTH = 60
_EQUALITY = ("===", "!==", "==", "!=")


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_javascript.language()))


def check(code: str, output: Expression, variables: Variables, threshold: float | None, inverse: bool) -> Check:
    script = _Script(output, variables, inverse)
    found = build.script_check(script.run(code, "pass", decisive=not inverse), threshold)
    passes, score = negated(found.passes) if inverse else found.passes, found.score
    if script.scored:
        score = _Script(output, variables, inverse).run(code, "score", decisive=False)
    for text in script.parsed:
        # A declaration throws on text that is not JSON, even if nothing goes on to read it.
        if not re.sub(r"^(\w*\(|not )*?(?=json\()", "", passes.source).startswith(build.parsed_json(text).source):
            passes = binary(build.is_json(text), "and", passes)
            score = score and build.conditional(build.is_json(text), score, constant(0))
    return Check(passes, score)


def transformed(code: str, output: Expression, variables: Variables) -> Expression:
    return _Script(output, variables, inverse=True).run(code, None, decisive=True)


def _text(node: Node) -> str:
    return (node.text or b"").decode()


def _parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _bare(node: Node) -> Node:
    return _bare(_parts(node)[0]) if node.type == "parenthesized_expression" else node


def _unknown(node: Node) -> Untranslatable:
    return Untranslatable(f"the JavaScript {excerpt(_text(node))} has no translation")


def _string(node: Node) -> str:
    if node.type not in ("string", "template_string"):
        raise _unknown(node)
    pieces = []
    for part in node.named_children:
        text = _text(part)
        if part.type == "string_fragment":
            pieces.append(text)
        elif re.fullmatch(r"\\([nrtbfv]|x\w\w|u\w{4})", text):
            pieces.append(ast.literal_eval(f'"{text}"'))
        elif re.fullmatch(r"\\[^\dux\r\n]", text):
            pieces.append(text[1])
        else:
            raise _unknown(part)
    return "".join(pieces)


def _pattern(node: Node) -> str:
    if node.type != "regex":
        raise _unknown(node)
    return python_pattern(*map(_text, _parts(node)))


def _sequence(value: Expression) -> Expression:
    """A map has no `length` or `includes` in JavaScript, and a slice refuses one too."""
    return build.sliced(value) if value.kind == "any" else value


def _has(owner: Expression, key: str) -> Expression:
    return binary(key, "in", call("keys", "list", owner))


class _Script:
    def __init__(self, output: Expression, variables: Variables, inverse: bool) -> None:
        self.names = {"output": output}
        self.variables, self.inverse = variables, inverse
        self.field: str | None = None  # which part of a returned `{ pass, score }` is wanted
        self.scored = False
        self.parsed: list[Expression] = []

    def run(self, code: str, field: str | None, decisive: bool) -> Expression:
        self.field = field
        one_line = "\n" not in code.rstrip()
        wrapped = f"return {code}" if one_line and not re.match(r"\s*(const|let|var|return)\b", code) else code
        root = _parser().parse(wrapped.encode()).root_node
        if root.has_error:
            raise Untranslatable(f"{excerpt(code)} is not valid JavaScript")
        level = [root]
        for _ in range(_MAX_DEPTH):
            level = [child for node in level for child in node.named_children]
        if level:
            raise Untranslatable("this script is nested too deeply")
        statements = _parts(root)
        if one_line and statements and statements[-1].type == "expression_statement":
            return self.body([*statements[:-1], _parts(statements[-1])[0]], decisive)
        return self.body(statements, decisive)

    def body(self, statements: Sequence[Node], decisive: bool) -> Expression:
        if not statements:
            raise Untranslatable("the script can end without a `return`")
        first, *rest = statements
        parts = _parts(first)
        match first.type:
            case "lexical_declaration" | "variable_declaration":
                for declarator in parts:
                    self.declare(declarator)
                return self.body(rest, decisive)
            case "return_statement" if parts:
                return self.result(parts[0], decisive)
            case "statement_block" | "else_clause" | "empty_statement":
                return self.body([*parts, *rest], decisive)
            case "if_statement":
                test, outer = self.truth(parts[0], False), dict(self.names)
                then = self.body([parts[1]], decisive)
                self.names = outer
                return build.conditional(test, then, self.body([*parts[2:], *rest], decisive))
            case "try_statement" if len(parts) == 2 and parts[1].type == "catch_clause" and not self.inverse:
                # What would throw fails the line, which is all that such a handler does.
                if self.body([_parts(parts[1])[-1]], decisive).source in ("false", "0"):
                    return self.body([parts[0], *rest], decisive)
            case kind if not kind.endswith(("statement", "declaration")):
                return self.result(first, decisive)
        raise _unknown(first)

    def declare(self, declarator: Node) -> None:
        parts = _parts(declarator)
        if len(parts) != 2 or parts[0].type != "identifier" or _text(parts[0]) in self.names:
            raise _unknown(declarator)
        value = self.names[_text(parts[0])] = self.value(parts[1], False)
        if build.parsed_json(self.names["output"]).source in value.source:
            self.parsed = [self.names["output"]]

    def result(self, node: Node, decisive: bool) -> Expression:
        if node.type != "object" or self.field is None:
            return self.value(node, decisive)
        given = {_text(part.children[0] if part.type == "pair" else part).strip("'\""): part for part in _parts(node)}
        if "pass" not in given:
            raise _unknown(node)
        self.scored |= "score" in given
        chosen = given.get(self.field, given["pass"])
        return self.value(_parts(chosen)[1] if chosen.type == "pair" else chosen, decisive)

    def truth(self, node: Node, decisive: bool) -> Expression:
        node = _bare(node)
        if node.type == "binary_expression" and (operator := _text(node.children[1])) in ("&&", "||"):
            left, right = _parts(node)
            one, other = self.truth(left, decisive and operator == "&&"), self.truth(right, decisive)
            return binary(one, "and" if operator == "&&" else "or", other)
        if matched := self.matched(node):
            return matched
        value = self.optional(node, decisive)
        if value.kind == "bool":
            return value
        falsy = {"string": "", "number": 0}.get(value.kind)
        return binary(value, "not in", [None, False, 0, ""]) if falsy is None else binary(value, "!=", falsy)

    def matched(self, node: Node) -> Expression | None:
        """Whether `text.match(/.../)` found anything, if `node` is that."""
        callee, *arguments = _parts(node) or [node]
        if node.type != "call_expression" or not _text(callee).endswith(".match") or not _parts(arguments[0]):
            return None
        return call("matches", "bool", self.value(_parts(callee)[0]), _pattern(_parts(arguments[0])[0]))

    def key(self, node: Node) -> tuple[Expression, str] | None:
        """The map and the key, if `node` reads a key that may be missing."""
        if node.type not in ("member_expression", "subscript_expression"):
            return None
        owner, *_, name = _parts(node)
        if name.type not in ("property_identifier", "string") or _text(owner) == "context.vars":
            return None
        key = _string(name) if name.type == "string" else _text(name)
        if key == "length":
            return None
        value = self.value(owner)
        if value.kind not in ("any", "map") or len(_parts(node)) > 2:
            raise _unknown(node)
        return value, key

    def optional(self, node: Node, decisive: bool) -> Expression:
        key = None if decisive else self.key(_bare(node))
        return call("get", "any", *key) if key else self.value(node, decisive)

    def value(self, node: Node, decisive: bool = False) -> Expression:
        node = _bare(node)
        parts, text = _parts(node), _text(node)
        if key := self.key(node):
            return build.member(*key)
        match node.type:
            case "identifier" | "shorthand_property_identifier" if text in self.names:
                return self.names[text]
            case "true" | "false" | "null":
                return Expression(text, "null" if text == "null" else "bool", constant=True)
            case "number" if re.fullmatch(r"(0|[1-9]\d{0,14})?(\.\d+)?", text):
                return constant(float(text) if "." in text else int(text))
            case "string" | "template_string":
                return constant(_string(node))
            case "array":
                return build.listed([self.value(part) for part in parts])
            case "member_expression" | "subscript_expression" if _text(parts[0]) == "context.vars":
                name = _text(parts[-1]) if node.type == "member_expression" else _string(parts[-1])
                if name in self.variables.values:
                    return self.variables.read(name)
            case "member_expression" if len(parts) == 2:
                return call("len", "number", _sequence(self.value(parts[0])))
            case "subscript_expression" if _text(parts[1]).isdecimal():
                return Expression(f"{self.value(parts[0]).within(build.ATOM)}[{int(_text(parts[1]))}]")
            case "unary_expression" if text.startswith("!!"):
                return self.truth(_parts(parts[0])[0], decisive)
            case "unary_expression" if text[0] == "!":
                return negated(self.truth(parts[0], False))
            case "unary_expression" if text[0] == "-":
                return Expression(f"-{self.value(parts[0]).within(build.ATOM)}", "number", build.PRODUCT)
            case "ternary_expression":
                then, otherwise = (self.value(part, decisive) for part in parts[1:])
                return build.conditional(self.truth(parts[0], False), then, otherwise)
            case "binary_expression" if len(node.children) == 3:
                return self.operation(node, decisive)
            case "call_expression" if parts[-1].type == "arguments" and len(parts) == 2:
                return self.called(node, decisive)
        raise _unknown(node)

    def operation(self, node: Node, decisive: bool) -> Expression:
        left, right = map(_bare, _parts(node))
        operator = _text(node.children[1])
        if operator in ("&&", "||"):
            # These give one of their sides, which must be a bool to stand for a verdict.
            one = self.truth(left, decisive) if operator == "&&" else self.value(left)
            other = self.value(right, decisive)
            if one.kind == other.kind == "bool":
                return binary(one, "and" if operator == "&&" else "or", other)
        elif operator in _EQUALITY:
            return self.equality(node, left, operator, right, decisive and operator[0] == "=")
        elif operator == "in":
            return binary(self.value(left), "in", call("keys", "list", self.value(right)))
        elif operator in ("<", "<=", ">", ">="):
            compared = binary(self.value(left), operator, self.value(right))
            key = None if decisive else self.key(left) or self.key(right)
            return binary(_has(*key), "and", compared) if key else compared
        elif operator in ("+", "-", "*", "/"):
            return binary(self.value(left), operator, self.value(right))
        raise _unknown(node)

    def equality(self, node: Node, left: Node, operator: str, right: Node, decisive: bool) -> Expression:
        same, loose = operator[0] == "=", len(operator) == 2
        if _text(left).startswith("typeof ") and (kind := _TYPES.get(_string(right))):
            found = call("is_type", "bool", self.optional(_parts(left)[0], decisive), kind)
            return found if same else negated(found)
        if right.type == "null" and (matched := self.matched(left)):
            return negated(matched) if same else matched
        if right.type in ("undefined", "null") and (key := self.key(left)):
            if loose:
                return binary(call("get", "any", *key), operator, None)
            if right.type == "null":
                return binary(call("get", "any", *key, "missing"), operator[:2], None)
            return negated(_has(*key)) if same else _has(*key)
        one, other = self.optional(left, decisive), self.optional(right, decisive)
        kinds = {one.kind, other.kind}
        # Lists are compared by identity, and `==` converts between types.
        if kinds & {"list", "map"} or (loose and len(kinds) > 1 and kinds != {"any", "string"}):
            raise _unknown(node)
        return binary(one, operator[:2], other)

    def called(self, node: Node, decisive: bool) -> Expression:
        callee, given = _parts(node)
        arguments, name = _parts(given), _text(callee)
        if name in ("Math.min", "Math.max"):
            return call(name[5:], "number", build.listed([self.value(each) for each in arguments]))
        if len(arguments) == 1:
            if name in _FUNCTIONS:
                return call(*_FUNCTIONS[name], self.value(arguments[0]))
            if name == "JSON.parse":
                return build.parsed_json(self.value(arguments[0]))
            if name == "Array.isArray":
                return call("is_type", "bool", self.optional(arguments[0], decisive), "list")
            if name == "Boolean":
                return self.truth(arguments[0], decisive)
        if callee.type != "member_expression" or len(_parts(callee)) != 2:
            raise _unknown(node)
        owner, method = _parts(callee)
        if _text(method) == "test" and len(arguments) == 1:
            return call("matches", "bool", self.value(arguments[0]), _pattern(owner))
        if found := self.method(self.value(owner), _text(method), arguments, decisive):
            return found
        raise _unknown(node)

    def method(self, owner: Expression, name: str, arguments: list[Node], decisive: bool) -> Expression | None:
        match name, arguments:
            case _, [] if name in _TEXT_METHODS:
                return call(_TEXT_METHODS[name], "string", owner)
            case "includes", [wanted] if owner.kind != "string":
                return binary(self.optional(wanted, decisive), "in", _sequence(owner))
            case _, [part] if name in _TEXT_TESTS:
                return call(_TEXT_TESTS[name], "bool", owner, build.as_text(self.value(part)))
            case "hasOwnProperty", [key]:
                return binary(self.value(key), "in", call("keys", "list", owner))
            case "split", [separator] if _text(separator) == r"/\s+/":
                return call("split", "list", call("replace_pattern", "string", owner, r"\s+", " "), " ")
            case "split", [separator]:
                return call("split", "list", owner, _string(separator))
            case "slice", [_] | [_, _]:
                return build.sliced(owner, *(self.value(each) for each in arguments))
            case "replace" | "replaceAll", [old, new] if "$" not in _string(new):
                if old.type == "regex" and "g" in _text(old).rpartition("/")[2]:
                    return call("replace_pattern", "string", owner, _pattern(old), _string(new))
                if name == "replaceAll":
                    return call("replace", "string", owner, _string(old), _string(new))
            case "every" | "some" | "filter", [function] if function.type == "arrow_function":
                parameter, body = _parts(function)
                if written := re.fullmatch(r"\(?\s*(\w+)\s*\)?", _text(parameter)):
                    item, outer = Expression(self.variables.names.of_item(written[1])), self.names
                    self.names = outer | {written[1]: item}
                    test = self.truth(body, decisive and name == "every")
                    self.names = outer
                    if name == "filter":
                        return build.for_each(item, item.source, owner, test)
                    return call("all" if name == "every" else "any", "bool", build.for_each(test, item.source, owner))
        return None
