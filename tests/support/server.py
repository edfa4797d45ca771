"""A real model server on loopback whose replies a test writes."""

import json
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Response:
    """A chat completion, or with `status` an error whose message is `content`."""

    content: str | None = None
    reasoning: str | None = None
    tool_calls: list | None = None  # (name, arguments) pairs, or calls in OpenAI's shape
    finish_reason: str | None = None
    usage: dict | None = field(default_factory=lambda: {"prompt_tokens": 10, "completion_tokens": 5})
    logprobs: list | None = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: Any = None  # sent in place of a completion: bytes and text as they are, anything else as JSON
    delay: float = 0.0
    cut: bool = False  # hang up half way through the body

    def encode(self, model):
        body = self.body
        if body is None:
            body = self._completion(model) if self.status == 200 else {"error": {"message": self.content or "failed"}}
        if isinstance(body, bytes):
            return body
        return (body if isinstance(body, str) else json.dumps(body)).encode()

    def _completion(self, model):
        message = {"role": "assistant", "content": self.content}
        if self.reasoning is not None:
            message["reasoning_content"] = self.reasoning
        if self.tool_calls:
            message["tool_calls"] = [_tool_call(call, n) for n, call in enumerate(self.tool_calls, 1)]
        finish_reason = self.finish_reason or ("tool_calls" if self.tool_calls else "stop")
        choice = {"index": 0, "message": message, "finish_reason": finish_reason}
        if self.logprobs is not None:
            choice["logprobs"] = {"content": self.logprobs}
        completion = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": model}
        completion["choices"] = [choice]
        if self.usage is not None:
            total = self.usage.get("prompt_tokens", 0) + self.usage.get("completion_tokens", 0)
            completion["usage"] = {"total_tokens": total, **self.usage}
        return completion


def _tool_call(call, number):
    if isinstance(call, dict):
        return call
    name, arguments = call
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": f"call_{number}", "type": "function", "function": {"name": name, "arguments": text}}


def letter_counts(text):
    """The default embedding: texts with similar letters lie close together."""
    return [float(text.lower().count(letter)) for letter in "abcdefghijklmnopqrstuvwxyz"] + [1.0]


class ModelServer:
    """`with ModelServer(reply) as server:` answers every POST under `server.url`.

    `reply` is text or a Response, or a function from the request's body to one; it is called on many threads.
    `embed` maps a text to its vector. An exception in either is raised again when the block ends.
    """

    def __init__(self, reply="ok", embed=letter_counts, tls=None):
        self._tls = tls  # a server-side SSLContext, to serve HTTPS
        self.reply = reply
        self.embed = embed
        self.requests = []  # bodies, in order of arrival
        self.headers = []  # with names in lower case
        self.paths = []
        self.in_flight = 0
        self.most_in_flight = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._failures = []
        self._connections = set()

    def __enter__(self):
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if self._tls:
            self._http.socket = self._tls.wrap_socket(self._http.socket, server_side=True)
        self.origin = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._connections):
            try:
                connection.shutdown(socket.SHUT_RDWR)
            except OSError:
                continue
        if self._failures:
            raise self._failures[0]

    def _answer(self, path, headers, body):
        with self._lock:
            self.requests.append(body)
            self.headers.append(headers)
            self.paths.append(path)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            if path.endswith("/embeddings"):
                response = self._embeddings(body)
            else:
                response = self.reply(body) if callable(self.reply) else self.reply
            if isinstance(response, str):
                response = Response(response)
            if response.delay:
                self._closing.wait(response.delay)
            return response
        except Exception as failure:
            self._failures.append(failure)
            return Response(f"the test's reply failed: {failure!r}", status=400)
        finally:
            with self._lock:
                self.in_flight -= 1

    def _embeddings(self, body):
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        data = [{"object": "embedding", "index": n, "embedding": self.embed(text)} for n, text in enumerate(texts)]
        usage = {"prompt_tokens": 10 * len(texts), "total_tokens": 10 * len(texts)}
        return Response(body={"object": "list", "model": body.get("model"), "data": data, "usage": usage})


class _Http(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.owner._connections.add(self.connection)
        try:
            super().handle()
        except (ConnectionError, json.JSONDecodeError):  # the client was stopped in mid-call
            pass
        finally:
            self.server.owner._connections.discard(self.connection)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.owner._answer(self.path, headers, body)
        content = response.encode(body.get("model"))
        fields = {"Content-Type": "application/json", "Content-Length": len(content), **response.headers}
        head = f"HTTP/1.1 {response.status} -\r\n" + "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self.wfile.write(head.encode() + b"\r\n" + (content[: len(content) // 2] if response.cut else content))
        if response.cut:
            self.close_connection = True

    def log_message(self, *arguments):
        pass


def unused_url():
    """The address of a server that has just stopped."""
    with ModelServer() as server:
        return server.url
