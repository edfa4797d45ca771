"""Methods and bases that ask a model."""

import itertools
import json

from tests.support.experiments import HOLDOUT, needs_sandbox
from tests.support.server import ModelServer, Response

pytestmark = needs_sandbox

AGENT = """
from pathlib import Path

def run(prompt, ask):
    system = Path(__file__).with_name("prompt.txt").read_text()
    return ask([{"role": "system", "content": system}, {"role": "user", "content": prompt}])["content"]
"""
ASK = "post('/chat/completions', model=%r, messages=[{'role': 'user', 'content': 'hi'}]).get('status', 200)"


def model(name, server, more=""):
    price = "price = { input: $1000, output: $0 }"  # a cent a call
    return f'model {name} {{\nid = "{name}"\nendpoint = "{server.url}"\n{price}\n{more}\n}}\n'


def write_with_model(lab, server, methods, blocks, settings="rounds = 1"):
    """The `experiment` block of the language's own description, on a harness that is a Python package."""
    spec = lab.write(methods, settings, model("local", server) + blocks)
    lab.workspace.write(AGENT, "shop/agent.py")
    lab.workspace.write("Repeat the word.\n", "shop/prompt.txt")
    spec.write_text(
        spec.read_text().replace('command = ["sh", "agent.sh"]\nfolder = dir("ours")', 'python = "shop.agent:run"')
    )


def obedient(body):
    system, word = (message["content"] for message in body["messages"])
    return word.upper() if "capitals" in system else word


def test_rewrite_improves_a_prompt_and_the_export_is_gated(lab, monkeypatch):
    monkeypatch.setenv("EDITOR_KEY", "sk-editor-0123456789abcdef")
    rewrites = iter(["<prompt>Whisper it.</prompt>", "Sure!\n<prompt>Repeat the word in capitals.</prompt>"])
    with ModelServer(obedient) as local, ModelServer(lambda _: next(rewrites)) as editor:
        blocks = model("editor", editor, 'api_key = env("EDITOR_KEY")')
        blocks += "method rewrite {\nbuiltin = rewrite\nmodels = [editor]\n}"
        write_with_model(lab, local, {"rewrite": None}, blocks, "rounds = 4")
        document = lab.improve().json

        rejected, accepted = lab.curve("rewrite")
        assert (rejected["status"], accepted["status"], accepted["score"]) == ("rejected", "accepted", 1)
        assert accepted["editable_surface_touched"] == ["shop/prompt.txt"]
        assert (accepted["cost"]["calls"], accepted["cost"]["trials"], accepted["cost"]["usd"]) == (2, 4, 0.06)
        assert document["calls"]["made"] == len(local.requests) + 2
        # The base, the control and two candidates: no held-out case is run until the method has finished.
        assert [each["messages"][1]["content"] in HOLDOUT for each in local.requests] == [False] * 8 + [True] * 8
        told = json.dumps(editor.requests)
        assert "right answer: BEE" in told and "Whisper it." in told and "quokka" not in told
        assert editor.headers[0]["authorization"] == "Bearer sk-editor-0123456789abcdef"
        written = (path.read_bytes() for path in lab.folder.rglob("*") if path.is_file())
        assert not any(b"sk-editor" in content for content in written)
        assert "Dollars spent so far" in (lab.folder / "report.html").read_text()

        spec = lab.workspace.spec
        spec.write_text(spec.read_text() + (lab.folder / "best.tstone").read_text())
        run = lab.workspace.run()
        assert run.candidate("local(harness: ours_rewrite)")["pass_rate"] == 1
        assert [(gate["name"], gate["difference"]) for gate in run.json["gates"]] == [("ours_rewrite_holds", 1)]
        assert lab.improve().json["calls"]["made"] == 0


def test_the_control_shows_the_noise(lab):
    count = itertools.count()
    with ModelServer(lambda body: body["messages"][1]["content"].upper() * (next(count) % 4 > 1) or "?") as server:
        write_with_model(lab, server, {"idle": "reply(stop=True)"}, "")
        lab.improve()
    [control] = lab.curve("control")
    assert (control["practice"]["difference"], control["holdout"]["difference"]) == (1, 1)
    assert control["editable_surface_touched"] == [] and control["tree"] == control["parent"]


def test_a_method_reaches_only_its_models_within_its_limits(lab):
    with ModelServer() as server:
        blocks = "".join(model(name, server) for name in ("first", "second"))
        lab.method(
            "greedy",
            f"reply(candidate={{'claimed': {{'got': [{ASK.replace('%r', 'name')} for name in "
            "('second', 'other', 'first', None, 'first')]}})",
        )
        for name, limit in (("counted", "max_calls = 3"), ("priced", "budget = $0.02")):
            blocks += f'method {name} {{\ncommand = "python methods/greedy.py"\nmodels = [first, second]\n{limit}\n}}\n'
        lab.write({"counted": None, "priced": None}, "rounds = 3", blocks, "needs_model = false")
        document = lab.improve().json

    [counted], [priced] = lab.curve("counted"), lab.curve("priced")
    assert counted["claimed"]["got"] == [200, 403, 200, 200, 402]
    assert priced["claimed"]["got"] == [200, 403, 200, 402, 402]
    assert [each["model"] for each in server.requests] == ["second", "first", "first", "second", "first"]
    assert (priced["cost"]["usd"], priced["cost"]["calls"]) == (0.02, 2)
    assert "stopped early: it reached its `budget`" in document["cautions"][1]


def test_a_rejected_key_or_a_spent_budget_stops_it_and_costs_the_method_no_step(lab):
    with ModelServer(Response("bad key", status=401)) as server:
        lab.method("asker", f"reply(candidate={{'label': str({ASK % 'editor'})}})")
        blocks = model("editor", server) + 'method asker {\ncommand = "python methods/asker.py"\nmodels = [editor]\n}'
        lab.write({"asker": None}, "rounds = 2", blocks, "needs_model = false")
        assert "editor" in lab.improve(code=2).json["error"]
        server.reply = "ok"
        assert "budget ran out" in lab.improve("--budget", "0.01", code=4).json["error"]
        lab.improve()
    assert [each["label"] for each in lab.curve("asker")] == ["200", "200"]
    assert len(server.requests) == 3


def test_a_server_that_goes_down_is_not_blamed_on_the_method(lab):
    count = itertools.count()
    with ModelServer(lambda body: obedient(body) if next(count) < 4 else Response("gone", status=400)) as server:
        edit = "(harness / 'shop/prompt.txt').write_text('capitals')\nreply(candidate='harness')"
        write_with_model(lab, server, {"edit": edit}, "")
        assert "has stopped working" in lab.improve(code=2).json["error"]
        server.reply = obedient
        lab.improve()
    assert [(each["status"], each["score"]) for each in lab.curve("edit")] == [("accepted", 1)]
