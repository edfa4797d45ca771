"""Plain calls in Anthropic's own format, which spares them LiteLLM's seconds to load and milliseconds a call.

As with every direct route, the tests hold it to sending exactly what LiteLLM would, and to the same reply.
"""

import os

from touchstone_lang.models.catalog import entry_of
from touchstone_lang.models.failures import Cause, Failure
from touchstone_lang.models.providers import base_override, provider_of, split_id
from touchstone_lang.models.routes import Dialect, Route
from touchstone_lang.models.wire import Json, parameters_of
from touchstone_lang.plan.case import Message
from touchstone_lang.plan.model import Model

_BASE = "https://api.anthropic.com"
_VERSION = {"anthropic-version": "2023-06-01"}
_STRUCTURED = {"anthropic-beta": "structured-outputs-2025-11-13"}
_CHANGE_THE_CALL = ("ANTHROPIC_AUTH_TOKEN", "LITELLM_ANTHROPIC_DISABLE_URL_SUFFIX")
_PLAIN_KEYWORDS = {"type", "enum", "properties", "required", "additionalProperties"}


def anthropic_route(model: Model, key: str | None) -> Route | None:
    provider, name = split_id(model)
    if provider != "anthropic" or not provider_of(model) or model.headers or any(map(os.getenv, _CHANGE_THE_CALL)):
        return None
    entry, settings = entry_of(provider, name), parameters_of(model) | model.options
    key = key or os.environ.get("ANTHROPIC_API_KEY", "").strip()
    base = base_override(model) or _BASE
    allowed = {"max_tokens", "temperature", "top_p"} if entry.get("supports_sampling_params", True) else {"max_tokens"}
    if "max_output_tokens" not in entry or not settings.keys() <= allowed or "/v1" in base:
        return None
    if not (key.isascii() and key.isprintable()) or key.startswith("sk-ant-oat"):  # a subscription's token
        return None

    def adapt(request: Json) -> Json | None:
        if not request.keys() <= {"messages", "response_format"} or not (body := _conversation(request["messages"])):
            return None
        if "response_format" not in request:
            return body
        schema = (request["response_format"].get("json_schema") or {}).get("schema")
        if entry.get("supports_native_structured_output") and _is_plain(schema):
            return body | {"output_format": {"type": "json_schema", "schema": schema}}
        return None

    body = {"model": name, "max_tokens": entry["max_output_tokens"], **settings}
    return Route(base, {"x-api-key": key, **_VERSION}, body, {}, adapt, Dialect("v1/messages", _headers, _completion))


def _conversation(messages: list[Message]) -> Json | None:
    """Text in alternating turns that start and end with the user. LiteLLM mends every other kind."""
    if not all(len(each) == 2 and isinstance(text := each.get("content"), str) and text.strip() for each in messages):
        return None
    turns = [{"role": each["role"], "content": [{"type": "text", "text": each["content"]}]} for each in messages]
    body = {"system": turns.pop(0)["content"]} if turns and turns[0]["role"] == "system" else {}
    if [turn["role"] for turn in turns] != ["user", *["assistant", "user"] * (len(turns) // 2)]:
        return None
    return body | {"messages": turns}


def _is_plain(schema: object) -> bool:
    """Whether it is made of closed objects and simple values, as a judge's is."""
    if not isinstance(schema, dict) or not schema.keys() <= _PLAIN_KEYWORDS:
        return False
    if schema.get("type") != "object":
        return schema.get("type") in ("string", "integer")
    return schema.get("additionalProperties") is False and all(map(_is_plain, schema.get("properties", {}).values()))


def _headers(body: Json) -> dict[str, str]:
    return _STRUCTURED if "output_format" in body else {}


def _completion(answer: Json) -> Json:
    """The reply in OpenAI's shape."""
    if answer.get("error"):
        return answer
    try:
        blocks, usage = answer["content"], answer["usage"]
        message: Json = {
            "content": "".join(block["text"] for block in blocks if block["type"] == "text"),
            "reasoning_content": "".join(block["thinking"] for block in blocks if block["type"] == "thinking"),
            "thinking_blocks": [block for block in blocks if block["type"] in ("thinking", "redacted_thinking")],
        }
        if answer["stop_reason"] == "refusal":
            message["refusal"] = (answer.get("stop_details") or {}).get("explanation")
        # Anthropic counts the tokens that it read from its cache or wrote to it apart from the rest of the prompt.
        cached, written = (usage.get(f"cache_{each}_input_tokens") or 0 for each in ("read", "creation"))
        details = {"cached_tokens": cached, "cache_write_tokens": written}
        counts = {
            "prompt_tokens": usage["input_tokens"] + cached + written,
            "completion_tokens": usage["output_tokens"],
            "prompt_tokens_details": details | {"cache_creation_token_details": usage.get("cache_creation")},
        }
    except (AttributeError, LookupError, TypeError):
        raise Failure(Cause.OUTAGE, f"the reply is not one of Anthropic's messages: {answer}") from None
    return {"choices": [{"message": message, "finish_reason": answer["stop_reason"]}], "usage": counts}
