"""The values of `let` and `param` names."""

from dataclasses import replace

from touchstone_lang.errors import UserError
from touchstone_lang.grading.faults import Unfinished
from touchstone_lang.semantics import types
from touchstone_lang.semantics.coercion import coerce
from touchstone_lang.semantics.expressions import lower
from touchstone_lang.semantics.scope import Scope, Symbol, declare
from touchstone_lang.semantics.terms import TODO, Term, constant, shared
from touchstone_lang.semantics.work_limits import TooLarge, within_bounds
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.parser import parse
from touchstone_lang.syntax.source import Source


def declare_let(binding: tree.Binding, scope: Scope) -> None:
    define = _let if binding.keyword == "let" else _param
    declare(scope.names, Symbol(binding.name.text, binding.keyword, scope.span(binding.name), scope, define, binding))


def check_names(scope: Scope) -> None:
    """Work out the names that nothing uses, too, so that their mistakes are found."""
    for symbol in list(scope.names.values()):
        if symbol.kind in ("let", "param"):
            symbol.term()


def _let(symbol: Symbol) -> Term:
    found = lower(symbol.node.value, symbol.scope)
    if symbol.scope.parent is None and found.trial_reads:
        message = f"a file's `let` cannot read `{found.trial_reads[0]}`, which exists only once there is an answer"
        raise Mistake("grading-only", message, found.span, "move it into a case, a suite or a grader")
    return settled(found, symbol.scope)


def settled(found: Term, scope: Scope) -> Term:
    """A constant is computed now, and its value then tells its type: this is how columns become known."""
    session = scope.session
    if found.reads - {TODO}:
        return shared(found, next(session.counter))
    try:
        value = session.evaluate(found)
    except Unfinished:
        return found
    type_, table = found.type, session.tables.get(id(value))
    if table is None and found.form != "const":
        try:
            within_bounds(value)
        except TooLarge as fault:
            raise session.mistake_of(fault, found.span) from None
    if types.is_vague(type_):
        type_ = table.type if table else types.infer([value])
    return constant(value, type_, found.span)


def _param(symbol: Symbol) -> Term:
    default, scope = _let(symbol), symbol.scope
    if varied := scope.module.world.varied.get(symbol.name):
        return varied
    written = scope.session.options.settings.get(symbol.name)
    if written is None or default.is_broken:
        return default
    if default.type == types.STRING or not default.is_constant:
        return constant(written, types.STRING, symbol.span)
    source = Source(f"--set {symbol.name}", f"let value = {written}")
    file, diagnostics = parse(source)
    wrong = UserError(
        f"--set {symbol.name} takes {default.type.described}, not `{written}`", "write it as a spec would"
    )
    if diagnostics or len(file.statements) != 1 or not isinstance(binding := file.statements[0], tree.Binding):
        raise wrong
    _make_raw(binding)
    try:
        found = lower(binding.value, Scope(scope.module, scope, source))
        return settled(coerce(found, general(default.type), f"`{symbol.name}`"), scope)
    except Mistake:
        raise wrong from None


def general(type_: types.Type) -> types.Type:
    """What a parameter may be set to, given the type of its default."""
    if type_.kind == "null":
        return types.ANY
    return replace(type_, fields=None, refinement=None, item=type_.item and general(type_.item))


def _make_raw(node: tree.Node) -> None:
    if isinstance(node, tree.String):
        node.raw = True
    for child in tree.children(node):
        _make_raw(child)
