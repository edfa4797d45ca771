"""`matrix`: which candidates run on which suites, and how often."""

import itertools
from dataclasses import dataclass, field
from math import prod

from touchstone_lang.grading.values import as_text
from touchstone_lang.semantics import names, types
from touchstone_lang.semantics.bindings import general, settled
from touchstone_lang.semantics.body import read_body
from touchstone_lang.semantics.bounds import COUNT
from touchstone_lang.semantics.coercion import before_the_trial, coerce
from touchstone_lang.semantics.expressions import lower, whole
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
            axes[vary.name.text] = _axis(vary, scope)
    values = body.values(scope)
    if len(axes) < len(body.varies):
        raise Abandoned
    if prod(len(axis.choices) for axis in axes.values()) > MAX_VARIATIONS:
        raise Mistake("limit", f"this has more than {MAX_VARIATIONS:,} variations", symbol.span, "vary fewer things")
    if values.get("trials", 1) > MAX_TRIALS:
        raise Mistake("limit", f"a case can have at most {MAX_TRIALS:,} trials", body.span("trials"), "ask for fewer")
    listed = {key: [each.name for each in values[key]] for key in ("models", "suites") if key in values}
    for key, each in listed.items():
        if not each or len(set(each)) < len(each):
            message = f"`{key}` names one twice" if each else f"`{key}` is empty"
            raise Mistake("bad-value", message, body.span(key), "list each once; `trials` repeats a case")
    trials = int(values.get("trials", 1))
    return Matrix(symbol.name, symbol.span, listed.get("models"), listed.get("suites"), trials, list(axes.values()))


def _axis(vary: tree.Vary, scope: Scope) -> Axis:
    name, span = vary.name.text, scope.span(vary.name)
    params = {key: each for key, each in scope.visible().items() if each.kind == "param"}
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
            "suites": Key(types.list_of(Type("suite")), "By default every suite in this file."),
            "trials": Key(COUNT, "How many times each candidate attempts each case. 1 by default."),
        },
        statements=("vary",),
        referable=False,
        lower=_lower,
    )
)
