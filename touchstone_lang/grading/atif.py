"""Reads an ATIF trajectory of any version as an attempt.

Real files are looser than the specification, so this reads what it needs and ignores the rest.
"""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Callable, Optional, get_args

from .chat import Unanswered, agent_step, content_text, to_messages, tool_call
from .faults import GradingError
from .trace import CARRIED, STOP_REASONS, Attempt, Step, ToolCall, ToolKind, final_answer

OURS = "touchstone"  # the key under `extra` for what ATIF has no field for
MAX_BYTES = 256 * 2**20
# Each figure of an attempt, by its name in a step's metrics. The trajectory's total adds `total_`.
FIGURES = {"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens", "cost": "cost_usd"}

Document = Mapping[str, Any]
Follow = Callable[[str], Optional[Document]]
_Usage = dict[str, float]

_PERMISSIONS = ("allowed", "denied", "rewritten")
_ERROR_FLAGS = ("is_error", "tool_result_is_error")


def read_trajectory(path: Path, extra: Mapping[str, ToolKind] | None = None) -> Attempt:
    """The attempt in a trajectory file and the files beside it that it refers to. `extra` adds tool kinds."""
    # A set of files copied elsewhere often gains one prefix, which the references inside them lack.
    prefix = path.name.rpartition("trajectory")[0]
    seen: set[Path] = set()

    def follow(reference: str) -> Document | None:
        # An agent can write these references, so they never lead out of the folder or to one file twice.
        folder, name = path.parent.resolve(), reference.rpartition("/")[2]
        seen.add(path.resolve())
        for relative in (prefix + name, reference, name):
            try:
                file = (folder / relative).resolve()
                found = folder in file.parents and file not in seen and file.is_file()
            except (OSError, ValueError, RuntimeError):
                continue
            if found:
                seen.add(file)
                return _load(file)
        return None

    return from_atif(_load(path), follow, extra)


def _load(path: Path) -> Document:
    if not path.is_file():
        raise GradingError(f"there is no trajectory at {path}")
    try:
        with path.open("rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise GradingError(f"the trajectory {path.name} is larger than {MAX_BYTES >> 20} MB")
            document: Document = json.loads(file.readall())
    except (OSError, ValueError, RecursionError) as error:
        raise GradingError(f"the trajectory {path.name} cannot be read as JSON: {error}") from None
    return document


def from_atif(document: Document, follow: Follow | None = None, extra: Mapping[str, ToolKind] | None = None) -> Attempt:
    """The attempt in a parsed trajectory. `follow` opens a continuation or a subagent's file, or gives None."""
    reader = _Reader(follow or (lambda reference: None), extra)
    try:
        usage = reader.read(document, None)
    except RecursionError:
        raise GradingError("the trajectory's subagents are nested too deeply") from None
    ours = _ours(document)
    given = ours.get("given")
    if type(given) is not int:
        given = next((n for n, step in enumerate(reader.steps) if not _is_opening(step)), len(reader.steps))
    steps = reader.steps[given:]
    output, stop = ours.get("output"), ours.get("stop")
    attempt: Attempt = {"output": output if isinstance(output, str) else final_answer(steps), "stop": "done"}
    if isinstance(stop, str) and stop in STOP_REASONS:
        attempt["stop"] = ours["stop"]
    if ours.get("traced") is not False:
        attempt["steps"] = steps
    opening = reader.steps[:given]
    for step in opening:
        step.pop("copied", None)
    if opening:
        attempt["opening"] = to_messages(opening)
    tools = _maps(_map(document.get("agent")).get("tool_definitions"))
    if tools:
        attempt["tools"] = tools
    if "cost" in usage:
        attempt["cost"] = usage["cost"]
    if "input_tokens" in usage:
        attempt["input_tokens"] = int(usage["input_tokens"])
    if "output_tokens" in usage:
        attempt["output_tokens"] = int(usage["output_tokens"])
    if is_figure(ours.get("latency")):
        attempt["latency"] = ours["latency"]
    carried = {key: ours[key] for key in CARRIED if isinstance(ours.get(key), (list, dict))}
    attempt.update(carried)  # type: ignore[typeddict-item]
    return attempt


def is_figure(value: object) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool) and 0 <= value < math.inf


def _is_opening(step: Step) -> bool:
    return step["source"] != "agent" and "copied" not in step and "subagent" not in step


