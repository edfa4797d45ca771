"""A whole script as one expression: its declarations, its branches and what it returns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from tree_sitter import Node

from touchstone_lang.importers.promptfoo import expressions as build
from touchstone_lang.importers.promptfoo.expressions import Check, Expression, binary, call, constant, negated
from touchstone_lang.importers.promptfoo.gaps import Untranslatable
from touchstone_lang.importers.promptfoo.javascript.conversions import number, truth
from touchstone_lang.importers.promptfoo.javascript.scope import Scope, Stake
from touchstone_lang.importers.promptfoo.javascript.syntax import parts_of, statements_of, text_of, unknown
from touchstone_lang.importers.promptfoo.javascript.values import translate
from touchstone_lang.importers.promptfoo.variables import Variables

# Of a returned `{ pass, score }`, or for a transform the value as it is.
type Wanted = Literal["pass", "score", "value"]

_READS_JSON = re.compile(r"\bjson\(|\bpromptfoo\.(reply|parsed)")


def check(code: str, output: Expression, variables: Variables, threshold: float | None, inverse: bool) -> Check:
    statements = statements_of(code)
    zero_passes = inverse or (threshold is not None and threshold <= 0)
    script = _Script(output, variables, "pass", inverse, Stake.NONE if zero_passes else Stake.TRUE)
    passes, score, _ = build.script_check(script.body(statements), threshold)
    if script.scored:
        score = _Script(output, variables, "score", inverse, Stake.DEFINED).body(statements)
    return Check(negated(passes) if inverse else passes, score, tuple(script.scope.notes))


def transformed(code: str, output: Expression, variables: Variables) -> Expression:
    return _Script(output, variables, "value", False, Stake.DEFINED).body(statements_of(code))


class _Script:
    def __init__(self, output: Expression, variables: Variables, wanted: Wanted, inverse: bool, stake: Stake) -> None:
        self.scope = Scope(output, variables, translate)
        self.output, self.wanted, self.inverse, self.stake = output, wanted, inverse, stake
        self.scored = False

    def body(self, statements: Sequence[Node]) -> Expression:
        if not statements:
            raise Untranslatable("the script can end without a `return`")
        first, *rest = statements
        parts = parts_of(first)
        match first.type:
            case "lexical_declaration" | "variable_declaration" | "statement_block" | "else_clause" | "empty_statement":
                return self.body([*parts, *rest])
            case "variable_declarator" if len(parts) == 2:
                return self.declared(parts[0], parts[1], rest)
            case "return_statement" if parts:
                return self.result(parts[0])
            case "if_statement":
                test, outer = truth(self.scope, parts[0], Stake.NONE), self.scope.names
                then = self.body([parts[1]])
                self.scope.names = outer
                return build.conditional(test, then, self.body([*parts[2:], *rest]))
            case "try_statement" if len(parts) == 2 and parts[1].type == "catch_clause":
                # What would throw fails the line, which is all that such a handler does.
                fails = self.stake is Stake.TRUE or self.wanted == "score"
                if fails and self.body([parts_of(parts[1])[-1]]).source in ("false", "0"):
                    return self.body([parts[0], *rest])
            case kind if not kind.endswith(("statement", "declaration", "declarator")):
                return self.result(first)
        raise unknown(first)

    def declared(self, name: Node, node: Node, rest: Sequence[Node]) -> Expression:
        """A declaration throws on an answer that lacks what it reads, even if nothing goes on to use it."""
        forms = {}
        for stake in Stake:
            # A pattern, a match or what may be `NaN` has a translation only where it is used.
            with suppress(Untranslatable):
                forms[stake] = self.scope.value(node, stake)
        self.scope.bind(name, node)
        result = self.body(rest)
        if not forms and node.type != "regex":
            forms[Stake.NONE] = truth(self.scope, node, Stake.NONE)
        if (
            any(_is_reached(form, result, self.stake) or not _READS_JSON.search(form.source) for form in forms.values())
            or not forms
        ):
            return result
        if Stake.NONE not in forms:
            raise unknown(node)
        value = forms[Stake.NONE]
        guard = call("js.evaluates", "bool", value)
        if self.stake is Stake.TRUE and value == build.parsed_json(self.output):
            guard = build.is_json(self.output)
        if result.kind == "bool":
            return binary(guard, "and", result)
        return build.conditional(guard, result, constant(0) if result.kind == "number" else result)

    def result(self, node: Node) -> Expression:
        node = self.scope.resolved(node)
        if node.type == "object" and self.wanted != "value":
            return self.verdict(node)
        value = self.scope.value(node, self.stake)
        if self.wanted == "score" and value.kind == "bool":
            if value.constant:
                return constant(int((value.source == "true") != self.inverse))
            return build.conditional(value, constant(int(not self.inverse)), constant(int(self.inverse)))
        return value

    def verdict(self, node: Node) -> Expression:
        given = {}
        for part in parts_of(node):
            name, value = parts_of(part) if part.type == "pair" else (part, part)
            given[text_of(name).strip("'\"")] = value
        if not given.keys() >= {"pass", "score", "reason"}:
            if "pass" in given and text_of(given["pass"]) == "false" and not self.inverse:
                return constant(0 if self.wanted == "score" else False)
            raise Untranslatable("promptfoo fails every result that lacks one of `pass`, `score` and `reason`")
        self.scored = True
        if self.wanted == "score":
            return number(self.scope, given["score"], Stake.DEFINED)
        passes = self.scope.value(given["pass"], self.stake)
        if passes.kind == "number":
            raise Untranslatable("promptfoo fails every result whose `pass` is a number")
        return passes


def _is_reached(part: Expression, whole: Expression, stake: Stake) -> bool:
    """Whether the script passes only if `part` was computed. In doubt it says no, which costs only a needless guard."""
    before, found, _ = whole.source.partition(part.source)
    if not found or " if " in whole.source or " or " in before or (" for " in whole.source and "[" in before):
        return False
    return " and " not in before or (stake is Stake.TRUE and " or " not in whole.source and "not (" not in before)
