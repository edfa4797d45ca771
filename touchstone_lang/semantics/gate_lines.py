"""Lowers the `require` lines of a gate. They are claims about a whole run, so they have a vocabulary of their own."""

from dataclasses import replace
from typing import Any, cast

from touchstone_lang.grading.faults import Unfinished
from touchstone_lang.grading.table import BUILTINS
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.gate import DEFAULT_DETECT, STATISTICS, GateLine, Statistic
from touchstone_lang.plan.gate import Scope as CaseScope
from touchstone_lang.semantics import types
from touchstone_lang.semantics.arguments import bind
from touchstone_lang.semantics.bounds import COUNT
from touchstone_lang.semantics.coercion import before_the_trial
from touchstone_lang.semantics.expressions import lower_as
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.signatures import Parameter, Signature
from touchstone_lang.semantics.terms import Term
from touchstone_lang.semantics.types import BOOL, DURATION, MONEY, SHARE, STRING, Type
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.inline import inline

_WHERE = (
    *(Parameter(name, STRING, "null", "named") for name in ("suite", "tag", "case")),
    Parameter("per", types.word("suite", "tag"), "null", "named"),
)
_ON = Parameter("on", types.word("pass_rate", "score"), "pass_rate", "named")
_K = Parameter("k", COUNT)


def _table(*entries: tuple[str, tuple[Parameter, ...], Type, str]) -> dict[str, Signature]:
    return {name: Signature(name, (*own, *_WHERE), returns, doc) for name, own, returns, doc in entries}


CLAIMS = _table(
    ("no_regression", (Parameter("detect", SHARE, "20%"), _ON), BOOL, "No drop is shown, and `detect` is ruled out."),
    ("no_worse", (Parameter("margin", SHARE), _ON), BOOL, "A drop of `margin` is ruled out."),
    ("must_pass", (), BOOL, "Every trial of these cases passes."),
)
FIGURES = _table(
    ("pass_rate", (), SHARE, "The share of trials that pass, averaged over cases."),
    ("score", (), SHARE, "The mean score."),
    ("pass_hat_k", (_K,), SHARE, "The chance that all of `k` trials of a case pass."),
    ("pass_at_k", (_K,), SHARE, "The chance that any of `k` trials of a case passes."),
    ("cost", (), MONEY, "The mean cost of a trial."),
    ("latency", (), DURATION, "The mean latency of a trial."),
)
_MIRRORED = {">=": "<=", ">": "<", "<=": ">=", "<": ">"}
_EXAMPLES = "write a claim such as `no_regression()`, or a bound such as `pass_rate >= 80%`"


def lower_gate_line(line: tree.Line | tree.BareCall, scope: Scope, cases: list[Case]) -> list[GateLine]:
    """One line, or with `per:` one for each suite or tag. `cases` are those that the gate reads."""
    if isinstance(line, tree.BareCall):
        raise Mistake("bad-gate", "a gate cannot be left unfinished", scope.span(line), _EXAMPLES)
    if line.weight is not None:
        raise Mistake("misplaced", "a gate's line has no weight", scope.span(line.weight), "remove the weight")
    test = _bare(line.test)
    fields = _bound(test, scope) if isinstance(test, tree.Comparison) else _claim(test, scope)
    label = inline(line.test) if line.label is None else _value(line.label, scope, STRING, "a label")
    per, where = fields.pop("per", None), {name: fields.pop(name, None) for name in ("suite", "tag", "case")}
    chosen = _selected(where, cases, test, scope)
    whole = GateLine(label=label, scope=CaseScope(**where), **fields)
    if per is None:
        return [whole]
    parts = whole.divided(per, chosen)
    if where[per] is not None or not parts:
        message = f"`per: {per}` has nothing to divide here"
        raise Mistake("bad-gate", message, scope.span(test), f"remove `{per}:`" if parts else "give the cases `tags`")
    return parts


