"""The assertions on the tools that an agent called. promptfoo reads them from spans, and a spec from the trace."""

from functools import reduce
from typing import Any

from touchstone_lang.importers.promptfoo import expressions as build
from touchstone_lang.importers.promptfoo.assertions import Assertion, translates
from touchstone_lang.importers.promptfoo.expressions import Check, Expression, binary, call, constant
from touchstone_lang.importers.promptfoo.gaps import Untranslatable


def _value(assertion: Assertion) -> Any:
    if not assertion.library.models.has_agent:
        raise Untranslatable(
            f"`{assertion.kind}` reads the spans of an agent, and these providers are plain models; "
            "for a model with tools use `behaviour.uses` or `behaviour.in_order` from std.behaviour"
        )
    assertion.note(
        "a `trajectory:` assertion reads the calls in a harness's trace, and knows a call by its tool's name"
    )
    value = assertion.value
    if isinstance(value, dict) and "{{" in str(value):
        raise Untranslatable(f"a template within the map of `{assertion.kind}` has no translation")
    return value


def _name(assertion: Assertion, step: Any) -> Expression:
    if isinstance(step, dict):
        if step.get("type", "tool") not in ("tool", ["tool"]):
            raise Untranslatable(f"`{assertion.kind}` sees only steps of the type `tool`")
        step = step.get("pattern") or step.get("name")
    if not isinstance(step, str) or not step:
        raise Untranslatable(f"`{assertion.kind}` needs a tool's `name` or `pattern`")
    return assertion.expected(step)


@translates("trajectory:tool-used")
def _used(assertion: Assertion) -> Check | Expression:
    value = _value(assertion)
    if isinstance(value, dict):
        bounds, uses = assertion.entry.map("value"), call("promptfoo.uses", "number", _name(assertion, value))
        return build.bounded(uses, 1 if (low := bounds.number("min")) is None else low, bounds.number("max"))
    names = [_name(assertion, each) for each in (value if isinstance(value, list) and value else [value])]
    # With `not-`, none of the tools may have been called.
    tests = [binary(call("promptfoo.uses", "number", name), "==" if assertion.inverse else ">", 0) for name in names]
    return Check(reduce(lambda one, other: binary(one, "and", other), tests))


@translates("trajectory:tool-sequence")
def _sequence(assertion: Assertion) -> Expression:
    value = _value(assertion)
    steps, mode = (value.get("steps"), value.get("mode")) if isinstance(value, dict) else (value, None)
    if not isinstance(steps, list) or not steps:
        raise Untranslatable("`trajectory:tool-sequence` needs a list of `steps`")
    names = build.listed([_name(assertion, each) for each in steps])
    return call("promptfoo.in_order", "bool", names, **({"exact": True} if mode == "exact" else {}))


@translates("trajectory:tool-args-match")
def _arguments(assertion: Assertion) -> Expression:
    value = _value(assertion)
    args = value.get("args", value.get("arguments")) if isinstance(value, dict) else None
    if not isinstance(args, dict) or value.get("mode") not in (None, "partial", "exact"):
        raise Untranslatable("`trajectory:tool-args-match` needs a map of `args`, and a `mode` of `partial` or `exact`")
    ignore = value.get("ignore")
    options = {
        "exact": value.get("mode") == "exact",
        "defaults": value.get("defaults"),
        "ignore": [ignore] if isinstance(ignore, str) else ignore,
    }
    given = {key: option for key, option in options.items() if option}
    return call("promptfoo.called_with", "bool", _name(assertion, value), args, **given)


@translates("trajectory:step-count")
def _step_count(assertion: Assertion) -> Expression:
    value = _value(assertion)
    kinds = value.get("type") if isinstance(value, dict) else None
    kinds = kinds if isinstance(kinds, list) and kinds else [kinds]
    if any(kind not in ("tool", "command") for kind in kinds):
        raise Untranslatable(
            "a trace has no spans to count but those of the `type` `tool` or `command`; "
            "use `limits.max_calls` or `limits.max_steps` from std.limits"
        )
    bounds, name = assertion.entry.map("value"), constant(str(value.get("pattern") or value.get("name") or "*"))
    counts = [call("promptfoo.uses", "number", name, kind=kind) for kind in dict.fromkeys(kinds)]
    total = reduce(lambda one, other: binary(one, "+", other), counts)
    return build.bounded(total, bounds.number("min"), bounds.number("max"))
