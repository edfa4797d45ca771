"""Tools named in grading lines and rules: bare or as strings, and checked against what a case offers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from touchstone_lang.grading.frame import Frame
from touchstone_lang.grading.json_schema.validate import errors
from touchstone_lang.grading.table import BUILTINS
from touchstone_lang.grading.values import Value
from touchstone_lang.plan.conversation import WORKSPACE_TOOLS, Tool
from touchstone_lang.semantics import parameters, types
from touchstone_lang.semantics.arguments import Argument
from touchstone_lang.semantics.calls import Place, refines
from touchstone_lang.semantics.scope import World
from touchstone_lang.semantics.session import Session
from touchstone_lang.semantics.signatures import ALIASES, signature_of
from touchstone_lang.semantics.terms import BROKEN, PARAMETER, ROW, TODO, Term, constant, term
from touchstone_lang.semantics.types import ANY, BOOL, LIST, MAP, NULL, NUMBER, STRING, Type
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Span

TOOL = Type("tool")
ALIASES["ToolName"] = parameters.TYPE_NAMES["tool"] = types.either(STRING, TOOL)
parameters.TYPE_NAMES["tools"] = types.either(types.list_of(STRING), types.list_of(TOOL))
_JSON_TYPES = {"string": STRING, "number": NUMBER, "integer": NUMBER, "boolean": BOOL, "array": LIST, "object": MAP}


def argument_types(schema: dict[str, Any]) -> dict[str, Type]:
    def of(inner: Value) -> Type:
        return _JSON_TYPES.get(str(inner.get("type")), ANY) if isinstance(inner, dict) else ANY

    return {name: of(inner) for name, inner in schema.get("properties", {}).items()}


def _is_closed(tool: Tool) -> bool:
    """Whether the names of all its arguments are known."""
    schema = tool.parameters or {}
    is_open = schema.get("additionalProperties") or schema.keys() & {"patternProperties", "anyOf", "oneOf", "allOf"}
    return "properties" in schema and not is_open


def declared_tools(world: World) -> list[Tool]:
    return [symbol.term().data for symbol in world.blocks("tool") if not symbol.term().is_broken]


def call_type(world: World, kind: Type) -> Type:
    """A responder's `call`. One responder can serve many cases, so it may name any tool of the spec."""
    tools = declared_tools(world)
    has_workspace = any(world.blocks("environment"))
    if not tools or len(tools) < len([*world.blocks("tool")]) or any(tool.parameters is None for tool in tools):
        return types.record(name=STRING, args=MAP, kind=kind)
    names = types.word(
        *dict.fromkeys([*(each.name for each in tools), *(WORKSPACE_TOOLS.values() if has_workspace else ())])
    )
    if has_workspace or not all(map(_is_closed, tools)):
        return types.record(name=names, args=MAP, kind=kind)
    args = types.common(Type("map", fields=argument_types(tool.parameters or {})) for tool in tools)
    return types.record(name=names, args=args, kind=kind)


def _names(_: Frame, value: Value) -> Value:
    if isinstance(value, list):
        return [_names(_, item) for item in value]
    return value.name if isinstance(value, Tool) else value


def _takes_tools(type_: Type) -> bool:
    return type_ == TOOL or any(map(_takes_tools, (*type_.options, *filter(None, [type_.item]))))


@refines(*(name for name, entry in BUILTINS.items() if name.startswith("trace.") and not entry.attribute))
def _by_name(call: Term, arguments: list[Argument], place: Place) -> Term:
    children = list(call.children)
    for position, (parameter, _, given) in enumerate(arguments):
        if _takes_tools(parameter.type) and not given.trial_reads and not _in_a_trial_loop(given):
            named = term("native", _names, (given,), LIST if given.type.kind == "list" else ANY, given.span)
            children[position] = named if given.is_constant else named.labelled(given.label, given.span)
    call = replace(call, children=tuple(children))
    if call.data[0] != "trace.last" or not children[0].is_constant or call.type.fields is None:
        return call
    name = place.scope.session.evaluate(children[0])
    found = [tool for tool in declared_tools(place.scope.module.world) if tool.name == name]
    if not found or not all(map(_is_closed, found)):
        return call
    # The values stay unchecked: the last call may be one whose arguments were refused.
    fields = dict.fromkeys((key for tool in found for key in argument_types(tool.parameters or {})), ANY)
    return replace(call, type=Type("map", fields=call.type.fields | {"args": Type("map", fields=fields)}))


def _in_a_trial_loop(given: Term) -> bool:
    """A loop's variable may stand for a part of the trial, and then cannot be worked out while compiling."""
    return any(read[0] == "@" and read != ROW for read in given.reads) and "tool" not in str(given.type)


class Mention(NamedTuple):
    """`pairs` gives a list of [names, arguments], nested once more for each of `loops`."""

    pairs: Term
    loops: int
    names: Span
    args: Span

    def each(self, value: Value) -> Iterator[tuple[Value, Value]]:
        """The pairs in what `pairs` gave for one case."""
        for _ in range(self.loops):
            value = [part for item in value for part in item]
        return zip(value[::2], value[1::2], strict=True)


