"""The examples of the pages on tools and traces."""

import base64
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.claude import INSTALL, claude
from tests.support.harbor_jobs import agent, trajectory, user, write_json
from tests.support.needs import ROOT, program
from tests.support.server import Response

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def script(*steps):
    """A model that takes these steps in every conversation. One that is not text is a call."""

    def reply(body):
        step = steps[sum(message["role"] == "assistant" for message in body["messages"])]
        return step if isinstance(step, str) else Response(tool_calls=[step])

    return reply


def case(*lines):
    return "\n".join(["case example {", 'prompt = "Hello"', *lines, "}"])


@pytest.mark.follows("docs/conversations.md")
def test_conversations(page, monkeypatch):
    local = page.models("local")
    page.write('{"orders": {"1182": {"refunded": 0}}}', "shop.json")
    page.write(page["def refund"], "shop.py")
    page.server.reply = script("Which order?", ("refund", {"order_id": "1182", "amount": 45}), "Done.")
    assert page.outcomes(local, page["case vague_refund"]) == (1, 0, 0)

    page.write(page["tool weather"].partition("# ")[2].splitlines()[0], "calls.jsonl")
    page.server.reply = script(("order", {"order_id": "1182"}), ("weather", {"city": "Oslo"}), "Done.")
    results = """require [c.result for c in trace.calls] == ["\\{\\"refunded\\": 0}", "4 C"]"""
    uses = case("tools = [order, weather]", 'state = load("shop.json")', results)
    assert page.outcomes(local, page["tool order"], page["tool weather"], uses) == (1, 0, 0)

    # One file is both servers. The one at a URL has `search` in place of `token`, and finds the caller's header.
    counter = (ROOT / "tests/conversation/counter_server.py").read_text()
    page.write(counter, "notes_server.py")
    searcher = page.write(counter.replace("def token(", "def search(query: str, "), "search_server.py")
    page.server.reply = script(("add", {"n": 2}), ("search", {"query": "kettle"}), "Done.")
    monkeypatch.setenv("SEARCH_AUTHORIZATION", "let-in")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    uses = case("tools = [notes, search]", 'require trace.succeeded("add") and trace.succeeded("search")')
    with socket.create_server(("127.0.0.1", 0)) as door:
        servers = page["tool notes"].replace("https://example.com", f"http://127.0.0.1:{door.getsockname()[1]}")
        with subprocess.Popen([sys.executable, searcher, str(door.fileno())], pass_fds=[door.fileno()]) as search:
            try:
                assert page.outcomes(local, servers, uses) == (1, 0, 0)
            finally:
                search.kill()

    asks = script("What is the order number?", "Thank you.")
    page.server.reply = lambda body: asks(body) if body["model"] == "local" else "[END]"
    uses = case("responder = customer", 'facts = { order: "1182" }', 'require "It is 1182." in trace.text')
    assert page.outcomes(page.models("local", "hosted"), page["persona"], uses) == (1, 0, 0)

    (page.root / "kettle.png").write_bytes(base64.b64decode(PIXEL))
    page.server.reply = script("A kettle.", "Une bouilloire.")
    assert page.outcomes('model m { id = "openai/gpt-5-mini" }', page["case follow_up"]) == (1, 0, 0)

    agrees, refuses = script("Shall I refund it?", ("refund", {"amount": 45}), "Done."), script("Refund it?", "Fine.")
    page.server.reply = lambda body: (refuses if "do not" in str(body["messages"]) else agrees)(body)
    assert page.outcomes(local, page["suite consent"]) == (2, 0, 0)

    async def ask(request):
        if request.messages[-1]["role"] == "tool":
            return {"text": request.messages[-1]["content"], "stop": "done"}
        return {"text": "", "stop": "done", "calls": [{"id": "1", "name": "add", "arguments": '{"a": 40, "b": 2}'}]}

    async def add(arguments):
        return sum(arguments.values())

    given = {"messages": [{"role": "user", "content": "40 + 2?"}], "schema": {"type": "object"}, "responder": None}
    page.python("converse", ask=ask, add=add, **given)
    assert page.name("attempt")["output"] == "42"


@program("bwrap")
@pytest.mark.follows("docs/traces.md")
def test_traces(page, monkeypatch):
    tools = 'tool Bash(command: string) { returns = "ok" }\ntool WebFetch(url: string) { returns = "ok" }'
    page.server.reply = script(("Bash", {"command": "pytest -q"}), "Done.")
    rows = '[{ calls: [{ name: "Bash", args: { command: "pytest -q" } }] }]'
    lines = page["trace.f1"] + page["c.failed"]
    other = f'case other for row in {rows} {{\nprompt = "Test it."\nthreshold = 100%\n{lines}}}'
    suite = f"suite coding {{\ntools = [Bash, WebFetch]\n{page['case fix_parser']}{other}\n}}"
    assert page.outcomes(page.models("local"), tools, suite) == (2, 0, 0)

    calls = [("1", "mcp__db__query", {}), ("2", "mcp__db__drop", {})]
    write_json(page.root / "trajectory.json", trajectory(user("Hello"), agent("Done.", *calls)))
    page.python("read_attempt")
    assert [call["kind"] for call in page.name("attempt")["steps"][0]["calls"]] == ["read", "write"]

    monkeypatch.setenv("TOUCHSTONE_ON", "sandbox")
    page.write(claude(*((name, arguments) for _, name, arguments in calls)), "files/claude")
    box = f'environment box {{\nfiles = dir("files")\nsetup = "{INSTALL}"\n}}'
    kinds = case("environment = box", 'require [c.kind for c in trace.calls] == ["read", "write"]')
    assert page.outcomes(page.models("local"), page["tool_kinds"], box, kinds) == (1, 0, 0)
