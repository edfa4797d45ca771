"""One model's calls: retries, limits and cost, whichever transport carries them."""

import asyncio
from collections.abc import Awaitable, Callable
from random import uniform
from time import monotonic
from typing import Any

from touchstone_lang.models.budget import Budget, Estimate
from touchstone_lang.models.exchange import CallError, Fatal, Reply, Request
from touchstone_lang.models.failures import Cause, Failure
from touchstone_lang.models.prices import cost_of, price_of
from touchstone_lang.models.routes import Connection
from touchstone_lang.models.throttle import Throttle
from touchstone_lang.models.wire import Json, Usage, reply_of, usage_of, vectors_of
from touchstone_lang.plan.model import Model
from touchstone_lang.results.run import Calls

RETRIES = 8
FIRST_WAIT = 0.25
_LONGEST_BACK_OFF = 30.0
_LONGEST_RETRY_AFTER = 600.0
_RETRIES_WHILE_OTHERS_SUCCEED = 50
_FAILED_CALLS_IN_AN_OUTAGE = 8
_SECONDS_PRESUMED_DOWN = 5.0
_LONGEST_DETAIL = 500
_EMBEDDING_BATCH = 64

_PASSING = (Cause.THROTTLED, Cause.OUTAGE, Cause.TIMEOUT, Cause.UNREACHABLE)
_FATAL = {
    Cause.BAD_KEY: ("was refused access", "check its key, and that the key may use this model"),
    Cause.NO_QUOTA: ("has no quota or credit left", "add credit with the provider; running again continues from here"),
    Cause.NOT_FOUND: ("was not found", "check its `id`, and its `endpoint` if it has one (most end in /v1)"),
    Cause.UNSUPPORTED: ("does not take one of its settings", "remove or change that setting"),
}


class Halt:
    """Shared by a run's clients, so that after one Fatal none of them sends another request."""

    def __init__(self) -> None:
        self.reason: tuple[str, str] | None = None
        self._stopped = asyncio.Event()

    def set(self, message: str, hint: str) -> Fatal:
        self.reason = self.reason or (message, hint)
        self._stopped.set()
        return Fatal(message, hint)

    async def sleep(self, seconds: float) -> None:
        try:
            await asyncio.wait_for(self._stopped.wait(), seconds)
        except TimeoutError:
            return


