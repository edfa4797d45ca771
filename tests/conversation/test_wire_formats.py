"""A whole conversation in each provider's own shapes: parallel calls, a denial, signed reasoning and a later turn."""

import pytest

from tests.conversation.agents import outcome
from tests.models.asking import KEY, in_turn
from tests.models.conftest import no_real_providers, only_loopback  # noqa: F401
from tests.models.formats import claude_says, gemini_says
from tests.support.server import ModelServer, Response

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")

SPEC = """
tool weather(city: string, days: integer = 1) { returns = "Dry in {{ city }}." }
responder r { deny when call.args.city == "Rome" }
case c {
  prompt = "Oslo and Rome?"
  tools = [weather]
  responder = r
  turn { prompt = "Thanks." }
  require trace.succeeded(weather, args: { city: "Oslo" }) and trace.respected_denial() and output == "Bye."
  require trace.steps[0].reasoning == "Look."
}
"""
CITIES = [{"city": "Oslo"}, {"city": "Rome"}]


@pytest.fixture
def converse(workspace, monkeypatch):
    def run(model, *replies):
        with ModelServer(in_turn(*replies)) as server:
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
            for provider in ("OPENAI", "ANTHROPIC", "GEMINI"):
                monkeypatch.setenv(f"{provider}_API_KEY", KEY)
            for provider in ("ANTHROPIC", "GEMINI"):
                monkeypatch.setenv(f"{provider}_API_BASE", server.origin)
            workspace.write(f"model m {{\n{model}\n}}\n{SPEC}")
            assert workspace.run().code == 0
        assert outcome(workspace.trials()[0]) == "passed"
        return server.requests[2]

    return run


def test_openai(converse):
    first = Response(reasoning="Look.", tool_calls=[("weather", city) for city in CITIES])
    last = converse('id = "openai/gpt-4o-mini"', first, "Dry.", "Bye.")
    _, made, oslo, rome, _, thanks = last["messages"]
    assert [each["id"] for each in made["tool_calls"]] == [oslo["tool_call_id"], rome["tool_call_id"]]
    assert (oslo["content"], thanks) == ("Dry in Oslo.", {"role": "user", "content": "Thanks."})


def test_anthropic(converse):
    thinking = {"type": "thinking", "thinking": "Look.", "signature": "c2lnbmVk"}
    uses = [{"type": "tool_use", "id": f"toolu_{n}", "name": "weather", "input": city} for n, city in enumerate(CITIES)]
    later = [{**thinking, "signature": "bGF0ZXI="}, {"type": "text", "text": "Dry."}]
    model = 'id = "anthropic/claude-sonnet-4-5"\noptions = { thinking: { type: "enabled", budget_tokens: 1024 } }'
    replies = (
        claude_says(thinking, *uses, stop="tool_use"),
        claude_says(*later),
        claude_says({"type": "text", "text": "Bye."}),
    )
    last = converse(model, *replies)
    _, made, answered, said, _ = last["messages"]
    assert (made["content"], said["content"]) == ([thinking, *uses], later)
    assert [part["tool_use_id"] for part in answered["content"]] == ["toolu_0", "toolu_1"]
    assert "denied" in answered["content"][1]["content"]
    assert last["tools"][0]["input_schema"]["required"] == ["city"]


def test_gemini(converse):
    oslo, rome = ({"functionCall": {"name": "weather", "args": city}} for city in CITIES)
    first = gemini_says({"text": "Look.", "thought": True}, {**oslo, "thoughtSignature": "c2lnbmVk"}, rome)
    last = converse(
        'id = "gemini/gemini-3-flash-preview"', first, gemini_says({"text": "Dry."}), gemini_says({"text": "Bye."})
    )
    _, made, answered, _, _ = last["contents"]
    sent = [part for part in made["parts"] if "functionCall" in part]
    assert [part["functionCall"]["args"] for part in sent] == CITIES and sent[0]["thoughtSignature"] == "c2lnbmVk"
    assert [part["functionResponse"]["name"] for part in answered["parts"]] == ["weather", "weather"]
    assert last["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"]["required"] == ["city"]
