"""Matches a call's arguments to a signature's parameters."""

from typing import NamedTuple

from touchstone_lang.semantics import types
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.semantics.signatures import Parameter, Signature
from touchstone_lang.semantics.terms import Term
from touchstone_lang.semantics.types import NUMERIC, Type
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax import tree


class Argument(NamedTuple):
    parameter: Parameter
    keyword: str | None  # as it was written
    term: Term


def bind(signature: Signature, call: tree.Call, scope: Scope) -> list[Argument]:
    """The arguments as written, each fitted to its parameter. Every mistake among them is reported."""
    from touchstone_lang.semantics.expressions import lower, lower_as

    session, in_order, by_name = scope.session, signature.in_order, signature.by_name
    bound: list[Argument] = []
    filled: set[str | None] = set()
    given: set[str] = set()
    wrong = is_broken = after_a_name = False
    for position, (name, value) in enumerate(call.arguments):
        if session.is_stopped and session.skips(scope.source, value):
            raise Abandoned
        if name is None:
            takes_rest = bool(in_order) and in_order[-1].form == "rest"
            parameter = in_order[position] if position < len(in_order) else in_order[-1] if takes_rest else None
        else:
            parameter = by_name.get(name.text) or _any_name(signature)
        problem = None
        if name is None and after_a_name:
            problem = "bad-arguments", "an argument without a name follows one with a name", _usage(signature)
        elif parameter is None and name is not None:
            message = f"`{signature.name}` has no parameter `{name.text}`"
            problem = "unknown-parameter", message, suggest(name.text, by_name, "parameters")
        elif parameter is None:
            problem = "bad-arguments", f"`{signature.name}` is given too many arguments", _usage(signature)
        elif name is not None and name.text in filled:
            problem = "bad-arguments", f"`{name.text}` is given twice", "remove one"
        if problem or parameter is None:
            assert problem is not None
            session.error(problem[0], problem[1], scope.span(name or value), problem[2])
            lower(value, scope)
            wrong = True
        else:
            fitted = lower_as(value, scope, parameter.type, f"`{parameter.name}` of `{signature.name}`")
            bound.append(Argument(parameter, name.text if name else None, fitted))
            filled.add(name.text if name else parameter.name if parameter.form == "either" else None)
            given.add(parameter.name)
            is_broken |= fitted.is_broken
            after_a_name = name is not None
    if not wrong and (missing := [f"`{each}`" for each in signature.needed if each not in given]):
        session.error(
            "bad-arguments", f"`{signature.name}` needs {' and '.join(missing)}", scope.span(call), _usage(signature)
        )
        wrong = True
    if wrong or is_broken:
        raise Abandoned
    return bound


def _any_name(signature: Signature) -> Parameter | None:
    return next((each for each in signature.parameters if each.form == "named rest"), None)


def _usage(signature: Signature) -> str:
    return f"it is called as `{signature}`"


def resolved(result: Type, arguments: list[Argument]) -> Type:
    """`result` with its type variable replaced by what the arguments gave for it."""
    if result.kind != "variable":
        return Type(result.kind, resolved(result.item, arguments)) if result.item and types.is_open(result) else result
    found = [type_ for argument in arguments for type_ in _given(argument.parameter.type, argument.term.type)]
    # A sum or a mean keeps its unit, but not a share's bounds or a count's wholeness.
    given = types.common(found)
    return Type("ratio" if given.kind == "share" else given.kind) if given.kind in NUMERIC else given


def _given(declared: Type, found: Type) -> list[Type]:
    if declared.kind == "either":
        return _given(next((each for each in declared.options if each.kind == found.kind), declared.options[0]), found)
    if declared.kind == "variable":
        return [found]
    return _given(declared.item, types.item_of(found)) if declared.item else []
