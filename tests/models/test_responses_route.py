"""A call that goes direct to OpenAI's Responses API must be the call that LiteLLM and OpenAI's SDK would have made."""

import pytest
from openai import OpenAI

from tests.models.asking import KEY, SCHEMA, TOOLS, ask, in_turn, question
from tests.models.formats import (
    OPEN_FORMAT,
    UNFIT_FOR_OPENAI,
    UNUSUAL,
    USUAL,
    body_of,
    call,
    calling,
    goes_direct,
    later,
    result,
    sent_both_ways,
    user,
)
from tests.models.test_routes import SETTINGS
from tests.support.server import ModelServer, Response
from touchstone_lang.models.catalog import models
from touchstone_lang.models.connection import Connection
from touchstone_lang.models.exchange import CallError, Request
from touchstone_lang.models.through_litellm import litellm
from touchstone_lang.plan.model import Model

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")

CODEX = Model(name="m", id="openai/gpt-5.3-codex")
THINKER = Model(name="m", id="openai/gpt-5.4", options={"reasoning_effort": "high"})
HEADERS = ("authorization", "content-type", "x-team")
SUMMARY = [{"type": "summary_text", "text": "Hm."}]
REASONING = {"type": "reasoning", "id": "rs_1", "summary": SUMMARY, "encrypted_content": "c2lnbmVk"}
CALL = {"type": "function_call", "call_id": "call_aB3dE5gH7jK9mN1pQ3sT5vW7", "name": "weather", "arguments": "{}"}


def said(text, **more):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}], **more}


def openai_says(*output, **more):
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    usage |= {"input_tokens_details": {"cached_tokens": 4}, "output_tokens_details": {"reasoning_tokens": 2}}
    items = [{"id": f"item_{number}", "status": "completed", **item} for number, item in enumerate(output)]
    whole = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-5.4", "status": "completed"}
    return Response(body={**whole, "output": items, "usage": usage, **more})


def cut_short(reason, *output):
    return openai_says(*output, status="incomplete", incomplete_details={"reason": reason})


def failed(code, message="No."):
    return openai_says(status="failed", error={"code": code, "message": message})


@pytest.fixture
def server(monkeypatch):
    with ModelServer(openai_says(said("Hi"))) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server


def test_direct_requests_equal_litellms(server):
    signed = calling(call(1), content="Looking.", phase="commentary", reasoning_items=[REASONING])
    usual = [(CODEX, request) for request in (*USUAL, OPEN_FORMAT, later(signed, result(1)))]
    usual += [(THINKER, later()), (Model(name="m", id="openai/responses/gpt-5-mini"), question())]
    assert all(goes_direct(*each) for each in usual)
    calls = [(CODEX.model_copy(update=settings), later()) for settings in SETTINGS]
    direct = [each for each in calls if goes_direct(*each)]
    assert len(direct) > 4
    for ours, (path, headers, body) in sent_both_ways(server, usual + direct, HEADERS):
        tools = body.get("tools", [])
        # LiteLLM leaves `strict` null, which this API takes for true.
        tools[:] = [{"strict": False} | {key: tool[key] for key in tool if tool[key] is not None} for tool in tools]
        assert ours == (path, headers, body)


@pytest.mark.parametrize("effort", [None, "low"])
@pytest.mark.parametrize("base", ["https://api.openai.com/v1", "http://127.0.0.1/v1"])
def test_tools_go_to_the_api_that_litellm_would_choose(monkeypatch, effort, base):
    monkeypatch.setenv("OPENAI_BASE_URL", base)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    choose = litellm.main.responses_api_bridge_check
    options, paths = {"reasoning_effort": effort} if effort else {}, {}
    for name in filter(lambda name: name.startswith(("gpt-5", "gpt-6", "o3")), models()):
        routes = Connection(Model(name="m", id=f"openai/{name}", options=options))._routes
        if path := next((route.path for route in routes if route.direct(body_of(later()))), None):
            chosen, _ = choose(name, "openai", tools=TOOLS, reasoning_effort=effort, api_base=base)
            assert (name, path == "responses") == (name, chosen["mode"] == "responses")
            paths[name] = path
    assert {"gpt-5", "gpt-5.4", "gpt-5.5", "gpt-5.6", "gpt-6-sol", "o3-pro"} <= paths.keys()


