"""OpenAI-format chat messages to steps, and back."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

from .tool_kinds import tool_kind
from .trace import Step, ToolCall, ToolKind, split_thinking

Message = dict[str, Any]

_TEXT_PARTS = ("text", "refusal")


def content_text(content: Any) -> str:
    """The text of a message's content. A part that is not text is named, as in `[image]`."""
    if content is None:
        return ""
    if isinstance(content, str):
        return content
    if isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
        return "\n".join(map(_part_text, content))
    return json.dumps(content, ensure_ascii=False)


def _part_text(part: Mapping[str, Any]) -> str:
    for key in _TEXT_PARTS:
        if isinstance(part.get(key), str):
            return str(part[key])
    return f"[{str(part['type']).removeprefix('input_').removesuffix('_url')}]"


def tool_call(call_id: str, name: str, arguments: Any, extra: Mapping[str, ToolKind] | None = None) -> ToolCall:
    """A call whose arguments are a map or JSON text. Anything else is kept as `unparsed`."""
    args = arguments
    if arguments is None or arguments == "":
        args = {}
    elif isinstance(arguments, str):
        try:
            args = json.loads(arguments)
        except (ValueError, RecursionError):
            args = None
    if isinstance(args, dict):
        return {"id": call_id, "name": name, "args": args, "kind": tool_kind(name, args, extra)}
    kind = tool_kind(name, None, extra)
    return {"id": call_id, "name": name, "args": {}, "kind": kind, "unparsed": content_text(arguments)}


def agent_step(content: Any, reasoning: Any = None) -> Step:
    text, thinking = split_thinking(content_text(content))
    step: Step = {"source": "agent", "text": text}
    if reasoning or thinking:
        step["reasoning"] = "\n".join(filter(None, (content_text(reasoning), thinking)))
    return step


class Unanswered:
    """The calls of one step that still wait for a result. Ids repeat in real logs, so equal ids pair in order."""

    def __init__(self, calls: Iterable[ToolCall] = ()) -> None:
        self._in_order = deque(calls)
        self._by_id: dict[str, deque[ToolCall]] = {}
        for call in self._in_order:
            self._by_id.setdefault(call["id"], deque()).append(call)

    def take(self, call_id: str | None) -> ToolCall | None:
        """The first waiting call with this id, or the first of all when there is no id."""
        waiting = self._by_id.get(call_id) if call_id else self._in_order
        while waiting:
            call = waiting.popleft()
            if "result" not in call:
                return call
        return None


def to_steps(messages: Iterable[Mapping[str, Any]], extra: Mapping[str, ToolKind] | None = None) -> list[Step]:
    """One step for each message, with every tool result folded into its call. `extra` adds tool kinds."""
    steps: list[Step] = []
    waiting = Unanswered()
    for message in messages:
        role = message.get("role")
        if role == "assistant":
            steps.append(_assistant_step(message, len(steps) + 1, extra))
            if "calls" in steps[-1]:
                waiting = Unanswered(steps[-1]["calls"])
            continue
        text = content_text(message.get("content"))
        if role not in ("tool", "function"):
            steps.append({"source": "system" if role in ("system", "developer") else "user", "text": text})
            continue
        call = waiting.take(message.get("tool_call_id"))
        if call is None:
            steps.append({"source": "system", "text": "", "observation": text})
        else:
            call["result"] = text
    return steps


def _assistant_step(message: Mapping[str, Any], number: int, extra: Mapping[str, ToolKind] | None) -> Step:
    step = agent_step(
        message.get("content") or message.get("refusal"), message.get("reasoning_content") or message.get("reasoning")
    )
    written = message.get("tool_calls") or ([message["function_call"]] if message.get("function_call") else [])
    for place, entry in enumerate(written, 1):
        function = entry.get("function") or entry
        call_id = str(entry.get("id") or f"call_{number}_{place}")
        call = tool_call(call_id, str(function.get("name") or ""), function.get("arguments"), extra)
        step.setdefault("calls", []).append(call)
    return step


def to_messages(steps: Iterable[Step], *, reasoning: bool = False) -> list[Message]:
    """The main agent's conversation, without copied context and subagents.

    Providers reject a call that has no result, so one gets an empty result unless the conversation ends with it.
    """
    messages: list[Message] = []
    main = [step for step in steps if not step.get("copied") and "subagent" not in step]
    for step in main:
        calls = step.get("calls", [])
        if step["source"] == "agent":
            message: Message = {"role": "assistant", "content": step["text"] or (None if calls else "")}
            if reasoning and step.get("reasoning"):
                message["reasoning_content"] = step["reasoning"]
            if calls:
                message["tool_calls"] = [_written_call(call) for call in calls]
            messages.append(message)
        elif step["text"] or "observation" not in step:
            messages.append({"role": step["source"], "content": step["text"]})
        if step is not main[-1] or any("result" in call for call in calls):
            messages += ({"role": "tool", "tool_call_id": c["id"], "content": c.get("result", "")} for c in calls)
        if "observation" in step:
            messages.append({"role": "user", "content": step["observation"]})
    return messages


def _written_call(call: ToolCall) -> dict[str, Any]:
    arguments = call["unparsed"] if "unparsed" in call else json.dumps(call["args"], ensure_ascii=False)
    return {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": arguments}}
