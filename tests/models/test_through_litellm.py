"""Anthropic's and Gemini's own formats, through real LiteLLM and without it."""

import json
from copy import deepcopy

import pytest

from tests.models.asking import FORMAT, KEY, PICTURE, PIXEL, TOOLS, ask, ask_many, in_turn, python, question, using
from tests.models.formats import camel, claude_says, gemini_says
from tests.support.server import ModelServer, Response, unused_url
from touchstone_lang.models import connection, failures, stopwatch
from touchstone_lang.models.exchange import CallError, Fatal, Request
from touchstone_lang.models.prices import price_of
from touchstone_lang.models.retries import Halt
from touchstone_lang.models.through_litellm import Logging
from touchstone_lang.plan.base import Secret
from touchstone_lang.plan.model import Model

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")

CLAUDE = Model(name="m", id="anthropic/claude-sonnet-4-5", concurrency=1)
GEMINI = Model(name="m", id="gemini/gemini-3-flash-preview", concurrency=1)


def claude_fails(status, kind, message, **more):
    return Response(status=status, body={"type": "error", "error": {"type": kind, "message": message}}, **more)


def gemini_fails(code, status, message, *details):
    return Response(
        status=code, body={"error": {"code": code, "status": status, "message": message, "details": details}}
    )


CLAUDE_HI = claude_says({"type": "text", "text": "Hi"})
GEMINI_HI = gemini_says({"text": "Hi"})


@pytest.fixture(params=["direct", "through LiteLLM"])
def server(monkeypatch, request):
    with ModelServer() as server:
        for provider in ("ANTHROPIC", "GEMINI"):
            monkeypatch.setenv(f"{provider}_API_BASE", server.origin)
            monkeypatch.setenv(f"{provider}_API_KEY", KEY)
        if request.param != "direct":
            monkeypatch.setattr(connection, "ROUTES", ())
        yield server


def call_a_tool(model):
    async def converse(clients):
        opening = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": PICTURE}]
        request = Request(deepcopy(opening), TOOLS)
        first = json.loads(json.dumps(await clients.ask(model, request)))
        assert request.messages == opening
        result = {"role": "tool", "tool_call_id": first["calls"][0]["id"], "content": "dry"}
        return first, await clients.ask(model, Request([*opening, first["message"], result], TOOLS))

    first, second = using(converse)
    assert (first["text"], first["reasoning"], first["calls"][0]["name"]) == ("", "Look it up.", "weather")
    assert json.loads(first["calls"][0]["arguments"]) == {"city": "Oslo"}
    assert (second["text"], second["stop"], "message" in second) == ("Hi", "done", False)
    return second


def test_anthropic_gets_its_thinking_blocks_back(server):
    thinking = {"type": "thinking", "thinking": "Look it up.", "signature": "c2lnbmVk"}
    redacted = {"type": "redacted_thinking", "data": "aGlkZGVu"}
    call = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Oslo"}}
    server.reply = in_turn(claude_says(thinking, redacted, call, stop="tool_use"), CLAUDE_HI)
    call_a_tool(CLAUDE.model_copy(update={"options": {"thinking": {"type": "enabled", "budget_tokens": 1024}}}))
    picture, turn, result = server.requests[1]["messages"]
    assert picture["content"][1]["source"] == {"type": "base64", "media_type": "image/png", "data": PIXEL}
    assert turn["content"] == [thinking, redacted, call]
    assert result["content"] == [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "dry"}]
    assert server.requests[1]["tools"][0]["input_schema"]["required"] == ["city"]
    assert "temperature" not in server.requests[1]
    assert (server.paths[0], server.headers[0]["x-api-key"]) == ("/v1/messages", KEY)


def test_gemini_gets_its_thought_signature_back(server):
    call = {"functionCall": {"name": "weather", "args": {"city": "Oslo"}}, "thoughtSignature": "c2lnbmVk"}
    server.reply = in_turn(gemini_says({"text": "Look it up.", "thought": True}, call), GEMINI_HI)
    reply = call_a_tool(GEMINI)
    picture, turn, result = camel(server.requests[1]["contents"])
    assert picture["parts"][1]["inlineData"] == {"mimeType": "image/png", "data": PIXEL}
    assert [part["thoughtSignature"] for part in turn["parts"] if "functionCall" in part] == ["c2lnbmVk"]
    assert result["parts"][0]["functionResponse"]["name"] == "weather"
    assert "temperature" not in json.dumps(server.requests)
    assert server.paths[0].endswith("gemini-3-flash-preview:generateContent")
    assert reply["cost"] == pytest.approx((10 * price_of(GEMINI).input + 25 * price_of(GEMINI).output) / 1e6)


