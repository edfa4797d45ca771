"""OpenAI's wire format: a model's settings as parameters, and a completion as a Reply."""

from typing import Any, NamedTuple, Protocol

import orjson

from touchstone_lang.grading.trace import GAVE_UP
from touchstone_lang.models.exchange import Call, Reply, stop_of
from touchstone_lang.models.failures import Cause, Failure, refusal
from touchstone_lang.plan.case import Message
from touchstone_lang.plan.model import Model

Json = dict[str, Any]

# What providers ask to have back with the turn that carried it: OpenRouter's and Anthropic's signed blocks,
# OpenAI's encrypted items and phase, and Gemini's thought signatures.
_RETURNED = ("reasoning_details", "thinking_blocks", "reasoning_items", "phase", "extra_content")
_MORE_THAN_TEXT = frozenset((*_RETURNED, "tool_calls", "provider_specific_fields"))
_LOST_CALL = "the reply says that the model called a tool, but holds no call"
# By finish reason, why an empty reply is no answer.
_UNFINISHED = {
    "": "the reply is empty, and does not say that the model finished",
    "tool_calls": _LOST_CALL,
    "tool_use": _LOST_CALL,
    "MALFORMED_FUNCTION_CALL": "the provider could not read the model's call (MALFORMED_FUNCTION_CALL)",
}
# For the words in the code of a response of OpenAI's that failed.
_STATUSES = {"rate_limit": 429, "policy": 400, "invalid_prompt": 400, "image": 400}


class Transport(Protocol):
    """Makes one try at a call, and raises Failure if it fails."""

    async def chat(self, request: Json) -> tuple[Json, float]:
        """The completion, and the seconds that the server took."""

    async def embed(self, texts: list[str]) -> Json: ...

    async def close(self) -> None: ...


class Usage(NamedTuple):
    input: int | None = None  # with the cached tokens
    output: int | None = None  # with the reasoning tokens
    cached: int = 0
    written: int = 0  # to the cache
    cost: float | None = None  # as the provider reports it
    written_for_an_hour: int = 0  # a part of `written`
    reasoning: int = 0
    tier: str | None = None  # of service as given, which need not be the one asked for


def parameters_of(model: Model) -> Json:
    """Only what the spec declares: a default that suits one model is an error to another."""
    declared: Json = {
        "temperature": model.temperature,
        "max_tokens": model.max_tokens,
        "response_format": model.response_format,
    }
    if model.logprobs is not None:
        declared |= {"logprobs": True, "top_logprobs": model.logprobs or None}
    return {name: value for name, value in declared.items() if value is not None}


def reply_of(completion: Json) -> Reply:
    choices = completion.get("choices")
    if not choices:
        raise _failure_in(completion, "choices")
    choice = choices[0]
    finish_reason = choice.get("finish_reason") or ""
    if finish_reason == "stop" and (extras := choice.get("provider_specific_fields")):
        # LiteLLM says "stop" for errors, and for every reason that it does not know.
        finish_reason = extras.get("native_finish_reason") or finish_reason
    if finish_reason.lower() in GAVE_UP or choice.get("error"):
        raise Failure(Cause.OUTAGE, f"the provider gave up in mid-answer: {choice.get('error') or finish_reason}")
    if finish_reason == "PUP_LIMITED_DISABLED":
        raise Failure(Cause.BAD_KEY, "Google has limited or disabled the account under its Prohibited Use Policy")
    stop = stop_of(finish_reason)
    message = choice["message"] if stop == "done" else choice.get("message") or {}
    refused = message.get("refusal") or _part(message, "provider_specific_fields").get("refusal")  # or LiteLLM's place
    text = message.get("content") or refused or ""
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    if not isinstance(text, str):
        reasoning = reasoning or "".join(_text(part["thinking"]) for part in text if part["type"] == "thinking")
        text = _text(text)
    if not (text or message.get("tool_calls")) and (lack := _UNFINISHED.get(finish_reason)):
        raise Failure(Cause.OUTAGE, lack)
    reply: Reply = {"text": text, "stop": stop}
    if refused:
        reply["refused"] = True
    if reasoning and isinstance(reasoning, str):
        reply["reasoning"] = reasoning
    if not _MORE_THAN_TEXT.isdisjoint(message) and (returned := _message_to_return(message, text)):
        reply["message"] = returned
        if calls := returned.get("tool_calls"):
            reply["calls"] = [
                Call(id=call["id"], name=call["function"]["name"], arguments=call["function"]["arguments"])
                for call in calls
            ]
    if (logprobs := choice.get("logprobs")) and isinstance(logprobs, dict) and (tokens := logprobs.get("content")):
        reply["logprobs"] = [
            _logprob(token) | {"top_logprobs": [_logprob(other) for other in token.get("top_logprobs") or ()]}
            for token in tokens
        ]
    return reply