def _claim(test: tree.Expression, scope: Scope) -> dict[str, Any]:
    name, span = _head(test), scope.span(test)
    if isinstance(test, tree.Binary) and test.operator == "and":
        raise Mistake("bad-gate", "a gate's line makes one claim", span, "give each side a `require` of its own")
    if name in FIGURES:
        hint = f"write a bound, such as `{inline(test)} {_example_bound(name)}`"
        raise Mistake("bad-gate", f"`{name}` is a figure, and neither true nor false", span, hint)
    if name is None or isinstance(test, tree.Field):
        raise Mistake("bad-gate", "a gate cannot decide this", span, _EXAMPLES)
    if name not in CLAIMS:
        hint = suggest(name, [*CLAIMS, *FIGURES], "claims and figures")
        hint = f"a gate is about a whole run, so move this line to a case; {hint}" if name in BUILTINS else hint
        raise Mistake("unknown-name", f"a gate has no `{name}`", span, hint)
    given = _arguments(CLAIMS[name], test, scope)
    limit = given.pop("detect", DEFAULT_DETECT) if name == "no_regression" else given.pop("margin", 0.0)
    if name == "no_regression" and not limit:
        hint = "name the smallest drop that matters; `no_worse(margin: 0%)` asks for an improvement"
        raise Mistake("bad-value", "no number of cases can rule out a drop of 0%", span, hint)
    return {"kind": name, "limit": limit, "measure": given.pop("on", "pass_rate"), **given}


def _bound(test: tree.Comparison, scope: Scope) -> dict[str, Any]:
    span = scope.span(test)
    if len(test.operators) > 1:
        raise Mistake("bad-gate", "a gate's line has one bound", span, "give each bound a `require` of its own")
    (operator,), (figure, bound) = test.operators, map(_bare, test.operands)
    if operator not in _MIRRORED:
        raise Mistake("bad-gate", f"a gate cannot use `{operator}`", span, "use `>=`, `>`, `<=` or `<`")
    if _head(figure) not in FIGURES and _head(bound) in FIGURES:
        operator, figure, bound = _MIRRORED[operator], bound, figure
    name = _head(figure)
    if name not in FIGURES:
        hint = suggest(name or "", FIGURES, "figures")
        raise Mistake("unknown-name", f"a gate has no figure `{inline(figure)}`", scope.span(figure), hint)
    signature = FIGURES[name]
    statistic: Statistic = "mean"
    if isinstance(figure, tree.Field):
        statistic = _statistic(figure.name, signature, scope)
        figure = figure.target
    at_least = operator in (">=", ">")
    if at_least != (statistic == "low") and (statistic in ("low", "high") or signature.returns != SHARE):
        hint = "write `.low >= x` to show that a rate is high, and `.high <= x` to show that it is low"
        hint = hint if signature.returns == SHARE else f"write `{name} {_example_bound(name)}`"
        raise Mistake("bad-gate", "this bound is the wrong way round", span, hint)
    fields = {"kind": "bound", "measure": name, "operator": operator, "statistic": statistic}
    fields |= _arguments(signature, figure, scope)
    if not _reads_baseline(bound):
        return fields | {"limit": _value(bound, scope, signature.returns, f"a bound on `{name}`")}
    return fields | {"relative": True, "limit": _multiple(bound, name, statistic, scope)}


def _statistic(written: tree.Name, figure: Signature, scope: Scope) -> Statistic:
    known = ("low", "high") if figure.returns == SHARE else STATISTICS
    if written.text not in known:
        message = f"`{figure.name}` has no `{written.text}`"
        raise Mistake("unknown-name", message, scope.span(written), suggest(written.text, known, "parts"))
    return cast(Statistic, written.text)


