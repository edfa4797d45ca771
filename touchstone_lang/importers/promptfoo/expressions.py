"""Pieces of a spec's expressions, joined with only the brackets that they need."""

import re
from decimal import Decimal
from typing import NamedTuple

from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.javascript.patterns import is_portable
from touchstone_lang.grading.values import kind_of
from touchstone_lang.importers.promptfoo.gaps import Untranslatable
from touchstone_lang.syntax.keywords import KEYWORDS
from touchstone_lang.syntax.writing import literal

CONDITIONAL, OR, AND, NOT, COMPARISON, SUM, PRODUCT, ATOM = range(8)
_LEVELS = {"or": OR, "and": AND, "+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT}
_OPPOSITES = {"==": "!=", "<": ">=", ">": "<=", "in": "not in"}
_OPPOSITES |= {other: one for one, other in _OPPOSITES.items()}
_MAX_LENGTH = 200_000  # a script's names are written out at each use, which can double it at each statement


class Expression(NamedTuple):
    source: str
    kind: str = "any"  # as `kind_of` names it
    level: int = ATOM
    constant: bool = False
    opposite: "Expression | None" = None  # a plainer way to write `not` this
    items: str = "any"  # the kind of a list's items

    def __str__(self) -> str:
        return self.source

    def within(self, level: int) -> str:
        if len(self.source) > _MAX_LENGTH and not self.constant:
            raise Untranslatable("this is too long to write as one expression")
        return self.source if self.level >= level else f"({self.source})"


class Check(NamedTuple):
    """An assertion, as whether it passes and, where that can be a fraction, as its score."""

    passes: Expression
    score: Expression | None = None
    notes: tuple[str, ...] = ()


OUTPUT = Expression("output", "string")
REPLY = Expression("promptfoo.reply")  # what stands for the answer when tools are on offer
PARSED = Expression("promptfoo.parsed(output)")  # and when a JSON Schema is the response format


def constant(value: object) -> Expression:
    return value if isinstance(value, Expression) else Expression(literal(value), kind_of(value), constant=True)


def call(name: str, kind: str, /, *arguments: object, **named: object) -> Expression:
    parts = [constant(each).within(CONDITIONAL) for each in arguments]
    parts += [f"{key}: {constant(each)}" for key, each in named.items()]
    return Expression(f"{name}({', '.join(parts)})", kind)


def binary(left: object, operator: str, right: object) -> Expression:
    one, other, level = constant(left), constant(right), _LEVELS.get(operator, COMPARISON)
    source = f"{one.within(level + (level == COMPARISON))} {operator} {other.within(level + (level > AND))}"
    if operator in _OPPOSITES:
        opposite = f"{one.within(SUM)} {_OPPOSITES[operator]} {other.within(SUM)}"
        return Expression(source, "bool", level, opposite=Expression(opposite, "bool", level))
    if operator == "+":
        return Expression(source, one.kind if one.kind == other.kind else "any", level)
    return Expression(source, "bool" if level <= COMPARISON else "number", level)


def negated(value: Expression) -> Expression:
    opposite = value.opposite or Expression(f"not {value.within(ATOM)}", "bool", NOT)
    return opposite._replace(opposite=value._replace(opposite=None))


def bounded(count: Expression, low: float | None, high: float | None) -> Expression:
    if low is None and high is None:
        raise Untranslatable("this assertion needs a `min` or a `max`")
    if low is None or high is None:
        return binary(count, "<=", high) if low is None else binary(count, ">=", low)
    return Expression(f"{low} <= {count.within(SUM)} <= {high}", "bool", COMPARISON)


def conditional(test: Expression, then: Expression, otherwise: Expression) -> Expression:
    if then.kind == otherwise.kind == "bool" and (then.constant or otherwise.constant):
        if then.constant and otherwise.constant and then != otherwise:
            return test if then.source == "true" else negated(test)
        if otherwise.source == "false":
            return binary(test, "and", then)
        if then.source == "false":
            return binary(negated(test), "and", otherwise)
    source = f"{then.within(OR)} if {test.within(OR)} else {otherwise}"
    return Expression(source, then.kind if then.kind == otherwise.kind else "any", CONDITIONAL)


def member(value: Expression, key: str, kind: str = "any") -> Expression:
    plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key) and key not in KEYWORDS
    return Expression(value.within(ATOM) + (f".{key}" if plain else f"[{literal(key)}]"), kind)


def sliced(value: Expression, start: object = "", stop: object = "") -> Expression:
    return Expression(f"{value.within(ATOM)}[{start}:{stop}]", value.kind)


def listed(values: list[Expression]) -> Expression:
    source, kinds = ", ".join(each.within(CONDITIONAL) for each in values), {each.kind for each in values}
    return Expression(f"[{source}]", "list", items=kinds.pop() if len(kinds) == 1 else "any")


def for_each(item: Expression, name: str, values: Expression, test: Expression | None = None) -> Expression:
    condition = f" if {test.within(OR)}" if test else ""
    return Expression(f"[{item.within(OR)} for {name} in {values.within(OR)}{condition}]", "list")


def percent(share: float) -> str:
    return f"{(Decimal(str(share)) * 100).normalize():f}%"


def as_text(value: Expression) -> Expression:
    return value if value.kind == "string" else call("string", "string", value)


def parsed_json(text: Expression) -> Expression:
    return call("json", "any", text, fenced=False)


def is_json(text: Expression) -> Expression:
    return call("is_json", "bool", text, fenced=False)


def matches(text: Expression, pattern: str, flags: str = "") -> Expression:
    """`pattern` is JavaScript's, and is written as it was."""
    try:
        portable = is_portable(pattern, flags)
    except Lack as reason:
        raise Untranslatable(str(reason)) from None
    return (
        call("matches", "bool", text, pattern) if portable else call("js.matches", "bool", text, f"/{pattern}/{flags}")
    )


def script_check(result: Expression, threshold: float | None) -> Check:
    """A script passes with true, or with a number that reaches the threshold or, without one, is above 0."""
    if result.kind == "bool":
        return Check(result)
    if result.kind == "number":
        return Check(binary(result, ">", 0) if threshold is None else binary(result, ">=", threshold), result)
    raise Untranslatable("the script's result may be neither a bool nor a number; compare it with something")
