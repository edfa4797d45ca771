"""A call that goes direct to Anthropic must be the call that LiteLLM and Anthropic's SDK would have made."""

import json

import pytest
from anthropic import Anthropic

from tests.models.asking import KEY, PICTURE, PIXEL, SCHEMA, TOOLS, ask, in_turn, question
from tests.models.formats import (
    JUDGING,
    OPEN_FORMAT,
    UNUSUAL,
    USUAL,
    call,
    calling,
    claude_says,
    goes_direct,
    later,
    offering,
    result,
    sent_both_ways,
    user,
)
from tests.models.test_routes import SETTINGS
from tests.support.server import ModelServer, Response
from touchstone_lang.models.catalog import models
from touchstone_lang.models.exchange import Request
from touchstone_lang.plan.model import Model

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")

CLAUDE = Model(name="m", id="anthropic/claude-sonnet-4-5")
LISTED = [f"anthropic/{name}" for name, entry in models().items() if entry.get("litellm_provider") == "anthropic"]
HEADERS = ("authorization", "x-api-key", "anthropic-version", "content-type", "x-team")
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"}
REDACTED = {"type": "redacted_thinking", "data": "aGlkZGVu"}
TEXT = {"type": "text", "text": "Hi"}
USES = [{"type": "tool_use", "id": f"toolu_{n}", "name": "weather", "input": {"city": "Köln"}} for n in (1, 2)]
BUDGETED = {"thinking": {"type": "enabled", "budget_tokens": 2000}}
OPTIONS = [BUDGETED, {"thinking": {"type": "adaptive"}}, {"top_k": 3, "stop": "x"}, {"reasoning_effort": "high"}]


@pytest.fixture
def server(monkeypatch):
    with ModelServer(claude_says(TEXT)) as server:
        monkeypatch.setenv("ANTHROPIC_API_BASE", f"{server.origin}/proxy/")
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        yield server


def by_litellm(server):
    return CLAUDE.model_copy(update={"credentials": {"api_base": server.origin}})


def test_direct_requests_equal_litellms(server):
    signed = calling(call(1), content="a b", thinking_blocks=[THINKING, REDACTED | {"text_offset": 2}])
    linked = question([{"type": "image_url", "image_url": {"url": "https://127.0.0.1/a.png"}}])
    usual = [(CLAUDE, request) for request in (*USUAL, later(signed, result(1)), linked)]
    usual += [(Model(name="m", id=model_id), JUDGING[0]) for model_id in LISTED if "preview" not in model_id]
    usual += [(Model(name="m", id="anthropic/claude-sonnet-9", max_tokens=99), later())]
    assert all(goes_direct(*each) for each in usual)
    calls = [(CLAUDE.model_copy(update=settings), later()) for settings in SETTINGS]
    calls += [(CLAUDE.model_copy(update={"options": {"cache_control": {"type": "ephemeral"}}}), later())]
    for name in ("sonnet-4-5", "opus-4-6", "opus-4-8", "sonnet-5", "fable-5"):
        calls += [(Model(name="m", id=f"claude-{name}", options=options), JUDGING[0]) for options in OPTIONS]
    direct = [each for each in calls if goes_direct(*each)]
    assert len(direct) > 15
    for ours, (path, headers, body) in sent_both_ways(server, usual + direct, HEADERS):
        if shape := body.pop("output_format", None):  # its name while it was in beta, which the SDK has dropped
            body["output_config"] = body.get("output_config", {}) | {"format": shape}
        assert ours == (path, headers, body)


