"""The tool loop: ask the model, run its calls, let the user answer, and go on until nobody has more to say."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from time import monotonic
from typing import Any

from touchstone_lang.grading.chat import agent_step, content_text
from touchstone_lang.grading.entropy import entropy_of
from touchstone_lang.grading.trace import Attempt, Step, Stop, ToolCall, final_answer
from touchstone_lang.grading.turns import join_turns
from touchstone_lang.harnesses.responders import User
from touchstone_lang.harnesses.states import TrialState
from touchstone_lang.harnesses.toolbox import LiveTool, Toolbox, sendable
from touchstone_lang.models.exchange import CallError, Reply, Request
from touchstone_lang.plan.case import Message
from touchstone_lang.plan.conversation import Limits

Ask = Callable[[Request], Awaitable[Reply]]

STEPS_PER_TURN = 30
DENIED = "Permission denied: the user did not allow this call."
_FIGURES = ("cost", "latency", "input_tokens", "output_tokens")
_HARMLESS = ("read", "search", "fetch")


class WorkspaceTooLarge(CallError):
    """After a turn it is the agent's failure. Anywhere else, as after set-up, it is an error."""


async def add_workspace(turn: Attempt, save: Callable[[], Awaitable[str]] | None) -> None:
    if save is not None:
        try:
            turn["workspace"] = await save()
        except WorkspaceTooLarge:
            turn["stop"] = "storage_limit"


async def converse(
    ask: Ask,
    messages: Sequence[Message],
    tools: Iterable[LiveTool] = (),
    responder: User | None = None,
    *,
    turns: Sequence[Any] = (),
    state: TrialState | None = None,
    limits: Limits | None = None,
    save_workspace: Callable[[], Awaitable[str]] | None = None,
) -> Attempt:
    """One trial. `turns` has the user's further messages. Raises `CallError` when the trial is an error.

    Each request's messages begin with those of the request before it.
    """
    limits = limits or Limits()
    loop = _Loop(ask, messages, Toolbox(tools), responder, limits, limits.steps or STEPS_PER_TURN * (1 + len(turns)))
    parts: list[Attempt] = []
    for content in (None, *turns):
        if content is not None:
            loop.messages.append({"role": "user", "content": content})
        parts.append(await loop.turn())
        if state is not None:
            parts[-1]["changes"] = state.mark()
        await add_workspace(parts[-1], save_workspace)
        if parts[-1]["stop"] != "done":
            break
    attempt = join_turns(parts, [content_text(content) for content in turns]) if turns else parts[0]
    if turns and state is not None:
        attempt["changes"] = state.overall()
    if loop.toolbox.definitions:
        attempt["tools"] = loop.toolbox.definitions
    return attempt


