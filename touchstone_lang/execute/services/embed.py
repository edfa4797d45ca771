"""Embeddings, for `embedding_similarity`."""

from contextlib import AsyncExitStack
from typing import Any

from touchstone_lang.execute.jobs import Job, key_of, model_key
from touchstone_lang.execute.services import BaseService, Serve
from touchstone_lang.grading.faults import GradingError
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.models.exchange import CallError
from touchstone_lang.plan.judge import embedders_in
from touchstone_lang.plan.model import Model


class Service(BaseService):
    def prepare(self) -> None:
        for grading in self.workshop.plan.gradings.values():
            for model in embedders_in(grading.tree):
                self.workshop.clients.prepare(model)

    def bind(self, job: Job, attempt: Attempt, stack: AsyncExitStack) -> Serve:
        return self._embed

    async def _embed(self, settings: dict[str, Any], texts: list[str]) -> list[list[float]]:
        model = Model.model_validate(settings)
        try:
            return [await self._vector(model, text) for text in texts]
        except CallError as error:
            raise GradingError(f"no embedding: {error}") from None

    async def _vector(self, model: Model, text: str) -> list[float]:
        """Each text is kept by itself, so a reference is paid for once however many answers meet it."""

        async def embed() -> list[float]:
            return (await self.workshop.clients.embed(model, [text]))[0]

        return await self.workshop.remember(key_of("embedding", model_key(model), text), embed)
