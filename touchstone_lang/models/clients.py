"""All the models of one run, sharing its budget and its count of calls."""

from typing import Self

from touchstone_lang.errors import UserError
from touchstone_lang.models.budget import Budget
from touchstone_lang.models.call_cap import CallCap, is_local
from touchstone_lang.models.client import Client
from touchstone_lang.models.exchange import Reply, Request
from touchstone_lang.models.prices import price_of
from touchstone_lang.models.retries import Halt
from touchstone_lang.models.throttle import Throttle
from touchstone_lang.plan.model import Model
from touchstone_lang.results.run import Calls

_PROVIDER_WIDTH = 64
_ENDPOINT_WIDTH = 32
# These servers answer one call or a few at a time, and the rest would time out in their queue.
_NARROW_WIDTH = 4
_NARROW_PROVIDERS = ("ollama/", "ollama_chat/", "lm_studio/", "llamafile/")
_NARROW_PORTS = (":11434/", ":1234/")


class Clients:
    """`async with Clients(calls) as clients`. No transport is imported until a call needs it."""

    def __init__(self, calls: Calls, budget: float | None = None, max_calls: int | None = None) -> None:
        """Under a budget, a hosted model of unknown price gets `max_calls`, or none with $0; without, it is refused."""
        self._calls = calls
        self.budget = None if budget is None else Budget(budget, calls.spent)
        self._cap = None if budget is None or max_calls is None else CallCap(max_calls if budget else 0)
        self._halt = Halt()
        self._by_name: dict[str, list[tuple[Model, Client]]] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        for variants in self._by_name.values():
            for _, client in variants:
                await client.close()

    def width(self, model: Model) -> int:
        """The most calls to this model that are ever in flight."""
        if model.concurrency:
            return model.concurrency
        if model.endpoint:
            return _NARROW_WIDTH if any(port in f"{model.endpoint}/" for port in _NARROW_PORTS) else _ENDPOINT_WIDTH
        return _NARROW_WIDTH if (model.id or "").startswith(_NARROW_PROVIDERS) else _PROVIDER_WIDTH

    def prepare(self, model: Model) -> None:
        """Raise UserError now for whatever would stop this model's first call."""
        if model.id is not None:  # recorded answers need no calls
            self._client(model)

    async def ask(self, model: Model, request: Request) -> Reply:
        """Raises CallError, Fatal or BudgetSpent."""
        return await self._client(model).ask(request)

    async def embed(self, model: Model, texts: list[str]) -> list[list[float]]:
        return await self._client(model).embed(texts)

    def _client(self, model: Model) -> Client:
        variants = self._by_name.setdefault(model.name, [])
        for known, client in variants:
            if known is model:
                return client
        for known, client in variants:
            if known == model:
                return client
        is_unpriced = self.budget is not None and price_of(model) is None
        if is_unpriced and self._cap is None:
            raise UserError(
                f"a budget cannot be kept, because the price of model `{model.name}` is unknown",
                "give its `model` block one, per million tokens: `price = { input: $0.10, output: $0.40 }` "
                "($0 if it is free); or, where the command takes it, give --max-calls",
            )
        # Variations of one model differ in their settings, but share its server and so its limit.
        throttle = variants[0][1].throttle if variants else Throttle(self.width(model))
        cap = self._cap if is_unpriced and not is_local(model) else None
        client = Client(model, throttle, self._calls, None if is_unpriced else self.budget, self._halt, cap)
        variants.append((model, client))
        return client
