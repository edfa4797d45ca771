"""Calls in Anthropic's own format, which spares them LiteLLM's seconds to load and milliseconds a call."""

import os
import re
from collections.abc import Iterator

import orjson

from touchstone_lang.models.catalog import Entry, abilities_of
from touchstone_lang.models.providers import base_override, provider_of, split_id
from touchstone_lang.models.routes import THINKING_BUDGETS, Route, own_settings
from touchstone_lang.models.turns import Image, Turn, arguments_of, functions_of, require, turns_of
from touchstone_lang.models.wire import Json
from touchstone_lang.plan.model import Model

_BASE = "https://api.anthropic.com"
_VERSION = "2023-06-01"  # the next one takes no temperature
_CHANGE_THE_CALL = ("ANTHROPIC_AUTH_TOKEN", "LITELLM_ANTHROPIC_DISABLE_URL_SUFFIX")
_PLAIN_KEYWORDS = {"type", "enum", "properties", "required", "additionalProperties"}
_ROOT_KEYWORDS = ("type", "properties", "required", "additionalProperties", "$defs")  # it refuses a union there
_THINKING = ("thinking", "redacted_thinking")
_ROOM_AFTER_THINKING = 4096


def anthropic_route(model: Model, key: str | None, headers: dict[str, str]) -> Route | None:
    provider, name = split_id(model)
    if provider != "anthropic" or not provider_of(model) or any(map(os.getenv, _CHANGE_THE_CALL)):
        return None
    entry, base = abilities_of(provider, name), base_override(model) or _BASE
    if not key or key.startswith("sk-ant-oat") or "/v1" in base:  # such a key is a subscription's token
        return None
    settings = _settings(own_settings(model), entry)
    if settings is None:
        return None
    wanted = settings.pop("response_format", None)

    def adapt(request: Json) -> Json:
        system, turns = turns_of(request["messages"])
        ids = [call["id"] for turn in turns for call, _ in turn.results]
        require(len(set(ids)) == len(ids) and all(re.fullmatch(r"[\w-]+", each, re.ASCII) for each in ids))
        body: Json = {"messages": [message for turn in turns for message in _messages(turn)]}
        if system:
            body["system"] = list(map(_block, system))
        if ids or "tools" in request:
            body["tools"] = list(map(_tool, functions_of(request["tools"])))
        if shape := request.get("response_format", wanted):
            schema = shape["json_schema"]["schema"]
            require(entry.get("supports_native_structured_output") and _is_plain(schema))
            shaped = {"format": {"type": "json_schema", "schema": schema}}
            body["output_config"] = settings.get("output_config", {}) | shaped
        return body

    headers = {"x-api-key": key, "anthropic-version": _VERSION} | {k.lower(): v for k, v in headers.items()}
    return Route(base, headers, {"model": name, **settings}, {}, adapt, "v1/messages", _completion)


def _settings(settings: Json, entry: Entry) -> Json | None:
    allowed = {"max_tokens", "stop_sequences", "response_format", "cache_control", "thinking", "output_config"}
    if entry.get("supports_sampling_params", True):
        allowed |= {"temperature", "top_p", "top_k"}
    is_adaptive = entry.get("supports_adaptive_thinking")
    if (effort := settings.get("reasoning_effort")) in tuple(THINKING_BUDGETS):
        del settings["reasoning_effort"]
        if is_adaptive:
            settings |= {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": effort}}
        else:
            settings["thinking"] = {"type": "enabled", "budget_tokens": THINKING_BUDGETS[effort]}
    longest = entry.get("max_output_tokens")
    match settings.get("thinking"):
        case {"type": "enabled", "budget_tokens": int(budget)} if not is_adaptive:
            longest = budget + _ROOM_AFTER_THINKING
        case {"type": "adaptive"} if is_adaptive:
            pass
        case None:
            pass
        case _:  # a kind that LiteLLM may have to change for this model
            return None
    return {"max_tokens": longest, **settings} if longest and settings.keys() <= allowed else None


def _messages(turn: Turn) -> Iterator[Json]:
    if turn.reply:
        # Signed blocks must go back in the order they came, so one that followed some text says how much.
        text, sent, content = turn.reply.get("content") or "", 0, []
        for block in turn.reply.get("thinking_blocks") or ():
            require(block.get("signature") or block["data"])
            if (offset := block.get("text_offset", 0)) > sent:
                content.append(_block(text[sent:offset]))
                sent = offset
            content.append({name: value for name, value in block.items() if name != "text_offset"})
        if text[sent:]:
            content.append(_block(text[sent:]))
        for call, _ in turn.results:
            used = {"id": call["id"], "name": call["function"]["name"], "input": arguments_of(call)}
            content.append({"type": "tool_use", **used})
        yield {"role": "assistant", "content": content}
    results = [{"type": "tool_result", "tool_use_id": call["id"], "content": text} for call, text in turn.results]
    yield {"role": "user", "content": [*results, *map(_block, turn.said)]}


def _block(part: str | Image) -> Json:
    if isinstance(part, str):
        require(part.strip())
        return {"type": "text", "text": part}
    if part.media_type:
        return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.source}}
    return {"type": "image", "source": {"type": "url", "url": part.source}}


def _tool(function: Json) -> Json:
    schema = function.pop("parameters")
    require("definitions" not in schema and "components" not in schema)  # LiteLLM writes these out in place
    return {**function, "type": "custom", "input_schema": {key: schema[key] for key in schema if key in _ROOT_KEYWORDS}}


def _is_plain(schema: object) -> bool:
    """Whether it is made of closed objects and simple values, as a judge's is."""
    if not isinstance(schema, dict) or not schema.keys() <= _PLAIN_KEYWORDS:
        return False
    if schema.get("type") != "object":
        return schema.get("type") in ("string", "integer", "number", "boolean")
    return schema.get("additionalProperties") is False and all(map(_is_plain, schema.get("properties", {}).values()))


def _completion(answer: Json) -> Json:
    text, thinking, calls = "", [], []
    for block in answer["content"]:
        if block["type"] == "text":
            text += block["text"]
        elif block["type"] in _THINKING:
            thinking.append(block | {"text_offset": len(text)} if text else block)
        elif block["type"] == "tool_use":
            function = {"name": block["name"], "arguments": orjson.dumps(block["input"]).decode()}
            calls.append({"id": block["id"], "function": function})
    message = {
        "content": text,
        "reasoning_content": "".join(block.get("thinking", "") for block in thinking),
        "thinking_blocks": thinking,
        "tool_calls": calls,
    }
    if answer["stop_reason"] == "refusal":
        message["refusal"] = (answer.get("stop_details") or {}).get("explanation") or ""
    usage = answer.get("usage") or {}  # a proxy may leave it out
    # Anthropic counts the tokens that it read from its cache or wrote to it apart from the rest of the prompt.
    cached, written = (usage.get(f"cache_{each}_input_tokens") or 0 for each in ("read", "creation"))
    details = {"cached_tokens": cached, "cache_write_tokens": written}
    counts = {
        "prompt_tokens": None if (sent := usage.get("input_tokens")) is None else sent + cached + written,
        "completion_tokens": usage.get("output_tokens"),
        "prompt_tokens_details": details | {"cache_creation_token_details": usage.get("cache_creation")},
    }
    return {"choices": [{"message": message, "finish_reason": answer["stop_reason"]}], "usage": counts}
