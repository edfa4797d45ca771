"""Corrections of what cases share or spread out: graders, conversations and inherited rubrics."""

import json

import pytest

from tests.review.shop import SPEC, at_trial, draft, fix, key_of, scores, stock
from tests.review.test_corrections import as_a_run_grades, undo
from tests.review.test_judges import verdict
from tests.support.server import ModelServer
from touchstone_lang.bundled import STDLIB
from touchstone_lang.errors import UserError
from touchstone_lang.review import narration
from touchstone_lang.review.bench import Bench
from touchstone_lang.review.room import Room

MODELS = SPEC[: SPEC.index("suite")]
GRADERS = """
grader names(city: string) {
  require contains_word(output, city)  # the point of it
  require tidy()
}

grader tidy {
  score len(output) < 30 as "concise"
  score ends_with(output, ".")
}
"""
GRADED = f"""{MODELS}import "ours.tstone"

suite geography {{
  case capital for row in load("capitals.jsonl") {{
    prompt = "Capital of {{{{ row.country }}}}?"
    require ours.names(row.capital)
  }}
}}

suite manners {{
  require ours.tidy()
  case greeting {{ prompt = "Say hello." }}
}}
"""


@pytest.fixture
def graded(workspace):
    workspace.write(GRADERS, "ours.tstone")
    return stock(workspace, GRADED)


def sources(workspace):
    return {path.name: path.read_bytes() for path in workspace.root.glob("*.tstone")}


def checks(bench, candidate, asked):
    document = narration.trial_document(bench.snapshot, key_of(bench, candidate, asked))
    return [(each["depth"], each["words"], each["outcome"]) for each in document["checks"]]


def test_a_graders_lines_are_listed_under_its_call_with_their_outcomes(graded):
    assert checks(graded, "chatty", "Peru") == [
        (0, "names: Lima", "failed"),
        (1, "mentions “Lima”", "passed"),
        (1, "tidy", "failed"),
        (2, "concise: has fewer than 30 characters", "failed"),
        (2, "ends with “.”", "passed"),
    ]


@pytest.mark.parametrize(
    "words",
    [
        "remove check 3",
        "remove the concise check",
        "change check 4 to 100",
        "replace check 4 with it must mention capital",
        "set the pass mark of check 3 to 50 percent",
    ],
)
def test_a_line_of_a_grader_is_corrected_for_one_case_and_undone(workspace, graded, words):
    before, was, key = sources(workspace), scores(graded), key_of(graded, "chatty", "Peru")
    others = checks(graded, "terse", "Kenya")
    fix(graded, words, "chatty", "Peru")
    now = scores(graded)
    assert now[key] == ("passed", 1) and {each[1] for each in now if now[each] != was[each]} == {key[1]}
    assert checks(graded, "terse", "Kenya") == others
    assert sum(map(bool, graded.snapshot.graded.marks.grades)) == 2, "no other case is regraded"
    assert as_a_run_grades(workspace) == now
    undo(graded)
    assert (sources(workspace), scores(graded)) == (before, was)


def test_corrections_of_one_grader_pile_up(workspace, graded):
    fix(graded, "change check 4 to 100", "chatty", "Peru")
    fix(graded, "remove check 5", "terse", "Kenya")
    fix(graded, "remove check 3", "chatty", "hello")
    fix(graded, "change check 4 to 5", "chatty", "Peru")
    now = scores(graded)
    passes = [now[key_of(graded, *each)][0] for each in (("terse", "Kenya"), ("chatty", "hello"), ("terse", "Peru"))]
    assert passes == ["passed", "passed", "failed"] and as_a_run_grades(workspace) == now
    assert (2, "concise: has fewer than 5 characters", "failed") in checks(graded, "terse", "Peru")


def test_a_change_to_a_grader_for_all_says_how_far_it_reaches(workspace, graded):
    talk = at_trial(Room(graded), "terse", "Kenya")
    talk.say("always remove check 5")
    made = talk.document()["draft"]
    assert made["words"] == "For every case graded by tidy, stop checking “ends with “.””."
    assert made["notes"] == ["The grader tidy grades 4 cases, in the suites geography and manners."]
    assert made["notes"][0] in talk.speech and made["effect"] == "2 trials would now pass."
    talk.say("yes")
    assert "ends_with" not in (workspace.root / "ours.tstone").read_text() and workspace.spec.read_text() == GRADED[1:]
    assert as_a_run_grades(workspace) == scores(graded)


def test_the_lines_of_a_standard_grader_are_not_offered(workspace):
    line = "require limits.max_length(3)"
    bench = stock(workspace, f'{MODELS}import std.limits\ncase hello {{\nprompt = "Say hello."\n{line}\n}}')
    assert [depth for depth, *_ in checks(bench, "chatty", "hello")] == [0]
    assert fix(bench, "change check 1 to 90", "chatty", "hello").moves


