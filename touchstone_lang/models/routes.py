"""Which calls can go direct, and what they carry.

A named provider's call goes direct only where that sends exactly what LiteLLM would, which the tests hold it to.
"""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from touchstone_lang.models.catalog import Entry, entry_of
from touchstone_lang.models.providers import base_override, provider_of, split_id
from touchstone_lang.models.wire import Json, parameters_of
from touchstone_lang.plan.model import Model

# Settings that LiteLLM passes on untouched: for all of these providers, and for each.
_ALWAYS_PLAIN = {"temperature", "max_tokens", "top_p", "response_format"}
_PLAIN = {
    "cerebras": {"seed", "stop"},
    "deepseek": {"stop", "logprobs", "top_logprobs"},
    "fireworks_ai": {"seed", "stop", "logprobs", "top_logprobs"},
    "groq": {"seed", "stop"},
    "mistral": {"stop"},
    "openai": {"seed", "stop", "logprobs", "top_logprobs", "max_completion_tokens", "service_tier"},
    "openrouter": {"seed", "stop", "logprobs", "top_logprobs", "provider", "reasoning"},
    "together_ai": {"seed", "stop", "logprobs", "top_logprobs"},
    "xai": {"seed", "logprobs", "top_logprobs"},
}
_NO_STRICT_TOOLS = ("fireworks_ai", "mistral", "xai")
_MESSAGE_FIELDS = frozenset(("role", "content", "tool_calls", "tool_call_id"))
_THINKING_FIELDS = {"openrouter": ("reasoning", "reasoning_details"), "deepseek": ("reasoning_content",)}


class Dialect(NamedTuple):
    """How a chat call differs from one in OpenAI's format, apart from its body."""

    path: str = "chat/completions"
    headers_for: Callable[[Json], dict[str, str]] = lambda request: {}
    completion_of: Callable[[Json], Json] = lambda answer: answer


class Route(NamedTuple):
    base: str
    headers: dict[str, str]
    body: Json  # all but the conversation
    embedding_body: Json
    adapt: Callable[[Json], Json | None] | None = None  # a request as it is sent, or None if it cannot go direct
    dialect: Dialect = Dialect()


def route_of(model: Model, key: str | None, headers: dict[str, str]) -> Route | None:
    if key and not any(name.lower() == "authorization" for name in headers):
        headers = {"Authorization": f"Bearer {key}", **headers}
    provider, name = split_id(model)
    settings = parameters_of(model) | model.options
    embedding_body = {"model": name, **model.options}
    if model.endpoint:
        return Route(model.endpoint, headers, {"model": name, **settings}, embedding_body)
    known = provider_of(model)
    if not known or provider not in _PLAIN or name.startswith("responses/"):
        return None
    entry = entry_of(provider, name)
    if entry.get("mode", "chat") not in ("chat", "embedding"):
        return None
    plain = _plain_settings(provider, name, entry, settings)
    if plain is None:
        return None
    if provider == "openai":
        for variable, header in (("OPENAI_ORGANIZATION", "Organization"), ("OPENAI_PROJECT_ID", "Project")):
            if value := os.environ.get(variable):
                headers = {f"OpenAI-{header}": value, **headers}
    base = base_override(model) or known.base or ""
    return Route(base, headers, {"model": name, **plain}, embedding_body, _adapter(provider, name, entry, plain))


def _plain_settings(provider: str, name: str, entry: Entry, settings: Json) -> Json | None:
    allowed = _ALWAYS_PLAIN | _PLAIN[provider]
    if provider == "openai" and _reasons(name, entry):
        allowed = {"max_completion_tokens", "response_format", "seed", "service_tier"}
        if settings.get("reasoning_effort") in ("low", "medium", "high"):
            allowed.add("reasoning_effort")
        elif entry.get("default_reasoning_effort") == "none":
            allowed.add("temperature")
        settings = {"max_completion_tokens" if key == "max_tokens" else key: value for key, value in settings.items()}
    elif provider == "openai" and re.search(r"gpt-[5-9]|latest", name) and "4o" not in name:
        return None
    if provider == "fireworks_ai" and not name.startswith("accounts/"):
        return None
    if not settings.keys() <= allowed or not _takes_format(provider, name, entry, settings.get("response_format")):
        return None
    return settings | {"usage": {"include": True}} if provider == "openrouter" else settings


def _reasons(name: str, entry: Entry) -> bool:
    if re.match(r"o\d", name):
        return bool(entry)
    return bool(re.search(r"gpt-[56]", name)) and not re.search("chat|search", name)


def _takes_format(provider: str, name: str, entry: Entry, response_format: Json | None) -> bool:
    if response_format is None:
        return True
    if provider == "groq" and response_format.get("type") == "json_schema":  # LiteLLM makes a tool of it
        return bool(entry.get("supports_response_schema"))
    return provider != "openai" or name not in ("gpt-4", "gpt-3.5-turbo-16k")


def _adapter(provider: str, name: str, entry: Entry, settings: Json) -> Callable[[Json], Json | None]:
    fields = _MESSAGE_FIELDS.union(_THINKING_FIELDS.get(provider, ()))
    o_series = provider == "openai" and _reasons(name, entry) and name.startswith("o")
    system_as_user = o_series and not entry.get("supports_system_messages")
    takes_images = provider in ("openai", "openrouter") and not o_series
    takes_tools = bool(entry.get("supports_function_calling")) or provider in ("openai", "openrouter")
    # From GPT-5.4, a model that reasons takes tools only through the Responses API.
    if provider == "openai" and re.search(r"gpt-(5\.([4-9]|\d\d)|6)", name):
        takes_tools = entry.get("default_reasoning_effort") == "none" and "reasoning_effort" not in settings

    def adapt(request: Json) -> Json | None:
        if "input" in request:
            return request if provider == "openai" else None
        if "tools" in request and not takes_tools:
            return None
        if provider in _NO_STRICT_TOOLS and any("strict" in tool["function"] for tool in request.get("tools", ())):
            return None
        if "response_format" in request and not _takes_format(provider, name, entry, request["response_format"]):
            return None
        messages = []
        for message in request["messages"]:
            content = message.get("content")
            if not fields.issuperset(message):
                return None
            if isinstance(content, list) and not (takes_images and all(map(_is_plain_part, content))):
                return None
            if content is None:
                message = {field: value for field, value in message.items() if field != "content"}
            elif system_as_user and message["role"] == "system":
                message = {**message, "role": "user"}
            elif provider == "mistral" and not content:
                return None
            messages.append(message)
        return {**request, "messages": messages}

    return adapt


def _is_plain_part(part: Json) -> bool:
    return len(part) == 2 and (part.get("type") == "text" or isinstance(part.get("image_url"), dict))
