"""The time that a call through LiteLLM spends with the server, apart from the time that LiteLLM spends on it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from time import monotonic
from typing import Any

import httpx
from litellm.llms.custom_httpx.aiohttp_transport import LiteLLMAiohttpTransport
from wrapt import wrap_function_wrapper

from touchstone_lang.models.failures import check_size

_RUNNING: ContextVar["Stopwatch | None"] = ContextVar("stopwatch", default=None)


class Stopwatch:
    """For one call. Calls that share a `turnstile` do LiteLLM's work one at a time.

    Its work on 64 calls in one turn of the event loop would leave replies unread for a fifth of a second.
    """

    def __init__(self, turnstile: asyncio.Lock) -> None:
        self._turnstile = turnstile
        self._with_server = 0.0

    async def time[Answer](self, call: Callable[[], Awaitable[Answer]]) -> tuple[Answer, float]:
        await self._take_turn()
        started, token = monotonic(), _RUNNING.set(self)
        try:
            # A few providers have a client of their own, so only the whole of their call can be timed.
            return await call(), self._with_server or monotonic() - started
        finally:
            _RUNNING.reset(token)

    async def exchange(self, sending: Awaitable[httpx.Response]) -> httpx.Response:
        started = monotonic()
        response = await sending
        assert isinstance(response.stream, httpx.AsyncByteStream)
        body = bytearray()
        try:
            # To its end, since some servers send their headers long before the answer.
            async for chunk in response.stream:
                body += chunk
                check_size(body)
        finally:
            await response.stream.aclose()
        self._with_server += monotonic() - started
        response.stream = httpx.ByteStream(bytes(body))
        await self._take_turn()
        return response

    async def _take_turn(self) -> None:
        async with self._turnstile:
            await asyncio.sleep(0.001)  # in which the loop reads the replies that have come


def _timed(send: Callable[..., Any], transport: object, arguments: Any, options: Any) -> Any:
    sending, stopwatch = send(*arguments, **options), _RUNNING.get()
    is_a_call = stopwatch and (arguments[0] if arguments else options["request"]).method == "POST"
    return stopwatch.exchange(sending) if stopwatch and is_a_call else sending


wrap_function_wrapper(LiteLLMAiohttpTransport, "handle_async_request", _timed)
