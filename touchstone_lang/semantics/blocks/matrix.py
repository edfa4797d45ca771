"""`matrix`: which candidates run on which suites, and how often."""

import itertools
from dataclasses import dataclass, field
from math import prod
from typing import Any

from touchstone_lang.grading.values import as_text
from touchstone_lang.plan.model import Model
from touchstone_lang.semantics import names, types
from touchstone_lang.semantics.bindings import general, settled
from touchstone_lang.semantics.body import Body, read_body
from touchstone_lang.semantics.bounds import COUNT
from touchstone_lang.semantics.coercion import before_the_trial, coerce
from touchstone_lang.semantics.expressions import lower, lower_as, whole
from touchstone_lang.semantics.kinds import Key, Kind, register
from touchstone_lang.semantics.scope import Scope, Symbol
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.semantics.terms import Term, constant
from touchstone_lang.semantics.types import Type
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.source import Span

MAX_VARIATIONS = 1_000
MAX_TRIALS = 10_000
_LISTS = ("models", "harnesses", "suites")

Pair = tuple[str | None, str | None]  # a model and a harness, by name


@dataclass
class Axis:
    name: str
    span: Span
    choices: dict[str, Term]


@dataclass
class Matrix:
    name: str | None
    span: Span
    models: list[str] | None = None  # None for the default
    suites: list[str] | None = None
    trials: int = 1
    axes: list[Axis] = field(default_factory=list)
    harnesses: list[str] | None = None
    pairs: list[Pair] | None = None  # in place of crossing the models with the harnesses

    def variations(self) -> list[dict[str, str]]:
        """Every way to choose one label on each axis."""
        picks = itertools.product(*(axis.choices for axis in self.axes))
        return [{axis.name: label for axis, label in zip(self.axes, pick, strict=True)} for pick in picks]


def _lower(symbol: Symbol) -> Matrix:
    scope = symbol.scope
    body = read_body(symbol.node, scope)
    axes: dict[str, Axis] = {}
    for vary in body.varies:
        with scope.session.recovering():
            if vary.name.text in axes:
                raise Mistake(
                    "duplicate-key", f"`{vary.name.text}` is varied twice", scope.span(vary.name), "remove one"
                )
            axes[vary.name.text] = _axis(vary, symbol, prod(len(axis.choices) for axis in axes.values()))
    values = body.values(scope, skip=("candidates",))
    if len(axes) < len(body.varies):
        raise Abandoned
    if values.get("trials", 1) > MAX_TRIALS:
        raise Mistake("limit", f"a case can have at most {MAX_TRIALS:,} trials", body.span("trials"), "ask for fewer")
    listed: dict[str, list[Any]] = {key: [each.name for each in values[key]] for key in _LISTS if key in values}
    if "candidates" in body.settings:
        listed["candidates"] = _pairs(body, scope)
    for key, each in listed.items():
        if not each or len(set(each)) < len(each):
            message = f"`{key}` names one twice" if each else f"`{key}` is empty"
            raise Mistake("bad-value", message, body.span(key), "list each once; `trials` repeats a case")
    trials = int(values.get("trials", 1))
    models, harnesses, suites = map(listed.get, _LISTS)
    return Matrix(
        symbol.name, symbol.span, models, suites, trials, [*axes.values()], harnesses, listed.get("candidates")
    )


def _pairs(body: Body, scope: Scope) -> list[Pair]:
    written, hint = body.settings["candidates"].value, body.keys["candidates"].doc
    for key in body.settings.keys() & {"models", "harnesses"}:
        raise Mistake("conflicting-keys", f"a matrix has `candidates` or `{key}`, not both", body.span(key), hint)
    if not isinstance(written, tree.List):
        raise Mistake("type-mismatch", "`candidates` is a list, written out", body.span("candidates"), hint)

    def named(node: tree.Expression, wanted: Type) -> Any:
        return scope.session.evaluate(lower_as(node, scope, wanted, "`candidates`"))

    pairs: list[Pair] = []
    for item in written.items:
        if not isinstance(item, tree.Call):
            alone = named(item, types.either(Type("model"), Type("harness")))
            pairs.append((alone.name, None) if isinstance(alone, Model) else (None, alone.name))
        elif [name and name.text for name, _ in item.arguments] == ["harness"]:
            pairs.append((named(item.function, Type("model")).name, named(item.arguments[0][1], Type("harness")).name))
        else:
            raise Mistake("bad-selector", "a model is paired with a `harness` and nothing else", scope.span(item), hint)
    return pairs


def _axis(vary: tree.Vary, matrix: Symbol, variations: int) -> Axis:
    """`variations` is how many the axes before it make."""
    scope = matrix.scope
    name, span = vary.name.text, scope.span(vary.name)
    params = {key: each for key, each in scope.visible().items() if each.kind == "param"}
    if name == "harness":
        raise Mistake("bad-vary", "harnesses are not varied", span, "list them in `harnesses = [...]`")
    if name not in params:
        hint = suggest(name, params, "params") if params and not scope.find(name) else f"declare `param {name} = ...`"
        raise Mistake("unknown-name", f"there is no param `{name}`", span, hint)
    names.note(scope, vary.name, params[name], params[name].term().type)
    if name in scope.session.options.settings:
        raise Mistake("conflicting-keys", f"`{name}` is varied, so `--set` cannot fix it", span, "drop the `--set`")
    found = before_the_trial(lower(vary.choices, scope), "`vary`")
    found, default = whole(settled(found, scope), params[name].term())
    if found.form != "const" or not isinstance(found.data, list | dict) or not found.data:
        hint = 'write a map of named choices, `{ short: "...", long: "..." }`, or a list'
        raise Mistake("type-mismatch", "`vary` takes at least one choice", found.span, hint)
    values = found.data
    if variations * len(values) > MAX_VARIATIONS:
        raise Mistake("limit", f"this has more than {MAX_VARIATIONS:,} variations", matrix.span, "vary fewer things")
    if isinstance(values, list):
        written = vary.choices.items if isinstance(vary.choices, tree.List) else values
        values = {_label(value, node): value for value, node in zip(values, written, strict=True)}
        if len(values) < len(written) or any(len(label) > 60 or not label.isprintable() for label in values):
            hint = 'name them in a map, `{ short: "...", long: "..." }`'
            raise Mistake("bad-value", "these choices are too long, or too alike, to be names", found.span, hint)
    choices = {}
    for label, value in values.items():
        type_ = (found.type.fields or {}).get(label) or types.item_of(found.type)
        choice = settled(constant(value, type_, found.span), scope)
        coerce(choice, general(default.type), f"`{name}`")
        choices[label] = choice
    return Axis(name, span, choices)


def _label(value: object, written: object) -> str:
    if isinstance(written, tree.Number | tree.Name | tree.Constant):
        return inline(written)
    return as_text(value) if isinstance(value, str | int | float | list | dict) else str(getattr(value, "name", value))


register(
    Kind(
        "matrix",
        "Which models run on which suites, how many times, and with which parameters varied.",
        keys={
            "models": Key(types.list_of(Type("model")), "By default this file's models, less those that only judge."),
            "harnesses": Key(
                types.list_of(Type("harness")), "Each is crossed with each model. By default this file's."
            ),
            "candidates": Key(types.LIST, "Chosen pairs, in place of every one: `[sonnet(harness: claude), local]`."),
            "suites": Key(types.list_of(Type("suite")), "By default every suite in this file."),
            "trials": Key(COUNT, "How many times each candidate attempts each case. 1 by default."),
        },
        statements=("vary",),
        referable=False,
        lower=_lower,
    )
)
