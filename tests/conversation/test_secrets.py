import json

import pytest

from tests.conversation.agents import call, outcome, results, script
from touchstone_lang.scrub import REDACTED, is_secret_name, scrub_secrets

VARIABLES = {"HOTEL": "quillfeather", "OPENAI_API_KEY": "marzipanned", "DB_PASS": 'thistle"down/é'}
TOOL = """
import os
from urllib.parse import quote
from touchstone_lang.harnesses import CannotAnswer, ToolError

def work(state):
    values = [os.environ[name] for name in ("HOTEL", "OPENAI_API_KEY", "DB_PASS")]
    state["held"] = {values[0]: values}
    %s
"""
SPEC = """
tool work() { python = "t.py:work" }
responder r { reply "You hold {{ state.held }}." }
case c {
  prompt = "Go."
  tools = [work]
  responder = r
  state = { held: null }
  turn { prompt = "%s" }
  require len(state.held) == 1
}
"""


def play(stage, monkeypatch, ending, turn="More."):
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)
    stage.workspace.write(TOOL % ending, "t.py")
    return stage.play(SPEC % turn, script(call("work"), "Done."), 'headers = { Hotel: env("HOTEL") }')


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ('return {"all": values, "url": quote(values[2])}', "passed"),
        ("raise ToolError(values)", "passed"),
        ("raise CannotAnswer(values)", "error"),
        ("raise RuntimeError(values)", "error"),
    ],
)
def test_no_secret_reaches_the_model_the_store_or_the_output(stage, monkeypatch, ending, expected):
    trial = play(stage, monkeypatch, ending)
    assert outcome(trial) == expected and REDACTED in json.dumps(trial)
    stored = b"".join(path.read_bytes() for path in (stage.workspace.root / ".touchstone").glob("*.db*"))
    shown = stage.workspace.touchstone("show", "spec.tstone", "main/c").out
    everything = json.dumps([trial, stage.server.requests]) + shown + stored.decode("latin-1")
    assert [word for word in ("quillfeather", "marzipanned", "thistle") if word in everything] == []


def test_steps_are_replayed_and_data_that_only_looks_secret_is_kept(stage, monkeypatch):
    ending = 'return {"key": values[0], "password": "guest1234"}'
    play(stage, monkeypatch, ending)
    assert json.loads(results(stage.server.requests[-1])[0]) == {"key": REDACTED, "password": "guest1234"}
    play(stage, monkeypatch, ending, "Other.")
    assert (stage.calls["made"], stage.calls["cached"]) == (1, 3)


def test_short_names_for_a_password():
    assert all(map(is_secret_name, ["DB_PASS", "MYSQL_PWD", "GPG_PASSPHRASE", "S3_PASS"]))
    assert not any(map(is_secret_name, ["PWD", "OLDPWD", "BYPASS", "boarding_pass"]))
    assert scrub_secrets("DB_PASS=hunter2hunter PWD=/home/a1/project", ()) == f"DB_PASS={REDACTED} PWD=/home/a1/project"
