"""A tool's HTTP requests as data, so that they can be compared, faked and answered whichever library sent them."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

from touchstone_lang.grading.values import preview
from touchstone_lang.results.episode import HttpExchange
from touchstone_lang.scrub import scrub_secrets
from touchstone_lang.survey.calls import Call, Exchange, Request, parsed

SAFE = frozenset({"GET", "HEAD", "OPTIONS"})
_LONGEST_BODY = 300
_REDIRECTS = (301, 302, 303, 307, 308)


def request_of(method: str, url: str, body: str | None, kind: str | None) -> Request:
    """Without the scheme and the port, which differ from one machine to the next."""
    parts = urlsplit(url)
    request: Request = {"method": method, "host": parts.hostname or "", "path": segments(parts.path)}
    request |= {"query": _fields(parts.query)} if parts.query else {}
    if body and isinstance(value := parsed(body), dict | list):
        return request | {"json": value}
    if body:
        request |= {"form": _fields(body)} if "x-www-form-urlencoded" in (kind or "") else {"text": body}
    return request


def segments(path: str) -> list[str]:
    return [unquote(each) for each in path.split("/") if each]


def described(request: Request) -> str:
    """With all that it carries, since a tool may send other values than it was given."""
    query = f"?{urlencode(request['query'], doseq=True)}" if "query" in request else ""
    body = "".join(f" {preview(request[kind], _LONGEST_BODY)}" for kind in ("json", "form", "text") if kind in request)
    return scrub_secrets(f"{request['method']} /{'/'.join(request['path'])}{query}{body}")


def _fields(query: str) -> dict[str, Any]:
    return {name: each[0] if len(each) == 1 else each for name, each in parse_qs(query, True).items()}


def exchanges_of(captured: Iterable[HttpExchange]) -> list[Exchange]:
    """No `Location` was recorded, so the hops of a redirect become one exchange."""
    found, first = [], None
    for each in captured:
        request = first or request_of(each.method, each.url, each.request_body, each.request_type)
        first = request if each.status in _REDIRECTS else None
        # A write's reply often goes unread. A read without its body shows nothing.
        is_whole = each.response_body is not None or each.method != "GET" or each.status != 200
        if first is None and is_whole:
            found.append(Exchange(request, each.status or 0, each.response_type or "", each.response_body or ""))
    return found


def is_opaque(call: Call) -> bool:
    """Whether a document with no fields to go by, such as XML, could hold personal data that the model never saw."""
    texts = [each.body for each in call.http or () if each.status < 300]
    texts += [each.request.get("text", "") for each in call.http or ()]
    unseen = (text for text in texts if text not in call.result and not isinstance(parsed(text), dict | list))
    return any(len(text) > 200 or "<" in text or "\n" in text.strip() for text in unseen)
