"""While a tool runs, its requests go to a server in this process, whatever their address and scheme.

Only the connection is redirected, so each library writes its own requests and reads its own responses.
"""

import asyncio
import contextlib
import copy
import http.client
import sys
import threading
import urllib.request
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.machinery import PathFinder
from typing import Any
from urllib.parse import urlsplit

Answer = Callable[[list[Any]], Any]  # from a method, URL, body and type to a status, type and body
_LOOPBACK = "127.0.0.1"


class Interception:
    def __init__(self, gateway: str = "") -> None:
        """Requests to the `gateway` are left alone."""
        self.stray: list[str] = []  # what the running tool tried to reach by other means
        self._gateway, self._lock = urlsplit(gateway).port, threading.Lock()
        self._answer: Any = None
        self._port = 0
        self._patches = {"requests": self._requests, "aiohttp": self._aiohttp}
        self._patches |= {"httpx": self._httpx, "httpx2": self._httpx}
        self._urllib()
        for name in self._patches.keys() & sys.modules.keys():
            self._patches[name](sys.modules[name])
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._audit)

    @contextlib.contextmanager
    def answered_by(self, answer: Answer) -> Iterator[None]:
        if not self._port:
            server: Any = ThreadingHTTPServer((_LOOPBACK, 0), _Handler)
            server.respond, self._port = self._respond, server.server_port
            threading.Thread(target=server.serve_forever, daemon=True).start()
        self._answer, self.stray = answer, []
        try:
            yield
        finally:
            with self._lock:
                self._answer = None

    def _respond(self, request: list[Any]) -> Any:
        with self._lock:
            return self._answer(request) if self._answer else (0, "", "")

    def _takes(self, host: Any, port: Any) -> bool:
        return self._answer is not None and not (host == _LOOPBACK and port in (self._gateway, self._port))

    def _audit(self, event: str, args: Any) -> None:
        if event in ("socket.getaddrinfo", "socket.connect"):
            address = args[:2] if event == "socket.getaddrinfo" else args[1]
            host, port = address[:2] if isinstance(address, tuple) else (address, "")
            if self._takes(host.decode() if isinstance(host, bytes) else host, port):
                self.stray.append(f"{host}:{port}")

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Each library is patched as it is imported, so one that the app does not use costs nothing."""
        spec: Any = PathFinder.find_spec(name, path) if name in self._patches else None
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def patched(module: Any) -> None:
                execute(module)
                self._patches[name](module)

            spec.loader.exec_module = patched
        return spec

    def _urllib(self) -> None:
        handler: Any = urllib.request.AbstractHTTPHandler
        send = handler.do_open

        def do_open(own: Any, kind: Any, request: Any, **named: Any) -> Any:
            parts = urlsplit(request.full_url)
            if not self._takes(parts.hostname, parts.port):
                return send(own, kind, request, **named)
            return send(own, lambda _, **given: http.client.HTTPConnection(_LOOPBACK, self._port, **given), request)

        handler.do_open = do_open

    def _requests(self, requests: Any) -> None:
        original = requests.adapters.HTTPAdapter.send

        def send(adapter: Any, request: Any, *args: Any, **named: Any) -> Any:
            parts = urlsplit(request.url)
            if not self._takes(parts.hostname, parts.port):
                return original(adapter, request, *args, **named)
            local = request.copy()
            local.url = parts._replace(scheme="http", netloc=f"{_LOOPBACK}:{self._port}").geturl()
            local.headers.setdefault("Host", parts.netloc.rpartition("@")[2])
            response = original(adapter, local, *args, **{**named, "proxies": {}, "cert": None})
            response.url, response.request = request.url, request
            return response

        requests.adapters.HTTPAdapter.send = send

    def _httpx(self, httpx: Any) -> None:
        def redirected(send: Any) -> Any:
            def handle(transport: Any, request: Any) -> Any:
                if self._takes(request.url.host, request.url.port):
                    request = copy.copy(original := request)
                    vars(request).update(vars(original))  # a copy loses its stream
                    request.url = request.url.copy_with(scheme="http", host=_LOOPBACK, port=self._port)
                return send(transport, request)

            return handle

        httpx.HTTPTransport.handle_request = redirected(httpx.HTTPTransport.handle_request)
        httpx.AsyncHTTPTransport.handle_async_request = redirected(httpx.AsyncHTTPTransport.handle_async_request)

    def _aiohttp(self, aiohttp: Any) -> None:
        original = aiohttp.TCPConnector._create_connection

        async def connect(connector: Any, request: Any, *args: Any, **named: Any) -> Any:
            if not self._takes(request.url.host, request.url.port):
                return await original(connector, request, *args, **named)
            return (await asyncio.get_running_loop().create_connection(connector._factory, _LOOPBACK, self._port))[1]

        aiohttp.TCPConnector._create_connection = connect


class _Handler(BaseHTTPRequestHandler):
    server: Any

    def do_GET(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers.get("Transfer-Encoding") == "chunked":
            size = int(self.rfile.readline().partition(b";")[0], 16)
            sent += self.rfile.read(size + 2)[:-2]
            if not size:
                break
        url = f"http://{self.headers['Host']}{self.path}"
        request = [self.command, url, sent.decode(errors="replace"), self.headers["Content-Type"]]
        status, kind, text = self.server.respond(request)
        if status:  # otherwise the connection closes, as the recorded one did
            body = text.encode(errors="replace")
            self.send_response(status)
            if kind:
                self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET

    def log_message(self, *arguments: Any, **named: Any) -> None:
        """Nobody reads its log."""
