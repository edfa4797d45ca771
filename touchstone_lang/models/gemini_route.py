"""Calls in Gemini's own format. Unlike its OpenAI-compatible one, it takes safety settings and says why it blocked."""

import re
from collections.abc import Iterator
from contextlib import suppress
from secrets import token_hex

import orjson

from touchstone_lang.models.catalog import Entry, abilities_of
from touchstone_lang.models.providers import base_override, provider_of, split_id
from touchstone_lang.models.routes import THINKING_BUDGETS, Route, own_settings
from touchstone_lang.models.turns import Image, Turn, arguments_of, functions_of, require, turns_of
from touchstone_lang.models.wire import Json
from touchstone_lang.plan.model import Model

_BASE = "https://generativelanguage.googleapis.com/v1beta"
_SETTINGS = {"max_tokens": "maxOutputTokens", "stop_sequences": "stopSequences", "seed": "seed"}
_SAMPLING = {"temperature": "temperature", "top_p": "topP", "top_k": "topK"}
# A call's signature travels in its id, as LiteLLM writes it: that is all that some harnesses send back.
_SIGNED = "__thought__"
_UNSIGNED = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="  # Google's word, in base64, for a call that it did not make
_ONE_REPLY = 65536  # a longer answer takes several requests, which LiteLLM joins


def gemini_route(model: Model, key: str | None, headers: dict[str, str]) -> Route | None:
    provider, name = split_id(model)
    version = re.fullmatch(r"gemini-(?:(2\.5)|[3-9]|(?:pro|flash|flash-lite)-latest)[\w.-]*", name)
    if provider != "gemini" or not provider_of(model) or not key or not version:
        return None
    entry, settings, is_old = abilities_of(provider, name), own_settings(model), bool(version[1])
    if entry.get("mode") != "chat" or entry.get("supported_output_modalities", ["text"]) != ["text"]:
        return None
    fixed = {"safetySettings": settings.pop("safety_settings")} if "safety_settings" in settings else {}
    wanted = settings.pop("response_format", None)
    config = _config(settings, entry, is_old)
    if config is None:
        return None

    def adapt(request: Json) -> Json:
        system, turns = turns_of(request["messages"])
        body: Json = {"contents": [content for turn in turns for content in _contents(turn, is_old)]}
        if system:
            body["systemInstruction"] = {"parts": list(map(_part, system))}
        if "tools" in request:
            body["tools"] = [{"functionDeclarations": list(map(_declaration, functions_of(request["tools"])))}]
        if shaped := config | _shape(request.get("response_format", wanted)):
            body["generationConfig"] = shaped
        return body

    headers = {"x-goog-api-key": key} | {k.lower(): v for k, v in headers.items()}
    base = base_override(model) or _BASE
    return Route(base, headers, fixed, {}, adapt, f"models/{name}:generateContent", _completion)


def _config(settings: Json, entry: Entry, is_old: bool) -> Json | None:
    config: Json = {}
    if (effort := settings.get("reasoning_effort")) in tuple(THINKING_BUDGETS) and entry.get("supports_reasoning"):
        del settings["reasoning_effort"]
        amount = {"thinkingBudget": THINKING_BUDGETS[effort]} if is_old else {"thinkingLevel": effort}
        config["thinkingConfig"] = amount | {"includeThoughts": True}
    names = _SETTINGS | (_SAMPLING if entry.get("supports_sampling_params", True) else {})
    longest = settings.get("max_tokens", 0)
    if not settings.keys() <= names.keys() or not isinstance(longest, int) or longest > _ONE_REPLY:
        return None
    return config | {names[name]: value for name, value in settings.items()}


