"""A rule or a line that singles out the calls that write or execute would miss a tool whose kind nobody gave."""

from collections.abc import Sequence

from touchstone_lang.grading.tool_kinds import tool_kind
from touchstone_lang.grading.values import Value
from touchstone_lang.plan.conversation import RULE_NAMES, Responder, Rule, Tool
from touchstone_lang.semantics.mid_trial import parts
from touchstone_lang.semantics.terms import Term
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Span

_COMPARISONS = ("==", "!=", "in", "not in")
_CALLS_KIND = [["slot", RULE_NAMES.index("call")], ["const", "kind"]]


def _singles_out(values: Sequence[Value]) -> bool:
    words = [word for value in values for word in (value if type(value) is list else [value])]
    return ("write" in words or "execute" in words) and "other" not in words


def picks_by_kind(rules: Sequence[Rule]) -> bool:
    compared: list[Value] = []
    for part in (part for rule in rules if rule.condition for part in parts(rule.condition)):
        is_comparison = part[0] == "operator" and part[1] in _COMPARISONS
        if is_comparison and any(each[0] == "operator" and each[2:] == _CALLS_KIND for each in parts(part)):
            compared += [each[1] for each in parts(part) if each[0] == "const"]
    return _singles_out(compared)


def line_on_kinds(source: Term) -> Term | None:
    """The first part of a grading that does so."""
    if source.is_constant:
        return None
    compared: Sequence[Term] = ()
    if source.form == "call" and source.data[0].startswith("trace.") and "kind" in source.data:
        compared = [source.children[source.data.index("kind") - len(source.data)]]
    elif source.form == "operator" and source.data in _COMPARISONS and any(map(_is_a_calls_kind, source.children)):
        compared = source.children
    if _singles_out([each.data for side in compared for each in (side, *side.children) if each.form == "const"]):
        return source
    return next(filter(None, map(line_on_kinds, source.children)), None)


def _is_a_calls_kind(source: Term) -> bool:
    if (source.form, source.data) != ("operator", "index"):
        return False
    target, key = source.children
    return key.data == "kind" and "permission" in (target.type.fields or ())


def check_kinds(tools: Sequence[Tool], responder: Responder | None, line: Term | None, span: Span) -> None:
    if line is not None:
        who, span = "this line", line.span
    elif responder is not None and responder.picks_by_kind:
        who = f"responder `{responder.name}`"
    else:
        return
    for tool in tools:
        if tool.kind is None and tool.mcp is None and tool_kind(tool.name) == "other":
            message = f"{who} looks for calls that write or execute, and `{tool.name}` has no `kind`"
            raise Mistake(
                "missing-key", message, span, "add `kind = write` to the tool, or `kind = read` if it only reads"
            )
