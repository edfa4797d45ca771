"""What particular providers send, where that differs from OpenAI's usual reply."""

import pytest

from tests.models.asking import KEY, ask, ask_many, in_turn, served_by
from tests.support.server import ModelServer, Response
from touchstone_lang.models.exchange import CallError, Fatal
from touchstone_lang.models.through_litellm import litellm
from touchstone_lang.plan.model import Model

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")


def through_litellm(server, model_id="hosted_vllm/tiny"):
    return Model(name="m", id=model_id, credentials={"api_base": server.url, "api_key": KEY})


def error(status, /, **fields):
    return Response(status=status, body={"error": fields})


def over_quota(period):
    violations = [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}]
    details = [{"violations": violations}, {"retryDelay": "0s"}]
    return error(429, status="RESOURCE_EXHAUSTED", message="You exceeded your current quota", details=details)


@pytest.mark.parametrize("reach", [served_by, through_litellm])
@pytest.mark.parametrize("reason", ["error", "abort", "ERROR", "network_error", "MISSING_THOUGHT_SIGNATURE"])
def test_half_an_answer_from_a_failed_provider_is_never_scored(reach, reason):
    with ModelServer(in_turn(Response("half", finish_reason=reason), "whole")) as server:
        assert ask(reach(server))["text"] == "whole"


@pytest.mark.parametrize("reach", [served_by, through_litellm])
@pytest.mark.parametrize(("reason", "stop"), [("sensitive", "blocked"), ("max_output_tokens", "token_limit")])
def test_a_finish_reason_means_the_same_by_either_transport(reach, reason, stop):
    with ModelServer(Response("half", finish_reason=reason)) as server:
        assert ask(reach(server))["stop"] == stop


@pytest.mark.parametrize(("content", "reason", "text"), [("", None, "again"), ("", "stop", ""), ("Hi", None, "Hi")])
def test_an_empty_reply_is_an_answer_only_if_it_finished(content, reason, text):
    first = Response(body={"choices": [{"message": {"content": content}, "finish_reason": reason}]})
    with ModelServer(in_turn(first, "again")) as server:
        assert ask(served_by(server))["text"] == text


def test_a_refusal_among_the_parts_is_the_answer():
    with ModelServer(Response([{"type": "refusal", "refusal": "I can't."}])) as server:
        assert ask(served_by(server))["text"] == "I can't."


@pytest.mark.parametrize(
    "response",
    [
        error(400, message="You have reached your specified API usage limits."),
        error(400, message="You have reached your specified workspace API usage limits."),
        error(429, message="Over the limit", details={"error_code": "enforced_spend_limit_reached"}),
        error(429, message="Your team has either used all available credits or reached its monthly spending limit."),
        over_quota("Day"),
    ],
)
def test_a_spending_cap_or_a_daily_quota_stops_the_run(response):
    with ModelServer(in_turn("ok", response)) as server:
        results = ask_many(served_by(server, concurrency=1), 4)
    assert all(isinstance(result, Fatal) and "no quota" in result.message for result in results[1:])
    assert len(server.requests) == 2


@pytest.mark.parametrize("response", [over_quota("Minute"), Response(status=400, headers={"X-Should-Retry": "true"})])
def test_what_will_pass_is_retried(response):
    with ModelServer(in_turn(response, "ok")) as server:
        assert ask(served_by(server))["text"] == "ok"


@pytest.mark.parametrize(
    "response",
    [
        error(429, message="Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 45000."),
        Response(status=500, headers={"X-Should-Retry": "false"}),
        error(400, message="Bad call", code="tool_use_failed", failed_generation="refund(why=insufficient balance)"),
        Response(status=422, body={"detail": [{"msg": "Field required", "input": "My post was flagged as spam"}]}),
        Response("[{'msg': 'Field required', 'input': 'Why is my post flagged as spam?'}]", status=400),
        Response("[{'msg': 'Field required', 'input': 'It says invalid API key'}]", status=400),
    ],
)
def test_what_is_wrong_with_one_request_costs_one_try_and_one_trial(response):
    with ModelServer(in_turn(response, "ok")) as server:
        results = ask_many(served_by(server, concurrency=1), 2)
    assert [type(result) for result in results] == [CallError, dict]


@pytest.mark.parametrize(("own_key", "cost"), [(True, 0.21), (False, 0.01)])
def test_openrouters_cost_includes_what_the_users_own_key_is_billed(own_key, cost):
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.01, "is_byok": own_key}
    with ModelServer(Response("ok", usage={**usage, "cost_details": {"upstream_inference_cost": 0.2}})) as server:
        assert ask(served_by(server))["cost"] == pytest.approx(cost)


@pytest.mark.parametrize(
    ("model_id", "more", "asked", "served"),
    [
        ("openai/gpt-6-sol", {"prompt_tokens_details": {"cached_tokens": 100, "cache_write_tokens": 800}}, None, None),
        ("openai/gpt-5.4", {}, "priority", "default"),
        ("openai/gpt-5.4", {}, None, "priority"),
        ("openai/gpt-5.4", {}, "flex", None),
        ("dashscope/qwen-turbo", {"completion_tokens_details": {"reasoning_tokens": 60}}, None, None),
    ],
)
def test_a_call_is_priced_as_it_was_served(model_id, more, asked, served, monkeypatch):
    usage = {"prompt_tokens": 1000, "completion_tokens": 70, "total_tokens": 1070, **more}
    choice = {"message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}
    with ModelServer(Response(body={"choices": [choice], "usage": usage, "service_tier": served})) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        direct = Model(name="m", id=model_id, options={"service_tier": asked} if asked else {})
        cost = ask(direct if model_id.startswith("openai/") else through_litellm(server, model_id))["cost"]
    theirs = litellm.cost_per_token(
        model_id, 1000, 70, usage_object=litellm.Usage(**usage), service_tier=served or asked
    )
    assert cost == pytest.approx(sum(theirs))
