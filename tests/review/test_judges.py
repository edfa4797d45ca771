import json

import pytest

from tests.review.shop import at_trial, scores, stock
from tests.support.server import ModelServer
from touchstone_lang.data.load import load
from touchstone_lang.review import drafting
from touchstone_lang.review.room import Room

SPEC = """
model chatty {{ answers = load("chatty.jsonl") }}
model terse {{ answers = load("terse.jsonl") }}
model wise {{
  id = "wise"
  endpoint = "{url}"
}}

judge helpful {{
  model = wise
  rubric = "Is it helpful?"  # keep it short
  {audit}
}}

case capital for row in load("capitals.jsonl") {{
  system = "Be brief."
  prompt = "Capital of {{{{ row.country }}}}?"
  require helpful()
}}
"""
GOLD = [{"prompt": "a", "output": "As an AI, no", "label": "no"}, {"prompt": "b", "output": "x\ny", "label": "yes"}]
FILES = {
    "gold.jsonl": "\n".join(map(json.dumps, GOLD)),
    "gold.json": json.dumps(GOLD),
    "gold.csv": 'Labels\r\n\r\nPrompt;Output;Label;Note\r\na;As an AI, no;no;mine\r\nb;"x\ny";yes;\r\n',
}


def verdict(body):
    text = json.dumps(body["messages"])
    bad = "As an AI" in text or ("Apologies" in text and "Sorry" in text)
    return json.dumps({"reason": "It reads so.", "verdict": "no" if bad else "yes"})


@pytest.fixture
def server():
    with ModelServer(verdict) as server:
        yield server


def judged(workspace, server, gold=None, more=""):
    if gold:
        (workspace.root / gold).write_bytes(FILES[gold].encode())
    audit = f'audit {{\n gold = load("{gold}")\n {more}\n}}' if gold else ""
    return Room(stock(workspace, SPEC.format(url=server.url, audit=audit)))


@pytest.mark.parametrize("gold", FILES)
def test_a_verdict_on_a_judged_trial_goes_into_the_gold_file_and_moves_kappa(workspace, server, gold):
    room, path = judged(workspace, server, gold), workspace.root / gold
    talk, calls = at_trial(room, "chatty", "Kenya"), len(server.requests)
    assert room.document()["judges"][0]["kappa"] == 1
    talk.say("no, that should have failed")
    assert "now has 3 labels, and its kappa is 0.40" in talk.document()["said"]
    rows = [{name.lower(): cell for name, cell in row.items()} for row in load(path).value]
    assert [(row["output"], row["label"]) for row in rows[1:]] == [("x\ny", "yes"), ("Sorry, it is Nairobi.", "no")]
    assert rows[2]["system"] == "Be brief." and len(server.requests) == calls
    talk.say("the judge was right")
    assert len(load(path).value) == 3 and room.document()["judges"][0]["kappa"] == 1
    talk.say("undo")
    talk.say("undo")
    assert path.read_bytes() == FILES[gold].encode() and room.document()["judges"][0]["labels"] == 2


def test_a_first_label_gives_the_judge_an_audit(workspace, server):
    room, source = judged(workspace, server), workspace.spec.read_text()
    talk = at_trial(room, "chatty", "Ghana")
    talk.say("the judge should say yes")
    assert 'audit { gold = load("helpful-gold.jsonl") }' in workspace.spec.read_text()
    assert workspace.touchstone("audit", "spec.tstone", "--json").json["judges"][0]["accuracy"] == 0
    talk.say("undo")
    assert workspace.spec.read_text() == source and not (workspace.root / "helpful-gold.jsonl").exists()


def test_a_gold_file_that_is_a_random_sample_takes_no_picked_trial(workspace, server):
    room = judged(workspace, server, "gold.jsonl", "random_sample = true")
    talk = at_trial(room, "chatty", "Ghana")
    assert talk.document()["trial"]["reason"] != "Drawn at random"
    talk.say("the judge is wrong")
    assert talk.trouble and (workspace.root / "gold.jsonl").read_text() == FILES["gold.jsonl"]


def test_a_rubric_is_changed_for_all_cases_and_only_the_judge_is_asked_again(workspace, server):
    room = judged(workspace, server)
    talk, before = at_trial(room, "chatty", "Kenya"), scores(room.bench)
    talk.say("add to the rubric: Apologies are not.")
    assert talk.stage == "scope" and len(server.requests) == 6
    talk.say("yes")
    assert talk.document()["draft"]["effect"] == "3 trials would now fail." and len(server.requests) == 12
    talk.say("yes")
    assert 'rubric = "Is it helpful? Apologies are not."  # keep it short' in workspace.spec.read_text()
    talk.say("undo")
    assert scores(room.bench) == before and len(server.requests) == 12


def test_many_calls_to_a_judge_wait_for_a_yes(workspace, server, monkeypatch):
    monkeypatch.setattr(drafting, "FREE_CALLS", 5)
    talk = at_trial(judged(workspace, server), "chatty", "Kenya")
    talk.say("always change the rubric to: Apologies are bad.")
    assert "about 6 calls" in talk.document()["said"] and len(server.requests) == 6
    talk.say("yes")
    assert talk.stage == "draft" and len(server.requests) == 12 and "Apologies" not in workspace.spec.read_text()


def test_a_judge_can_be_switched_off_for_one_row(workspace, server):
    room = judged(workspace, server)
    talk = at_trial(room, "chatty", "Ghana")
    talk.say("replace check 1 with it must mention Accra")
    assert talk.document()["draft"]["effect"] == "1 trial would now pass." and len(server.requests) == 6


def test_nothing_heard_while_an_answer_is_read_aloud_writes_a_file(workspace, server):
    room = judged(workspace, server, "gold.jsonl")
    talk = at_trial(room, "chatty", "Kenya")
    talk.say("the judge is wrong")
    labelled = (workspace.root / "gold.jsonl").read_text()
    for words in ("the judge is right", "undo", "I agree"):
        talk.say("repeat")
        talk.say(words, over=True)
    assert (workspace.root / "gold.jsonl").read_text() == labelled != FILES["gold.jsonl"]


def test_the_calls_that_a_rubric_needs_count_equal_answers_once(workspace, server, monkeypatch):
    monkeypatch.setattr(drafting, "FREE_CALLS", 0)
    same = dict.fromkeys(("chatty", "terse"), ("Lima.", "Nairobi.", "Accra.", "Hello."))
    talk = at_trial(Room(stock(workspace, SPEC.format(url=server.url, audit=""), same)), "chatty", "Kenya")
    talk.say("always add to the rubric: Apologies are not.")
    assert "about 3 calls" in talk.document()["said"]
    talk.say("yes")
    assert len(server.requests) == 3 + 3 and not talk.document()["draft"]["narrows"]
