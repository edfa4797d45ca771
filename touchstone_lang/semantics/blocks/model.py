"""`model`: a live model, or answers recorded from one."""

import re
from itertools import takewhile
from typing import Any
from urllib.parse import urlsplit

from touchstone_lang.grading.faults import Lack
from touchstone_lang.plan.model import Model, Price
from touchstone_lang.semantics import types
from touchstone_lang.semantics.body import Body, read_body
from touchstone_lang.semantics.bounds import COUNT, TEXT, TIME_LIMIT
from touchstone_lang.semantics.kinds import Key, Kind, register
from touchstone_lang.semantics.scope import Symbol
from touchstone_lang.semantics.types import DURATION, MAP, MONEY, NUMBER, SECRET, STRING, WHOLE
from touchstone_lang.syntax.diagnostic import Mistake

CREDENTIALS = types.map_of(types.either(STRING, SECRET))
_SECRET_NAME = re.compile(r"(?i)api.?key|authorization|secret|password|(?<![a-z])token$|access.?key|cookie")
_OURS = ("model", "messages", "stream", "n", "tools")


def checked_endpoint(url: str) -> str:
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018  (raises for a port that is not a number)
    except ValueError:
        raise Lack("this is not a URL") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise Lack("this is not an http or https URL")
    if parts.password or parts.username or re.search(r"(?i)(key|token|secret)=", parts.query):
        raise Lack('a URL must not hold a credential; use `api_key = env("NAME")` or `headers`')
    return url.rstrip("/").removesuffix("/chat/completions")


def _price(value: dict[str, float]) -> Price:
    if value.keys() - Price.model_fields.keys() or not {"input", "output"} <= value.keys() or min(value.values()) < 0:
        raise Lack("a price has an `input` and an `output`, and neither is negative")
    return Price(**value)


def _not_negative(value: float) -> float:
    if value < 0:
        raise Lack("it cannot be negative")
    return value


def _response_format(value: str | dict[str, Any]) -> dict[str, Any]:
    formatted = {"type": "json_object" if value == "json" else value} if isinstance(value, str) else value
    if formatted.get("type") not in ("text", "json_object", "json_schema"):
        raise Lack("its `type` is `text`, `json_object` or `json_schema`")
    return formatted


def _options(value: dict[str, Any]) -> dict[str, Any]:
    for name in _OURS:
        if name in value:
            raise Lack(f"`{name}` is set by Touchstone")
    return value


KEYS = {
    "id": Key(TEXT, "Any LiteLLM model name or, with `endpoint`, the name that the server knows."),
    "endpoint": Key(
        STRING,
        "The base URL of an OpenAI-compatible server, such as `http://127.0.0.1:8000/v1`.",
        convert=checked_endpoint,
    ),
    "api_key": Key(SECRET, 'The key, as `env("NAME")`. A named provider reads its usual variable by default.'),
    "headers": Key(CREDENTIALS, "Further HTTP headers. A value may be a secret."),
    "credentials": Key(
        CREDENTIALS, "A provider's other LiteLLM settings, such as `aws_region_name`. A value may be a secret."
    ),
    "temperature": Key(NUMBER, "The sampling temperature. It is sent only if it is set.", convert=_not_negative),
    "max_tokens": Key(COUNT, "The most tokens in a reply. A reply that is cut off fails."),
    "response_format": Key(
        types.either(STRING, MAP), '`"json"`, or an OpenAI `response_format` map.', convert=_response_format
    ),
    "options": Key(MAP, "Further request parameters, sent as given.", convert=_options),
    "logprobs": Key(COUNT, "Keep each token's log probability, with this many alternatives."),
    "revision": Key(
        STRING, "Change it when the weights behind the same name change, so that stored answers are not reused."
    ),
    "concurrency": Key(COUNT, "The most calls in flight. Fewer are made while the provider answers 429."),
    "timeout": Key(TIME_LIMIT, "How long to wait for one reply."),
    "retries": Key(WHOLE, "How many times a failed call is tried again.", convert=_not_negative),
    "max_age": Key(
        DURATION,
        "How old a stored answer may be when this model is a gate's candidate. 12h by default.",
        convert=_not_negative,
    ),
    "price": Key(
        types.record(input=MONEY, output=MONEY, cached_input=MONEY),
        "Dollars per million tokens, as `{ input: $0.10, output: $0.40 }`. By default a named provider's list price.",
        convert=_price,
    ),
    "answers": Key(types.list_of(MAP), "Recorded answers in place of a live model: rows of `prompt` and `output`."),
}


def _lower(symbol: Symbol) -> Model:
    scope = symbol.scope
    body = read_body(symbol.node, scope)
    refuse_literal_secrets(body, symbol, "api_key")
    values = body.values(scope, unfinished=True)
    refuse_secrets_in_maps(body, values, "headers", "credentials", "options")
    if "answers" in values:
        for key in values.keys() - {"answers", "price", "revision", "id"}:
            message = f"`{key}` has no effect on recorded answers"
            raise Mistake("conflicting-keys", message, body.span(key), "remove it, or remove `answers`")
        scope.module.world.answers[symbol.qualified] = (values.pop("answers"), body.span("answers"))
        values.pop("id", None)
    elif "id" not in values and body.todo is None:
        hint = 'add `id = "openai/gpt-5-mini"` for a live model, or `answers = load(...)` for recorded ones'
        raise Mistake("missing-key", "this model has no `id`", body.title, hint)
    model = Model(name=symbol.qualified, todo=body.todo, **values)
    check = scope.session.options.check_model
    if check and model.id and not model.todo and (problem := check(model)):
        raise Mistake("unknown-provider", problem[0], body.span("id"), problem[1])
    return model.model_copy(update={"twin": _twins(model, symbol)}) if model.id else model


def _twins(model: Model, symbol: Symbol) -> int:
    """How many equal models come before it: one more than before the nearest."""
    earlier = takewhile(lambda other: other is not symbol, symbol.scope.module.blocks["model"].values())
    for other in reversed([each.term().data for each in earlier]):
        if other and other.id == model.id and other.model_copy(update={"twin": 0}).identity() == model.identity():
            return int(other.twin) + 1
    return 0


def refuse_literal_secrets(body: Body, symbol: Symbol, key: str) -> None:
    from touchstone_lang.semantics.expressions import lower

    if key in body.settings and lower(body.settings[key].value, symbol.scope).type == STRING:
        hint = f'put it in an environment variable and write `{key} = env("NAME")`; a local server needs no key'
        symbol.scope.session.error("literal-secret", "a key must not be written in a spec", body.span(key), hint)
        del body.settings[key]
        body.damaged = True


def refuse_secrets_in_maps(body: Body, values: dict[str, Any], *keys: str) -> None:
    """A map entry that is named like a credential must be an `env(...)`, or it would reach the plan."""
    for key in keys:
        for name, value in _entries(values.get(key)):
            if isinstance(value, str) and _SECRET_NAME.search(name):
                where = "in `credentials` or `headers` " if key == "options" else ""
                hint = f'put it in an environment variable and write it {where}as `env("NAME")`'
                raise Mistake("literal-secret", f"`{name}` must not be written in a spec", body.span(key), hint)


def _entries(value: object) -> list[tuple[str, object]]:
    items = list(value.items()) if isinstance(value, dict) else []
    return items + [entry for _, inner in items for entry in _entries(inner)]


register(Kind("model", "A model to evaluate, or to judge with: live, or recorded answers.", KEYS, lower=_lower))