def test_anthropics_cache_reads_and_writes_have_their_own_prices(server):
    text = {"type": "text", "text": "Hi"}
    server.reply = claude_says(text, cache_read_input_tokens=1000, cache_creation_input_tokens=100)
    reply = ask(CLAUDE)
    assert reply["input_tokens"] == 1110
    assert reply["cost"] == pytest.approx((10 * 3 + 1000 * 0.3 + 100 * 3.75 + 5 * 15) / 1e6)


@pytest.mark.parametrize(("model", "hi"), [(CLAUDE, CLAUDE_HI), (GEMINI, GEMINI_HI)])
def test_a_wished_format_reaches_the_provider(server, model, hi):
    server.reply = hi
    ask(model, question(response_format=FORMAT))
    assert '"city"' in json.dumps(server.requests)


@pytest.mark.parametrize(
    ("model", "response", "stop"),
    [
        (
            CLAUDE,
            claude_says({"type": "thinking", "thinking": "Hm", "signature": "x"}, stop="max_tokens"),
            "token_limit",
        ),
        (CLAUDE, claude_says(stop="refusal"), "blocked"),
        (CLAUDE, claude_fails(400, "invalid_request_error", "Output blocked by content filtering policy"), "blocked"),
        (GEMINI, gemini_says(stop="MAX_TOKENS"), "token_limit"),
        (GEMINI, gemini_says(stop="SAFETY"), "blocked"),
        (GEMINI, Response(body={"promptFeedback": {"blockReason": "SAFETY"}}), "blocked"),
    ],
)
def test_an_empty_answer_says_why(server, model, response, stop):
    server.reply = response
    reply = ask(model)
    assert (reply["text"], reply["stop"]) == ("", stop)


@pytest.mark.parametrize(
    ("model", "failure", "hi", "wait"),
    [
        (CLAUDE, claude_fails(429, "rate_limit_error", "Slow down", headers={"retry-after": 7}), CLAUDE_HI, 7),
        (CLAUDE, claude_fails(529, "overloaded_error", "Overloaded"), CLAUDE_HI, 0),
        (CLAUDE, Response(body=CLAUDE_HI.body, cut=True), CLAUDE_HI, 0),
        (CLAUDE, Response(body="<html>"), CLAUDE_HI, 0),
        (GEMINI, gemini_fails(429, "RESOURCE_EXHAUSTED", "Over quota", {"retryDelay": "9s"}), GEMINI_HI, 9),
        (GEMINI, Response(body="<html>"), GEMINI_HI, 0),
    ],
)
def test_passing_faults_are_retried_by_us_alone(server, monkeypatch, model, failure, hi, wait):
    waits = []

    async def sleep(self, seconds):
        waits.append(seconds)

    monkeypatch.setattr(Halt, "sleep", sleep)
    server.reply = in_turn(failure, hi)
    assert ask(model)["text"] == "Hi"
    assert len(server.requests) == 2 and [int(seconds) for seconds in waits] == [wait]


@pytest.mark.parametrize(
    ("model", "failure", "said"),
    [
        (CLAUDE, claude_fails(401, "authentication_error", f"invalid x-api-key {KEY}"), "refused access"),
        (CLAUDE, claude_fails(400, "invalid_request_error", "Your credit balance is too low"), "no quota"),
        (CLAUDE, claude_fails(404, "not_found_error", "model: claude"), "not found"),
        (GEMINI, gemini_fails(400, "INVALID_ARGUMENT", "API key not valid."), "refused access"),
        (GEMINI, gemini_fails(400, "FAILED_PRECONDITION", "User location is not supported"), "refused access"),
    ],
)
def test_hopeless_faults_stop_at_once(server, model, failure, said):
    server.reply = failure
    results = ask_many(model, 3)
    assert all(isinstance(result, Fatal) and said in result.message and KEY not in result.message for result in results)
    assert len(server.requests) == 1


@pytest.mark.parametrize("model", [CLAUDE, GEMINI])
def test_a_key_does_not_follow_a_redirect(server, model):
    with ModelServer() as elsewhere, pytest.raises(Fatal, match="redirects"):
        server.reply = Response(status=307, headers={"Location": elsewhere.url})
        ask(model)
    assert not elsewhere.requests


