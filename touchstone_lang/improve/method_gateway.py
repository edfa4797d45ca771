"""All that a method can reach from its sandbox: the models that it was granted, and practice scores."""

import asyncio
from functools import partial
from typing import Any, NamedTuple

import orjson
from aiohttp import web

from touchstone_lang.harnesses.gateway import Gateway
from touchstone_lang.models.clients import Clients
from touchstone_lang.models.exchange import BudgetSpent, CallError
from touchstone_lang.plan.conversation import Limits
from touchstone_lang.plan.experiment import Method
from touchstone_lang.results.run import Calls

_PAYMENT_REQUIRED = 402  # which no SDK tries again


class Scoring(NamedTuple):
    body: str | bytes
    answer: "asyncio.Future[web.Response]"


class MethodFunds(NamedTuple):
    """What a method has left to spend on its models, as one call of it begins."""

    calls: int
    own_dollars: float | None
    shared_dollars: float | None  # what is left of the whole experiment's budget

    @property
    def dollars(self) -> float | None:
        return min((each for each in (self.own_dollars, self.shared_dollars) if each is not None), default=None)


class MethodGateway(Gateway):
    """`trouble` gets only what must stop the experiment. A method is told of anything else, and may carry on."""

    def __init__(self, method: Method, funds: MethodFunds) -> None:
        super().__init__(None, Limits())
        self.calls = Calls()
        self.clients = Clients(self.calls, funds.dollars)
        self.scorings: asyncio.Queue[Scoring] = asyncio.Queue()
        self.asked = 0
        self.exhausted = ""  # the limit that it has run into
        self.failure = ""  # why a model last failed to answer
        self._method, self._funds = method, funds

    async def _respond(self, path: str, key: str, content: str | bytes) -> web.Response:
        if path == "/v1/score":
            self.scorings.put_nowait(scoring := Scoring(content, asyncio.get_running_loop().create_future()))
            return await scoring.answer
        if path != "/v1/chat/completions":
            return refusal(404, "the gateway serves POST /v1/chat/completions and POST /v1/score")
        granted = {model.name: model for model in self._method.models}
        wanted = _model_named(content) or next(iter(granted), "")
        if wanted not in granted:
            return refusal(403, f"this method may not ask `{wanted}`; its `models` are [{', '.join(granted)}]")
        if self.asked >= self._funds.calls:
            return self.spent("max_calls")
        self.asked += 1
        one_call = Gateway(partial(self.clients.ask, granted[wanted]), Limits())
        one_call.key = self.key
        response = await one_call._respond(path, key, content)
        return self._failed(one_call.trouble.result()) if one_call.trouble.done() else response

    def _failed(self, error: Exception) -> web.Response:
        if isinstance(error, CallError):
            self.failure = str(error)
            return refusal(400, f"the model did not answer: {error}")
        if isinstance(error, BudgetSpent):
            self.asked -= 1
            if self._funds.dollars == self._funds.own_dollars:
                return self.spent("budget")
        self._end(error)
        return refusal(400, "the experiment has stopped")

    def spent(self, limit: str) -> web.Response:
        self.exhausted = limit
        return refusal(_PAYMENT_REQUIRED, f"this method has reached its `{limit}`")


def _model_named(content: str | bytes) -> str:
    try:
        return str(orjson.loads(content)["model"] or "")
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return ""


def answer(document: dict[str, Any]) -> web.Response:
    return web.json_response(document)


def refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": message, "type": "invalid_request_error"}}, status=status)