def _contents(turn: Turn, is_old: bool) -> Iterator[Json]:
    calls: list[Json] = []
    results = []
    for call, text in turn.results:
        own_id, _, signature = call["id"].partition(_SIGNED)
        named = {"name": call["function"]["name"]} | ({} if is_old else {"id": own_id})
        signature = signature or ("" if calls or is_old else _UNSIGNED)
        calls.append(_signed({"functionCall": named | {"args": arguments_of(call)}}, signature))
        results.append({"functionResponse": named | {"response": _response(text)}})
    if reply := turn.reply:
        parts = [{"thought": True, "text": reply["reasoning_content"]}] if reply.get("reasoning_content") else []
        if reply.get("content"):
            signature, *_ = (reply.get("provider_specific_fields") or {}).get("thought_signatures") or [""]
            is_of_a_call = any(call.get("thoughtSignature") == signature for call in calls)
            parts.append(_signed(_part(reply["content"]), "" if is_of_a_call else signature))
        yield {"role": "model", "parts": parts + calls}
    if results:
        yield {"role": "user", "parts": results}
    if turn.said:
        require(any(isinstance(part, str) for part in turn.said))
        yield {"role": "user", "parts": list(map(_part, turn.said))}


def _signed(part: Json, signature: str) -> Json:
    return part | {"thoughtSignature": signature} if signature else part


def _part(part: str | Image) -> Json:
    if isinstance(part, str):
        return {"text": part}
    require(part.media_type)  # LiteLLM fetches an address
    return {"inlineData": {"mimeType": part.media_type, "data": part.source}}


def _response(result: str) -> Json | orjson.Fragment:
    """It must be an object, in which Gemini takes `$ref` for the name of an attachment."""
    require(not result.startswith("data:"))  # LiteLLM makes an image of it
    with suppress(orjson.JSONDecodeError):
        if result.lstrip().startswith("{") and '"$ref"' not in result:
            orjson.loads(result)
            return orjson.Fragment(result)
    return {"content": result}


def _declaration(function: Json) -> Json:
    schema = _schema(function.pop("parameters"))
    return function | {"parametersJsonSchema": schema}


def _shape(response_format: Json | None) -> Json:
    if response_format is None:
        return {}
    shape = {"responseMimeType": "application/json"}
    if response_format == {"type": "json_object"}:
        return shape
    return shape | {"responseJsonSchema": _schema(response_format["json_schema"]["schema"])}


def _schema(schema: Json) -> Json:
    """Gemini overlooks `const` and stumbles on some references, both of which LiteLLM writes out."""
    require(not re.search(rb'"(const|\$ref)":', orjson.dumps(schema)))
    return {key: value for key, value in schema.items() if key != "$schema"}


def _completion(answer: Json) -> Json:
    if (answer.get("promptFeedback") or {}).get("blockReason"):
        choice: Json = {"finish_reason": "content_filter"}
    else:
        choice = _choice(answer["candidates"][0])
    usage = answer.get("usageMetadata") or {}  # a count of 0 is left out
    thoughts = usage.get("thoughtsTokenCount", 0)
    counts = {
        "prompt_tokens": usage.get("promptTokenCount", 0),
        "completion_tokens": usage.get("candidatesTokenCount", 0) + thoughts,
        "prompt_tokens_details": {"cached_tokens": usage.get("cachedContentTokenCount")},
        "completion_tokens_details": {"reasoning_tokens": thoughts},
    }
    return {"choices": [choice], "usage": counts}


def _choice(candidate: Json) -> Json:
    text, thoughts, signatures, calls = "", "", [], []
    for part in (candidate.get("content") or {}).get("parts") or ():
        signature = part.get("thoughtSignature")
        if call := part.get("functionCall"):
            own_id = call.get("id") or f"call_{token_hex(12)}"
            function = {"name": call["name"], "arguments": orjson.dumps(call.get("args") or {}).decode()}
            calls.append({"id": f"{own_id}{_SIGNED}{signature}" if signature else own_id, "function": function})
            continue
        if signature:
            signatures.append(signature)
        if part.get("thought"):
            thoughts += part.get("text", "")
        else:
            text += part.get("text", "")
    reason = candidate.get("finishReason")
    message = {
        "content": text,
        "reasoning_content": thoughts,
        "tool_calls": calls,
        "provider_specific_fields": {"thought_signatures": signatures},
    }
    return {"message": message, "finish_reason": "content_filter" if reason == "OTHER" else reason}
