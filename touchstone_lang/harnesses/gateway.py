"""A model server that a harness reaches from its environment with no network and no real key.

Its calls go through the run's own client, so they keep to the budget and the rate limit, and leave a trace.
"""

import asyncio
import json
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from importlib.resources import files
from secrets import compare_digest, token_hex
from typing import Any

from aiohttp import web

from touchstone_lang.grading.chat import to_steps
from touchstone_lang.grading.trace import Attempt, Step, Stop, ToolKind
from touchstone_lang.harnesses.equipment import SKILL_TOOL
from touchstone_lang.harnesses.gateway_formats import FORMATS, message_of, stream_text
from touchstone_lang.harnesses.gateway_skills import SkilledAsk
from touchstone_lang.harnesses.loop import Ask
from touchstone_lang.models.exchange import CallError, Reply, Request
from touchstone_lang.plan.case import Message
from touchstone_lang.plan.conversation import Limits
from touchstone_lang.sandbox.box import Box, SandboxBox

CallTool = Callable[[str, str], Awaitable[dict[str, Any]]]  # from a route and a body to the response

_SPOOL = "/tmp/touchstone/gateway"
_MAX_REQUEST = 64 << 20
_MAX_CALLS = 1000  # for one trial, so that a loop which never ends cannot spend for an hour
_SERVED = f"the gateway serves {', '.join(FORMATS)}; for another API give the harness `direct = true`"


class LimitReached(Exception):
    def __init__(self, stop: Stop) -> None:
        self.stop: Stop = stop


