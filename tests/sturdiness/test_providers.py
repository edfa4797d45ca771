"""Providers that stall, reset and flood, and a budget that runs out."""

import random
import socket
import struct
import threading
from collections import Counter
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest

from tests.execute.specs import asked, right, sums
from tests.sturdiness.moments import moments
from tests.support.server import ModelServer, Response

FAULTS = [
    Response("late", delay=30),
    Response("It is 0.", cut=True),
    Response("busy", status=429, headers={"Retry-After": "0"}),
    Response(status=502, body="<html>" + "bad gateway " * 100_000),
    Response(body=b"\xff\x00" * 1000),
    Response(body="[" * 100_000),
    Response(body={"choices": []}),
]


@moments(1)
def test_a_storm_of_faults_changes_no_total(workspace, seed):
    chance, answered = random.Random(seed), Counter()
    due = {f"{n} + 1?": chance.sample(FAULTS, chance.randrange(3)) for n in range(20)}
    stalls = sum(FAULTS[0] in faults for faults in due.values())

    def reply(body):
        if due[asked(body)]:
            return due[asked(body)].pop()
        answered[asked(body)] += 1
        return right(body)

    with ModelServer(reply) as server:
        sums(workspace, server.url, 20, model="timeout = 1s; retries = 6; price = { input: $0, output: $1_000 }")
        result = workspace.run()
    calls = result.json["calls"]
    assert (result.code, result.candidate()["passed"], calls["made"] - calls["unpriced"]) == (0, 20, 20)
    assert calls["unpriced"] >= stalls  # a try that timed out may have been billed
    assert calls["spent"] == pytest.approx(0.1)


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def drip(connection):
    connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    while not threading.Event().wait(0.05):
        connection.sendall(b" ")


def flood(connection):
    connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    while True:
        connection.sendall(b"x" * 2**20)


@pytest.mark.parametrize(
    ("misbehave", "timeout", "reason"),
    [(reset, 30, "connection broke"), (drip, 0.3, "no reply within"), (flood, 30, "64 MiB")],
)
def test_a_reply_that_never_ends_is_an_error(workspace, misbehave, timeout, reason):
    class Handler(BaseRequestHandler):
        def handle(self):
            try:
                self.request.recv(65536)
                misbehave(self.request)
            except OSError:
                return

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        sums(workspace, f"http://127.0.0.1:{server.server_address[1]}/v1", model=f"timeout = {timeout}s; retries = 0")
        result = workspace.run()
        server.shutdown()
    assert (result.code, result.candidate()["errors"], result.candidate()["pass_rate"]) == (4, 1, None)
    assert reason in workspace.trials()[0]["grade"]["reason"]


def test_a_spent_budget_stops_only_the_models_that_cost_money(workspace):
    with ModelServer(lambda body: Response(right(body), delay=0.005 * (body["model"] == "free"))) as server:
        free = f'model free {{\nid = "free"\nendpoint = "{server.url}"\nconcurrency = 1\n'
        free += "price = { input: $0, output: $0 }\n}"
        sums(workspace, server.url, 30, model="price = { input: $0, output: $1_000 }; max_tokens = 5", extra=free)
        result = workspace.run("--budget", "0.01")
    assert (result.code, result.json["status"]) == (4, "stopped")
    assert (result.candidate("m")["passed"], result.candidate("free")["passed"]) == (2, 30)
