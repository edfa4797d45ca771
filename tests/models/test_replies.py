import json

import pytest

from tests.models.asking import FORMAT, KEY, TOOLS, ask, in_turn, question, served_by, using
from tests.support.server import ModelServer, Response, letter_counts
from touchstone_lang.grading.trace import single_reply
from touchstone_lang.models.exchange import CallError, stop_of
from touchstone_lang.plan.base import Secret
from touchstone_lang.plan.model import Price
from touchstone_lang.results.run import Calls


def reply_to(response, **settings):
    with ModelServer(response) as server:
        reply = ask(served_by(server, **settings))
    assert json.loads(json.dumps(reply)) == reply
    assert reply.pop("latency") > 0
    return reply


def completion(message, finish_reason="stop"):
    return Response(body={"choices": [{"message": message, "finish_reason": finish_reason}]})


def test_a_plain_reply_holds_only_what_is_known():
    assert reply_to("Hi") == {"text": "Hi", "stop": "done", "input_tokens": 10, "output_tokens": 5}


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 0, "completion_tokens": 0}])
def test_uncounted_tokens_are_absent(usage):
    assert reply_to(Response("Hi", usage=usage), price=Price(input=1, output=1)) == {"text": "Hi", "stop": "done"}


def test_only_declared_parameters_are_sent():
    with ModelServer() as server:
        ask(served_by(server, id="openai/gpt-5"))
        ask(served_by(server, temperature=0, max_tokens=7, logprobs=2, options={"min_p": 0.1}), question(tools=TOOLS))
    messages = question().messages
    assert server.requests[0] == {"model": "openai/gpt-5", "messages": messages}
    assert server.requests[1] == {
        "model": "tiny",
        "messages": messages,
        "tools": TOOLS,
        "temperature": 0,
        "max_tokens": 7,
        "logprobs": True,
        "top_logprobs": 2,
        "min_p": 0.1,
    }


@pytest.mark.parametrize(
    "message",
    [
        {"content": "<think>#### 5</think>#### 72"},
        {"content": "#### 5</think>#### 72"},
        {"content": "#### 72", "reasoning_content": "#### 5"},
        {"content": "#### 72", "reasoning": "#### 5"},
        {
            "content": [
                {"type": "thinking", "thinking": [{"type": "text", "text": "#### 5"}]},
                {"type": "text", "text": "#### 72"},
            ]
        },
    ],
)
def test_thinking_is_kept_apart_from_the_answer(message):
    reply = reply_to(completion(message))
    attempt = single_reply(reply["text"], reply.get("reasoning", ""))
    assert (attempt["output"], attempt["steps"][0]["reasoning"]) == ("#### 72", "#### 5")


@pytest.mark.parametrize("content", [None, ""])
def test_thinking_that_uses_every_token_is_cut_off_and_paid_for(content):
    reply = reply_to(Response(content, reasoning="Hmm", finish_reason="length"), price=Price(input=1, output=2))
    assert (reply["text"], reply["stop"], reply["cost"]) == ("", "token_limit", pytest.approx(20e-6))


@pytest.mark.parametrize(
    "response",
    [
        Response(None, finish_reason="content_filter"),
        Response(body={"choices": [{"finish_reason": "content_filter"}]}),
        Response(status=400, body={"error": {"code": "content_filter", "message": "The prompt was filtered"}}),
        Response("This model needs moderation. Your input was flagged for violence", status=403),
    ],
)
def test_a_content_filter_blocks_the_trial_and_not_the_run(response):
    reply = reply_to(response)
    assert (reply["text"], reply["stop"]) == ("", "blocked")


def test_a_refusal_is_the_models_answer():
    reply = reply_to(completion({"content": None, "refusal": "I can't."}))
    assert reply == {"text": "I can't.", "stop": "done", "refused": True}


def test_a_byte_order_mark_does_not_lose_the_answer():
    assert reply_to(Response(body=b"\xef\xbb\xbf" + Response("Hi").encode("m")))["text"] == "Hi"


def test_a_firewalls_page_is_an_error_in_its_own_words_and_no_verdict_on_the_prompt():
    page = f"<!DOCTYPE html><html><style>{'a{b:c}' * 200}</style><title>Denied</title><p>By the content filter</html>"
    with pytest.raises(CallError, match=r"HTTP 400: Denied By the content filter$"):
        reply_to(Response(status=400, body=page))


