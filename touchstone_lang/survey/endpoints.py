"""Sorts requests into endpoints. To the simulator an endpoint is a tool, and a request to it is a call."""

import re
from collections import Counter
from dataclasses import dataclass, field

from touchstone_lang.grading.values import Value
from touchstone_lang.harnesses import CannotAnswer
from touchstone_lang.scrub import REDACTED, is_secret_name
from touchstone_lang.survey.calls import (
    Arguments,
    Call,
    Exchange,
    Logs,
    Profile,
    Profiles,
    Request,
    is_scalar,
    leaves,
    parsed,
    signature,
    words_of,
    written,
)
from touchstone_lang.survey.exchanges import SAFE
from touchstone_lang.survey.kinds import is_reading
from touchstone_lang.survey.trial import UNGRADED

_Shape = tuple[str | None, ...]  # a method, a host and a path, in which None stands for any segment
_VERSION = re.compile(r"(?i)v\d[\w.]{0,8}|\d+\.\d+|\d{4}-\d\d(?:-\d\d)?|[a-z]+\d")
_ONE_OFF = re.compile(r"(?i)[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:(?!00).*")
_ONE_OFF_NAME = re.compile(r"(?i)nonce|idempoten|timestamp|signature|(?:request|trace|correlation).?id|\bts$")
_HEAD = re.compile(r"(?:Error|Status) (\d+) \(([^\n]*)\)\n")


@dataclass
class Endpoint:
    name: str
    slots: dict[int, str]  # the names of the path's segments that vary
    usual: tuple[int, str] = (200, "")  # the status and type of most replies
    fields: list[set[str]] = field(default_factory=list)  # each set of arguments that it was sent
    ignored: set[str] = field(default_factory=set)  # credentials, and values that are new in each request
    fixed: Arguments = field(default_factory=dict)  # what every request had in its query

    def sent(self, request: Request) -> Arguments:
        """Where a value travels is part of its name, since a service looks for it in one place."""
        args = {name: _typed(request["path"][index]) for index, name in self.slots.items()}
        args |= {f"?{name}": _typed(value) for name, value in request.get("query", {}).items()}
        args |= {f"form.{name}": _typed(value) for name, value in request.get("form", {}).items()}
        for name, value in _flat(request.get("json", request.get("text", {}))).items():
            args[f"body.{name}" if name in args else name] = value
        return {name: value for name, value in args.items() if name not in self.ignored}

    def args(self, request: Request) -> Arguments:
        """Raises `CannotAnswer` for a kind of request that the service was never seen to take."""
        args = self.sent(request)
        if not set.intersection(*self.fields) <= args.keys() <= set.union(*self.fields):
            nearest = min(self.fields, key=lambda names: len(names ^ args.keys()))
            raise CannotAnswer(f"it has {_listed(args)}, and recorded requests have {_listed(nearest)}")
        if odd := [name for name, value in self.fixed.items() if args.pop(name) != value]:
            raise CannotAnswer(f"no recorded request has such a `{odd[0]}`")
        return args

    def call(self, exchange: Exchange) -> Call:
        head = f"{'Status' if 0 < exchange.status < 400 else 'Error'} {exchange.status} ({exchange.type})\n"
        is_plain = (exchange.status, exchange.type) == self.usual and not _HEAD.match(exchange.body)
        return Call(self.name, self.args(exchange.request), exchange.body if is_plain else head + exchange.body)

    def reply(self, result: str) -> tuple[int, str, str]:
        """The status, type and body that `call` made into a result."""
        head = _HEAD.match(result)
        return (int(head[1]), head[2], result[head.end() :]) if head else (*self.usual, result)


class Endpoints:
    def __init__(self, logs: Logs, tools: Profiles) -> None:
        self._by_shape: dict[_Shape, Endpoint] = {}
        self._masks: set[tuple[int, ...]] = set()
        made = [each for log in logs.values() for call in log for each in _with_known_values(call)]
        for _, exchange, known in made:
            self._add(exchange.request, known)
        sorted_: dict[str, tuple[Endpoint, list[_Made]]] = {}
        for each in made:
            endpoint = self.of(each[1].request)
            sorted_.setdefault(endpoint.name, (endpoint, []))[1].append(each)
        self.profiles = {name: _settle(endpoint, own, tools) for name, (endpoint, own) in sorted_.items()}
        self._by_shape = {shape: each for shape, each in self._by_shape.items() if each.name in sorted_}

    def of(self, request: Request) -> Endpoint:
        """The one that spells out most of the path. Raises `CannotAnswer`."""
        for mask in sorted(self._masks, key=lambda mask: (len(mask), mask)):
            if found := self._by_shape.get(_shape(request, mask)):
                return found
        raise CannotAnswer("no recording shows this address")

    def _add(self, request: Request, known: dict[str, str]) -> None:
        slots: dict[int, str] = {}
        for index, part in enumerate(path := request["path"]):
            if part in known or REDACTED in part or (re.search(r"[\d@]", part) and not _VERSION.fullmatch(part)):
                name = known.get(part) or "_".join([*words_of(path[index - 1] if index else "")[-1:], "id"])
                slots[index] = f"{name}_{index}" if name in slots.values() else name
        route = "/".join(f"{{{slots[index]}}}" if index in slots else part for index, part in enumerate(path))
        self._masks.add(mask := tuple(slots))
        endpoint = Endpoint(f"{UNGRADED}{request['method']} {request['host']}/{route}", slots)
        self._by_shape.setdefault(_shape(request, mask), endpoint)


