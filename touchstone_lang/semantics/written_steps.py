"""Checks steps written by hand: the trace of a `test` block, and a solution that calls tools."""

from typing import Any, cast, get_args

from touchstone_lang.grading.chat import tool_call
from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.trace import Step, ToolCall, ToolKind
from touchstone_lang.grading.values import as_text
from touchstone_lang.plan.conversation import SolutionStep
from touchstone_lang.spelling import suggest

_CALL_KEYS = ("call", "args", "result", "failed", "kind", "permission")
_TYPES = {
    "agent": (str, "a text"),
    "call": (str, "a tool's name"),
    "args": (dict, "a map"),
    "failed": (bool, "true or false"),
    "optional": (bool, "true or false"),
}
_CHOICES = {"kind": get_args(ToolKind), "permission": ("allowed", "denied", "rewritten")}


def checked_steps(written: list[dict[str, Any]]) -> list[Step]:
    return [_step(each, number) for number, each in enumerate(written, 1)]


def solution_steps(written: list[dict[str, Any]]) -> tuple[SolutionStep, ...]:
    for number, each in enumerate(written, 1):
        if "user" in each or "result" in each:
            raise Lack(f"step {number} speaks for the user or a tool, and a solution has only the agent's part")
        if not each.keys() & {"agent", "call"} or ("call" not in each and len(each) > 1):
            forms = '`{ agent: "..." }` nor `{ call: "...", args: { ... } }`'
            raise Lack(f"step {number} is neither {forms}; for an answer in JSON, write `to_json(...)`")
        _check_keys(each, number, tuple(SolutionStep.model_fields))
    return tuple(SolutionStep(**each) for each in written)


def _step(written: dict[str, Any], number: int) -> Step:
    if "call" in written:
        return {"source": "agent", "text": "", "calls": [_call(written, number)]}
    match list(written.items()):
        case [("agent", str(text))]:
            return {"source": "agent", "text": text}
        case [("user", str(text))]:
            return {"source": "user", "text": text}
    raise Lack(f'step {number} is none of `{{ agent: "..." }}`, `{{ user: "..." }}` and `{{ call: "..." }}`')


def _check_keys(written: dict[str, Any], number: int, known: tuple[str, ...]) -> None:
    for key, value in written.items():
        if key not in known:
            raise Lack(f"step {number} has a key `{key}`; {suggest(key, known, 'keys')}")
        if key in _TYPES and not isinstance(value, _TYPES[key][0]):
            raise Lack(f"the `{key}` of step {number} must be {_TYPES[key][1]}")
        if key in _CHOICES and value not in _CHOICES[key]:
            raise Lack(f"step {number} has the {key} `{value}`; {suggest(str(value), _CHOICES[key], 'choices')}")


def _call(written: dict[str, Any], number: int) -> ToolCall:
    _check_keys(written, number, _CALL_KEYS)
    call = tool_call(f"call_{number}", written["call"], written.get("args"))
    call["result"] = as_text(written.get("result", ""))
    return cast(
        ToolCall, dict(call) | {key: written[key] for key in ("failed", "kind", "permission") if key in written}
    )
