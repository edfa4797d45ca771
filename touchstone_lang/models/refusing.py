"""Clients for work that may use what is stored, and pay for nothing."""

from typing import NoReturn

from touchstone_lang.models.clients import Clients
from touchstone_lang.models.exchange import NOT_STORED, CallError
from touchstone_lang.plan.model import Model
from touchstone_lang.results.run import Calls


class Refusing(Clients):
    """Notes the calls that would be made. Equal ones count once, as they are made once."""

    def __init__(self, calls: Calls | None = None) -> None:
        super().__init__(calls or Calls())
        self.refused: set[int] = set()

    def prepare(self, model: Model) -> None:
        """No key is needed."""

    async def ask(self, model: Model, request: object) -> NoReturn:
        self.refused.add(hash(repr((model, request))))
        raise CallError(NOT_STORED)

    async def embed(self, model: Model, texts: list[str]) -> NoReturn:
        await self.ask(model, texts)
