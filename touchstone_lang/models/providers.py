"""What a model's id says about who serves it."""

import os
import re
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from touchstone_lang.models import catalog
from touchstone_lang.plan.base import Secret
from touchstone_lang.plan.model import Model
from touchstone_lang.spelling import closest


class Provider(NamedTuple):
    """The variables have the names that LiteLLM gives them."""

    key_variables: tuple[str, ...]
    base_variables: tuple[str, ...]
    base: str | None = None  # given for those that speak OpenAI's format


PROVIDERS = {
    "anthropic": Provider(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL")),
    "cerebras": Provider(("CEREBRAS_API_KEY",), ("CEREBRAS_API_BASE",), "https://api.cerebras.ai/v1"),
    "deepinfra": Provider(("DEEPINFRA_API_KEY",), ("DEEPINFRA_API_BASE",), "https://api.deepinfra.com/v1/openai"),
    "deepseek": Provider(("DEEPSEEK_API_KEY",), ("DEEPSEEK_API_BASE",), "https://api.deepseek.com/beta"),
    "fireworks_ai": Provider(
        ("FIREWORKS_API_KEY", "FIREWORKS_AI_API_KEY", "FIREWORKSAI_API_KEY", "FIREWORKS_AI_TOKEN"),
        ("FIREWORKS_API_BASE",),
        "https://api.fireworks.ai/inference/v1",
    ),
    "gemini": Provider(("GEMINI_API_KEY", "GOOGLE_API_KEY"), ("GEMINI_API_BASE",)),
    "groq": Provider(("GROQ_API_KEY",), ("GROQ_API_BASE",), "https://api.groq.com/openai/v1"),
    "mistral": Provider(("MISTRAL_API_KEY",), ("MISTRAL_API_BASE",), "https://api.mistral.ai/v1"),
    "openai": Provider(("OPENAI_API_KEY",), ("OPENAI_BASE_URL", "OPENAI_API_BASE"), "https://api.openai.com/v1"),
    "openrouter": Provider(
        ("OPENROUTER_API_KEY", "OR_API_KEY"), ("OPENROUTER_API_BASE",), "https://openrouter.ai/api/v1"
    ),
    "together_ai": Provider(
        ("TOGETHER_API_KEY", "TOGETHER_AI_API_KEY", "TOGETHERAI_API_KEY", "TOGETHER_AI_TOKEN"),
        ("TOGETHER_AI_API_BASE",),
        "https://api.together.ai/v1",
    ),
    "xai": Provider(("XAI_API_KEY",), ("XAI_API_BASE",), "https://api.x.ai/v1"),
}

# What other tools call them.
_OTHER_NAMES = {"google": "gemini", "claude": "anthropic", "grok": "xai", "aws": "bedrock", "vertex": "vertex_ai"}
# Read by the provider's SDK, or by LiteLLM under another name than the usual one.
_SDK_BASES = {"azure": ("AZURE_OPENAI_ENDPOINT",), "bedrock": ("AWS_BEDROCK_RUNTIME_ENDPOINT",)}
_RESERVED_OPTIONS = ("model", "messages", "tools", "stream", "n")
_ANY_SERVER = "for a server of your own, set `endpoint`"

# In order: a distilled model such as deepseek-r1-distill-llama takes after the model that taught it.
_FAMILIES = {
    "deepseek": r"deepseek",
    "claude": r"claude",
    "gemini": r"gemini|gemma",
    "llama": r"(?<!o)llama",
    "qwen": r"qwen|qwq",
    "mistral": r"(mi[sx]|code|dev|magi|mini|pix)s?tral",
    "grok": r"grok",
    "kimi": r"kimi|moonshot",
    "glm": r"glm",
    "minimax": r"minimax",
    "command": r"\bcommand\b",
    "nova": r"\bnova\b",
    "phi": r"\bphi-?\d",
    "smollm": r"smollm",
    "olmo": r"olmo",
    "granite": r"granite",
    "gpt": r"gpt-?(\d|oss)|chatgpt|codex|^o\d\b",
}


def family_of(model: Model) -> str | None:
    """The line of models that this one belongs to, whoever hosts it."""
    name = (model.id or "").rpartition("/")[2].lower()
    return next((family for family, pattern in _FAMILIES.items() if re.search(pattern, name)), None)


def split_id(model: Model) -> tuple[str | None, str]:
    """The provider, and its name for the model. A model with an endpoint has no provider."""
    written = model.id or ""
    if model.endpoint or not written:
        return None, written
    provider, slash, name = written.partition("/")
    return (provider, name) if slash else (catalog.provider_of_bare(written), written)


def as_served(model: Model) -> Model:
    """With the id that its provider knows it by."""
    provider, name = split_id(model)
    served = catalog.served_name(provider, name) if provider else name
    return model if served == name else model.model_copy(update={"id": f"{provider}/{served}"})


def provider_of(model: Model) -> Provider | None:
    """None where the address and the key are for the spec or for LiteLLM alone to settle."""
    name = split_id(model)[0]
    if model.credentials or (name == "mistral" and os.environ.get("MISTRAL_AZURE_API_BASE")):
        return None
    return PROVIDERS.get(name or "")


def base_override(model: Model) -> str | None:
    """The address that its credentials, or a variable such as OPENAI_BASE_URL, put in place of the provider's own."""
    name = split_id(model)[0]
    if name is None:
        return None
    usual = (f"{name.removesuffix('_chat').upper()}_API_BASE",)  # as LiteLLM names it for most providers
    variables = PROVIDERS[name].base_variables if name in PROVIDERS else (*usual, *_SDK_BASES.get(name, ()))
    return credential(model, "api_base") or next(filter(None, map(os.environ.get, variables)), None)


def credential(model: Model, name: str) -> str | None:
    given = model.credentials.get(name)
    return os.environ.get(given.env, "").strip() if isinstance(given, Secret) else given


def problem_with(model: Model) -> tuple[str, str] | None:
    """Why this model could never be called, and a hint. Names of models are not checked: new ones come out weekly."""
    if model.id is None:
        return None
    for name in _RESERVED_OPTIONS:
        if name in model.options:
            return f"`{name}` cannot be set in `options`", "remove it: each call asks for one whole answer"
    if model.endpoint is not None:
        if model.credentials:
            return "`credentials` are for a named provider, not an `endpoint`", "use `api_key` or `headers`"
        return problem_with_address(model.endpoint)
    provider, name = split_id(model)
    if provider is None:
        return f"no provider is known for `{model.id}`", _hint_for_bare(model.id)
    if provider not in PROVIDERS and provider not in (known := catalog.provider_names()):
        match = _OTHER_NAMES.get(provider.lower()) or closest(provider, PROVIDERS) or closest(provider, sorted(known))
        hint = f"did you mean `{match}/{name}`?" if match else "start the id with a provider, such as `openai/`"
        return f"unknown provider `{provider}`", hint if match else f"{hint}; {_ANY_SERVER}"
    return None if name else (f"`{model.id}` names no model", f"write `{provider}/` and then the model's name")


def problem_with_address(address: str) -> tuple[str, str] | None:
    try:
        parts = urlsplit(address)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in address
    except ValueError:
        sound = False
    if not sound:
        return "the endpoint is not an http or https address", 'write it like "http://127.0.0.1:8000/v1"'
    if parts.username is not None:
        return "the endpoint holds a user name or password", 'use `api_key = env("NAME")` or `headers`'
    return None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _hint_for_bare(written: str) -> str:
    provider, colon, name = written.partition(":")
    if colon and provider in catalog.provider_names():
        return f"did you mean `{provider}/{name}`?"
    if match := closest(written, (key for key in catalog.models() if key[:2] == written[:2] and "/" not in key)):
        return f"did you mean `{match}`? Otherwise write it as `provider/{written}`; {_ANY_SERVER}"
    return f"write it as `provider/{written}`; {_ANY_SERVER}"
