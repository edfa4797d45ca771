"""What a candidate did. Every harness yields this one shape, a projection of ATIF, and it is stored as JSON."""

from __future__ import annotations

import re
from typing import Any, Literal, TypedDict

ToolKind = Literal["read", "write", "execute", "search", "fetch", "other"]
Stop = Literal["done", "token_limit", "step_limit", "time_limit", "cost_limit", "storage_limit", "blocked", "tampered"]

# Finish reasons which say that the provider failed, and that any text is to be discarded.
GAVE_UP = (
    *("error", "abort", "insufficient_system_resource", "network_error"),
    *("malformed_response", "missing_thought_signature", "schema_enforcement_failed"),
)
STOP_REASONS = {
    "token_limit": "the answer was cut off at the token limit",
    "step_limit": "the step limit was reached",
    "time_limit": "the time limit was reached",
    "cost_limit": "the cost limit was reached",
    "storage_limit": "the workspace is past its limits of 2 GB, 200,000 files and 100 levels",
    "blocked": "the provider blocked the content",
    "tampered": "a process that the agent left running writes the reward",
}


class _Call(TypedDict):
    id: str
    name: str
    args: dict[str, Any]
    kind: ToolKind


class ToolCall(_Call, total=False):
    result: str
    failed: bool
    permission: Literal["allowed", "denied", "rewritten"]
    ran_with: dict[str, Any]  # the arguments that a responder put in place of `args`
    unparsed: str  # the arguments as written, when they were not a JSON object; `args` is then empty


class _Step(TypedDict):
    source: Literal["system", "user", "agent"]
    text: str


class Step(_Step, total=False):
    reasoning: str
    calls: list[ToolCall]
    copied: bool  # context carried over from another trajectory: never counted and never a training target
    subagent: str
    observation: str  # what the environment sent back to a step that made no tool call
    logprobs: list[dict[str, Any]]  # for each token: token, logprob and top_logprobs


class _Change(TypedDict):
    path: list[str | int]


class Change(_Change, total=False):
    """One difference between two states. What was added has no `before`, and what was removed no `after`."""

    before: Any
    after: Any


class _Entropy(TypedDict):
    tokens: int
    mean: float
    max: float
    median: float
    p90: float


class Entropy(_Entropy, total=False):
    """In nats, over the tokens that came with alternatives."""

    after_tool: float  # the mean in the steps that followed a tool's result


class _Attempt(TypedDict):
    output: str  # the final answer, without the model's thinking
    stop: Stop


class Attempt(_Attempt, total=False):
    """One try at one case. A figure that is not known is absent, never 0."""

    steps: list[Step]  # what followed the case's own messages; absent when the harness gave no trace
    opening: list[dict[str, Any]]  # the chat messages before the steps, where the harness wrote its own
    tools: list[dict[str, Any]]  # the OpenAI-format tool definitions that the harness offered
    cost: float
    latency: float
    input_tokens: int
    output_tokens: int
    entropy: Entropy
    changes: list[Change]  # to the case's initial state
    workspace: str  # the kept workspace's name
    turns: list[dict[str, Any]]  # of a scripted conversation: see `turns.join_turns`
    tools_read: str  # the id of the record of the files that its tools read


# The parts of an attempt that ATIF has no field for, and that travel under `extra` as they are.
CARRIED = ("entropy", "changes", "turns")


def own_steps(steps: list[Step]) -> list[Step]:
    """The steps that happened in this attempt, a subagent's included."""
    return [step for step in steps if not step.get("copied")]


def own_calls(steps: list[Step]) -> list[ToolCall]:
    return [call for step in own_steps(steps) for call in step.get("calls", ())]


def final_answer(steps: list[Step]) -> str:
    """The last thing that the main agent said."""
    said = (step["text"] for step in reversed(own_steps(steps)) if step["source"] == "agent" and "subagent" not in step)
    return next((text for text in said if text.strip()), "")


_THINKING_TAGS = ("think", "thinking", "reasoning")


def split_thinking(text: str) -> tuple[str, str]:
    """Separate a reply into its answer and the thinking before it.

    Chat templates often put the opening tag in the prompt, so a closing `</think>` alone ends thinking too. A tag
    that opens later in the reply, or that a sentence only mentions, is part of the answer.
    """
    if "<" not in text:
        return text, ""
    start = text.lstrip()
    for tag in _THINKING_TAGS:
        if start.startswith(f"<{tag}>"):
            thinking, _, rest = start[len(tag) + 2 :].partition(f"</{tag}>")
            if not rest.lstrip().startswith(f"<{tag}>"):
                return rest.lstrip(), thinking.strip()
            thinking, _, rest = start[len(tag) + 2 :].rpartition(f"</{tag}>")
            return rest.lstrip(), thinking.strip()
    thinking, closed, rest = text.partition("</think>")
    mentioned = thinking.endswith((" ", "`", "'", '"', "(")) and re.match(r"""[`'").,;:?!]| [a-z]""", rest)
    if closed and not mentioned and "<think>" not in thinking:
        return rest.lstrip(), thinking.strip()
    return text, ""


def single_reply(text: str, reasoning: str = "", stop: Stop = "done") -> Attempt:
    """The attempt of a candidate that answered in one message."""
    answer, thinking = split_thinking(text)
    step: Step = {"source": "agent", "text": answer}
    if reasoning or thinking:
        step["reasoning"] = "\n".join(filter(None, (reasoning, thinking)))
    return {"output": answer, "stop": stop, "steps": [step]}
