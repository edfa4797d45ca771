"""Providers that misbehave, budgets and keys."""

import random
import time

import pytest

from tests.execute.specs import right, sums
from tests.support.server import ModelServer, Response

KEY = "planted-key-5f1c9a7e3b2d8046"


def test_a_fifth_of_calls_failing_changes_no_score(workspace):
    chance = random.Random(1)
    faults = [Response("busy", status=429, headers={"Retry-After": "0"}), Response("oops", status=500)]
    with ModelServer(lambda body: chance.choice(faults) if chance.random() < 0.2 else right(body)) as server:
        sums(workspace, server.url, 60, model="retries = 12")
        result = workspace.run()
    assert (result.code, result.candidate()["passed"], result.json["calls"]["made"]) == (0, 60, 60)
    assert len(server.requests) > 60


def test_a_reply_cut_off_is_retried_and_then_an_error(workspace):
    with ModelServer(Response("It is 1.", cut=True)) as server:
        sums(workspace, server.url, model="retries = 1")
        result = workspace.run()
    assert (result.code, len(server.requests)) == (4, 2)
    assert result.candidate() | {"errors": 1, "failed": 0, "pass_rate": None, "score": None} == result.candidate()


def test_retry_after_is_obeyed(workspace):
    times = []

    def reply(body):
        times.append(time.monotonic())
        return Response("wait", status=429, headers={"Retry-After": "2"}) if len(times) == 1 else right(body)

    with ModelServer(reply) as server:
        sums(workspace, server.url)
        assert workspace.run().candidate()["pass_rate"] == 1
    assert times[1] - times[0] >= 1.99


@pytest.mark.parametrize(
    "refusal",
    [
        Response("bad key", status=401),
        Response(status=429, body={"error": {"code": "insufficient_quota", "message": "no"}}),
    ],
    ids=["key", "quota"],
)
def test_a_bad_key_or_a_spent_quota_stops_at_once(workspace, refusal):
    with ModelServer(lambda body: right(body) if len(server.requests) <= 3 else refusal) as server:
        sums(workspace, server.url, 50, model="concurrency = 1")
        result = workspace.run()
    assert (result.code, len(server.requests)) == (2, 4)
    assert [trial["outcome"] for trial in workspace.trials()] == ["passed"] * 3


def test_a_misspelt_key_costs_no_call(workspace):
    with ModelServer(right) as server:
        sums(workspace, server.url, model="temprature = 0")
        result = workspace.touchstone("run")
    assert (result.code, server.requests) == (2, [])
    assert "spec.tstone:4:1" in result.err and "did you mean `temperature`?" in result.err


def test_a_missing_key_is_found_before_any_model_is_called(workspace):
    with ModelServer(right) as server:
        other = f'model keyed {{\nid = "k"\nendpoint = "{server.url}"\napi_key = env("NOT_SET_ANYWHERE")\n}}'
        sums(workspace, server.url, extra=other)
        result = workspace.run()
    assert (result.code, server.requests) == (2, [])
    assert "NOT_SET_ANYWHERE" in result.err


def test_a_run_that_is_refused_before_any_call_is_not_the_latest(workspace):
    with ModelServer(right) as server:
        sums(workspace, server.url)
        whole = workspace.run().json["run"]
        assert workspace.run("--trials", "2", "--budget", "1").code == 2
    assert [run["run"] for run in workspace.touchstone("runs", "--json").json["runs"]] == [whole]


def test_the_budget_halts_spending_and_the_next_run_continues(workspace):
    with ModelServer(lambda body: Response(right(body), usage={"prompt_tokens": 1, "completion_tokens": 10})) as server:
        sums(workspace, server.url, 100, model="price = { input: $0, output: $1_000 }; max_tokens = 10")
        first = workspace.run("--budget", "0.20")
        second = workspace.run()
    assert first.code == 4
    assert 0.15 <= first.json["calls"]["spent"] <= 0.2101
    assert (second.code, second.candidate()["passed"], len(server.requests)) == (0, 100, 100)


def test_a_key_is_sent_and_never_written(workspace):
    workspace.write(f"PLANTED_KEY={KEY}\n", ".env")
    replies = [Response(f"your key {KEY} is odd", status=400), f"1, and your key is {KEY}"]
    with ModelServer(lambda _: replies[len(server.requests) - 1]) as server:
        sums(workspace, server.url, 2, model='api_key = env("PLANTED_KEY"); concurrency = 1')
        commands = (["run"], ["show", "--failed", "--json"], ["compile", "-o", "out"], ["plan"], ["test"])
        commands += (["report", *(f"-oreport.{kind}" for kind in ("html", "md", "xml", "csv"))],)
        commands += (["baseline", "-o", "pinned.json"], ["train", "-o", "data", "--holdout", "0"])
        printed = [text for command in commands for text in workspace.start(*command).communicate(timeout=60)]
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    assert "is odd" in printed[0]
    written = [path.read_bytes() for path in workspace.root.rglob("*") if path.is_file() and path.name != ".env"]
    assert not any(KEY.encode() in each for each in [*written, *(text.encode() for text in printed)])


def test_a_key_that_the_users_code_raises_is_neither_shown_nor_stored(workspace, monkeypatch):
    monkeypatch.setenv("OF_SHOP", "planted/for the shop")
    workspace.write("import os\ndef check(text):\n    raise ValueError(os.environ['OF_SHOP'])\n", "check.py")
    with ModelServer(right) as server:
        sums(workspace, server.url, model='api_key = env("OF_SHOP")', lines='require python("check.py:check", output)')
        printed = [workspace.touchstone(*each).out for each in (["run"], ["show", "--failed"], ["test"])]
    assert all("ValueError" in each and "planted" not in each for each in printed)
    assert not any(b"planted" in file.read_bytes() for file in workspace.root.glob(".touchstone/store*"))


def test_junit_is_not_green_for_a_run_that_the_budget_stopped(workspace):
    with ModelServer(right) as server:
        sums(workspace, server.url, 9, model="price = { input: $1_000, output: $0 }; concurrency = 1")
        assert workspace.run("--budget", 0.02, "--report", "junit.xml").code == 4
    assert '<failure message="the $0.02 budget ran out' in (workspace.root / "junit.xml").read_text()
