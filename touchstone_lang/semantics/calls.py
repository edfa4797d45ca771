"""Lowers a call: of a built-in, of a compile-time function, or of a block such as a grader."""

from collections.abc import Callable
from typing import Any, NamedTuple

from touchstone_lang.grading.frame import Frame
from touchstone_lang.grading.table import BUILTINS
from touchstone_lang.semantics import names
from touchstone_lang.semantics.arguments import Argument, bind, resolved
from touchstone_lang.semantics.coercion import before_the_trial
from touchstone_lang.semantics.kinds import KINDS
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.semantics.signatures import COMPILE_TIME, as_result, function_names, signature_of
from touchstone_lang.semantics.terms import Term, term
from touchstone_lang.spelling import closest, suggest
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Span


class Place(NamedTuple):
    """Where a function was called."""

    scope: Scope
    span: Span


_METHODS = {"includes": "contains", "strip": "trim", "toLowerCase": "lower", "toUpperCase": "upper"}

Refine = Callable[[Term, list[Argument], Place], Term]
_REFINERS: dict[str, list[Refine]] = {}


def refines[F: Refine](*functions: str) -> Callable[[F], F]:
    """Let a function's calls be checked further, or rewritten, once they are lowered."""

    def register(refine: F) -> F:
        for name in functions:
            _REFINERS.setdefault(name, []).append(refine)
        return refine

    return register


def lower_call(node: tree.Call, scope: Scope, whole: Span) -> Term:
    name = names.dotted(node.function) or ""
    symbol = names.find_symbol(node.function, scope)
    is_function = name in COMPILE_TIME or (name in BUILTINS and not BUILTINS[name].attribute)
    # Inside a grader, its own name means the built-in that it is named after.
    if symbol and symbol.kind in KINDS and not (is_function and symbol in scope.module.world.active):
        names.note(scope, node.function, symbol)
        if call := KINDS[symbol.kind].call:
            return call(symbol, node, scope)
    if is_function:
        names.note(scope, node.function, None)
        return _function(name, node, Place(scope, whole))
    span = scope.span(node.function)
    if symbol is not None or name in BUILTINS:
        raise Mistake("not-a-function", f"`{name}` cannot be called", span, "remove the parentheses")
    if isinstance(node.function, tree.Name):
        if scope.session.is_stopped:
            raise Abandoned
        graders = [key for kind, named in scope.module.blocks.items() if KINDS[kind].call for key in named]
        _check_arguments(node, scope)
        raise names.unknown(name, span, scope, [*function_names(), *graders], "function")
    raise _not_a_method(node, scope)


def _function(name: str, node: tree.Call, place: Place) -> Term:
    signature = signature_of(name)
    arguments = bind(signature, node, place.scope)
    keywords = [each.keyword for each in arguments if each.keyword]
    children = tuple([each.term for each in arguments])
    returns = as_result(resolved(signature.returns, arguments))
    if name in BUILTINS:
        result = term("call", [name, *keywords], children, returns, place.span, *signature.reads)
    else:
        for child in children:
            before_the_trial(child, f"`{name}`")

        def run(_: Frame, *values: Any) -> Any:
            split = len(values) - len(keywords)
            return COMPILE_TIME[name](place, *values[:split], **dict(zip(keywords, values[split:], strict=True)))

        result = term("native", run, children, returns, place.span)
    for refine in _REFINERS.get(name, ()):
        result = refine(result, arguments, place)
    return result


def _check_arguments(node: tree.Call, scope: Scope) -> None:
    from touchstone_lang.semantics.expressions import lower

    for _, value in node.arguments:
        if not isinstance(value, tree.Name):  # which may be a bare word that the function would have known
            lower(value, scope)


def _not_a_method(node: tree.Call, scope: Scope) -> Mistake:
    from touchstone_lang.semantics.expressions import lower, whole

    function = node.function
    if not isinstance(function, tree.Field):
        return Mistake("not-a-function", "this cannot be called", scope.span(function), "call a function by its name")
    method, span = function.name.text, scope.span(function.name)
    if inside := names.members(names.dotted(function.target) or ""):
        message = f"`{names.dotted(function.target)}` has no `{method}`"
        return Mistake("unknown-function", message, span, suggest(method, inside))
    whole(lower(function.target, scope))
    if method == "format":
        return Mistake("not-a-function", "values have no methods", span, 'write "{{ name }}" in the string itself')
    near = _METHODS.get(method) or closest(method, function_names())
    hint = f"write `{near}({scope.span(function.target).text[:40]}, ...)`" if near else "call a function by its name"
    return Mistake("not-a-function", "values have no methods", span, hint)
