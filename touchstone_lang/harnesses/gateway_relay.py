"""The gateway's end inside a container, which the host can reach only by running commands there.

Requests and responses pass as files. This file is copied in: Python 3.9 and the standard library only.
"""

from __future__ import annotations

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

_SPOOL = Path(__file__).parent
_PAUSE = 0.02


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        request = _SPOOL / f"{os.urandom(8).hex()}.draft"
        key = self.headers.get("Authorization") or self.headers.get("X-Api-Key", "")
        request.write_text(json.dumps([self.path.partition("?")[0], key, body]))
        request.rename(request.with_suffix(".request"))
        while not request.with_suffix(".response").exists():
            time.sleep(_PAUSE)
        status, kind, text = json.loads(request.with_suffix(".response").read_bytes())
        request.with_suffix(".response").unlink()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments: Any, **named: Any) -> None:
        """Nobody reads its log."""


def serve() -> None:
    """Prints the port, and goes on in the background."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    print(server.server_port, flush=True)
    if not os.fork():
        os.setsid()
        server.serve_forever()


def take() -> None:
    """Waits a while for requests, and prints the name of each."""
    for _ in range(int(5 / _PAUSE)):
        if found := [request.rename(request.with_suffix(".taken")).stem for request in _SPOOL.glob("*.request")]:
            return print(*found)
        time.sleep(_PAUSE)
    return None


if __name__ == "__main__":
    {"serve": serve, "take": take}[sys.argv[1]]()
