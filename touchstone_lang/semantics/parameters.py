"""The typed parameters of graders, judges and tools."""

from touchstone_lang.semantics import types
from touchstone_lang.semantics.arguments import bind
from touchstone_lang.semantics.expressions import lower_as
from touchstone_lang.semantics.scope import Scope, Symbol
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.semantics.signatures import Parameter, Signature
from touchstone_lang.semantics.terms import PARAMETER, Term, shared, term
from touchstone_lang.semantics.types import Type
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.inline import inline

TYPE_NAMES = {
    "string": types.STRING,
    "number": types.NUMBER,
    "integer": types.WHOLE,
    "bool": types.BOOL,
    "any": types.ANY,
    "list": types.LIST,
    "map": types.MAP,
    "percent": types.SHARE,
    "duration": types.DURATION,
    "size": types.SIZE,
    "money": types.MONEY,
    "model": Type("model"),
}
_OTHER_LANGUAGES = {"str": "string", "text": "string", "int": "integer", "float": "number", "dict": "map"}


def written_type(node: tree.TypeName, scope: Scope) -> Type:
    name = node.name.text
    if name not in TYPE_NAMES:
        hint = suggest(_OTHER_LANGUAGES.get(name, name), TYPE_NAMES, "types")
        raise Mistake("unknown-type", f"there is no type `{name}`", scope.span(node.name), hint)
    if node.item is None:
        return TYPE_NAMES[name]
    if name not in ("list", "map"):
        raise Mistake("unknown-type", f"a {name} holds no items", scope.span(node), f"write `{name}`")
    return Type(name, written_type(node.item, scope))


def signature(symbol: Symbol, returns: Type) -> Signature:
    declared: list[tree.Parameter] = symbol.node.parameters or []
    parameters: dict[str, Parameter] = {}
    for each in declared:
        with symbol.scope.session.recovering():
            name = each.name.text
            if name in parameters:
                raise Mistake(
                    "duplicate-name", f"`{name}` is declared twice", symbol.scope.span(each.name), "rename one"
                )
            type_ = written_type(each.type, symbol.scope)
            if isinstance(each.default, tree.Constant) and each.default.value is None:
                type_ = types.either(type_, types.NULL)
            parameters[name] = Parameter(name, type_, inline(each.default) if each.default else None)
    if len(parameters) < len(declared):
        raise Abandoned
    return Signature(symbol.name, tuple(parameters.values()), returns, symbol.doc)


def arguments_of(symbol: Symbol, declared: Signature, call: tree.Call, scope: Scope) -> dict[str, Term]:
    """A term for every parameter, in their order, with defaults filled in."""
    given = {each.parameter.name: each.term for each in bind(declared, call, scope)}
    arguments = {}
    for parameter, node in zip(declared.parameters, symbol.node.parameters or (), strict=True):
        value = given.get(parameter.name) or default_of(parameter, node, symbol.scope)
        arguments[parameter.name] = shared(value, next(scope.session.counter))
    return arguments


def default_of(parameter: Parameter, node: tree.Parameter, scope: Scope) -> Term:
    assert node.default is not None
    return lower_as(node.default, scope, parameter.type, f"`{parameter.name}`")


def with_parameters(symbol: Symbol, declared: Signature, arguments: dict[str, Term] | None = None) -> Scope:
    """The scope of a block's body. With no `arguments` each parameter is unknown, for checking the body alone."""
    scope = symbol.scope.child()
    for parameter, node in zip(declared.parameters, symbol.node.parameters or (), strict=True):
        type_ = types.ANY if parameter.type.kind == "either" else parameter.type
        if arguments is None:
            if node.default is not None:
                default_of(parameter, node, symbol.scope)
            value = term("parameter", None, (), type_, scope.span(node.name), PARAMETER)
        else:
            value = arguments[parameter.name].labelled(None, arguments[parameter.name].span)
            # The body was checked against the declared type, so it sees that type, and a record's known keys.
            value.type = value.type if type_.kind == "map" else type_
        scope.bind(node.name, "parameter", value)
    return scope
