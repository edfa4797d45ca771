"""A call that goes direct to Anthropic must be the call that LiteLLM would have made, and get the same reply."""

import pytest

from tests.models.asking import FORMAT, KEY, PICTURE, TOOLS, ask, in_turn, python, question, using
from tests.models.test_routes import OPENING, REQUESTS, SETTINGS, body_of
from tests.models.test_through_litellm import CLAUDE, CLAUDE_HI, claude_says
from tests.support.server import ModelServer, Response
from touchstone_lang.grading.judging.prompt import prompts_for
from touchstone_lang.grading.judging.question import YES_NO, Material
from touchstone_lang.models.anthropic_route import anthropic_route
from touchstone_lang.models.catalog import models
from touchstone_lang.models.exchange import Request
from touchstone_lang.models.through_litellm import ThroughLiteLLM
from touchstone_lang.plan.model import Model

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")

LISTED = [f"anthropic/{name}" for name, entry in models().items() if entry.get("litellm_provider") == "anthropic"]
HEADERS = ("authorization", "x-api-key", "anthropic-version", "anthropic-beta", "content-type")
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"}
TEXT = {"type": "text", "text": "Hi"}
BY_LITELLM = CLAUDE.model_copy(update={"headers": {"X-Team": "evals"}})


def judging(**more):
    asked = {"rubric": "Kind?", "criteria": {}, "form": "yes_no", "verdicts": YES_NO, "against": None, **more}
    prompt = prompts_for(asked, Material(OPENING, "Dry.", {}))[0]
    return Request(prompt.messages, response_format=prompt.response_format)


JUDGING = [judging(), judging(form="scale", verdicts={"1": 0, "2": 1}, criteria={"tone of voice": "Kind?"})]


@pytest.fixture
def server(monkeypatch):
    with ModelServer(CLAUDE_HI) as server:
        monkeypatch.setenv("ANTHROPIC_API_BASE", f"{server.origin}/proxy/")
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        yield server


def goes_direct(model, request):
    route = anthropic_route(model, None)
    return bool(route and route.adapt(body_of(request)))


def test_direct_requests_equal_litellms(server):
    sonnet = Model(name="m", id="claude-sonnet-4-5")
    calls = [(sonnet.model_copy(update=settings), Request(OPENING)) for settings in SETTINGS]
    calls += [(sonnet, request) for request in (*REQUESTS, *JUDGING, question(" Hello \n"))]
    for model_id in LISTED:
        calls += [(Model(name="m", id=model_id), JUDGING[0])]
        calls += [(Model(name="m", id=model_id, temperature=0, max_tokens=9, options={"top_p": 0.5}), question())]
    direct = [call for call in calls if goes_direct(*call)]
    assert all((sonnet, request) in direct for request in (Request(OPENING), *JUDGING))

    def sent():
        return server.paths[-1], [server.headers[-1].get(name) for name in HEADERS], server.requests[-1]

    async def compare(clients):
        for model, request in direct:
            await clients.ask(model, request)
            ours, litellm = sent(), ThroughLiteLLM(model, None, {}, {}, 30)
            await litellm.chat(body_of(request))
            await litellm.close()
            assert ours == sent()

    using(compare)


@pytest.mark.parametrize(
    "response",
    [
        claude_says(TEXT, TEXT, stop="stop_sequence"),
        claude_says(THINKING, {"type": "redacted_thinking", "data": "aGlkZGVu"}, TEXT),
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
    ours, theirs = ({**ask(model), "latency": 0} for model in (CLAUDE, BY_LITELLM))
    assert ours == theirs
    assert ["litellm" in headers["user-agent"] for headers in server.headers] == [False, True]


@pytest.mark.parametrize("model", [CLAUDE, BY_LITELLM])
def test_a_cache_that_lasts_an_hour_has_its_own_price(server, model):
    lasting = {"ephemeral_1h_input_tokens": 80, "ephemeral_5m_input_tokens": 20}
    server.reply = claude_says(TEXT, cache_creation_input_tokens=100, cache_creation=lasting)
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
    server.reply = in_turn(failure, CLAUDE_HI)
    assert ask(CLAUDE)["text"] == "Hi"


def test_what_needs_rewriting_is_left_to_litellm(server, monkeypatch):
    requests = [question(PICTURE), question(tools=TOOLS), question(" "), question(response_format=FORMAT)]
    assert not any(goes_direct(CLAUDE, request) for request in requests)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-oat01-0123456789")
    assert not goes_direct(CLAUDE, question())


def test_a_plain_call_does_not_load_litellm(server):
    code = """
from tests.models.asking import *
print(ask(Model(name="m", id="anthropic/claude-sonnet-4-5"))["text"], "litellm" in sys.modules)
"""
    assert python(code) == "Hi False\n"