def test_a_conversation_equals_the_sdks(server):
    blocks = [THINKING, TEXT, REDACTED, TEXT, *USES]
    server.reply = claude_says(*blocks, stop="tool_use")
    model = CLAUDE.model_copy(update={"max_tokens": 3000, "options": BUDGETED})
    shape = JUDGING[0].response_format
    first = ask(model, question(PICTURE, tools=TOOLS))
    results = [{"role": "tool", "tool_call_id": each["id"], "content": "dry"} for each in first["calls"]]
    ask(model, Request([user(PICTURE), first["message"], *results], TOOLS, shape))

    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    tools = [{"type": "custom", "name": "weather", "description": "Today's.", "input_schema": SCHEMA}]
    settings = {"model": "claude-sonnet-4-5", "max_tokens": 3000, "tools": tools, **BUDGETED}
    with Anthropic(base_url=f"{server.origin}/proxy") as sdk:
        messages = [user([PICTURE[0], image])]
        reply = sdk.messages.create(messages=messages, **settings)
        uses = [block for block in reply.content if block.type == "tool_use"]
        messages += [{"role": "assistant", "content": reply.content}]
        messages += [user([{"type": "tool_result", "tool_use_id": use.id, "content": "dry"} for use in uses])]
        shaped = {"format": {"type": "json_schema", "schema": shape["json_schema"]["schema"]}}
        sdk.messages.create(messages=messages, output_config=shaped, **settings)
    assert server.requests[:2] == server.requests[2:] and len(set(server.paths)) == 1
    assert not any("anthropic-beta" in each for each in server.headers)
    assert [json.loads(each["arguments"]) for each in first["calls"]] == [use.input for use in uses]


@pytest.mark.parametrize(
    "response",
    [
        claude_says(TEXT, TEXT, stop="stop_sequence"),
        claude_says(THINKING, REDACTED, TEXT),
        claude_says(THINKING, TEXT, REDACTED, USES[0] | {"input": {}}, USES[1] | {"input": {}}, stop="tool_use"),
        claude_says(USES[0] | {"input": {}}, stop="max_tokens"),
        claude_says(THINKING, stop="max_tokens"),
        claude_says(TEXT, stop="model_context_window_exceeded"),
        claude_says(TEXT, stop="pause_turn"),
        claude_says(stop="refusal"),
        Response(body={**claude_says(stop="refusal").body, "stop_details": {"type": "refusal", "explanation": "No."}}),
        claude_says(),
        claude_says(TEXT, cache_read_input_tokens=1000, cache_creation_input_tokens=100),
    ],
)
def test_direct_replies_equal_litellms(server, response):
    server.reply = response
    ours, theirs = ({**ask(model, later()), "latency": 0} for model in (CLAUDE, by_litellm(server)))
    assert ours == theirs
    assert ["litellm" in headers["user-agent"] for headers in server.headers] == [False, True]


def test_a_cache_that_lasts_an_hour_has_its_own_price(server):
    lasting = {"ephemeral_1h_input_tokens": 80, "ephemeral_5m_input_tokens": 20}
    server.reply = claude_says(TEXT, cache_creation_input_tokens=100, cache_creation=lasting)
    for model in (CLAUDE, by_litellm(server)):
        assert ask(model)["cost"] == pytest.approx((10 * 3 + 80 * 6 + 20 * 3.75 + 5 * 15) / 1e6)


@pytest.mark.parametrize(
    "failure",
    [
        claude_says({"type": "text", "text": "{"}, stop="schema_enforcement_failed"),
        Response(body={"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
        Response("an answer in OpenAI's format"),
    ],
)
def test_a_reply_that_is_no_answer_is_asked_for_again(server, failure):
    server.reply = in_turn(failure, claude_says(TEXT))
    assert ask(CLAUDE)["text"] == "Hi"


def test_a_failed_schema_is_no_answer_through_litellm_either(server):
    server.reply = in_turn(
        claude_says({"type": "text", "text": "{"}, stop="schema_enforcement_failed"), claude_says(TEXT)
    )
    assert ask(CLAUDE, question(" "))["text"] == "Hi"
    assert "litellm" in server.headers[0]["user-agent"]


def test_what_needs_rewriting_is_left_to_litellm(server, monkeypatch):
    requests = [
        *UNUSUAL,
        OPEN_FORMAT,
        later(calling(call(1)), result(1), tools=None),
        later(calling(call(1)), result(1), calling(call(1)), result(1)),
        later(calling(call("a.b")), result("a.b")),
        later(calling(call(1, "[")), result(1)),
        later(calling(call(1), thinking_blocks=[{"type": "thinking", "thinking": "Unsigned."}]), result(1)),
        offering(SCHEMA | {"definitions": {"a": SCHEMA}}),
    ]
    assert not [request for request in requests if goes_direct(CLAUDE, request)]
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-oat01-0123456789")
    assert not goes_direct(CLAUDE, question())
