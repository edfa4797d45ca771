"""Calls to Azure OpenAI, whose format is OpenAI's apart from the address and the key's header."""

import os
import re

from touchstone_lang.errors import UserError
from touchstone_lang.models.catalog import entry_of
from touchstone_lang.models.providers import base_override, credential, problem_with_address, split_id
from touchstone_lang.models.routes import Route, chat_route
from touchstone_lang.plan.model import Model

DEFAULT_VERSION = "2025-02-01-preview"  # LiteLLM's
_FIRST_WITH_SCHEMAS = "2024-08"  # for an earlier version LiteLLM makes a tool of a response format
_UNDATED = ("v1", "preview", "latest")
_KEYS = ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY")
_TOKENS = ("AZURE_AD_TOKEN", "AZURE_OPENAI_AD_TOKEN")
_IDENTITY = "AZURE_CLIENT_ID"
# Names that it sends to another service, or whose requests it rewrites.
_FOR_LITELLM = re.compile(r"(?i)[^\w.-]|claude|command|stral|gpt-?3|gpt5_series|-chat|chat-|audio|.o[134]")


def azure_key_variable(model: Model) -> str | None:
    """The variable that holds its key, set or not; None if LiteLLM is to sign in some other way."""
    if not _is_plain(model) or any(map(os.getenv, _TOKENS)):
        return None
    if found := [name for name in _KEYS if os.environ.get(name, "").strip()]:
        return found[-1]
    return None if model.headers or os.getenv(_IDENTITY) else _KEYS[0]


def azure_route(model: Model, key: str | None, headers: dict[str, str]) -> Route | None:
    if not _is_plain(model):
        return None
    name, base = split_id(model)[1], (base_override(model) or "").rstrip("/")
    if problem_with_address(base):
        raise UserError(
            f"model `{model.name}` needs the http or https address of its Azure resource",
            'set AZURE_API_BASE, or give it `credentials = { api_base: "https://NAME.openai.azure.com" }`',
        )
    origin, is_v1 = base.removesuffix("/openai/v1"), base.endswith("/openai/v1")
    version = credential(model, "api_version") or ("v1" if is_v1 else os.getenv("AZURE_API_VERSION") or DEFAULT_VERSION)
    if not key or _FOR_LITELLM.search(name) or re.search(r"(?<!/)/openai|[?#]", origin):
        return None
    entry = entry_of("azure", name)
    if re.match(r"o\d", name) and not entry:  # LiteLLM still takes it for a reasoning model
        return None
    if version in _UNDATED:
        base, signed = f"{origin}/openai/v1", {"authorization": f"Bearer {key}"}
    elif re.fullmatch(r"\d{4}-\d\d-\d\d(-preview)?", version) and version >= _FIRST_WITH_SCHEMAS and not is_v1:
        base, signed = f"{origin}/openai/deployments/{name}?api-version={version}", {"api-key": key}
    else:
        return None
    return chat_route(model, entry, base, signed | {k.lower(): v for k, v in headers.items()})


def _is_plain(model: Model) -> bool:
    """Any other credential, even among the options, is for LiteLLM to read."""
    if split_id(model)[0] != "azure" or not model.credentials.keys() <= {"api_base", "api_version"}:
        return False
    return not any(name.startswith(("api_", "azure_", "base_url", "client_")) for name in model.options)