def vectors_of(answer: Json, count: int) -> list[list[float]]:
    if not answer.get("data"):
        raise _failure_in(answer, "embeddings")
    rows = sorted(answer["data"], key=lambda row: row.get("index") or 0)
    if len(rows) != count:
        raise Failure(Cause.OUTAGE, f"the reply has {len(rows)} embeddings for {count} texts")
    return [[float(number) for number in row["embedding"]] for row in rows]


def usage_of(answer: Json) -> Usage:
    usage = answer.get("usage")
    if not isinstance(usage, dict):
        return Usage()
    cost = _dollars(usage.get("cost"))
    if cost is None and (ticks := _count(usage.get("cost_in_usd_ticks"))) is not None:  # xAI's
        cost = ticks / 1e10
    if usage.get("is_byok"):  # OpenRouter's figure is then only its fee, and the user's own key pays for the call
        upstream = _dollars(_part(usage, "cost_details").get("upstream_inference_cost"))
        cost = None if upstream is None else upstream + (cost or 0)
    sent, received = _count(usage.get("prompt_tokens")), _count(usage.get("completion_tokens"))
    if not sent:  # no prompt is free of tokens: this zero stands for "not counted"
        return Usage(cost=cost)
    # xAI and Gemini count reasoning in the total alone, and bill it as output.
    if received is not None and (total := _count(usage.get("total_tokens"))):
        received = max(received, total - sent)
    details = _part(usage, "prompt_tokens_details")
    cached = _count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")) or 0
    written = _count(details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")) or 0
    for_an_hour = _count(_part(details, "cache_creation_token_details").get("ephemeral_1h_input_tokens")) or 0
    reasoning = _count(_part(usage, "completion_tokens_details").get("reasoning_tokens")) or 0
    tier = answer.get("service_tier")
    return Usage(
        sent,
        received,
        min(cached, sent),
        written,
        cost,
        min(for_an_hour, written),
        min(reasoning, received or 0),
        tier if isinstance(tier, str) else None,
    )


def status_in(code: str, otherwise: int) -> int:
    return next((_STATUSES[word] for word in _STATUSES if word in code), otherwise)


def _part(whole: Json, name: str) -> Json:
    return part if isinstance(part := whole.get(name), dict) else {}


def _dollars(value: Any) -> float | None:
    return value if type(value) in (int, float) and value >= 0 else None


def _count(value: object) -> int | None:
    return value if type(value) is int and value >= 0 else None


def _text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "".join(part[part["type"]] for part in content if part["type"] in ("text", "refusal"))


def _logprob(token: Json) -> Json:
    return {"token": token["token"], "logprob": token["logprob"]}


def _message_to_return(message: Message, text: str) -> Message:
    more = {name: message[name] for name in _RETURNED if message.get(name)}
    if signatures := (message.get("provider_specific_fields") or {}).get("thought_signatures"):
        more["provider_specific_fields"] = {"thought_signatures": signatures}
    if calls := message.get("tool_calls"):
        more["tool_calls"] = [_tool_call(call, number) for number, call in enumerate(calls, 1)]
        more |= {name: message[name] for name in ("reasoning_content", "reasoning") if message.get(name)}
    return {"role": "assistant", "content": text or (None if calls else ""), **more} if more else {}


def _tool_call(call: Json, number: int) -> Json:
    """Local servers leave out ids, and send arguments as an object."""
    arguments = call["function"].get("arguments") or "{}"
    function = {
        "name": call["function"].get("name") or "",
        "arguments": arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode(),
    }
    signed = {name: call[name] for name in ("extra_content", "provider_specific_fields") if call.get(name)}
    return {"id": call.get("id") or f"call_{number}", "type": "function", "function": function, **signed}


def _failure_in(answer: Json, wanted: str) -> Failure:
    """Gateways send 200 before they know the outcome, and then put the real status in the body."""
    error = answer.get("error")
    if not error:
        return Failure(Cause.OUTAGE, f"the reply has no {wanted}")
    code = str(error.get("code")) if isinstance(error, dict) else ""
    status = int(code) if code.isdecimal() else status_in(code, 200)
    failure = refusal(status, orjson.dumps({"error": error}).decode(), {})
    if failure.cause is Cause.REJECTED and status == 200:
        failure.cause = Cause.OUTAGE
    return failure
