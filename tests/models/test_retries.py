import asyncio
import time
from email.utils import formatdate
from random import Random

import pytest

from tests.models.asking import ask, ask_many, in_turn, question, served_by, using
from tests.support.server import ModelServer, Response, unused_url
from touchstone_lang.models import failures
from touchstone_lang.models.exchange import CallError, Fatal
from touchstone_lang.models.failures import refusal
from touchstone_lang.models.retries import Halt
from touchstone_lang.plan.model import Model
from touchstone_lang.results.run import Calls


@pytest.fixture
def waits(monkeypatch):
    """The seconds that were to be waited, which then are not."""
    asked = []

    async def sleep(self, seconds):
        asked.append(seconds)

    monkeypatch.setattr(Halt, "sleep", sleep)
    return asked


@pytest.mark.parametrize(
    "failure",
    [
        Response(status=429),
        Response("You exceeded your current quota, please retry", status=429),
        Response(status=500),
        Response(status=502, body="<html>Bad gateway</html>"),
        Response(status=529),
        Response("half", cut=True),
        Response(body=b""),
        Response(body=[]),
        Response(body={"choices": []}),
        Response(body={"choices": [{"text": "an older shape"}]}),
        Response(body={"error": {"message": "upstream failed", "code": 502}}),
        Response(body={"error": "overloaded"}),
        Response("half", finish_reason="error", usage=None),
        Response(None, finish_reason="tool_calls", usage=None),
    ],
)
def test_a_passing_fault_is_retried_and_counted_once(failure):
    calls = Calls()
    with ModelServer(in_turn(failure, "ok")) as server:
        assert ask(served_by(server), calls=calls)["text"] == "ok"
    assert (len(server.requests), calls.made) == (2, 1)


def test_retry_after_is_waited_and_left_out_of_latency():
    arrivals = []
    reply = in_turn(Response(status=429, headers={"Retry-After": 1}), "ok")
    with ModelServer(lambda body: arrivals.append(time.monotonic()) or reply(body)) as server:
        latency = ask(served_by(server))["latency"]
    assert arrivals[1] - arrivals[0] >= 1
    assert latency < arrivals[1] - arrivals[0]


def test_every_form_of_retry_after_is_read():
    def wait(headers, body=""):
        return refusal(429, body, headers).wait

    assert wait({"retry-after-ms": "1500", "retry-after": "2"}) == 1.5
    assert wait({"retry-after": formatdate(time.time() + 300, usegmt=True)}) == pytest.approx(300, abs=30)
    assert wait({}, '{"error": {"details": [{"retryDelay": "34s"}]}}') == 34
    assert [wait({"retry-after": text}) for text in ("soon", "nan", "-3")] == [None, None, 0]


def test_waits_grow_and_differ(waits):
    with ModelServer(Response("down", status=503)) as server, pytest.raises(CallError, match=r"503: down \(tried 9"):
        ask(served_by(server))
    assert waits == sorted(waits) and len(waits) == 8
    assert len({round(wait / 2**n, 9) for n, wait in enumerate(waits)}) > 1


def test_declared_retries_are_kept_to():
    with ModelServer(Response(status=429)) as server, pytest.raises(CallError):
        ask(served_by(server, retries=1))
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (Response("Incorrect API key provided", status=401), "refused access: HTTP 401: Incorrect API key"),
        (Response(status=403), "refused access"),
        (Response(status=429, body={"error": {"message": "Used up", "code": "insufficient_quota"}}), "no quota"),
        (Response(status=402), "no quota"),
        (Response(body={"error": {"message": "No credits", "code": 402}}), "no quota"),
        (Response("The model does not exist", status=404), "not found"),
        (Response(status=400, body={"error": {"message": "temperature", "code": "unsupported_value"}}), "settings"),
        (Response(status=429, headers={"Retry-After": 7200}), "120 minutes"),
    ],
)
def test_a_hopeless_model_gets_no_further_request(response, said):
    with ModelServer(response) as server:
        results = ask_many(served_by(server, concurrency=1), 5)
    assert len(server.requests) == 1
    assert all(isinstance(result, Fatal) and said in result.message for result in results)