@pytest.mark.parametrize(("sent", "received"), [(0, 5), (10, 0)])
def test_a_zero_for_tokens_that_were_plainly_used_makes_the_cost_unknown(sent, received):
    usage = {"prompt_tokens": sent, "completion_tokens": received}
    reply = reply_to(Response("Hi", usage=usage), price=Price(input=1, output=1))
    assert "cost" not in reply and 0 not in reply.values()


def test_finish_reasons_are_read_in_any_providers_words():
    reasons = ["stop", "tool_calls", "eos", "length", "MAX_TOKENS", "SAFETY"]
    assert [stop_of(reason) for reason in reasons] == ["done"] * 3 + ["token_limit"] * 2 + ["blocked"]


def test_tool_calls_are_tidied_and_their_thinking_goes_back():
    calls = [{"function": {"name": "weather", "arguments": {"city": "Oslo"}}}, ("weather", '{"city": ')]
    reply = reply_to(Response(None, reasoning="Look.", tool_calls=calls))
    assert reply["calls"] == [
        {"id": "call_1", "name": "weather", "arguments": '{"city":"Oslo"}'},
        {"id": "call_2", "name": "weather", "arguments": '{"city": '},
    ]
    assert reply["message"]["reasoning_content"] == "Look."
    assert [call["id"] for call in reply["message"]["tool_calls"]] == ["call_1", "call_2"]


def test_logprobs_are_kept_without_their_bytes():
    token = {"token": "Hi", "logprob": -0.1}
    sent = [{**token, "bytes": [72, 105], "top_logprobs": [{**token, "bytes": None}]}]
    assert reply_to(Response("Hi", logprobs=sent))["logprobs"] == [{**token, "top_logprobs": [token]}]


@pytest.mark.parametrize("half", [b"\xf0\x9f", rb"\ud83d"])
def test_half_a_character_does_not_lose_the_answer(half):
    body = b'{"choices": [{"message": {"content": "Hi ' + half + b'"}, "finish_reason": "length"}]}'
    assert reply_to(Response(body=body))["text"] in ("Hi \ufffd", "Hi ?")


@pytest.mark.parametrize("rejection", [Response("no", status=400), Response("bad response_format", status=500)])
def test_a_wished_format_is_dropped_once_and_for_all(rejection):
    async def twice(clients):
        return [(await clients.ask(model, question(response_format=FORMAT)))["text"] for _ in range(2)]

    with ModelServer(lambda body: rejection if "response_format" in body else "yes") as server:
        model = served_by(server)
        assert using(twice) == ["yes", "yes"]
    assert ["response_format" in body for body in server.requests] == [True, False, False]


def test_a_format_is_not_blamed_for_another_fault():
    async def twice(clients):
        with pytest.raises(CallError, match="too long"):
            await clients.ask(model, question(response_format=FORMAT))
        await clients.ask(model, question(response_format=FORMAT))

    too_long = Response("too long", status=400)
    with ModelServer(in_turn(too_long, too_long, "yes")) as server:
        model = served_by(server)
        using(twice)
    assert server.requests[-1]["response_format"] == FORMAT


def test_a_models_own_format_is_never_dropped():
    own = {"type": "json_object"}
    with ModelServer(Response("no", status=400)) as server, pytest.raises(CallError):
        ask(served_by(server, response_format=own), question(response_format=FORMAT))
    assert [body["response_format"] for body in server.requests] == [own]


def test_embeddings_come_back_in_order_across_batches():
    texts = ["a" * length for length in range(1, 101)]
    calls = Calls()
    with ModelServer() as server:
        model = served_by(server, price=Price(input=1, output=0))
        assert using(lambda clients: clients.embed(model, texts), calls) == [letter_counts(text) for text in texts]
    assert (calls.made, calls.spent) == (2, pytest.approx(0.001))


def test_an_echoed_key_is_not_kept(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    tokens = [{"token": part, "logprob": 0} for part in (KEY[:9], KEY[9:])]
    echo = Response(f"You sent {KEY}", reasoning=KEY, tool_calls=[("f", {"k": KEY})], logprobs=tokens)
    reply = reply_to(echo, api_key=Secret(env="MY_KEY"))
    assert reply["text"] == "You sent [REDACTED]"
    assert KEY[9:] not in json.dumps(reply)


def test_a_placeholder_key_does_not_change_answers(monkeypatch):
    monkeypatch.setenv("MY_KEY", "EMPTY")
    assert reply_to("The list is EMPTY", api_key=Secret(env="MY_KEY"))["text"] == "The list is EMPTY"