def _multiple(bound: tree.Expression, name: str, statistic: str, scope: Scope) -> float:
    """The factor in `1.2 * baseline.cost`."""
    span = scope.span(bound)
    if FIGURES[name].returns == SHARE:
        hint = "write `no_worse(margin: 5%)` or `no_regression()`, which allow for noise"
        raise Mistake("bad-gate", "two rates cannot be compared as plain figures", span, hint)
    theirs = f"baseline.{name}" + ("" if statistic == "mean" else f".{statistic}")
    factors = [bound.left, bound.right] if isinstance(bound, tree.Binary) and bound.operator == "*" else [bound]
    others = [each for each in factors if inline(each).removesuffix(".mean") != theirs]
    if len(others) == len(factors) or any(map(_reads_baseline, others)):
        raise Mistake("bad-gate", f"this is not a multiple of `{theirs}`", span, f"write it like `1.2 * {theirs}`")
    return float(_value(others[0], scope, Type("ratio"), "the multiple")) if others else 1.0


def _arguments(signature: Signature, node: tree.Expression, scope: Scope) -> dict[str, Any]:
    call = node if isinstance(node, tree.Call) else tree.Call(node.start, node.end, node, [])
    written = [
        (name, _suite_name(value, scope) if name and name.text == "suite" else value) for name, value in call.arguments
    ]
    bound = bind(signature, replace(call, arguments=written), scope)
    return {each.parameter.name: _constant(each.term, scope, f"`{each.parameter.name}`") for each in bound}


def _suite_name(node: tree.Expression, scope: Scope) -> tree.Expression:
    """A suite is named without quotes, and wins over a `let` of the same name."""
    if not isinstance(node, tree.Name | tree.Field):
        return node
    name = inline(node)
    symbol = scope.find(name)
    if symbol and symbol.kind in ("let", "param") and name not in scope.module.blocks.get("suite", {}):
        return node
    return tree.String(node.start, node.end, name, True, name)


def _selected(where: dict[str, str | None], cases: list[Case], test: tree.Expression, scope: Scope) -> list[Case]:
    chosen = CaseScope(**where).select(cases)
    if chosen or not cases:
        return chosen
    known = {
        "suite": [case.suite for case in cases],
        "tag": [tag for case in cases for tag in case.tags],
        "case": ["/".join(case.id.split("/")[:2]) for case in cases],
    }
    for name, wanted in where.items():
        if wanted is not None and not CaseScope(**{name: wanted}).select(cases):
            hint = suggest(wanted, dict.fromkeys(known[name]), f"{name}s")
            hint = hint if known[name] else f'add `tags = ["{wanted}"]` to the cases that this line is about'
            if len(scope.module.blocks.get("matrix", {})) > 1:
                hint += "; `matrix = NAME` limits a gate to one matrix"
            raise Mistake("empty-selection", f"this gate's cases include no {name} `{wanted}`", scope.span(test), hint)
    raise Mistake("empty-selection", "no case meets all of these conditions", scope.span(test), "remove one of them")


def _value(node: tree.Expression, scope: Scope, wanted: Type, place: str) -> Any:
    return _constant(lower_as(node, scope, wanted, place), scope, place)


def _constant(found: Term, scope: Scope, place: str) -> Any:
    try:
        return scope.session.evaluate(before_the_trial(found, place))
    except Unfinished:
        raise Mistake(
            "bad-value", f"{place} of a gate cannot be left unfinished", found.span, "give it a value"
        ) from None


def _head(node: tree.Expression) -> str | None:
    """The name in `name`, `name(...)`, `name.part` and `name(...).part`."""
    node = node.target if isinstance(node, tree.Field) else node
    node = node.function if isinstance(node, tree.Call) else node
    return node.text if isinstance(node, tree.Name) else None


def _bare(node: tree.Expression) -> tree.Expression:
    return _bare(node.inner) if isinstance(node, tree.Group) else node


def _reads_baseline(node: tree.Node) -> bool:
    if isinstance(node, tree.Field) and isinstance(node.target, tree.Name):
        return node.target.text == "baseline" and node.name.text in FIGURES
    return any(map(_reads_baseline, tree.children(node)))


def _example_bound(figure: str) -> str:
    return {"cost": "<= $0.01", "latency": "<= 2s"}.get(figure, ">= 80%")
