"""A verifier's own transport gives the grades that the interpreter does."""

import json

import pytest

from tests.judges.judging import REFUSAL, fair, judge_block, write_spec
from tests.support.server import ModelServer, Response
from touchstone_lang.grading.frame import Trial
from touchstone_lang.grading.grade import Grader
from touchstone_lang.grading.trace import single_reply
from touchstone_lang.harbor.judge_host import judge_host
from touchstone_lang.harbor.judge_settings import JudgeSettings
from touchstone_lang.plan.model import Model

KEY = "judge-key-0123456789"


def settings_of(plan):
    (grading,) = plan.gradings.values()
    return JudgeSettings(grading, plan.judges)


def graded(plan, answer="good"):
    (grading,), (_, case) = plan.gradings.values(), next(plan.all_cases())
    host = judge_host(json.loads(json.dumps(settings_of(plan).document)))
    return Grader(grading.tree, grading.reads).grade(Trial(single_reply(answer), case.messages, host), case.values)


@pytest.fixture
def plan(workspace, server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    lines = 'require j()\n require embedding_similarity(output, "goods", judging) > 0.5'
    write_spec(workspace, server, judge_block(), lines, model='api_key = env("JUDGE_KEY")\n temperature = 0')
    return workspace.plan()


def test_the_request_and_the_grade_are_the_interpreters(workspace, server, plan):
    grade = graded(plan)
    workspace.run()
    assert grade == workspace.trials()[0]["grade"] and grade["outcome"] == "passed"
    assert server.requests[0] == server.requests[2] and server.headers[0]["authorization"] == f"Bearer {KEY}"
    assert settings_of(plan).env == {"JUDGE_KEY": "${JUDGE_KEY}"} and KEY not in str(settings_of(plan).document)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"id": "openai/responses/gpt-5"}, {"model": "gpt-5"}),
        (
            {"id": "gpt-5.4", "max_tokens": 9, "options": {"reasoning_effort": "none", "extra_body": {"a": 1}}},
            {"model": "gpt-5.4", "max_completion_tokens": 9, "reasoning_effort": "none", "a": 1},
        ),
        ({"id": "openai/gpt-5.5-pro"}, "served only by the Responses API"),
        ({"id": "fireworks_ai/deepseek-r1"}, "needs its whole name"),
    ],
)
def test_what_a_run_leaves_to_litellm_is_mended_or_named(plan, settings, expected):
    ((name, judge),), (grading,) = plan.judges.items(), plan.gradings.values()
    model = Model(name="hosted", **settings)
    found = JudgeSettings(grading, {name: judge.model_copy(update={"models": (model,)})})
    assert (
        expected in found.note if isinstance(expected, str) else found.document["models"]["hosted"]["body"] == expected
    )


def test_a_refused_format_is_dropped(server, plan):
    server.reply = lambda body: Response("unknown field", status=400) if "response_format" in body else fair(body)
    assert graded(plan)["outcome"] == "passed"


@pytest.mark.parametrize(
    "reply", [Response(f"bad key {KEY}", status=401), Response(KEY), Response(body="<html>"), REFUSAL]
)
def test_a_failure_is_an_error_that_holds_no_key(server, plan, reply):
    server.reply = reply
    grade = graded(plan)
    assert grade["outcome"] == "error" and KEY not in str(grade) and len(server.requests) <= 3


def test_a_verdict_from_a_failed_generation_is_not_read(server, plan):
    server.reply = Response('{"reason": "fine", "verdict": "yes"}', finish_reason="error")
    assert graded(plan)["outcome"] == "error"


def test_a_redirect_is_not_followed(server, plan):
    with ModelServer() as other:
        server.reply = Response(status=302, headers={"Location": other.url})
        assert "HTTP 302" in graded(plan)["reason"]


def test_a_named_provider_reads_its_usual_variables_when_it_grades(workspace, server, monkeypatch):
    spec = 'model judging { id = "openai/gpt-4o-mini" }\n%s\ncase c {\n prompt = "q"\n require j()\n}' % judge_block()  # noqa: UP031
    plan = workspace.plan(spec)
    before = settings_of(plan).document
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert (graded(plan)["outcome"], server.requests[0]["model"]) == ("passed", "gpt-4o-mini")
    assert settings_of(plan).document == before
    assert "OpenAI-compatible `endpoint`" in settings_of(workspace.plan(spec.replace("openai/", "bedrock/"))).note