class _Reader:
    def __init__(self, follow: Follow, extra: Mapping[str, ToolKind] | None) -> None:
        self.steps: list[Step] = []
        self._follow = follow
        self._extra = extra

    def read(self, document: Document, subagent: str | None) -> _Usage:
        """Add the steps of a trajectory and its continuations, and return what they used."""
        spent: list[_Usage] = []
        copied: set[str] = set()
        while True:
            if not isinstance(_map(document).get("steps"), list):
                raise GradingError("the trajectory is not ATIF: it has no list of `steps`")
            self._read_part(document, subagent, spent, copied)
            reference = document.get("continued_trajectory_ref")
            if not reference:
                return _total(spent, _usage(document.get("final_metrics"), "total_"), copied)
            continuation = self._follow(str(reference))
            if continuation is None:
                raise GradingError(f"the trajectory continues in `{reference}`, which is not a further file beside it")
            document = continuation

    def _read_part(self, document: Document, subagent: str | None, spent: list[_Usage], copied: set[str]) -> None:
        children = _maps(document.get("subagent_trajectories"))
        embedded = {str(child.get("trajectory_id") or n): child for n, child in enumerate(children)}
        for written in _maps(document["steps"]):
            step = self._step(written, subagent)
            self.steps.append(step)
            usage = _usage(written.get("metrics"), "")
            if "copied" in step:
                copied.update(usage)
            elif step["source"] == "agent" and written.get("llm_call_count") != 0:
                spent.append(usage)
            for reference in (r for result in _results(written) for r in _maps(result.get("subagent_trajectory_ref"))):
                child: Document | None = embedded.pop(str(reference.get("trajectory_id")), None)
                if "copied" in step:
                    continue
                if child is None and reference.get("trajectory_path"):
                    child = self._follow(str(reference["trajectory_path"]))
                spent.append({} if child is None else self.read(child, _agent_name(child)))
        spent += [self.read(child, _agent_name(child)) for child in embedded.values()]

    def _step(self, written: Document, subagent: str | None) -> Step:
        source = written.get("source")
        step: Step
        if source in ("agent", "assistant"):
            step = agent_step(written.get("message"), written.get("reasoning_content"))
        else:
            step = {"source": "user" if source == "user" else "system", "text": content_text(written.get("message"))}
        calls = [self._call(call) for call in _maps(written.get("tool_calls"))]
        if calls:
            step["calls"] = calls
        _attach_results(step, _results(written))
        if written.get("is_copied_context"):
            step["copied"] = True
        extra = _map(written.get("extra"))
        if extra.get("is_sidechain"):
            subagent = str(extra.get("agent_id") or "subagent")
        if subagent:
            step["subagent"] = subagent
        return step

    def _call(self, written: Document) -> ToolCall:
        function = _map(written.get("function")) or written
        name = written.get("function_name") or function.get("name") or ""
        call_id = written.get("tool_call_id") or written.get("id") or ""
        ours = _ours(written)
        call = tool_call(str(call_id), str(name), ours.get("unparsed", function.get("arguments")), self._extra)
        if ours.get("kind") in get_args(ToolKind) and (ours["kind"] != "other" or not self._extra):
            call["kind"] = ours["kind"]
        if ours.get("permission") in _PERMISSIONS:
            call["permission"] = ours["permission"]
        if isinstance(ours.get("failed"), bool):
            call["failed"] = ours["failed"]
        return call


def _attach_results(step: Step, results: list[dict[str, Any]]) -> None:
    calls = step.get("calls", [])
    waiting = Unanswered(calls)
    loose = []
    for result in results:
        if result.get("content") is not None:
            call = waiting.take(str(result["source_call_id"])) if result.get("source_call_id") else None
            if call is None:
                loose.append(result)
            else:
                _answer(call, result)
    open_calls = [call for call in calls if "result" not in call]
    if len(loose) == len(open_calls):
        for call, result in zip(open_calls, loose):
            _answer(call, result)
    elif loose:
        text = "\n".join(content_text(result["content"]) for result in loose)
        if open_calls:
            # A terminal agent sends several commands and then reads one screen.
            open_calls[-1]["result"] = text
        else:
            step["observation"] = text


def _answer(call: ToolCall, result: Document) -> None:
    call["result"] = content_text(result["content"])
    if any(_map(result.get("extra")).get(flag) is True for flag in _ERROR_FLAGS):
        call["failed"] = True


def _total(spent: list[_Usage], stated: _Usage, copied: set[str]) -> _Usage:
    """A stated total can cover calls that left no step. It is not trusted where copied steps repeat their figures."""
    total: _Usage = {}
    for figure in FIGURES:
        known = [usage[figure] for usage in spent if figure in usage]
        complete = bool(known) and len(known) == len(spent)
        if figure in stated and not (figure in copied and known):
            total[figure] = max(stated[figure], round(math.fsum(known), 12))
        elif complete:
            total[figure] = round(math.fsum(known), 12)
    return total


def _usage(metrics: object, prefix: str) -> _Usage:
    written = _map(metrics)
    return {ours: written[prefix + name] for ours, name in FIGURES.items() if is_figure(written.get(prefix + name))}


def _agent_name(document: Document) -> str:
    return str(_map(_map(document).get("agent")).get("name") or "subagent")


def _results(step: Document) -> list[dict[str, Any]]:
    observation = step.get("observation")
    return [{"content": observation}] if isinstance(observation, str) else _maps(_map(observation).get("results"))


def _ours(written: Document) -> dict[str, Any]:
    return _map(_map(written.get("extra")).get(OURS))


def _map(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _maps(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