def test_a_fatal_error_ends_other_calls_waits():
    async def both(clients):
        asked = (clients.ask(served_by(server, name=name, id=name), question()) for name in ("busy", "locked"))
        return await asyncio.gather(*asked, return_exceptions=True)

    responses = {"busy": Response(status=429, headers={"Retry-After": 500}), "locked": Response(status=401, delay=0.05)}
    with ModelServer(lambda body: responses[body["model"]]) as server:
        assert [type(result) for result in using(both)] == [Fatal, Fatal]
    assert len(server.requests) == 2


@pytest.mark.parametrize("status", [400, 403, 413, 422])
def test_one_rejected_request_does_not_stop_the_rest(status):
    with ModelServer(in_turn("ok", Response("not this one", status=status), "ok")) as server:
        results = ask_many(served_by(server, concurrency=1), 3)
    assert [type(result) for result in results] == [dict, CallError, dict]
    assert len(server.requests) == 3


def test_every_call_survives_a_fifth_being_refused():
    random = Random(1)

    def flaky(body):
        return Response(status=random.choice((429, 500))) if random.random() < 0.2 else body["messages"][0]["content"]

    with ModelServer(flaky) as server:
        results = ask_many(served_by(server), 300)
    assert [result["text"] for result in results] == [str(number) for number in range(300)]


def test_concurrency_falls_to_what_the_server_takes():
    def limited(body):
        return Response(status=429) if server.in_flight > 3 else Response("ok", delay=0.005)

    with ModelServer(limited) as server:
        results = ask_many(served_by(server), 200)
    assert all(result["text"] == "ok" for result in results)
    assert len(server.requests) < 350


def test_variations_of_a_model_share_its_concurrency():
    async def all_at_once(clients):
        models = [served_by(server, concurrency=2, temperature=n % 3) for n in range(12)]
        await asyncio.gather(*(clients.ask(model, question()) for model in models))

    with ModelServer(Response("ok", delay=0.01)) as server:
        using(all_at_once)
    assert server.most_in_flight <= 2 and len(server.requests) == 12


def test_cancelled_calls_give_their_places_back():
    async def cancel_then_ask(clients):
        tasks = [asyncio.create_task(clients.ask(model, question("slow"))) for _ in range(3)]
        while not server.requests:
            await asyncio.sleep(0.001)
        for task in tasks:
            task.cancel()
        return await asyncio.wait_for(clients.ask(model, question("quick")), 20)

    with ModelServer(lambda body: Response("ok", delay=60 * (body["messages"][0]["content"] == "slow"))) as server:
        model = served_by(server, concurrency=1)
        assert using(cancel_then_ask)["text"] == "ok"


def test_an_absent_server_is_not_waited_for_by_every_call(waits):
    results = ask_many(Model(name="m", id="tiny", endpoint=unused_url(), concurrency=4), 500)
    assert all(isinstance(result, CallError) and "cannot connect to http://127." in str(result) for result in results)
    assert len(waits) <= 8


def test_retries_stop_during_an_outage_and_resume_after_it():
    def reply(body):
        number = int(body["messages"][0]["content"])
        first_try = body not in server.requests[:-1]
        return Response(status=500) if number < 30 or (number == 31 and first_try) else "ok"

    with ModelServer(reply) as server:
        results = ask_many(served_by(server, concurrency=1), 32)
    assert [type(result) for result in results] == [CallError] * 30 + [dict] * 2
    assert len(server.requests) == 8 * 9 + 22 + 3


def test_endless_429s_stop_the_run(waits):
    with ModelServer(Response(status=429)) as server:
        results = ask_many(served_by(server, concurrency=4), 100)
    assert "refuses every call" in results[-1].message
    assert len(server.requests) < 150


def test_a_timeout_is_an_error():
    with ModelServer(Response("late", delay=60)) as server, pytest.raises(CallError, match=r"no reply within 0\.05 s"):
        ask(served_by(server, timeout=0.05))


def test_a_reply_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(failures, "MAX_REPLY_BYTES", 2**20)
    with ModelServer("x" * 2**21) as server, pytest.raises(CallError, match="limit of 1 MiB"):
        ask(served_by(server))
    assert len(server.requests) == 1
