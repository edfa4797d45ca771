"""Serves scripted models on loopback, in OpenAI's chat format, for the demo and the examples."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Messages = list[dict[str, Any]]
Script = Callable[[Messages], str | tuple[str, dict[str, Any]]]  # gives words, or a tool's name and arguments


@contextmanager
def serving(models: Mapping[str, Script], port: int = 0) -> Iterator[str]:
    """Gives the base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            script = models.get(request["model"])
            refusal = {"error": {"message": f"the models are: {', '.join(models)}", "code": "model_not_found"}}
            body = json.dumps(_completion(script, request) if script else refusal).encode()
            self.send_response(200 if script else 404)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def _completion(script: Script, request: dict[str, Any]) -> dict[str, Any]:
    messages = request["messages"]
    reply = script(messages)
    message: dict[str, Any] = {"role": "assistant", "content": reply}
    if not isinstance(reply, str):
        function = {"name": reply[0], "arguments": json.dumps(reply[1])}
        call = {"id": f"call_{len(messages)}", "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [call]}
    choice = {"index": 0, "message": message, "finish_reason": "stop" if isinstance(reply, str) else "tool_calls"}
    return {"id": "scripted", "object": "chat.completion", "created": 0, "model": request["model"], "choices": [choice]}
