"""A model's keys, and the transport that each of its calls takes."""

import asyncio
import os
from importlib import import_module

from touchstone_lang.errors import UserError
from touchstone_lang.models.anthropic_route import anthropic_route
from touchstone_lang.models.azure_route import azure_key_variable, azure_route
from touchstone_lang.models.gemini_route import gemini_route
from touchstone_lang.models.providers import as_served, base_override, problem_with, problem_with_address, provider_of
from touchstone_lang.models.responses_route import responses_route
from touchstone_lang.models.routes import route_of
from touchstone_lang.models.secrets import Secrets
from touchstone_lang.models.wire import Json, Transport
from touchstone_lang.plan.base import Secret
from touchstone_lang.plan.model import Model

# Long, because it covers the wait in the server's own queue and a reasoning model's thinking.
TIMEOUT = 600.0
ROUTES = (route_of, responses_route, anthropic_route, gemini_route, azure_route)


class Connection:
    """Making one checks the model's settings and keys, and imports no transport."""

    def __init__(self, model: Model) -> None:
        if problem := problem_with(model):
            raise UserError(f"model `{model.name}`: {problem[0]}", problem[1])
        provider, base = provider_of(model), base_override(model)
        if provider and base and (problem := problem_with_address(base)):
            variables = " or ".join(provider.base_variables)
            raise UserError(f"model `{model.name}`: in {variables}, {problem[0]}", problem[1])
        self.secrets = Secrets(model.name)
        self._model = model
        self._key = _key_of(model, self.secrets)
        self._headers = self.secrets.read_all(model.headers)
        self._credentials = self.secrets.read_all(model.credentials)
        for name, value in (("key", self._key or ""), *self._headers.items()):
            if not (name.isascii() and value.isascii() and f"{name}{value}".isprintable()):
                raise UserError(
                    f"model `{model.name}`: its {name!r} has a line break or another character that HTTP cannot send",
                    "copy the value again, without anything around it",
                )
        served = as_served(model)
        self._routes = [route for each in ROUTES if (route := each(served, self._key, self._headers))]
        self._timeout = model.timeout or TIMEOUT
        self._direct: dict[str, Transport] = {}  # by path
        self._litellm: Transport | None = None

    @property
    def has_its_key(self) -> bool:
        """False where LiteLLM looks for one only when a call is made."""
        return bool(self._key or self._model.endpoint)

    async def transport_for(self, request: Json) -> tuple[Transport, Json]:
        """The transport for this request, and the request as that transport is to send it."""
        for route in self._routes:
            if direct := route.direct(request):
                if route.path not in self._direct:
                    _import_aiohttp()
                    from touchstone_lang.models.direct import Direct

                    self._direct[route.path] = Direct(route, self._timeout)
                return self._direct[route.path], direct
        if self._litellm is None:
            _import_aiohttp()
            # On a thread, or its seconds would count toward the latency of every call in flight.
            module = await asyncio.to_thread(import_module, "touchstone_lang.models.through_litellm")
            self.secrets.add_environment()
            self._litellm = self._litellm or module.ThroughLiteLLM(
                self._model, self._key, self._headers, self._credentials, self._timeout
            )
        return self._litellm, request

    async def close(self) -> None:
        for transport in (*self._direct.values(), self._litellm):
            if transport:
                await transport.close()


def _import_aiohttp() -> None:
    from touchstone_lang.models.certificates import loaded_on_use

    with loaded_on_use():
        import_module("aiohttp")


def _key_of(model: Model, secrets: Secrets) -> str | None:
    """An endpoint gets only the key that its `api_key` names, never a provider's."""
    if model.api_key:
        return secrets.read(model.api_key)
    provider = provider_of(model)
    if provider is None:
        return (variable := azure_key_variable(model)) and secrets.read(Secret(env=variable))
    variables = provider.key_variables
    variable = next((name for name in variables if os.environ.get(name, "").strip()), variables[0])
    key = secrets.read(Secret(env=variable))
    return None if variable == "ANTHROPIC_AUTH_TOKEN" else key  # LiteLLM sends that one in another header
