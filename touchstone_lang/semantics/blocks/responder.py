"""`responder`: the user's side of a conversation, the same for every candidate."""

from itertools import pairwise
from typing import Any

from touchstone_lang.plan.conversation import RULE_NAMES, Responder, Rule
from touchstone_lang.semantics import types
from touchstone_lang.semantics.bindings import check_names
from touchstone_lang.semantics.blocks.tool import KIND
from touchstone_lang.semantics.body import Body, read_body
from touchstone_lang.semantics.expressions import lower_as
from touchstone_lang.semantics.kinds import Key, Kind, register
from touchstone_lang.semantics.mid_trial import parts, provide, slot, tree_of
from touchstone_lang.semantics.scope import Scope, Symbol
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.semantics.tool_effects import picks_by_kind
from touchstone_lang.semantics.tool_names import call_type
from touchstone_lang.semantics.types import ANY, BOOL, MAP, STRING, Type
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake

FACTS = types.either(STRING, MAP)
KEYS = {
    "model": Key(Type("model"), "A model that plays the user when no rule matches.", assists=True),
    "persona": Key(STRING, "Who that model plays."),
    "facts": Key(FACTS, "What the user knows and the candidate does not. A case can add its own."),
    "person": Key(BOOL, "Whether a person at the terminal answers when no rule matches."),
    "approves": Key(
        types.list_of(KIND),
        "The kinds of call that the model or the person must allow. By default none for a model, and all for a person.",
        convert=tuple,
    ),
}


def _lower(symbol: Symbol) -> Responder:
    body, outer = read_body(symbol.node, symbol.scope), symbol.scope.child()
    call = call_type(outer.module.world, KIND)
    for index, type_ in enumerate((STRING, call, ANY, MAP, types.list_of(STRING))):
        provide(outer, RULE_NAMES[index], slot(index, RULE_NAMES[index], type_, body.title))
    scope, rules = body.enter(outer), []
    for rule in body.rules:
        with scope.session.recovering():
            rules.append(_rule(rule, call, scope))
    check_names(scope)
    values = body.values(scope)
    if len(rules) < len(body.rules):
        raise Abandoned
    _check(body, values, scope)
    if values.get("person"):
        values.setdefault("approves", KIND.words)
    if {"write", "execute"} & {*values.get("approves", ())} and "other" not in values["approves"]:
        values["approves"] += ("other",)  # a tool of unknown kind may do either
    needs, by_kind = _facts_read(rules), picks_by_kind(rules)
    return Responder(name=symbol.qualified, rules=tuple(rules), needs=needs, picks_by_kind=by_kind, **values)


def _rule(rule: tree.Rule, call: Type, scope: Scope) -> Rule:
    action, span = rule.keyword, scope.span(rule)
    if rule.value is None and action in ("reply", "rewrite"):
        example = 'reply "Yes." when ...' if action == "reply" else "rewrite { amount: 100 } when ..."
        raise Mistake("bad-rule", f"`{action}` needs a value", span, f"write it like `{example}`")
    if rule.value is not None and action == "allow":
        raise Mistake("bad-rule", "`allow` takes no value", scope.span(rule.value), "put `when` before a condition")
    assert call.fields is not None
    wanted = call.fields["args"] if action == "rewrite" else STRING
    names = [name for name in RULE_NAMES if name != ("call" if action == "reply" else "message")]
    place = f"`{action}`"
    value = rule.value and lower_as(rule.value, scope, wanted, place)
    condition = rule.condition and lower_as(rule.condition, scope, BOOL, "`when`")
    return Rule(
        action=action,
        label=" ".join(span.text.split())[:120],
        value=tree_of(value, names, place, scope) if value else None,
        condition=tree_of(condition, names, place, scope) if condition else None,
    )


def _check(body: Body, values: dict[str, Any], scope: Scope) -> None:
    model, person = values.get("model"), values.get("person")
    if model and person:
        message = "a responder has a `model` or a `person`, not both"
        raise Mistake("conflicting-keys", message, body.span("person"), "remove one")
    if model and model.id is None:
        message = "a responder's model must be a live one"
        raise Mistake("bad-value", message, body.span("model"), "for fixed answers, write `reply` rules")
    for key, needed in (("persona", model), ("approves", model or person)):
        if key in values and not needed:
            raise Mistake(
                "missing-key",
                f"`{key}` has no effect without a `model`",
                body.span(key),
                "add `model = NAME`, or remove this",
            )
    if not (body.rules or model or person):
        hint = "add a `reply`, `allow`, `deny` or `rewrite` rule, a `model`, or `person = true`"
        raise Mistake("missing-key", "this responder does nothing", body.title, hint)
    permissions = [rule for rule in body.rules if rule.keyword != "reply"]
    for rule, following in pairwise(permissions):
        if rule.condition is None:
            hint = "the first rule that matches decides, so put the rule without `when` last"
            raise Mistake("bad-rule", "this rule can never be reached", scope.span(following), hint)


def _facts_read(rules: list[Rule]) -> tuple[str, ...]:
    facts = ["slot", RULE_NAMES.index("facts")]
    found = (part for rule in rules for each in (rule.value, rule.condition) if each for part in parts(each))
    reads = (part for part in found if part[:3] == ["operator", "index", facts] and part[3][0] == "const")
    return tuple(sorted({str(part[3][1]) for part in reads}))


register(
    Kind(
        "responder",
        "The user: it answers the candidate's questions and rules on its calls, the same way for every candidate.",
        KEYS,
        statements=("let", "reply", "allow", "deny", "rewrite"),
        lower=_lower,
        plan_field="responders",
    )
)
