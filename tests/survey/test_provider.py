import json
import sys

import pytest

from tests.support.server import ModelServer
from tests.survey.logs import conversation, extension, lookup, record, rows_in, stay, surveyed, written


def proposing(verdict, openings=lambda ids: {}):
    def reply(request):
        asked = request["messages"][-1]["content"]
        if "test cases for one job" not in asked:
            return json.dumps({"reason": "So it is.", "verdict": verdict})
        ids = [case["id"] for case in json.loads(asked.rpartition("\n\n")[2])]
        return json.dumps({"name": "Longer stays }", "rubric": "Is it {{ polite }}?", "openings": openings(ids)})

    return reply


def test_a_model_improves_names_openings_and_rubrics_and_sees_only_fakes(workspace):
    def openings(ids):
        return dict(zip(ids, ["May I stay 1 night more?", "More nights, please.", "3 nights at $90?"], strict=True))

    with ModelServer(proposing("yes", openings)) as server:
        found = surveyed(workspace, map(extension, range(3)), "--provider", f"m@{server.url}")
    assert "Solberg" not in json.dumps(server.requests)
    prompts = [row["prompt"] for row in rows_in(workspace, "cases/longer_stays.jsonl")]
    assert [each.startswith("I'm") for each in prompts] == [False, True, True]
    assert len(found["proposals"]["refused"]) == 2
    assert "judge longer_stays_rubric" in written(workspace.root / "survey")["survey.tstone"]
    assert workspace.touchstone("check", "survey").code == 0


def test_a_rubric_that_fails_the_oracle_is_refused(workspace):
    with ModelServer(proposing("no")) as server:
        found = surveyed(workspace, map(extension, range(3)), "--provider", f"m@{server.url}")
    assert found["cases"] == 3
    assert "the solution does not pass" in found["proposals"]["refused"][0]
    assert "judge" not in written(workspace.root / "survey")["survey.tstone"]


def stand_in(workspace, monkeypatch, name, body):
    """PATH holds nothing else, so no installed program of that name can run."""
    program = workspace.write(f"#!{sys.executable}\nimport json, sys\n{body}\n", f"bin/{name}")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))


def upgrades():
    """The result is a text that no learned rule gives, because a number runs into a word."""
    upgraded = (
        ("upgrade_stay", {"stay_id": f"S{n}", "floor": 4 + n}, f"Moved to the {4 + n}th floor") for n in range(3)
    )
    return [
        conversation(f"Upgrade {stay(n)['stay_id']}.", lookup(n), call, ("say", "Ok."))
        for n, call in enumerate(upgraded)
    ]


@pytest.mark.parametrize(
    ("name", "flags", "word"), [("claude", ["--tools", ""], "th"), ("codex", ["--sandbox", "read-only"], "st")]
)
def test_a_command_runs_read_only_and_its_rule_must_fit_the_recordings(workspace, monkeypatch, name, flags, word):
    rule = {"result": ["text", "Moved to the ", ["arg", "floor"], f"{word} floor"]}
    check = f"at = sys.argv.index({flags[0]!r}); assert sys.argv[at + 1] == {flags[1]!r} and sys.stdin.read()"
    stand_in(workspace, monkeypatch, name, f"{check}\nprint('Here:', json.dumps({{'rule': {rule!r}}}))")
    proposals = surveyed(workspace, upgrades(), "--provider", name)["proposals"]
    assert [len(proposals["taken"]), len(proposals["refused"])] == ([1, 0] if word == "th" else [0, 1])


def test_a_command_that_fails_or_is_missing_stops_the_survey(workspace, monkeypatch):
    stand_in(workspace, monkeypatch, "claude", "sys.exit('please log in')")
    record(workspace, upgrades())
    assert "please log in" in workspace.touchstone("survey", "--provider", "claude").err
    assert "not on PATH" in workspace.touchstone("survey", "--provider", "codex").err
    assert not (workspace.root / "survey").exists()
