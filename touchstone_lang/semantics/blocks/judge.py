"""`judge`: a model that grades by a rubric.

A judge with a `model` parameter is ready-made: each model that it is called with makes a judge of its own in the plan.
"""

from dataclasses import replace
from typing import Any

from touchstone_lang.grading.judging.spelling import plain
from touchstone_lang.plan.judge import Judge
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Plan
from touchstone_lang.semantics import names, parameters, types
from touchstone_lang.semantics.arguments import Argument, bind
from touchstone_lang.semantics.body import Body, read_body
from touchstone_lang.semantics.bounds import TEXT
from touchstone_lang.semantics.calls import Place, refines
from touchstone_lang.semantics.coercion import verdict_of
from touchstone_lang.semantics.judge_audit import GoldReader, lower_audit
from touchstone_lang.semantics.judge_models import MODEL, assistants_in
from touchstone_lang.semantics.judge_verdicts import (
    FORM_KEYS,
    PASS_KEYS,
    at_most_one,
    form_of,
    result_type,
    threshold_of,
)
from touchstone_lang.semantics.kinds import Key, Kind, register
from touchstone_lang.semantics.scope import Scope, Symbol, World
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.semantics.signatures import Parameter
from touchstone_lang.semantics.terms import NEEDS, PARAMETER, Term, constant, term
from touchstone_lang.semantics.types import MAP, STRING, Type
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.inline import inline

_WORDING = ("rubric", "criteria")
_MOST_CRITERIA = 50

KEYS = {
    "model": Key(MODEL, "The model that judges.", assists=True),
    "jury": Key(types.list_of(MODEL), "Several models, in place of `model`. The median verdict stands.", assists=True),
    "rubric": Key(TEXT, "The question that the judge answers. It may read the judge's parameters."),
    "criteria": Key(types.map_of(TEXT), "Several questions by name, answered in one call. The score is their mean."),
    **FORM_KEYS,
    **PASS_KEYS,
    "extends": Key(Type("judge"), "Take the parameters, rubric and verdicts of another judge, such as a ready one."),
}


class _Template:
    """The block that declares a judge's parameters and wording: its own, or the one that it extends."""

    def __init__(self, symbol: Symbol) -> None:
        while base := _base(symbol):
            symbol = base
        self.symbol = symbol
        self.signature = parameters.signature(symbol, Type("grade"))
        self.unbound = parameters.with_parameters(symbol, self.signature)
        self.body = read_body(symbol.node, self.unbound)
        # Those that the judge is shown, as opposed to those that say who judges.
        self.shown = [each for each in self.signature.parameters if not _names_models(each)]
        self.templated = [
            key for key in _WORDING if key in self.body.settings and self.body.term(key, self.unbound).reads
        ]

    def defaults(self) -> dict[str, Term]:
        declared = zip(self.signature.parameters, self.symbol.node.parameters or (), strict=True)
        return {
            each.name: parameters.default_of(each, node, self.symbol.scope) for each, node in declared if node.default
        }

    def scope(self, arguments: dict[str, Term]) -> Scope:
        nobody = {each.name: constant(None, each.type, self.symbol.span) for each in self.signature.parameters}
        return parameters.with_parameters(self.symbol, self.signature, nobody | arguments)

    def wording(self, arguments: dict[str, Term]) -> Term:
        """The rubric and criteria that read a parameter. No part of the answer can enter a judge's instructions."""
        scope = self.scope(arguments)
        return _map({key: self.body.term(key, scope).labelled(None, self.body.title) for key in self.templated}, self)

    def reader(self, judge: Judge) -> GoldReader:
        evaluate, span = self.symbol.scope.session.evaluate, self.symbol.span

        def wording(values: dict[str, Any]) -> Any:
            arguments = {each.name: constant(values[each.name], each.type, span) for each in self.shown}
            return evaluate(self.wording(arguments)) if self.templated else {}

        defaults = {name: evaluate(default) for name, default in self.defaults().items()}
        return GoldReader(judge, self.shown, defaults, wording)


def _names_models(parameter: Parameter) -> bool:
    return MODEL in (parameter.type, parameter.type.item)


def _map(entries: dict[str, Term], template: _Template) -> Term:
    span = template.symbol.span
    parts = tuple(part for key, value in entries.items() for part in (constant(key, STRING, span), value))
    return term("map", None, parts, MAP, span)


def _base(symbol: Symbol) -> Symbol | None:
    for statement in symbol.node.body:
        if isinstance(statement, tree.Setting) and statement.key.text == "extends":
            base, span = names.find_symbol(statement.value, symbol.scope), symbol.scope.span(statement.value)
            if base is None or base.kind != "judge":
                hint = "write it like `extends = judges.factual`, after `import std.judges`"
                raise Mistake("unknown-name", "`extends` names a judge, without parentheses", span, hint)
            names.note(symbol.scope, statement.value, base)
            base.value()
            return base
    return None


def _lower(symbol: Symbol) -> Judge:
    template, base = _Template(symbol), _base(symbol)
    scope = symbol.scope if base else template.unbound
    body = read_body(symbol.node, scope) if base else template.body
    models = None
    with scope.session.recovering():
        models = _models(body, scope)
    values = body.values(scope, skip=("model", "jury", "extends", "against", *template.templated))
    judge: Judge = _extended(base, symbol, body) if base else _declared(template, values)
    judge = judge.model_copy(update={"name": symbol.qualified, "threshold": threshold_of(body, values, judge)})
    if len(body.children) > 1:
        raise Mistake(
            "duplicate-key",
            "this judge has a second `audit`",
            scope.span(body.children[1].kind),
            "put all their lines in one",
        )
    if body.children:
        judge = judge.model_copy(update={"audit": lower_audit(body.children[0], symbol.scope, template.reader(judge))})
    if models is None:
        raise Abandoned
    return judge.model_copy(update={"models": models})


