"""Runs the app's real tools on recorded arguments, and answers their HTTP requests from the recording."""

import contextlib
import email.message
import importlib
import io
import json
import sys
import urllib.error
import urllib.parse
import urllib.request
import urllib.response
from pathlib import Path
from typing import Any

_waiting: list[dict[str, Any]] = []


def _recorded(method: str, url: object) -> tuple[int, dict[str, str], bytes]:
    """The address of a service differs from one machine to the next, so the recorded path need only end with this."""
    asked = urllib.parse.urlsplit(str(url))
    for each in _waiting:
        known = urllib.parse.urlsplit(each["url"])
        if each["method"] == method and known.path.endswith(asked.path) and each["status"]:
            _waiting.remove(each)
            return each["status"], {"Content-Type": each["response_type"] or ""}, (each["response_body"] or "").encode()
    raise ConnectionError(f"{method} {asked.path} was not recorded")


def _through_urllib(_: Any, request: Any, data: Any = None, *__: Any, **___: Any) -> Any:
    request = urllib.request.Request(request, data) if isinstance(request, str) else request
    status, fields, body = _recorded(request.get_method(), request.full_url)
    headers = email.message.Message()
    headers["Content-Type"] = fields["Content-Type"]
    if status >= 400:
        raise urllib.error.HTTPError(request.full_url, status, "", headers, io.BytesIO(body))
    return urllib.response.addinfourl(io.BytesIO(body), headers, request.full_url, status)


def _through_requests(_: Any, request: Any, **__: Any) -> Any:
    response = sys.modules["requests"].Response()
    response.status_code, fields, body = _recorded(request.method, request.url)
    response.headers.update(fields)
    response.raw, response.url, response.request = io.BytesIO(body), request.url, request
    return response


def _patch_httpx(httpx: Any) -> None:
    def handle(_: Any, request: Any) -> Any:
        status, fields, body = _recorded(request.method, request.url)
        return httpx.Response(status, headers=fields, content=body)

    async def handle_async(transport: Any, request: Any) -> Any:
        return handle(transport, request)

    httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request = handle, handle_async


def main(given: dict[str, Any]) -> list[str]:
    """For each run: `same`, `different` or `not importable`."""
    entry = importlib.import_module("touchstone_entry")
    entry.prepare(given["settings"])
    functions = {}
    for name, where in given["settings"]["tools"].items():
        with contextlib.suppress(Exception, SystemExit):
            functions[name] = entry.load(where)
    urllib.request.OpenerDirector.open = _through_urllib  # type: ignore[method-assign, assignment]
    if "requests" in sys.modules:
        sys.modules["requests"].adapters.HTTPAdapter.send = _through_requests
    for module in filter(None, map(sys.modules.get, ("httpx", "httpx2"))):
        _patch_httpx(module)
    verdicts = []
    for run in given["runs"]:
        if not callable(functions.get(run["name"])):
            verdicts.append("not importable")
            continue
        _waiting[:] = run["http"]
        try:
            result = json.loads(json.dumps(entry.finished(functions[run["name"]](**run["arguments"])), default=str))
            is_same = run["error"] is None and result == run["result"]
        except Exception as error:
            is_same = (run["error"] or "").partition(":")[0] == type(error).__name__
        verdicts.append("same" if is_same else "different")
    return verdicts


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(main(json.load(sys.stdin))))