class Client:
    def __init__(self, model: Model, throttle: Throttle, calls: Calls, budget: Budget | None, halt: Halt) -> None:
        self._model = model
        self._connection = Connection(model)
        self.throttle = throttle
        self._calls = calls
        self._budget = budget
        self._halt = halt
        price = price_of(model) if budget else None
        self._estimate = Estimate(price, model.max_tokens) if price else None
        self._refused_formats: set[str] = set()
        self._answers = 0
        self._failed_in_a_row = 0
        self._down_until = 0.0
        self._down_message = ""

    async def ask(self, request: Request) -> Reply:
        body: Json = {"messages": request.messages}
        if request.tools:
            body["tools"] = request.tools
        wish = None if self._model.response_format else request.response_format
        try:
            reply: Reply
            reply, usage, cost, latency = await self._call(self._chat, body, wish)
        except _Blocked:
            self._count(None)
            return {"text": "", "stop": "blocked"}
        reply = self._connection.secrets.scrub(reply)
        reply["latency"] = latency
        if cost is not None:
            reply["cost"] = cost
        if usage.input is not None:
            reply["input_tokens"] = usage.input
        if usage.output is not None:
            reply["output_tokens"] = usage.output
        return reply

    async def embed(self, texts: list[str]) -> list[list[float]]:
        vectors: list[list[float]] = []
        for start in range(0, len(texts), _EMBEDDING_BATCH):
            try:
                vectors += (await self._call(self._embed, {"input": texts[start : start + _EMBEDDING_BATCH]}, None))[0]
            except _Blocked:
                raise CallError(f"model `{self._model.name}`: the provider blocked the content") from None
        return vectors

    async def close(self) -> None:
        await self._connection.close()

    async def _chat(self, body: Json) -> tuple[Reply, Usage, float]:
        transport = self._connection.transport_for(body)
        started = monotonic()
        completion = await transport.chat(body)
        latency = monotonic() - started
        try:
            return reply_of(completion), usage_of(completion), latency
        except (AttributeError, LookupError, TypeError):
            raise Failure(Cause.OUTAGE, f"the reply is not a chat completion: {completion}") from None

    async def _embed(self, body: Json) -> tuple[list[list[float]], Usage, float]:
        answer = await self._connection.transport_for(body).embed(body["input"])
        try:
            return vectors_of(answer, len(body["input"])), usage_of(answer)._replace(output=0), 0.0
        except (AttributeError, LookupError, TypeError, ValueError):
            raise Failure(Cause.OUTAGE, f"the reply is not a list of embeddings: {answer}") from None

    async def _call(
        self, send: Callable[[Json], Awaitable[tuple[Any, Usage, float]]], body: Json, wish: Json | None
    ) -> tuple[Any, Usage, float | None, float]:
        tries = _Tries(self._answers)
        if wish and wish.get("type") in self._refused_formats:
            wish = None
        dropped = None
        while True:
            if not self.throttle.try_enter():
                await self.throttle.enter()
            answer = cost = held = None
            try:
                if self._budget and self._estimate:
                    held = await self._budget.hold(self._estimate, body)
                if self._halt.reason:
                    raise Fatal(*self._halt.reason)
                if self._down_until and monotonic() < self._down_until:
                    raise CallError(self._down_message)
                answer, usage, latency = await send({**body, "response_format": wish} if wish else body)
                cost = cost_of(self._model, usage)
            except Failure as caught:
                failure = caught
            else:
                # Only a call that succeeds without the format shows that the format was what the server rejected.
                if dropped:
                    self._refused_formats.add(dropped)
                self._answers += 1
                self._failed_in_a_row = 0
                self.throttle.widen()
                self._count(cost)
                return answer, usage, cost, latency
            finally:
                if held is not None and self._budget and self._estimate:
                    self._budget.settle(held, self._estimate.finish(body, answer, cost))
                self.throttle.leave()
            if wish and _may_be_the_format(failure):
                dropped, wish = wish.get("type"), None
            else:
                await self._halt.sleep(self._wait_after(failure, tries))

    def _wait_after(self, failure: Failure, tries: "_Tries") -> float:
        """How long to wait before the next try; raises if there is to be none."""
        cause, name = failure.cause, self._model.name
        if cause is Cause.BLOCKED:
            raise _Blocked
        detail = " ".join(self._connection.secrets.scrub_message(failure.detail).split())[:_LONGEST_DETAIL]
        if cause in _FATAL:
            problem, hint = _FATAL[cause]
            raise self._halt.set(f"model `{name}` {problem}: {detail}", hint)
        if cause not in _PASSING:
            raise CallError(f"model `{name}`: {detail}")
        if failure.wait and failure.wait > _LONGEST_RETRY_AFTER:
            message = f"model `{name}` takes no calls for the next {failure.wait / 60:.0f} minutes: {detail}"
            raise self._halt.set(message, "run again then; the run continues from here")
        tries.made += 1
        if cause is Cause.THROTTLED:
            self.throttle.narrow()
        # Losing a race for the provider's capacity says nothing about this call.
        outraced = cause is Cause.THROTTLED and self._answers > tries.answers and self._model.retries is None
        tries.answers = self._answers
        if not outraced or tries.made > _RETRIES_WHILE_OTHERS_SUCCEED:
            tries.counted += 1
        if tries.counted > self._retries(cause):
            message = f"model `{name}`: {detail}" + (f" (tried {tries.made} times)" if tries.made > 1 else "")
            self._failed_in_a_row += 1
            if cause is Cause.UNREACHABLE:
                self._down_until, self._down_message = monotonic() + _SECONDS_PRESUMED_DOWN, message
            raise CallError(message)
        if failure.wait:
            return failure.wait + uniform(0, min(failure.wait / 10, 1))
        doublings = min(tries.made - 1, max(tries.counted, 3), 16)
        return min(FIRST_WAIT * 2.0**doublings, _LONGEST_BACK_OFF) * uniform(0.5, 1)

    def _retries(self, cause: Cause) -> int:
        if self._failed_in_a_row >= _FAILED_CALLS_IN_AN_OUTAGE and cause is not Cause.THROTTLED:
            return 0
        if self._model.retries is not None:
            return self._model.retries
        # A server that never answered is unlikely to be restarting, and a call that timed out may have been billed.
        return 2 if cause is Cause.TIMEOUT or (cause is Cause.UNREACHABLE and not self._answers) else RETRIES

    def _count(self, cost: float | None) -> None:
        self._calls.made += 1
        if cost is None:
            self._calls.unpriced += 1
        else:
            self._calls.spent += cost


class _Tries:
    __slots__ = ("answers", "counted", "made")

    def __init__(self, answers: int) -> None:
        self.made = 0
        self.counted = 0  # toward the limit on retries
        self.answers = answers  # how many calls the model had answered at the last try


class _Blocked(Exception):
    pass


def _may_be_the_format(failure: Failure) -> bool:
    if failure.cause is Cause.OUTAGE:  # llama.cpp's servers answer 500 to a format that they do not know
        return any(word in failure.detail for word in ("response_format", "json_schema", "grammar"))
    return failure.cause in (Cause.REJECTED, Cause.UNSUPPORTED)
