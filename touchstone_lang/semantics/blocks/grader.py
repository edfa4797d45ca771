"""`grader`: named grading lines. A call is written out where it stands, so its known parts are checked too."""

from touchstone_lang.bundled import STDLIB
from touchstone_lang.semantics import parameters
from touchstone_lang.semantics.bindings import check_names
from touchstone_lang.semantics.body import read_body
from touchstone_lang.semantics.kinds import Kind, register
from touchstone_lang.semantics.lines import THRESHOLD, lower_lines
from touchstone_lang.semantics.scope import Scope, Symbol
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.semantics.signatures import Signature
from touchstone_lang.semantics.terms import Term
from touchstone_lang.semantics.types import Type
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Source, Span

MAX_GRADER_SIZE = 10_000


def _check(symbol: Symbol) -> Signature:
    declared = parameters.signature(symbol, Type("grade"))
    scored = _lines(symbol, parameters.with_parameters(symbol, declared))
    symbol.scope.session.count_block(scored.size, symbol.span)
    return declared


def _lines(symbol: Symbol, outer: Scope) -> Term:
    body = read_body(symbol.node, outer)
    scope = body.enter(outer)
    threshold = body.term("threshold", scope) if "threshold" in body.settings else None
    scored = lower_lines(body.lines, threshold, scope, symbol.span)
    check_names(scope)
    if body.damaged or scored.is_broken:
        raise Abandoned
    if not body.lines:
        raise Mistake("nothing-to-grade", "this grader has no lines", symbol.span, "add a `require` or `score` line")
    return scored


def _call(symbol: Symbol, call: tree.Call, scope: Scope) -> Term:
    active = scope.module.world.active
    if scope.session.is_stopped:
        raise Abandoned
    if symbol in active:
        symbol.enter(scope.span(call))
    declared: Signature = symbol.value()
    inner = parameters.with_parameters(symbol, declared, parameters.arguments_of(symbol, declared, call, scope))
    symbol.enter(scope.span(call))
    try:
        scored = _lines(symbol, inner)
    finally:
        active.pop()
    if scored.size > MAX_GRADER_SIZE:
        message = f"with the graders that it calls written out, `{symbol.name}` has more than {MAX_GRADER_SIZE:,} parts"
        raise Mistake("limit", message, symbol.span, "call fewer graders from one another")
    if symbol.scope.module is not scope.module and symbol.scope.module.path.is_relative_to(STDLIB):
        _move(scored, symbol.span.source, scope.span(call), set())
    return scored


def _move(found: Term, library: Source, call: Span, seen: set[int]) -> None:
    """A value that a standard grader cannot use is the caller's mistake, so it is shown at the call."""
    if id(found) not in seen:
        seen.add(id(found))
        if found.span.source is library:
            found.span = call
        for child in found.children:
            _move(child, library, call, seen)


register(
    Kind(
        "grader",
        "Grading lines with a name and parameters. It is scored like a case, within itself.",
        keys={"threshold": THRESHOLD},
        statements=("let", "require", "score"),
        parameters=True,
        lower=_check,
        call=_call,
    )
)