class _Loop:
    def __init__(
        self, ask: Ask, messages: Sequence[Message], toolbox: Toolbox, user: User | None, limits: Limits, steps: int
    ) -> None:
        self.messages = list(messages)
        self.toolbox = toolbox
        self._ask = ask
        self._user = user
        self._limits = limits
        self._steps_left = steps
        # The model's time and the tools', without queueing or the responder, so a replayed step counts as it did.
        self._time = 0.0
        self._cost = 0.0

    async def turn(self) -> Attempt:
        steps: list[Step] = []
        replies: list[Any] = []
        started = self._time
        stop = await self._until_quiet(steps, replies)
        attempt: Attempt = {"output": final_answer(steps), "stop": stop, "steps": steps}
        for figure in _FIGURES:
            if all(figure in reply for reply in replies):
                total = self._time - started if figure == "latency" else sum(reply[figure] for reply in replies)
                attempt[figure] = round(total, 12)  # type: ignore[literal-required]
        if entropy := entropy_of(steps):
            attempt["entropy"] = entropy
        return attempt

    async def _until_quiet(self, steps: list[Step], replies: list[Reply]) -> Stop:
        while self._steps_left:
            self._steps_left -= 1
            request = Request(self.messages[:], self.toolbox.offered or None, time_left=self._time_left())
            replies.append(reply := await self._ask(request))
            steps.append(step := agent_step(reply["text"], reply.get("reasoning")))
            if "logprobs" in reply:
                step["logprobs"] = reply["logprobs"]
            if calls := [self.toolbox.read(call) for call in reply.get("calls", ())]:
                step["calls"] = calls
            if (stop := self._count(reply)) != "done":
                return stop
            self.messages.append(_sent_back(reply, calls))
            if calls:
                if not await self._answer(calls):
                    return "time_limit"
                self.messages += ({"role": "tool", "tool_call_id": c["id"], "content": c["result"]} for c in calls)
            elif self._user and (said := await self._user.reply(step["text"], self.messages)) is not None:
                steps.append({"source": "user", "text": said})
                self.messages.append({"role": "user", "content": said})
            else:
                return "done"
        return "step_limit"

    def _time_left(self) -> float | None:
        return None if self._limits.time is None else self._limits.time - self._time

    def _count(self, reply: Reply) -> Stop:
        limits = self._limits
        self._time += reply.get("latency", 0.0)
        self._cost += reply.get("cost", 0.0)
        if reply["stop"] != "done":
            return reply["stop"]
        if limits.cost is not None and "cost" not in reply:
            raise CallError("`max_cost` cannot be kept, because the cost is unknown; give the model a `price`")
        if limits.cost is not None and round(self._cost, 12) > limits.cost:
            return "cost_limit"
        return "time_limit" if limits.time is not None and self._time > limits.time else "done"

    async def _answer(self, calls: list[ToolCall]) -> bool:
        """Gives each call its result, or returns False when time runs out first."""
        waiting = [call for call in calls if "result" not in call]
        # Calls that may change something run in the order written, so that a trial can be repeated.
        together = len(waiting) > 1 and all(call["kind"] in _HARMLESS for call in waiting)
        for batch in [waiting] if together else [[call] for call in waiting]:
            allowed = [call for call in batch if await self._permit(call)]
            started = monotonic()
            try:
                async with asyncio.timeout(self._time_left()):
                    await self._run(allowed)
            except TimeoutError:
                return False
            finally:
                self._time += monotonic() - started
        return True

    async def _run(self, calls: list[ToolCall]) -> None:
        if len(calls) == 1:
            return await self.toolbox.run(calls[0])
        for outcome in await asyncio.gather(*map(self.toolbox.run, calls), return_exceptions=True):
            if outcome is not None:
                raise outcome
        return None

    async def _permit(self, call: ToolCall) -> bool:
        if self._user is None:
            return True
        args = self.toolbox.arguments(call)
        ruling = await self._user.permit({"name": call["name"], "args": args, "kind": call["kind"]}, self.messages)
        if not ruling.allowed:
            call["permission"], call["result"] = "denied", f"{DENIED} {ruling.reason}".rstrip()
        elif ruling.args is None:
            call["permission"] = "allowed"
        elif problems := self.toolbox.problems(call["name"], ruling.args):
            raise CallError(f"the responder rewrote a call of `{call['name']}` into an invalid one: {problems}")
        else:
            call["permission"], call["ran_with"] = "rewritten", ruling.args
        return ruling.allowed


def _sent_back(reply: Reply, calls: list[ToolCall]) -> Message:
    """The reply as the provider wants it again, with its signed reasoning."""
    message = reply.get("message") or {"role": "assistant", "content": reply["text"]}
    if not calls:
        return message
    written = message.get("tool_calls") or [{"id": call["id"], "type": "function"} for call in calls]
    # Servers check the names and arguments in a history, and reject the whole request for a bad one.
    functions = [
        {"name": sendable(each["name"]), "arguments": "{}" if "unparsed" in call else each["arguments"]}
        for each, call in zip(reply["calls"], calls, strict=True)
    ]
    return {**message, "tool_calls": [{**w, "function": f} for w, f in zip(written, functions, strict=True)]}
