"""Puts a harness in the model's place in our tool loop, so that a case's tools, state and responder serve it too.

To the loop, each tool call of the harness is a reply that calls that tool, and its answer is a reply with none.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import count
from typing import Any

from touchstone_lang.grading.trace import Attempt
from touchstone_lang.models.exchange import Reply, Request
from touchstone_lang.plan.case import Message

Answer = Callable[[Sequence[Message], Sequence[Any]], Awaitable[Attempt]]


class HarnessAsModel:
    def __init__(self, answer: Answer, measured: Callable[[Attempt], Attempt]) -> None:
        self._answer, self._measured = answer, measured
        self._calls: asyncio.Queue[tuple[str, str, asyncio.Future[str]] | None] = asyncio.Queue()
        self._numbers = count(1)
        self._running: asyncio.Future[Attempt] | None = None
        self._waiting: asyncio.Future[str] | None = None

    async def call_tool(self, name: str, arguments: str) -> str:
        result: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._calls.put_nowait((name, arguments, result))
        return await result

    async def ask(self, request: Request) -> Reply:
        if self._waiting is not None and not self._waiting.done():
            self._waiting.set_result(request.messages[-1]["content"])
        if self._running is None:
            self._running = asyncio.ensure_future(self._answer(request.messages, request.tools or ()))
            self._running.add_done_callback(lambda _: self._calls.put_nowait(None))
        if call := await self._calls.get():
            name, arguments, self._waiting = call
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
