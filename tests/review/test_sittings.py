"""What one correction does to another, and who may undo it."""

import pytest

from tests.review.shop import SPEC, at_trial, draft, fix, key_of, scores, stock
from tests.review.test_corrections import as_a_run_grades, undo
from tests.review.test_shared_parts import GRADED, GRADERS, checks, sources
from touchstone_lang.errors import UserError
from touchstone_lang.review.bench import Bench
from touchstone_lang.review.commands import Command
from touchstone_lang.review.conversation import Conversation
from touchstone_lang.review.room import Room


def told(talk, *sentences):
    for words in sentences:
        talk.say(words)
    return talk.document()


def fates(bench):
    return [each["fate"] for each in reversed(Room(bench).document()["changes"])]


def test_an_undo_asks_first_unless_the_change_is_from_this_sitting(workspace):
    talk = at_trial(Room(stock(workspace)), "chatty", "Kenya", "Ann")
    change = f"For {talk.key[1]} only, require that the answer does not mention “sorry”."
    assert told(talk, "it must not say sorry", "yes", "undo")["said"] == f"Undone: {change} 1 trial now passes."
    told(talk, "it must not say sorry", "yes", "always remove check 1", "yes")
    saved, later = workspace.spec.read_text(), Conversation(Room(Bench(workspace.spec)), "b", "Ann")
    assert told(later, "start", "undo")["said"].startswith("Ann made this change earlier: For every case")
    later.do(Command(verb="undo", change=2))  # another change's link is no answer to that question
    assert later.speech.endswith(f"{change} Shall I undo it?") and workspace.spec.read_text() == saved
    assert told(later, "yes")["said"].startswith(f"Undone: {change}") and "sorry" not in workspace.spec.read_text()


def test_an_undo_blames_a_later_change_only_if_there_is_one(workspace):
    bench = stock(workspace)
    fix(bench, "change check 3 to 100", "chatty", "Peru")
    fix(bench, "change check 3 to 90", "chatty", "Kenya")
    fix(bench, "it must be JSON", "chatty", "hello")
    with pytest.raises(UserError) as refusal:
        undo(bench, back=2)
    assert "later change first" in refusal.value.hint and "use 90" in refusal.value.hint
    workspace.write(workspace.spec.read_text().replace("90", "91"))
    with pytest.raises(UserError, match="outside the room") as refusal:
        undo(bench, back=1)
    assert "later" not in refusal.value.hint


def test_always_keeps_the_exceptions_of_other_cases(workspace):
    bench = stock(workspace)
    fix(bench, "change check 3 to 100", "chatty", "Peru")
    fix(bench, "set the pass mark to 40 percent", "chatty", "Peru")
    fix(bench, "remove check 4", "chatty", "Ghana")
    made = fix(bench, "always change check 3 to 70", "chatty", "Kenya")
    assert made.notes[0].startswith("This keeps 1 earlier correction") and "use 100" in made.notes[0]
    fix(bench, "always set the pass mark to 75 percent", "chatty", "Kenya")
    fix(bench, "always set the weight of check 4 to 2", "chatty", "Kenya")
    text = workspace.spec.read_text()
    assert '< (100 if row.country == "Peru" else 70)' in text and 'weight 2 when row.country != "Ghana"\n' in text
    assert 'threshold = 40% if row.country == "Peru" else 75%' in text and not any(fates(bench))


def test_a_pass_mark_for_all_is_written_once_where_every_case_has_its_own(workspace):
    spec = SPEC[: SPEC.index("\n  case greeting")].replace("    # The name", "    threshold = 70%\n    #") + "}"
    fix(stock(workspace, spec), "always set the pass mark to 75 percent", "chatty", "Kenya")
    assert workspace.spec.read_text() == spec.lstrip().replace("70%", "75%")


def test_always_says_which_exceptions_go_and_leaves_no_idle_parameter(workspace):
    workspace.write(GRADERS, "ours.tstone")
    bench = stock(workspace, GRADED)
    fix(bench, "change check 2 to 5", "chatty", "hello")
    talk = at_trial(Room(bench), "chatty", "Peru")
    told(talk, "it should not have failed", "change check 4 to 120", "yes")
    before, read_back = sources(workspace), told(talk, "always, change check 4 to 20")["draft"]
    assert read_back["words"].endswith("use 20 in place of 30 in “concise: has fewer than 30 characters”.")
    assert read_back["cautions"] == ["This trial would now fail, though you said that it should have passed."]
    replaces, keeps = read_back["notes"][1:]
    assert replaces.startswith("This replaces 1") and "use 120" in replaces and "manners/greeting" in keeps
    talk.say("yes")
    assert fates(bench) == [None, "Replaced", None] and b"for_capital" not in b"".join(sources(workspace).values())
    assert "This replaces 1" in fix(bench, "always remove check 4", "chatty", "Peru").notes[1]
    assert not any(name in text for text in sources(workspace).values() for name in (b"for_", b"is_"))
    assert as_a_run_grades(workspace) == scores(bench)
    undo(bench)
    undo(bench)
    assert sources(workspace) == before and fates(bench) == [None, None, "Undone", "Undone"]


def test_a_suites_line_that_goes_takes_its_names_along(workspace):
    bench = stock(workspace)
    fix(bench, "remove check 1", "chatty", "Ghana")
    fix(bench, "remove check 3", "chatty", "Peru")
    fix(bench, "remove check 4", "chatty", "Kenya")
    assert '"As an AI") when not is_capital_' in workspace.spec.read_text()
    fix(bench, "always remove check 1", "chatty", "Peru")
    assert "let " not in workspace.spec.read_text() and fates(bench) == ["Replaced", None, None, None]


def test_lines_with_a_when_of_the_authors_are_listed_where_they_apply(workspace):
    condition = 'when len(row.capital) > 5 or row.country == "Peru"'
    bench = stock(workspace, SPEC.replace('30 as "concise"', f'30 {condition} as "concise"'))

    def has_it():
        return [len(checks(bench, "terse", each)) == 4 for each in ("Peru", "Kenya", "Ghana")]

    assert has_it() == [True, True, False]
    assert len(draft(bench, "remove check 3", "chatty", "Peru").moves) == 1
    fix(bench, "remove check 3", "chatty", "Peru")
    assert has_it() == [False, True, False] and '"Peru") and row.country != "Peru" as' in workspace.spec.read_text()


def test_yes_but_stays_on_the_trial_and_confirms_no_draft(workspace):
    talk = at_trial(Room(stock(workspace)), "chatty", "Kenya")
    key, state = talk.key, told(talk, "yes but it must mention Nairobi or Kenya and not say oops")
    assert state["draft"]["words"].endswith("mentions “Nairobi” or “Kenya”, and does not mention “oops”.")
    assert state["trial"]["wanted"] == "passed"
    state = told(talk, "yes, but it must end with a full stop")
    assert "ends with “.”" in state["draft"]["words"] and workspace.spec.read_text() == SPEC.lstrip()
    state = told(talk, "cancel", "no, it must mention Kenya or Nairobi and not say sorry", "yes")
    assert talk.key == key == key_of(talk.room.bench, "chatty", "Kenya") and state["trial"]["outcome"] == "failed"
    state = told(talk, "it must mention the capital")
    assert state["draft"] is None and state["said"].startswith("Do you mean the very words “the capital”?")