class Gateway:
    """One trial's. `trouble` gets what must end the trial, whatever the harness makes of the failed call."""

    def __init__(self, ask: Ask | None, limits: Limits, skills: Mapping[str, bytes] | None = None) -> None:
        self.key = f"touchstone-{token_hex(16)}"
        self.url = ""
        self.call_tool: CallTool | None = None
        self.trouble: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        self._limits = limits
        self._ask: Ask | None = partial(self._within_limits, ask) if ask else None
        if self._ask and skills:
            self._ask = SkilledAsk(self._ask, skills)
        self._asked, self._spent = 0, 0.0
        self._exchanges: list[tuple[Request, Reply]] = []

    @asynccontextmanager
    async def serving(self, box: Box) -> AsyncIterator[None]:
        """On the box's own loopback, at `url`."""
        async with self._on_socket(box.session.listen()) if isinstance(box, SandboxBox) else self._relayed(box):
            yield

    @asynccontextmanager
    async def _on_socket(self, door: socket.socket) -> AsyncIterator[None]:
        async def handle(request: web.BaseRequest) -> web.Response:
            body = await request.clone(client_max_size=_MAX_REQUEST).read()
            key = request.headers.get("Authorization") or request.headers.get("X-Api-Key", "")
            return await self._respond(request.path, key, body)

        handlers = web.Server(handle, access_log=None, handler_cancellation=True)
        with door:
            self.url = f"http://127.0.0.1:{door.getsockname()[1]}/v1"
            server = await asyncio.get_running_loop().create_server(handlers, sock=door.dup())
        try:
            yield
        finally:
            server.close()
            await handlers.shutdown(0.001)

    @asynccontextmanager
    async def _relayed(self, box: Box) -> AsyncIterator[None]:
        await box.write(f"{_SPOOL}/relay.py", files(__package__).joinpath("gateway_relay.py").read_bytes())
        started = await box.run(f"python3 {_SPOOL}/relay.py serve", timeout=60)
        if not started.ok:
            raise CallError(f"the gateway needs Python 3.9 or later in the image: {started.stderr.strip()[-300:]}")
        self.url = f"http://127.0.0.1:{started.stdout.strip()}/v1"

        async def pass_on(name: str) -> None:
            response = await self._respond(*json.loads(await box.read(f"{name}.taken", _MAX_REQUEST)))
            written = json.dumps([response.status, response.content_type, response.text])
            await box.run(f"cat > {name}.taken && mv {name}.taken {name}.response", stdin=written)

        async def relay() -> None:
            try:
                async with asyncio.TaskGroup() as group:
                    while (taken := await box.run(f"python3 {_SPOOL}/relay.py take")).ok:
                        for name in filter(str.isalnum, taken.stdout.split()):
                            group.create_task(pass_on(f"{_SPOOL}/{name}"))
                self._end(CallError(f"the gateway's relay stopped: {taken.stderr.strip()[-300:]}"))
            except ExceptionGroup as errors:
                self._end(CallError(f"the gateway's relay failed: {errors.exceptions[0]}"))

        relaying = asyncio.create_task(relay())
        try:
            yield
        finally:
            relaying.cancel()
            await asyncio.gather(relaying, return_exceptions=True)

    def complete(self, attempt: Attempt, kinds: Mapping[str, ToolKind]) -> Attempt:
        """Adds what the calls since the last time show. Its figures are measured, so they replace the harness's."""
        exchanges, self._exchanges = self._exchanges, []
        replies: list[Any] = [reply for _, reply in exchanges]
        for figure in ("cost", "input_tokens", "output_tokens") if replies else ():
            if all(figure in reply for reply in replies):
                attempt[figure] = round(sum(reply[figure] for reply in replies), 12)
        if exchanges and "steps" not in attempt:
            attempt["opening"], attempt["steps"] = _trace(exchanges, {SKILL_TOOL: "read", **kinds})
            if tools := exchanges[-1][0].tools:
                attempt["tools"] = tools
        return attempt

    async def _respond(self, path: str, key: str, content: str | bytes) -> web.Response:
        if not compare_digest(key.removeprefix("Bearer ").encode(errors="replace"), self.key.encode()):
            return _refusal(401, "send the key in OPENAI_API_KEY")
        try:
            body = json.loads(content)
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            return _refusal(400, "the body is not a JSON object")
        if path.startswith(("/v1/tools/", "/v1/runs/")) and self.call_tool:
            return web.json_response(await self.call_tool(path.removeprefix("/v1/"), json.dumps(body)))
        try:
            if self._ask is None or path not in FORMATS:
                raise ValueError(_SERVED if self._ask else "this candidate has no model")
            spoken = FORMATS[path]
            request = spoken.request(body)
        except (ValueError, TypeError) as error:
            self._end(CallError(f"the harness's call to {path[:100]} was refused: {error}"))
            return _refusal(400, str(error))
        try:
            whole = spoken.response(await self._ask(request), str(body.get("model", "")))
        except Exception as error:
            self._end(error)
            return _refusal(400, "the trial has ended")
        if body.get("stream"):
            return web.Response(text=stream_text(spoken.events(whole)), content_type="text/event-stream")
        return web.json_response(whole)

    def _end(self, error: Exception) -> None:
        if not self.trouble.done():
            self.trouble.set_result(error)

    async def _within_limits(self, ask: Ask, request: Request) -> Reply:
        self._asked += 1
        if self._asked > (self._limits.steps or _MAX_CALLS):
            raise LimitReached("step_limit")
        reply = await ask(request)
        self._exchanges.append((request, reply))
        self._spent += reply.get("cost", 0.0)
        if self._limits.cost is not None and "cost" not in reply:
            raise CallError("`max_cost` cannot be kept, because the cost is unknown; give the model a `price`")
        if self._limits.cost is not None and round(self._spent, 12) > self._limits.cost:
            raise LimitReached("cost_limit")
        return reply


def _trace(exchanges: list[tuple[Request, Reply]], kinds: Mapping[str, ToolKind]) -> tuple[list[Message], list[Step]]:
    """A call that extends an earlier one continues its conversation. The one that ends last is the main one."""
    threads: list[tuple[int, list[Message], Reply]] = []
    for request, reply in exchanges:
        sent = request.messages
        extended = (each for each in threads[::-1] if len(sent) > len(each[1]) and sent[: len(each[1])] == each[1])
        earlier = next(extended, None)
        threads = [
            *(each for each in threads if each is not earlier),
            (earlier[0] if earlier else len(sent), sent, reply),
        ]
    steps: list[Step] = []
    for number, (start, sent, reply) in enumerate(threads, 1):
        own = to_steps([*sent[start:], message_of(reply)], kinds)
        steps += own if number == len(threads) else [{**step, "subagent": f"side {number}"} for step in own]
    return threads[-1][1][: threads[-1][0]], steps


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": message, "type": "invalid_request_error"}}, status=status)
