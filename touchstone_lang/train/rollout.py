"""A trial whose model is a trainer's. Its calls go through our own tool loop as they come, one at a time."""

import asyncio
import json
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from touchstone_lang.grading.chat import Message, to_steps
from touchstone_lang.grading.trace import Attempt, Step, ToolCall, final_answer, own_calls
from touchstone_lang.harnesses.loop import Ask
from touchstone_lang.models.exchange import Reply, Request

_ENDED = "Error: the trial has ended"


def model_steps(completion: Sequence[Message]) -> list[Step]:
    """A trainer has parsed the arguments already, and does not run a call whose arguments are still text."""
    replies = [message for message in completion if message.get("role") == "assistant"]
    return to_steps({**reply, "tool_calls": [*map(_as_written, reply.get("tool_calls") or ())]} for reply in replies)


def _as_written(call: Message) -> Message:
    function = call.get("function", call)
    return {"name": function.get("name"), "arguments": json.dumps(function.get("arguments", {}))}


class Rollout:
    def __init__(self, trial: Callable[[Ask], Coroutine[Any, Any, Attempt]]) -> None:
        self._asked: asyncio.Future[Request] = asyncio.Future()
        self._replies: asyncio.Queue[Reply] = asyncio.Queue()
        self._in_order = asyncio.Lock()
        self._made: list[tuple[str, str]] = []  # each call's name and arguments
        self._trial = asyncio.create_task(trial(self._ask))

    async def _ask(self, request: Request) -> Reply:
        self._asked.set_result(request)
        return await self._replies.get()

    async def _request(self) -> Request | None:
        """What the loop is waiting to have answered, or None once the trial has ended."""
        either: list[asyncio.Future[Any]] = [self._asked, self._trial]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        return None if self._trial.done() else self._asked.result()

    async def _say(self, reply: Reply) -> Request | None:
        async with self._in_order:
            if await self._request() is not None:
                self._asked = asyncio.Future()
                self._replies.put_nowait(reply)
            return await self._request()

    async def offered(self) -> list[dict[str, Any]]:
        """The definitions of the tools. This ends the trial."""
        request = await self._request()
        await self._end()
        return (request and request.tools) or []

    async def call(self, name: str, arguments: str) -> str:
        """What the model is told. An error in the trial is raised by `attempt`."""
        self._made.append((name, arguments))
        call_id = f"call_{len(self._made)}"
        reply: Reply = {"text": "", "stop": "done", "calls": [{"id": call_id, "name": name, "arguments": arguments}]}
        request = await self._say(reply)
        return _ENDED if request is None else str(request.messages[-1]["content"])

    async def attempt(self, completion: Sequence[Message], most_steps: int) -> Attempt:
        """The trial, with its calls grouped into the replies that the model wrote. Raises `CallError` for an error."""
        steps = model_steps(completion)
        if len(steps) > most_steps or (steps and "calls" in steps[-1]):  # the trainer's budget of tokens ran out
            ended = await self._end()
            return {**ended, "stop": "step_limit" if len(steps) > most_steps else "token_limit"}
        places = await self._places(own_calls(steps))
        attempt = await self._end()
        if attempt["stop"] != "done":
            return attempt
        run = own_calls(attempt["steps"])
        in_order = (run[place] for place in places)
        for step in steps:
            if "calls" in step:
                step["calls"] = [next(in_order) for _ in step["calls"]]
        return {**attempt, "steps": steps, "output": final_answer(steps)}

    async def _places(self, written: list[ToolCall]) -> list[int]:
        """Where each is among the calls made. One that the trainer kept back, as for an unknown tool, is made now."""
        unclaimed: dict[tuple[str, str], deque[int]] = defaultdict(deque)
        for place, made in enumerate(self._made):
            unclaimed[made].append(place)
        places = []
        for call in written:
            made = call["name"], call["unparsed"] if "unparsed" in call else json.dumps(call["args"])
            if not unclaimed[made]:
                unclaimed[made].append(len(self._made))
                await self.call(*made)
            places.append(unclaimed[made].popleft())
        return places

    async def _end(self) -> Attempt:
        await self._say({"text": "", "stop": "done"})
        return await self._trial
