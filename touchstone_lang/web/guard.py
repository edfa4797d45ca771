"""Lets in only the person who started the app, and whoever they gave its address to."""

import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 2_000_000  # of a request; a minute of speech fits

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request = Request(scope)
        cookie = f"touchstone-{(scope.get('server') or ('', 0))[1]}"  # cookies are shared by all the ports of a host
        refusal = self._refusal(request, cookie)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if refusal is None and "token" in request.query_params:
                    headers.append("set-cookie", f"{cookie}={self._token}; HttpOnly; SameSite=Lax; Path=/")
            await send(message)

        await (PlainTextResponse(refusal[1], refusal[0]) if refusal else self._app)(scope, receive, with_headers)

    def _refusal(self, request: Request, cookie: str) -> tuple[int, str] | None:
        headers = request.headers
        host, origin = headers.get("host", ""), headers.get("origin")
        if not _is_loopback(host):
            return 403, "This app answers only at 127.0.0.1 and localhost."
        if origin not in (None, f"http://{host}"):
            return 403, "Requests from other sites are refused."
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        named = self._is_token(request.query_params.get("token", "")) or self._is_token(bearer)
        if not named and not self._is_token(request.cookies.get(cookie, "")):
            return 401, "Open the address that Touchstone printed, with its token."
        if request.method in ("GET", "HEAD"):
            return None
        if origin is None and not named:  # a browser sends its cookie unasked
            return 403, "A request that changes something must say where it comes from."
        length = headers.get("content-length", "")
        if "transfer-encoding" in headers or not length.isdecimal() or int(length) > MOST_BYTES:
            return 413, f"A request must give its length, which is at most {MOST_BYTES:,} bytes."
        return None

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), self._token.encode())


def _is_loopback(host: str) -> bool:
    """Any port will do, since a tunnel may have its own."""
    try:
        parts = urlsplit(f"//{host}")
        return parts.netloc == host and "@" not in host and parts.hostname in _LOOPBACK and parts.port != 0
    except ValueError:
        return False
