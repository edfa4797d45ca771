"""Attempts to ATIF trajectories, and back. It does not import Harbor."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from touchstone_lang.errors import UserError
from touchstone_lang.grading.atif import FIGURES, OURS, read_trajectory
from touchstone_lang.grading.chat import to_steps
from touchstone_lang.grading.faults import GradingError
from touchstone_lang.grading.trace import CARRIED, Attempt, Step, ToolCall, ToolKind, final_answer

SCHEMA_VERSION = "ATIF-v1.8"


def read_attempt(path: Path, extra: Mapping[str, ToolKind] | None = None) -> Attempt:
    """The attempt in a trajectory file, with its continuations and subagents. `extra` adds tool kinds."""
    try:
        return read_trajectory(path, extra)
    except GradingError as error:
        raise UserError(str(error)) from None


def to_atif(
    messages: Sequence[Mapping[str, Any]],
    attempt: Attempt,
    *,
    agent: str = "touchstone",
    version: str = "1",
    model: str | None = None,
    session: str | None = None,
    tools: Sequence[Mapping[str, Any]] = (),
) -> dict[str, Any]:
    """A trajectory of the case's `messages` followed by the attempt. The attempt's own opening and tools come first."""
    given = to_steps(attempt.get("opening") or messages)
    for step in given:
        if step["source"] == "agent":
            step["copied"] = True
    answer: Step = {"source": "agent", "text": attempt["output"]}
    steps = attempt.get("steps", [answer])
    figures: Mapping[str, Any] = attempt
    ours = {
        "given": len(given),
        "stop": None if attempt["stop"] == "done" else attempt["stop"],
        "output": None if attempt["output"] == final_answer(steps) else attempt["output"],
        "latency": attempt.get("latency"),
        "traced": None if "steps" in attempt else False,
    }
    ours |= {key: figures.get(key) for key in CARRIED}
    offered = attempt.get("tools") or [dict(tool) for tool in tools] or None
    return _known(
        schema_version=SCHEMA_VERSION,
        session_id=session,
        agent=_known(name=agent, version=version, model_name=model, tool_definitions=offered),
        steps=[_step(number, step) for number, step in enumerate([*given, *steps] or [answer], 1)],
        final_metrics={f"total_{name}": figures[figure] for figure, name in FIGURES.items() if figure in figures}
        or None,
        extra={OURS: _known(**ours)},
    )


def _step(number: int, step: Step) -> dict[str, Any]:
    calls, logprobs = step.get("calls", []), [token["logprob"] for token in step.get("logprobs", ())]
    results = [_known(source_call_id=call["id"], content=call["result"]) for call in calls if "result" in call]
    if "observation" in step:
        results.append({"content": step["observation"]})
    return _known(
        step_id=number,
        source=step["source"],
        message=step["text"],
        reasoning_content=step.get("reasoning"),
        tool_calls=[_call(call) for call in calls] or None,
        observation={"results": results} if results else None,
        metrics={"logprobs": logprobs} if logprobs and None not in logprobs else None,
        is_copied_context=step.get("copied") or None,
        extra={"is_sidechain": True, "agent_id": step["subagent"]} if "subagent" in step else None,
    )


def _call(call: ToolCall) -> dict[str, Any]:
    ours = _known(
        ran_with=call.get("ran_with"),
        kind=call["kind"],
        permission=call.get("permission"),
        failed=call.get("failed"),
        unparsed=call.get("unparsed"),
    )
    return {"tool_call_id": call["id"], "function_name": call["name"], "arguments": call["args"], "extra": {OURS: ours}}


def _known(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
