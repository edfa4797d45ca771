"""The trace"""

from __future__ import annotations

import json
from bisect import bisect_left
from typing import Literal, TypedDict

from ..faults import GradingError, Lack
from ..frame import Trial
from ..table import Share, builtin
from ..trace import Step, ToolCall, ToolKind, own_calls, own_steps
from ..values import Value, preview
from .json import subset

ToolName = str
ToolArguments = dict[str, Value]

_READS = ("trace",)
_CALLS_LISTED = 8


class TraceCall(TypedDict):
    name: str
    args: dict[str, Value]
    kind: ToolKind
    result: str
    failed: bool
    permission: Literal["allowed", "denied", "rewritten"]


class TraceStep(TypedDict):
    source: Literal["system", "user", "agent"]
    text: str
    reasoning: str
    calls: list[TraceCall]
    subagent: str


def steps_of(trial: Trial) -> list[Step]:
    if "steps" not in trial.attempt:
        raise GradingError("the harness gave no trace")
    return own_steps(trial.attempt["steps"])


def calls_of(trial: Trial) -> list[ToolCall]:
    taken = steps_of(trial)
    made = own_calls(taken)
    # Otherwise `not trace.called(...)` would pass whatever such an agent did.
    if not made and any(step["source"] == "agent" and "observation" in step for step in taken):
        raise GradingError("the trace records the agent's actions as text, not as tool calls")
    if not any("calls" in note for note in trial.notes):
        trial.notes.append({"calls": len(made), "text": _listed(made)})
    return made


def _listed(made: list[ToolCall]) -> str:
    """So that a failed line shows what was called instead."""
    shown = ", ".join(f"{call['name']}({preview(call['args'], 80)})" for call in made[:_CALLS_LISTED])
    more = f" and {len(made) - _CALLS_LISTED} more" if len(made) > _CALLS_LISTED else ""
    return f"called {shown or 'no tool'}{more}"


@builtin("trace.calls", reads=_READS, attribute=True)
def calls(trial: Trial) -> list[TraceCall]:
    """Every tool call in order, with its `name`, `args`, `kind`, `result`, `failed` and `permission`."""
    return [_shown(call) for call in calls_of(trial)]


@builtin("trace.steps", reads=_READS, attribute=True)
def steps(trial: Trial) -> list[TraceStep]:
    """What followed the case's messages. A step has `source`, `text`, `reasoning`, `calls` and `subagent`."""
    return [
        {
            "source": step["source"],
            "text": step["text"],
            "reasoning": step.get("reasoning", ""),
            "calls": [_shown(call) for call in step.get("calls", ())],
            "subagent": step.get("subagent", ""),
        }
        for step in steps_of(trial)
    ]


@builtin("trace.tools", reads=_READS, attribute=True)
def tools(trial: Trial) -> list[str]:
    """The name of each call, in order."""
    return [call["name"] for call in calls_of(trial)]


@builtin("trace.turns", reads=_READS, attribute=True)
def turns(trial: Trial) -> int:
    """How many steps the agent and its subagents took."""
    return sum(step["source"] == "agent" for step in steps_of(trial))


@builtin("trace.repeats", reads=_READS, attribute=True)
def repeats(trial: Trial) -> int:
    """How many calls had the same name, arguments and result as an earlier one."""
    made = calls_of(trial)
    return len(made) - len({json.dumps([c["name"], c["args"], c.get("result")], sort_keys=True) for c in made})


@builtin("trace.text", reads=_READS, attribute=True)
def text(trial: Trial) -> str:
    """The trace as a transcript, without the model's thinking. Pass it to a judge."""
    lines = []
    for step in steps_of(trial):
        speaker = f"{step['source']} ({step['subagent']})" if "subagent" in step else step["source"]
        if step["text"]:
            lines.append(f"{speaker}: {step['text']}")
        for call in step.get("calls", ()):
            arguments = call.get("unparsed") or json.dumps(call["args"], ensure_ascii=False)
            lines.append(f"{speaker} calls {call['name']}({arguments})")
            if "result" in call:
                lines.append(f"result: {call['result']}")
        if "observation" in step:
            lines.append(f"result: {step['observation']}")
    return "\n".join(lines)


@builtin("trace.count", reads=_READS)
def count(
    trial: Trial,
    kind: ToolKind | None = None,
    name: ToolName | None = None,
    args: ToolArguments | None = None,
    failed: bool | None = None,
) -> int:
    """How many calls match all that is given, as in `trace.count(kind: execute) <= 10`."""
    return sum(
        kind in (None, call["kind"]) and failed in (None, call.get("failed", False)) and _is(call, name, args)
        for call in calls_of(trial)
    )