def test_an_absent_or_silent_server_is_told_apart(server, monkeypatch):
    server.reply = Response(delay=60)
    with pytest.raises(CallError, match="no reply within"):
        ask(CLAUDE.model_copy(update={"timeout": 0.1, "retries": 0}))
    monkeypatch.setenv("ANTHROPIC_API_BASE", unused_url())
    with pytest.raises(CallError, match="cannot connect"):
        ask(CLAUDE)


def test_gemini_embeds_through_litellm(server):
    server.reply = Response(body={"embeddings": [{"values": [0.5, 1]}]})
    model = Model(name="m", id="gemini/gemini-embedding-001")
    assert using(lambda clients: clients.embed(model, ["a"])) == [[0.5, 1.0]]


@pytest.mark.parametrize("provider", ["azure", "hosted_vllm"])
def test_no_provider_follows_a_redirect_or_reads_a_flood(monkeypatch, provider):
    monkeypatch.setattr(failures, "MAX_REPLY_BYTES", 1000)
    with ModelServer() as server, ModelServer() as elsewhere:
        model = Model(name="m", id=f"{provider}/mine", credentials={"api_base": server.origin, "api_key": KEY})
        server.reply = Response(status=307, headers={"Location": elsewhere.url})
        with pytest.raises(Fatal, match="redirects"):
            ask(model)
        server.reply = "long" * 1000
        with pytest.raises(CallError, match="over the limit"):
            ask(model)
    assert (len(server.requests), elsewhere.requests) == (2, [])


@pytest.mark.parametrize("server", ["direct"], indirect=True)
def test_claudes_answer_is_kept_when_a_proxy_leaves_out_its_usage(server):
    server.reply = Response(body={name: value for name, value in CLAUDE_HI.body.items() if name != "usage"})
    reply = ask(CLAUDE)
    assert (reply["text"], reply.get("cost")) == ("Hi", None)


def test_credentials_reach_litellm(server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    credentials = {"api_base": server.origin, "api_version": "2024-10-21"}
    model = Model(name="m", id="azure/mine", api_key=Secret(env="MY_KEY"), credentials=credentials)
    server.reply = in_turn(Response(status=500), "Hi", Response(status=401))
    assert ask(model)["text"] == "Hi"
    assert server.paths[0] == "/openai/deployments/mine/chat/completions?api-version=2024-10-21"
    assert server.headers[0]["api-key"] == KEY
    with pytest.raises(Fatal):
        ask(model)
    assert len(server.requests) == 3


@pytest.mark.parametrize("server", ["direct"], indirect=True)
def test_litellm_loads_only_when_needed_prints_nothing_and_looks_up_no_host(server):
    server.reply = in_turn(GEMINI_HI, CLAUDE_HI, claude_fails(529, "overloaded_error", "Overloaded"), CLAUDE_HI)
    code = """
import sys
def refuse(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        print(arguments[0])
        raise OSError
sys.addaudithook(refuse)
from tests.models.asking import *
gemini, claude = Model(name="m", id="gemini/gemini-2.5-pro"), Model(name="m", id="claude-sonnet-4-5")
for model, content in (gemini, PICTURE), (claude, PICTURE), (claude, " "):
    print(ask(model, question(content, tools=TOOLS))["text"], "litellm" in sys.modules)
"""
    assert python(code) == "Hi False\nHi False\nHi True\n"


@pytest.mark.parametrize("provider", ["hosted_vllm", "azure", "bedrock", "anthropic", "gemini"])
def test_latency_is_the_servers_time_alone(monkeypatch, provider):
    """On a clock that moves only when the server or LiteLLM works."""
    worked = []
    monkeypatch.setattr(stopwatch, "monotonic", lambda: sum(worked))
    monkeypatch.setattr(Logging, "pre_call", lambda *arguments, **options: worked.append(100))
    converse = {"output": {"message": {"role": "assistant", "content": [{"text": "Hi"}]}}, "stopReason": "end_turn"}
    converse["usage"] = {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}
    hi = {"anthropic": CLAUDE_HI, "gemini": GEMINI_HI, "bedrock": Response(body=converse)}.get(provider, "Hi")
    with ModelServer(lambda body: worked.append(3) or hi) as server:
        credentials = {"api_base": server.origin, "api_key": KEY}
        credentials |= {"aws_region_name": "us-east-1"} if provider == "bedrock" else {}
        name = "amazon.nova-lite-v1:0" if provider == "bedrock" else "tiny"
        reply = ask(Model(name="m", id=f"{provider}/{name}", credentials=credentials, retries=0))
    assert (reply["text"], reply["latency"]) == ("Hi", 3) and 100 in worked
