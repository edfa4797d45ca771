"""The shop's orders, as an HTTP service. Every customer here is made up by formula."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ITEMS = ["Kettle", "Teapot", "Grinder", "Milk jug", "Scales", "Thermos", "Strainer"]
ORDERS = {
    str(1000 + n): {
        "order_id": str(1000 + n),
        "email": f"customer{n}@example.org",
        "phone": f"+1 202 555 {100 + n:04}",
        "item": ITEMS[n % 7],
        "total": 20 + 3 * n,
        "refunded": 0,
        "status": ["delivered", "packing", "shipped"][n % 3],
    }
    for n in range(30)
}
TICKETS = []


def handle(parts, body):
    if parts == ["tickets"]:
        TICKETS.append(body)
        return 201, {"ticket": 7000 + len(TICKETS)}
    order = ORDERS.get(parts[1])
    if order is None:
        return 404, {"error": "no such order"}
    if parts[2:] == ["refunds"]:
        if not 0 < body["amount"] <= order["total"] - order["refunded"]:
            return 422, {"error": "that is more than was paid"}
        order["refunded"] += body["amount"]
    elif parts[2:] == ["cancellation"]:
        if order["status"] != "packing":
            return 409, {"error": "the order has left the warehouse"}
        order["status"] = "cancelled"
    return 200, order


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, value = handle(self.path.strip("/").split("/"), json.loads(sent or "{}"))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


@contextmanager
def running():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