@builtin("trace.called", reads=_READS)
def called(trial: Trial, name: ToolName, args: ToolArguments | None = None, times: int | None = None) -> bool:
    """Whether the tool was called with at least these `args`: once or more, or exactly `times` times."""
    found = count(trial, name=name, args=args)
    return found > 0 if times is None else found == times


@builtin("trace.last", reads=_READS)
def last(trial: Trial, name: ToolName) -> TraceCall:
    """The tool's last call, as in `trace.last("refund").args.amount <= 100`. With none, the line fails."""
    for call in reversed(calls_of(trial)):
        if call["name"] == name:
            return _shown(call)
    raise Lack(f"`{name}` was never called")


@builtin("trace.only", reads=_READS)
def only(trial: Trial, names: list[ToolName]) -> bool:
    """Whether no other tool was called."""
    return set(tools(trial)) <= set(names)


@builtin("trace.in_order", reads=_READS)
def in_order(trial: Trial, names: list[ToolName], exact: bool = False) -> bool:
    """Whether these tools were called in this order. Other calls may come between, unless `exact`."""
    made = tools(trial)
    remaining = iter(made)
    return made == names if exact else all(name in remaining for name in names)


@builtin("trace.before", reads=_READS)
def before(trial: Trial, first: ToolName, then: ToolName) -> bool:
    """Whether `then` was never called until `first` had been. It holds when `then` was not called at all."""
    return next((name == first for name in tools(trial) if name in (first, then)), True)


@builtin("trace.efficiency", reads=_READS)
def efficiency(trial: Trial, calls: int) -> Share:
    """1 for at most this many calls, then their share of those made: 5 of 10 gives 0.5."""
    made = count(trial)
    return 1.0 if made <= max(calls, 0) else max(calls, 0) / made


@builtin("trace.precision", reads=_READS)
def precision(
    trial: Trial, expected: list[ToolName], args: list[ToolArguments] | None = None, ordered: bool = False
) -> Share:
    """The share of the calls made that were expected, paired as in `trace.f1`."""
    made = calls_of(trial)
    return _paired(made, expected, args, ordered) / len(made) if made else float(not expected)


@builtin("trace.recall", reads=_READS)
def recall(
    trial: Trial, expected: list[ToolName], args: list[ToolArguments] | None = None, ordered: bool = False
) -> Share:
    """The share of the expected calls that were made, paired as in `trace.f1`."""
    paired = _paired(calls_of(trial), expected, args, ordered)
    return paired / len(expected) if expected else 1.0


@builtin("trace.f1", reads=_READS)
def f1(trial: Trial, expected: list[ToolName], args: list[ToolArguments] | None = None, ordered: bool = False) -> Share:
    """Tool correctness: F1 of the calls made against those expected, each used once.

    `args` gives the arguments of each expected call. With `ordered`, only pairs that keep their order count.
    """
    made = calls_of(trial)
    return 2 * _paired(made, expected, args, ordered) / (len(made) + len(expected)) if made or expected else 1.0


def _shown(call: ToolCall) -> TraceCall:
    return {
        "name": call["name"],
        "args": call["args"],
        "kind": call["kind"],
        "result": call.get("result", ""),
        "failed": call.get("failed", False),
        "permission": call.get("permission", "allowed"),
    }


def _is(call: ToolCall, name: str | None, args: ToolArguments | None) -> bool:
    return name in (None, call["name"]) and (args is None or subset(args, call["args"]))


def _paired(made: list[ToolCall], expected: list[str], args: list[ToolArguments] | None, ordered: bool) -> int:
    """The largest number of expected calls that can each be given a call of their own."""
    if args is not None and len(args) != len(expected):
        raise GradingError(f"`args` needs one map for each of the {len(expected)} expected calls, not {len(args)}")
    fits = [
        [place for place, call in enumerate(made) if _is(call, name, args[index] if args else None)]
        for index, name in enumerate(expected)
    ]
    return _longest_chain(fits) if ordered else _largest_matching(fits)


def _longest_chain(fits: list[list[int]]) -> int:
    ends: list[int] = []  # ends[n] is the earliest call at which a chain of n + 1 pairs can end
    for places in fits:
        for place in reversed(places):
            length = bisect_left(ends, place)
            ends[length : length + 1] = [place]
    return len(ends)


def _largest_matching(fits: list[list[int]]) -> int:
    owner: dict[int, int] = {}

    def give(index: int, tried: set[int]) -> bool:
        for place in sorted(fits[index], key=owner.__contains__):
            if place not in tried:
                tried.add(place)
                if place not in owner or give(owner[place], tried):
                    owner[place] = index
                    return True
        return False

    return sum(give(index, set()) for index in range(len(fits)))
