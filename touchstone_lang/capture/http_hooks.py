"""The HTTP requests that a tool makes with requests, httpx, aiohttp or urllib.

Hooks sit on the transports, so each hop of a redirect is seen. No body is read that the tool does not read itself, and
of the headers only the content type is kept.
"""

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import unquote_plus, urlsplit

from touchstone_lang.capture import scope
from touchstone_lang.capture.recorder import Shielded, describe, recorder
from touchstone_lang.capture.taps import Tap, tap_file, tap_response
from touchstone_lang.scrub import REDACTED, is_secret_name

MOST_BYTES = 2**20
_KEY_PARAMETERS = ("key", "appid", "auth", "sig", "signature", "x-amz-signature", "x-goog-signature")
# Headers that say what a request is about, or how it is sent.
_PLAIN_HEADER = re.compile(
    r"(?i)^(?:accept|content|if|sec)(?:-|$)|(?:^|[-_])(?:host|agent|origin|version|beta|date|time|timestamp|timezone"
    r"|id|number|name|tenant|region|idempotency|trace\w*)(?:$|-key$)"
)
_KEY_SHAPE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{12,}|(?=.*[a-z][A-Z].*[a-z][A-Z])\S{20,}")
_shielded = Shielded("a tool's HTTP request was not recorded")


class _Sent(NamedTuple):
    method: str
    url: str
    headers: Mapping[str, Any]
    body: object


class _Received(NamedTuple):
    """Both are asked for when the tool ends."""

    response: Any  # with `headers`, and a `status` or a `status_code`
    body: Callable[[], object]


def patch_httpx(httpx: ModuleType) -> None:
    def sent(request: Any) -> _Sent:
        return _Sent(request.method, str(request.url), request.headers, getattr(request, "_content", None))

    def received(response: Any) -> _Received:
        tap_response(response, tap := _tap())
        return _Received(response, lambda: _whole(tap))

    send, send_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request

    @functools.wraps(send)
    def patched(transport: object, request: Any) -> Any:
        with _watching(lambda: sent(request), received) as note:
            return note(send(transport, request))

    @functools.wraps(send_async)
    async def patched_async(transport: object, request: Any) -> Any:
        with _watching(lambda: sent(request), received) as note:
            return note(await send_async(transport, request))

    httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request = patched, patched_async


def patch_requests(adapters: ModuleType) -> None:
    def received(response: Any) -> _Received:
        # `content` would read a streamed body; `_content` is only what the tool has read.
        return _Received(response, lambda: response._content)

    send = adapters.HTTPAdapter.send

    @functools.wraps(send)
    def patched(adapter: object, request: Any, *args: Any, **kwargs: Any) -> Any:
        with _watching(lambda: _Sent(request.method, request.url, request.headers, request.body), received) as note:
            return note(send(adapter, request, *args, **kwargs))

    adapters.HTTPAdapter.send = patched


def patch_aiohttp(aiohttp: ModuleType) -> None:
    def sent(request: Any) -> _Sent:
        return _Sent(request.method, str(request.url), request.headers, getattr(request.body, "_value", None))

    send = aiohttp.ClientRequest.send

    @functools.wraps(send)
    async def patched(request: Any, *args: Any, **kwargs: Any) -> Any:
        with _watching(lambda: sent(request), lambda response: _Received(response, lambda: response._body)) as note:
            return note(await send(request, *args, **kwargs))

    aiohttp.ClientRequest.send = patched


def patch_urllib(module: ModuleType) -> None:
    def received(response: Any) -> _Received:
        tap_file(response, tap := _tap())
        length = response.length

        def body() -> bytes | None:
            whole = _whole(tap)  # part of it may have gone through `readline`, unseen
            return whole if whole is not None and length in (None, len(whole)) else None

        return _Received(response, body)

    send = module.AbstractHTTPHandler.do_open

    @functools.wraps(send)
    def patched(handler: object, http_class: object, req: Any, **kwargs: Any) -> Any:
        with _watching(
            lambda: _Sent(req.get_method(), req.full_url, dict(req.header_items()), req.data), received
        ) as note:
            return note(send(handler, http_class, req, **kwargs))

    module.AbstractHTTPHandler.do_open = patched


@contextmanager
def _watching(sent: Callable[[], _Sent], received: Callable[[Any], _Received]) -> Iterator[Callable[[Any], Any]]:
    here = scope.current()
    if here.http is None or here.paused or here.responses is not None:
        yield lambda response: response
        return
    exchange: dict[str, Any] = {}
    answer: list[_Received] = []

    def note(response: Any) -> Any:
        with _shielded:
            answer.append(received(response))
        return response

    def finished() -> dict[str, Any]:
        for response, body in answer:
            if status := getattr(response, "status_code", None) or response.status:  # aiohttp's may never arrive
                kind = response.headers.get("content-type")
                exchange.update(status=status, response_type=kind, response_body=_text(body(), kind))
        return exchange

    with _shielded:
        method, url, headers, body = sent()
        recorder.note_credentials([*headers.items(), *_unnamed_keys(headers, here.arguments)])
        kind = next((str(value) for name, value in headers.items() if name.lower() == "content-type"), None)
        exchange.update(method=method, url=_public_url(url), request_type=kind, request_body=_text(body, kind))
        here.http.append(finished)
    try:
        yield note
    except Exception as error:
        exchange["error"] = describe(error)
        raise


def _unnamed_keys(headers: Mapping[str, Any], arguments: object) -> Iterator[tuple[str, str]]:
    """A service may call its key's header anything. What the tool was given is the model's data, and stays."""
    for name, value in headers.items():
        key = str(value).rpartition(" ")[2]
        if not _PLAIN_HEADER.search(name) and _KEY_SHAPE.fullmatch(key) and key not in str(arguments):
            yield "token", key


def _tap() -> Tap:
    tap = Tap()
    tap.room = MOST_BYTES
    return tap


def _whole(tap: Tap) -> bytes | None:
    return b"".join(tap.pieces) if tap.complete and tap.room >= 0 else None


def _text(body: object, kind: str | None) -> str | None:
    if not isinstance(body, bytes | str) or len(body) > MOST_BYTES:
        return None
    try:
        text = body if isinstance(body, str) else body.decode()
    except UnicodeDecodeError:
        return None
    return _public_query(text) if kind and "x-www-form-urlencoded" in kind else text


def _public_url(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=_public_query(parts.query)).geturl()


def _public_query(query: str) -> str:
    pairs = []
    for pair in query.split("&"):
        name, _, value = pair.partition("=")
        # A short `key` is more likely a record's than a credential.
        if is_secret_name(unquote_plus(name)) or (name.lower() in _KEY_PARAMETERS and len(value) >= 16):
            recorder.note_credentials([("token", value), ("token", unquote_plus(value))])
            pair = f"{name}={REDACTED}"
        pairs.append(pair)
    return "&".join(pairs)
