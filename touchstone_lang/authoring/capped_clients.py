"""Clients that keep to a budget where they can, and count calls where they cannot."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from touchstone_lang.models.clients import Clients
from touchstone_lang.models.exchange import BudgetSpent, Reply, Request
from touchstone_lang.models.prices import price_of
from touchstone_lang.models.providers import split_id
from touchstone_lang.plan.model import Model
from touchstone_lang.report.wording import counted
from touchstone_lang.results.run import Calls

_LOCAL_PROVIDERS = ("ollama", "ollama_chat", "lm_studio", "llamafile")


class CallsSpent(BudgetSpent):
    def __init__(self, model: Model, most: int) -> None:
        self.note = (
            f"the price of `{model.name}` is unknown, so only {counted(most, 'call')} may be made at a time; "
            "give it a `price` ($0 if it is free), or raise --max-calls"
        )
        super().__init__(self.note)


def is_local(model: Model) -> bool:
    if model.endpoint is None:
        return split_id(model)[0] in _LOCAL_PROVIDERS
    host = urlsplit(model.endpoint).hostname or ""
    try:
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return host == "localhost"


class CappedClients(Clients):
    def __init__(self, calls: Calls, budget: float, most_calls: int) -> None:
        super().__init__(calls)
        self._priced = Clients(calls, budget)
        self._most_calls = most_calls
        self._asked = 0
        self._has_price: dict[tuple[str, str | None], bool] = {}

    async def __aexit__(self, *exception: object) -> None:
        await self._priced.__aexit__()
        await super().__aexit__()

    def prepare(self, model: Model) -> None:
        if self._is_priced(model):
            self._priced.prepare(model)
        else:
            super().prepare(model)

    async def ask(self, model: Model, request: Request) -> Reply:
        if self._is_priced(model):
            return await self._priced.ask(model, request)
        self._admit(model)
        return await super().ask(model, request)

    async def embed(self, model: Model, texts: list[str]) -> list[list[float]]:
        if self._is_priced(model):
            return await self._priced.embed(model, texts)
        self._admit(model)
        return await super().embed(model, texts)

    def _is_priced(self, model: Model) -> bool:
        if model.price is not None or model.endpoint is not None:
            return model.price is not None
        if (key := (model.name, model.id)) not in self._has_price:
            self._has_price[key] = price_of(model) is not None
        return self._has_price[key]

    def _admit(self, model: Model) -> None:
        if not is_local(model):
            if self._asked >= self._most_calls:
                raise CallsSpent(model, self._most_calls)
            self._asked += 1
