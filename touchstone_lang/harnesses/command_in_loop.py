"""Puts a harness in the model's place in our tool loop, so that a case's tools, state and responder serve it too.

To the loop, each tool call of the harness is a reply that calls that tool, and its answer is a reply with none.

A harness that has code of its own for a tool calls it at `runs/NAME` in place of `tools/NAME`. Before its result the
tool may then hand back any number of steps, such as "run your code", and the harness replies to each at `runs/`.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import count
from queue import SimpleQueue
from typing import Any

from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harnesses import CannotAnswer
from touchstone_lang.harnesses.backends import CALLER, Caller
from touchstone_lang.models.exchange import Reply, Request
from touchstone_lang.plan.case import Message

Answer = Callable[[Sequence[Message], Sequence[Any]], Awaitable[Attempt]]
_Json = dict[str, Any]


class HarnessAsModel:
    def __init__(self, answer: Answer, measured: Callable[[Attempt], Attempt]) -> None:
        self._answer, self._measured = answer, measured
        self._calls: asyncio.Queue[tuple[str, str, asyncio.Future[_Json]] | None] = asyncio.Queue()
        self._replies: SimpleQueue[_Json | None] = SimpleQueue()
        self._numbers = count(1)
        self._running: asyncio.Future[Attempt] | None = None
        self._waiting: asyncio.Future[_Json] | None = None

    async def call_tool(self, route: str, body: str) -> _Json:
        """The tool's `result`, or its next `step`."""
        response: asyncio.Future[_Json] = asyncio.get_running_loop().create_future()
        if route == "runs/":
            self._waiting = response
            self._replies.put(json.loads(body))
        else:
            self._calls.put_nowait((route, body, response))
        return await response

    def _respond(self, response: _Json) -> None:
        if self._waiting is not None and not self._waiting.done():
            self._waiting.set_result(response)

    def _step(self, loop: asyncio.AbstractEventLoop, step: _Json) -> _Json:
        """Runs in the tool's thread."""
        loop.call_soon_threadsafe(self._respond, {"step": step})
        if (reply := self._replies.get()) is None:
            raise CannotAnswer("the agent stopped while it was running this tool")
        return reply

    def _stopped(self, _: object) -> None:
        self._calls.put_nowait(None)
        self._replies.put(None)

    async def ask(self, request: Request) -> Reply:
        self._respond({"result": request.messages[-1].get("content")})
        if self._running is None:
            self._replies = SimpleQueue()
            self._running = asyncio.ensure_future(self._answer(request.messages, request.tools or ()))
            self._running.add_done_callback(self._stopped)
        if call := await self._calls.get():
            route, arguments, self._waiting = call
            way, _, name = route.partition("/")
            CALLER.set(Caller(name, partial(self._step, asyncio.get_running_loop())) if way == "runs" else None)
            made = {"id": f"call_{next(self._numbers)}", "name": name, "arguments": arguments}
            # The answer carries the figures of the whole process.
            free = {"cost": 0.0, "latency": 0.0, "input_tokens": 0, "output_tokens": 0}
            return {"text": "", "stop": "done", "calls": [made], **free}  # type: ignore[typeddict-item]
        running, self._running, self._waiting = self._running, None, None
        attempt: Any = running.result()
        figures = {key: attempt[key] for key in ("cost", "latency", "input_tokens", "output_tokens") if key in attempt}
        return {"text": attempt["output"], "stop": attempt["stop"], **figures}  # type: ignore[typeddict-item]

    async def end(self, attempt: Attempt | None) -> None:
        """Stops a harness that a limit cut short, and adds what it had spent to `attempt`."""
        CALLER.set(None)  # the task goes on to other trials
        if self._running is not None:
            self._running.cancel()
            await asyncio.gather(self._running, return_exceptions=True)
            spent: Any = self._measured({"output": "", "stop": "done"})
            whole: Any = attempt or {}
            for figure in ("cost", "input_tokens", "output_tokens"):
                if figure in spent and figure in whole:
                    whole[figure] += spent[figure]
                else:
                    whole.pop(figure, None)