def test_rows_beside_a_corrected_one_keep_their_grades_and_the_order_of_their_lines(workspace):
    bench = stock(workspace)
    before = checks(bench, "chatty", "Peru")
    for words in ("it must not say sorry", "give credit if it mentions is", "change check 4 to 5", "remove check 1"):
        fix(bench, words, "chatty", "Kenya")
    for each in (bench, Bench(workspace.spec)):
        assert checks(each, "chatty", "Peru") == before and sum(map(bool, each.snapshot.graded.marks.grades)) == 2


CONVERSATIONS = """
suite written {{
  require output != ""
  case a {{
    let earlier = [{{ role: "user", content: "A1" }}, {{ role: "assistant", content: "ok" }}]
    messages = earlier + [{{ role: "user", content: "A2" }}]
  }}
  case b for row in load("chats.jsonl") {{ messages = row.messages }}
}}
suite scripted {{
  require output != ""
  case c for row in ["C", "D"] {{
    turn {{ prompt = "{{{{ row }}}}1" }}
    turn {{ prompt = row + "2" }}
  }}
  case e {{
    prompt = ["E1", image("{url}/cat.png")]
    turn {{ prompt = "E2" }}
  }}
}}
"""


@pytest.mark.parametrize(
    ("asked", "words", "sent"),
    [
        ("A2", "change the instruction to: New.", ["A1|New."]),
        ("B2", "change the instruction to: New.", ["B1|New."]),
        ("B2", "add to the instruction: More.", ["B1|B2 More."]),
        ("A2", "always add to the instruction: More.", ["A1|A2 More.", "B1|B2 More.", "F1|F2 More."]),
        ("C1", "change the instruction to: New.", ["New.", "New.|C2"]),
        ("C1", "change the instruction of turn two to: New.", ["C1|New."]),
        ("C1", "always add to turn 2: More.", ["C1|C2 More.", "D1|D2 More.", "E1+img|E2 More."]),
        ("E1", "change the instruction to: New.", ["New.+img", "New.+img|E2"]),
    ],
)
def test_the_instruction_of_a_conversation_is_reworded(workspace, asked, words, sent):
    def text(content):
        return content if isinstance(content, str) else "+".join(part.get("text", "img") for part in content)

    roles = ("user", "assistant", "user")
    chats = [[{"role": role, "content": f"{name}{at // 2 + 1}"} for at, role in enumerate(roles)] for name in "BF"]
    workspace.rows("chats.jsonl", [{"id": at, "messages": each} for at, each in enumerate(chats)])
    with ModelServer("ok") as server:
        workspace.write(f'model m {{\nid = "m"\nendpoint = "{server.url}"\n}}' + CONVERSATIONS.format(url=server.url))
        workspace.run()
        bench, source, calls = Bench(workspace.spec), workspace.spec.read_bytes(), len(server.requests)
        with pytest.raises(UserError, match="has no turn 3"):
            draft(bench, "add to turn 3: More.", "m", asked)
        assert {move.after for move in fix(bench, words, "m", asked).moves} == {None}
        workspace.run()
    users = [[text(m["content"]) for m in each["messages"] if m["role"] == "user"] for each in server.requests[calls:]]
    assert sorted(map("|".join, users)) == sent
    undo(bench)
    assert workspace.spec.read_bytes() == source


JUDGED = """
import std.judges
model wise {{
  id = "wise"
  endpoint = "{url}"
}}
judge base(city: string) {{
  model = wise
  rubric = "Is it helpful?"
}}
judge ours {{
  extends = {base}  # why not
  model = wise
}}
suite geography {{
  case capital for row in load("capitals.jsonl") {{
    prompt = "Capital of {{{{ row.country }}}}?"
    require ours(row.capital)
  }}
}}
suite manners {{
  case greeting {{
    prompt = "Say hello."
    require base("none")
  }}
}}
"""


@pytest.mark.parametrize(
    ("base", "told"),
    [
        ("base", "takes its rubric from base. The judge base grades 4 cases, in the suites geography and manners."),
        ("judges.factual", "rubric of judges.factual. The judge ours grades 3 cases, in the suite geography."),
        ("judges.meets", "rubric of judges.meets. The judge ours grades 3 cases"),
    ],
)
def test_a_rubric_that_comes_through_extends_is_corrected(workspace, base, told):
    library = (STDLIB / "judges.tstone").read_bytes()
    with ModelServer(verdict) as server:
        bench = stock(workspace, MODELS + JUDGED.format(url=server.url, base=base))
        talk, source, before = at_trial(Room(bench), "chatty", "Kenya"), workspace.spec.read_bytes(), scores(bench)
        talk.say("add to the rubric: Apologies are not.")
        assert talk.stage == "scope" and told in talk.speech
        talk.say("yes")
        assert talk.document()["draft"]["effect"] == "3 trials would now fail." and told in talk.speech
        assert "Is it helpful? Apologies" in json.dumps(server.requests[-1]) or base != "base"
        talk.say("yes")
        calls = len(server.requests)
        assert as_a_run_grades(workspace) == scores(bench) != before and len(server.requests) == calls
        assert "# why not" in workspace.spec.read_text() and (STDLIB / "judges.tstone").read_bytes() == library
        talk.say("undo")
    assert (workspace.spec.read_bytes(), scores(bench)) == (source, before)