_Made = tuple[Call, Exchange, dict[str, str]]


def _with_known_values(call: Call) -> list[_Made]:
    """With each request, the values that the tool had been given by then, and their names."""
    found, known = [], _named(call.args)
    for each in call.http or ():
        found.append((call, each, known))
        if len(found) < len(call.http or ()):
            ids = {text: name for text, name in _named(parsed(each.body)).items() if not text.isalpha()}
            known = ids | known
    return found


def _named(value: Value) -> dict[str, str]:
    return {written(leaf): path[-1] for path, leaf in leaves(value) if path and is_scalar(leaf)}


def _settle(endpoint: Endpoint, made: list[_Made], tools: Profiles) -> Profile:
    """Fills the endpoint in from its requests."""
    replies = Counter((each.status, each.type) for _, each, _ in made if 0 < each.status < 400)
    endpoint.usual = replies.most_common(1)[0][0] if replies else endpoint.usual
    values: dict[str, list[tuple[str, Call, dict[str, str]]]] = {}
    for call, exchange, known in made:
        for name, value in endpoint.sent(exchange.request).items():
            values.setdefault(name, []).append((written(value), call, known))
    free = []
    for name, own in values.items():
        texts = {text for text, _, _ in own}
        is_made_up = not any(_comes_from(text, known) for text, _, known in own)
        is_one_off = is_made_up and len(texts) == len(own) and name not in endpoint.slots.values()
        is_one_off = is_one_off and bool(_ONE_OFF_NAME.search(name) or all(map(_ONE_OFF.fullmatch, texts)))
        if is_one_off or is_secret_name(name.removeprefix("?")) or all(REDACTED in text for text in texts):
            endpoint.ignored.add(name)
        elif all(_is_prose(text, call, tools[call.tool]) for text, call, _ in own):
            free.append(name)
        elif name.startswith("?") and is_made_up and len(own) == len(made) and len(texts) == 1:
            endpoint.fixed[name] = endpoint.sent(made[0][1].request)[name]
    sent = {signature(sorted(args)): set(args) for args in (endpoint.sent(each.request) for _, each, _ in made)}
    endpoint.fields = list(sent.values())
    request = made[0][1].request
    last = "".join(request["path"][-1:])
    is_sign_in = is_secret_name(last) or last in ("login", "auth", "authenticate")
    only_asks = request["method"] == "POST" and (is_sign_in or is_reading(last))
    writers = [(call, each) for call, each, _ in made if tools[call.tool].writes]
    if only_asks:  # unless it is how a writing tool does its work
        writers = [(call, each) for call, each in writers if not call.failed and each is _last_unsafe(call)]
    takes_sql = any(tools[call.tool].takes_sql for call, _ in writers)
    return Profile(request["method"] not in SAFE and bool(writers), "its requests", free, takes_sql=takes_sql)


def _last_unsafe(call: Call) -> Exchange | None:
    return next((each for each in reversed(call.http or ()) if each.request["method"] not in SAFE), None)


def _comes_from(text: str, known: dict[str, str]) -> bool:
    """A time, for one, may be made of a date that the model gave."""
    return text in known or any(len(each) > 5 and each in text for each in known)


def _is_prose(text: str, call: Call, profile: Profile) -> bool:
    """Whether it is the model's own words, passed on."""
    own = (written(call.args.get(name) or "") for name in profile.free)
    return any(each and (each in text or (len(text) > 20 and text in each)) for each in own)


def _shape(request: Request, mask: tuple[int, ...]) -> _Shape:
    path = (None if index in mask else part for index, part in enumerate(request["path"]))
    return request["method"], request["host"], *path


def _flat(value: Value, name: str = "") -> Arguments:
    if not isinstance(value, dict) or (name and not value):
        return {name or "body": value}
    return {k: v for key, item in value.items() for k, v in _flat(item, f"{name}.{key}" if name else key).items()}


def _typed(text: Value) -> Value:
    """An address holds only text, and a rule can only add numbers."""
    is_figure = isinstance(text, str) and re.fullmatch(r"-?(?:0|[1-9]\d{0,14})(?:\.\d{0,8}[1-9])?", text)
    return parsed(text) if is_figure else text


def _listed(names: Arguments | set[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names)) or "no fields"