def _models(body: Body, scope: Scope) -> tuple[Model, ...]:
    """There are none yet if they are given with each call."""
    key = at_most_one(body, "model", "jury")
    if key is None:
        if body.damaged:
            raise Abandoned
        raise Mistake("missing-key", "this judge has no `model`", body.title, "add `model = NAME`, or `jury = [...]`")
    found = body.term(key, scope)
    return () if PARAMETER in found.reads else assistants_in(found, scope.session)


def _extended(base: Symbol, symbol: Symbol, body: Body) -> Judge:
    own = [body.span(key) for key in body.settings if key in (*_WORDING, *FORM_KEYS)]
    if own or symbol.node.parameters:
        message = f"this judge takes its parameters, rubric and verdicts from `{base.qualified}`"
        raise Mistake("conflicting-keys", message, [*own, body.title][0], "remove them, or remove `extends`")
    judge: Judge = base.value()
    return judge


def _declared(template: _Template, values: dict[str, Any]) -> Judge:
    body = template.body
    if not any(key in body.settings for key in _WORDING):
        hint = 'add `rubric = "Is the answer polite?"`, or `criteria = { ... }`'
        raise Mistake("missing-key", "this judge has no `rubric`", body.title, hint)
    for key in template.templated:
        found, node = body.term(key, template.unbound), body.settings[key].value
        if found.is_broken:
            raise Abandoned
        if PARAMETER not in found.reads:
            raise Mistake("bad-value", f"`{key}` of a judge cannot be left unfinished", found.span, "give it a value")
        if key == "criteria" and found.type.fields is None:
            hint = "write the names out; only their questions may read a parameter"
            raise Mistake("bad-value", "the names of criteria must be fixed", found.span, hint)
        written = node.value if isinstance(node, tree.String) else inline(node)
        values[key] = written if key == "rubric" else dict.fromkeys(found.type.fields or (), "")
    criteria = values.get("criteria", {})
    if "criteria" in values and not 0 < len(criteria) == len(set(map(plain, criteria)) - {""}) <= _MOST_CRITERIA:
        message = f"there must be from 1 to {_MOST_CRITERIA} criteria, whose names differ in more than letter case"
        raise Mistake("bad-value", message, body.span("criteria"), KEYS["criteria"].doc)
    return Judge(
        name="",
        rubric=values.get("rubric", ""),
        criteria=criteria,
        parameters=tuple(each.name for each in template.shown),
        **form_of(body, values, template.shown),
    )


def _call(symbol: Symbol, call: tree.Call, scope: Scope) -> Term:
    if symbol in scope.module.world.active:
        symbol.enter(scope.span(call))
    judge: Judge = symbol.value()
    template, span = _Template(symbol), scope.span(call)
    taken = template.signature.parameters if template.symbol is symbol else tuple(template.shown)
    signature = replace(template.signature, name=symbol.name, parameters=taken)
    arguments = template.defaults() | {each.parameter.name: each.term for each in bind(signature, call, scope)}
    if not judge.models:
        judge = _with_models(judge, symbol, template, arguments)
    shown = _map({each.name: arguments[each.name] for each in template.shown}, template)
    parts = (constant(judge.question(), MAP, span), template.wording(arguments), shown)
    reads = ("judge", "output", f"{NEEDS}judge:{judge.name}" if judge.models else PARAMETER)
    result = term("call", ["ask_judge"], parts, result_type(judge), span, *reads)
    return verdict_of(result) if judge.form == "yes_no" and len(judge.criteria) < 2 else result


def _with_models(judge: Judge, symbol: Symbol, template: _Template, arguments: dict[str, Term]) -> Judge:
    if not (models := _models(template.body, template.scope(arguments))):
        return judge
    name = f"{symbol.name}({', '.join(model.name for model in models)})"
    judge = judge.model_copy(update={"name": symbol.scope.module.prefix + name, "models": models})
    made = replace(symbol, name=name, resolved=constant(judge, Type("judge"), symbol.span))
    symbol.scope.module.blocks["judge"].setdefault(name, made)
    return judge


def _add_those_of_tests(plan: Plan, world: World) -> None:
    """`test` blocks are lowered after the plan's judges are gathered, and may be the first to use one."""
    for symbol in world.blocks("judge"):
        if symbol.resolved is not None:
            plan.judges.setdefault(symbol.qualified, symbol.value())


@refines("ask_judge")
def _only_through_a_block(call: Term, arguments: list[Argument], place: Place) -> Term:
    hint = "declare a `judge` block, and call it by its name"
    raise Mistake("not-a-function", "`ask_judge` is not called directly", place.span, hint)


register(
    Kind(
        "judge",
        "A model that grades by a rubric. It sees the case's messages, the answer and its arguments, each fenced.",
        KEYS,
        children=("audit",),
        parameters=True,
        lower=_lower,
        call=_call,
        plan_field="judges",
        verify=_add_those_of_tests,
    )
)