def test_a_conversation_equals_the_sdks(server):
    server.reply = openai_says(REASONING, said("Looking.", phase="commentary"), CALL)
    first = ask(THINKER, question(tools=TOOLS))
    answered = {"role": "tool", "tool_call_id": first["calls"][0]["id"], "content": "dry"}
    ask(THINKER, Request([user("Hello"), first["message"], answered], TOOLS))

    weather = {"type": "function", "name": "weather", "description": "Today's.", "parameters": SCHEMA, "strict": False}
    settings = {"model": "gpt-5.4", "reasoning": {"effort": "high"}, "tools": [weather]}
    items = [{"type": "message", **user([{"type": "input_text", "text": "Hello"}])}]
    with OpenAI() as sdk:
        reply = sdk.responses.create(input=items, **settings)
        items += [*reply.output, {"type": "function_call_output", "call_id": CALL["call_id"], "output": "dry"}]
        sdk.responses.create(input=items, **settings)
    for item in server.requests[3]["input"]:  # the server's own bookkeeping, which is optional in a request
        item.pop("status", None)
        if item.get("id", "").startswith("item_"):
            del item["id"]
    assert server.requests[:2] == server.requests[2:] and set(server.paths) == {"/v1/responses"}
    assert first["text"] == reply.output_text


@pytest.mark.parametrize(
    "response",
    [
        openai_says(said("Hi"), said(" there"), service_tier="flex"),
        openai_says(REASONING, said("Looking."), CALL, CALL | {"call_id": "call_zY3dE5gH7jK9mN1pQ3sT5vW7"}),
        cut_short("max_output_tokens", REASONING),
        cut_short("reasoning_deadline_exceeded", said("Ha")),
        cut_short("content_filter"),
    ],
)
def test_direct_replies_equal_litellms(server, response):
    server.reply = response
    by_litellm = THINKER.model_copy(update={"credentials": {"api_base": server.url}})
    ours, theirs = ({**ask(model, later()), "latency": 0} for model in (THINKER, by_litellm))
    assert ours == theirs
    assert ["litellm" in headers["user-agent"] for headers in server.headers] == [False, True]


def test_a_refusal_is_the_answer_and_a_structured_answer_is_one_document(server):
    server.reply = openai_says(said("") | {"content": [{"type": "refusal", "refusal": "I can't."}]})
    assert ask(CODEX)["text"] == "I can't."
    server.reply = openai_says(said("{}"), said('{"a": 1}'), text={"format": {"type": "json_schema"}})
    assert ask(CODEX, OPEN_FORMAT)["text"] == '{"a": 1}'


@pytest.mark.parametrize(
    "failure", [failed("server_error"), failed("rate_limit_exceeded"), openai_says(said("Ha"), status="cancelled")]
)
def test_a_response_that_failed_is_asked_for_again(server, failure):
    server.reply = in_turn(failure, openai_says(said("Hi")))
    assert ask(CODEX)["text"] == "Hi"


@pytest.mark.parametrize("model", [CODEX, CODEX.model_copy(update={"options": {"user": "by LiteLLM"}})])
def test_a_response_that_can_only_fail_again_is_not(server, model):
    server.reply = in_turn(failed("bio_policy"), failed("misalignment_policy_violation"), failed("invalid_image"))
    assert [ask(model)["stop"], ask(model)["stop"]] == ["blocked", "blocked"]
    with pytest.raises(CallError):
        ask(model)
    assert ("litellm" in server.headers[0]["user-agent"]) == bool(model.options)
    assert len(server.requests) == 3


def test_what_needs_rewriting_is_left_to_litellm(server):
    requests = [*UNUSUAL, later(calling(call("x" * 64)), result("x" * 64))]
    assert not [request for request in requests if goes_direct(CODEX, request)]


@pytest.mark.parametrize("name", ["gpt-4.1", "responses/gpt-5"])
def test_a_schema_that_openai_refuses_is_left_for_litellm_to_mend(monkeypatch, name):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model = Model(name="m", id=f"openai/{name}")
    assert goes_direct(model, question(tools=TOOLS))
    assert not any(goes_direct(model, request) for request in UNFIT_FOR_OPENAI)
