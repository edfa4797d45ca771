"""Where a model's calls go when they can go direct, and what each one carries."""

from typing import NamedTuple

from touchstone_lang.models.secrets import Secrets
from touchstone_lang.models.wire import Json, Transport, parameters_of
from touchstone_lang.plan.model import Model


class Route(NamedTuple):
    base: str
    headers: dict[str, str]
    body: Json  # all but the conversation
    embedding_body: Json


def endpoint_route(model: Model, secrets: Secrets) -> Route:
    headers = {"Authorization": f"Bearer {secrets.read(model.api_key)}"} if model.api_key else {}
    headers |= secrets.read_all(model.headers)
    body = {"model": model.id, **parameters_of(model), **model.options}
    return Route((model.endpoint or "").rstrip("/"), headers, body, {"model": model.id, **model.options})


class Connection:
    def __init__(self, model: Model) -> None:
        self.secrets = Secrets(model.name)
        self._route = endpoint_route(model, self.secrets)
        self._timeout = model.timeout or 600
        self._direct: Transport | None = None

    def transport_for(self, body: Json) -> Transport:
        if self._direct is None:
            from touchstone_lang.models.direct import Direct

            self._direct = Direct(self._route, self._timeout)
        return self._direct

    async def close(self) -> None:
        if self._direct:
            await self._direct.close()
