"""As much of GitHub's API as `gh pr comment` needs, on a socket that all of gh's traffic is sent to."""

import json
import socketserver
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path


@contextmanager
def github(monkeypatch):
    """Yields the comments posted, each as (pull request, text)."""
    comments = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            variables = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["variables"]
            if given := variables.get("input"):
                comments.append((given["subjectId"], given["body"]))
                data = {"addComment": {"commentEdge": {"node": {"url": "posted"}}}}
            else:
                data = {"repository": {"pullRequest": {"id": str(variables["pr_number"])}}}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"data": data}).encode())

        def log_message(self, *_):
            pass

    with tempfile.TemporaryDirectory() as folder, socketserver.UnixStreamServer(f"{folder}/api", Handler) as server:
        Path(folder, "config.yml").write_text(f"http_unix_socket: {folder}/api\n")
        settings = {"CONFIG_DIR": folder, "HOST": "github.localhost", "REPO": "shop/evals", "TOKEN": "none"}
        for name, value in (settings | {"NO_UPDATE_NOTIFIER": "1", "TELEMETRY": "0"}).items():
            monkeypatch.setenv(f"GH_{name}", value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield comments
        finally:
            server.shutdown()