def mentions(
    source: Term, find: Callable[[Term], tuple[Term, Term] | None], loops: tuple[Term, ...] = ()
) -> Iterator[Mention]:
    """Each place in a grading where `find` finds a pair that is known before the trial."""
    if not source.trial_reads and not any(loop.data in source.reads for loop in loops):
        return
    if named := find(source):
        pairs = term("list", None, named, LIST, source.span)
        for loop in reversed(loops):
            items, condition, _ = loop.children
            if loop.data in pairs.reads:
                kept = constant(True, BOOL, loop.span) if condition.trial_reads else condition
                pairs = term("for", loop.data, (items, kept, pairs), LIST, loop.span)
                pairs.reads -= {loop.data}
            else:
                pairs = term("list", None, (pairs,), LIST, loop.span)
        if not pairs.trial_reads and not pairs.reads & {BROKEN, PARAMETER, TODO}:
            yield Mention(pairs, len(loops), named[0].span, named[1].span)
    for index, child in enumerate(source.children):
        yield from mentions(child, find, (*loops, source) if source.form == "for" and index else loops)


def tools_in(source: Term) -> tuple[Term, Term] | None:
    """The tools that a term names, and the arguments that it gives them."""
    nothing = constant(None, NULL, source.span)
    if source.form == "call" and source.data[0].startswith("trace.") and source.children:
        declared, keywords = signature_of(source.data[0]).parameters, source.data[1:]
        in_order = [each.name for each in declared[: len(source.children) - len(keywords)]]
        given = dict(zip([*in_order, *keywords], source.children, strict=True))
        names = tuple(given[each.name] for each in declared if each.name in given and _takes_tools(each.type))
        args = given["args"] if "args" in given and not given["args"].trial_reads else nothing
        if len(names) > 1:
            return term("list", None, names, LIST, source.span), nothing
        return names[0] if names else nothing, args
    if source.form == "operator" and source.data in ("in", "not in", "==", "!="):
        for one, other in (source.children, source.children[::-1]):
            if _is_a_calls_name(other):
                return one, nothing
    return None


def _is_a_calls_name(source: Term) -> bool:
    if source.form == "operator" and source.data == "index":
        target, key = source.children
        return key.data == "name" and "permission" in (target.type.fields or ())
    return source.form == "call" and source.data == ["trace.tools"]


class Offer(NamedTuple):
    tools: list[Tool]  # that the case names
    declared: list[Tool]
    has_others: bool  # the candidate may have tools that the spec does not name
    has_harness: bool  # and those may share a name with a declared one


def check_mention(mention: Mention, value: Value, offer: Offer, session: Session) -> None:
    """`value` is what `mention.pairs` gave for one case."""
    for names, args in mention.each(value):
        names = _names(Frame(), names if isinstance(names, list) else [names])
        if isinstance(args, list) and len(args) != len(names):
            message = f"`args` needs one map for each of the {len(names)} expected calls, not {len(args)}"
            raise Mistake("bad-arguments", message, mention.args, "write `{}` for a call whose arguments are free")
        for name, given in zip(names, args if isinstance(args, list) else [args] * len(names), strict=True):
            if name is None and not offer.has_others and all(map(_is_closed, offer.tools)):
                known = [key for tool in offer.tools for key in argument_types(tool.parameters or {})]
                for key in (key for key in given or () if key not in known):
                    message = f"no tool of this case has a parameter `{key}`"
                    raise Mistake("unknown-parameter", message, mention.args, suggest(key, known, "parameters"))
            elif isinstance(name, str) and (tool := _offered(name, mention.names, offer, session)):
                _check_arguments(tool, given or {}, mention.args)


def check_call(name: str, args: dict[str, Value], span: Span, offer: Offer, session: Session) -> None:
    if tool := _offered(name, span, offer, session):
        _check_arguments(tool, args, span)


def _offered(name: str, span: Span, offer: Offer, session: Session) -> Tool | None:
    found = next((tool for tool in (*offer.tools, *offer.declared) if tool.name == name), None)
    if found is None and not offer.has_others:
        hint = suggest(name, [tool.name for tool in offer.tools], "tools")
        raise Mistake("unknown-tool", f"there is no tool `{name}`", span, hint)
    if found is not None and found.parameters is None:
        message = f"`{name}` stands for all the tools of a server, so no call has this name"
        session.warn("tool-not-offered", message, span, "give the name of one of them, as a string")
    if found is None or any(tool is found for tool in offer.tools):
        return found
    if not offer.has_harness:
        message = f"a case that this line grades does not offer `{name}`"
        session.warn("tool-not-offered", message, span, "add it to the case's `tools`")
    return None


def _check_arguments(tool: Tool, given: dict[str, Value], span: Span) -> None:
    properties = (tool.parameters or {}).get("properties", {})
    for key, value in given.items():
        if key not in properties and _is_closed(tool):
            message = f"`{tool.name}` has no parameter `{key}`"
            raise Mistake("unknown-parameter", message, span, suggest(key, properties, "parameters"))
        inner = properties.get(key) if isinstance(properties.get(key), dict) else {}
        # A check may give only a part of a map, so only the outermost type is compared.
        outermost = {keyword: inner[keyword] for keyword in ("type", "enum") if keyword in inner}
        if (value is not None or key not in tool.defaults) and (problems := errors(value, outermost)):
            message = f"no valid call of `{tool.name}` has this `{key}`: {problems[0]}"
            raise Mistake("type-mismatch", message, span, "give a value that the parameter allows")
