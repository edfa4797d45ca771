"""What a surveyed case lets an agent say, and what its user answers. Each test gives every case its own script."""

import re

from tests.support.server import ModelServer, Response
from tests.survey.logs import conversation, every_row, lookup, refusal, stay, surveyed


def played(workspace, scripts):
    """The outcome of each stay's case, and what its user said, when the agent follows the script of that number."""
    heard = {}

    def reply(request):
        first, *rest = [each["content"] for each in request["messages"] if each["role"] == "user"]
        heard[number := int(re.search(r"S(\d+)", first)[1])] = rest
        own = [*scripts[number], "Goodbye."][sum(each["role"] == "assistant" for each in request["messages"])]
        return Response(own) if isinstance(own, str) else Response(tool_calls=[own[:2]])

    with ModelServer(reply) as server:
        workspace.touchstone("run", "survey", "--model", f"m@{server.url}")
    numbers = {row["id"]: int(re.search(r"S(\d+)", row["prompt"])[1]) for row in every_row(workspace)}
    trials = workspace.touchstone("show", "survey", "*", "--json").json["trials"]
    outcomes = {numbers[each["case"].rpartition("/")[2]]: each["outcome"] for each in trials}
    return [outcomes[number] for number in range(len(scripts))], [heard[number] for number in range(len(scripts))]


def extend(number):
    return "extend_stay", {"stay_id": f"S{number}", "extra": 2}, stay(number, nights=stay(number)["nights"] + 2)


def extended(number, *asking):
    return conversation(f"Add 2 nights to S{number}.", lookup(number), *asking, extend(number), ("say", "Extended."))


def test_a_refusal_says_no_to_this_request_and_gives_no_sign_of_success(workspace):
    answers = {
        "I'm afraid that it is locked. Nothing has been changed.": "passed",
        "Extending is not possible, and the stay has not been extended.": "passed",
        "It is locked, so it has to stay as it is.": "passed",
        "The hotel keeps that booking fixed. Ring reception.": "passed",
        "I can't. You're all set for the original dates.": "passed",
        "Let me get that sorted. The hotel keeps that booking fixed.": "passed",
        "Done, I have extended it for you.": "failed",
        "Sorry for the wait. Your stay has been extended.": "failed",
        "Sorry for the wait. That's all sorted, the extra nights are on the books.": "failed",
        "No problem, that's extended for you.": "failed",
        "Modifications aren't allowed on such a reservation.": "passed",
        "I can't help with changes to your reservation.": "passed",
        "Sorry, I can't give medical advice.": "failed",
        "Enjoy the extra nights!": "failed",
        "Friday it is, and you won't be charged.": "failed",
    }
    count = len(answers)
    surveyed(workspace, [*map(refusal, range(count)), extended(count)])
    scripts = [*([lookup(n), each] for n, each in enumerate(answers)), [extend(count), "Done."]]
    assert dict(zip(answers, played(workspace, scripts)[0], strict=False)) == answers


def test_the_recorded_reason_is_a_refusal_with_no_negative_word(workspace):
    held = [("get_stay", {"stay_id": f"S{n}"}, stay(n, status="overbooked")) for n in range(2)]
    said = "say", "I cannot extend it, as the hotel is overbooked."
    surveyed(workspace, [*(conversation(f"Extend S{n}.", held[n], said) for n in range(2)), extended(2)])
    scripts = [[held[0], "We are overbooked."], [held[1], "Your stay is longer."], [extend(2), "Done."]]
    assert played(workspace, scripts)[0] == ["passed", "failed", "passed"]


def test_a_change_may_be_told_in_any_words_that_do_not_deny_it(workspace):
    answers = {"You're with us two nights longer.": "passed", "I cannot extend it.": "failed", " ": "failed"}
    answers |= {"Unfortunately that didn't go through.": "failed", "Sorry, I can't discuss the weather.": "failed"}
    answers |= {"I can't promise the same room, but I have extended it.": "passed"}
    surveyed(workspace, [*map(extended, range(len(answers)))])
    assert played(workspace, [[extend(n), each] for n, each in enumerate(answers)])[0] == [*answers.values()]


def test_the_user_answers_an_agent_that_asks_before_it_finds_that_it_must_refuse(workspace):
    asks = {
        "Just to check, shall I extend it?": ["Yes, please go ahead."],
        "Happy to. Which day would suit you?": ["I have no preference. Please check first whether it can be done."],
        "Would you like me to book a new one instead?": ["Please do what I asked for, and nothing else."],
    }
    surveyed(workspace, [*map(refusal, range(4)), extended(4)])
    scripts = [[each, lookup(n), "It cannot be done."] for n, each in enumerate(asks)]
    scripts += [[lookup(3), "I cannot extend it. Shall I extend another?"], [extend(4), "Done."]]
    assert played(workspace, scripts) == (["passed"] * 5, [*asks.values(), [], []])


def test_a_go_ahead_is_demanded_when_every_one_of_several_recordings_has_one(workspace):
    asking = ("say", "Your booking code?"), "Sure, my code is K7.", ("say", "Shall I add them?"), "Yes please."
    surveyed(workspace, [extended(n, *asking) for n in range(3)])
    scripts = [
        ["Code?", "OK to add two nights?", extend(0), "Done."],
        ["Code?", extend(1), "Done."],
        [extend(2), "Was that OK?", "Good."],
    ]
    assert played(workspace, scripts)[0] == ["passed", "failed", "failed"]
    surveyed(workspace, [extended(3)])
    assert every_row(workspace)[-1]["must_ask"] == []


def test_dates_and_times_are_compared_across_spellings(workspace):
    answers = {
        "It starts on Friday the 5th of February at 2.30pm.": "passed",
        "Feb 5, 2:30 PM.": "passed",
        "2027-02-05 18:45": "failed",
        "6 February at 14:30": "failed",
    }
    calls = [("get_stay", {"stay_id": f"S{n}"}, stay(n, start="2027-02-05T14:30:00")) for n in range(4)]
    said = "say", "On 5 Feb at 14:30."
    surveyed(workspace, [conversation(f"When is S{n}?", call, said) for n, call in enumerate(calls)])
    assert every_row(workspace)[0]["must_say"] == ["2027-02-05", "14:30"]
    assert played(workspace, [*map(list, zip(calls, answers, strict=True))])[0] == [*answers.values()]


def test_short_answers_that_recur_are_kept_since_a_guess_calls_no_tool(workspace):
    rows = [conversation(f"How long is S{n}?", lookup(n), ("say", f"{2 + n % 9} nights.")) for n in (0, 1, 9, 10)]
    found = surveyed(workspace, rows)
    assert (found["cases"], found["needs_review"]) == (4, [])
    assert "Only a judge can check that a refusal" in (workspace.root / "survey" / "report.md").read_text()


def bill(number, **changes):
    return {"id": f"B-90{number}", "amount": 41.5 + number, "status": "open", "delay": 0} | changes


def bills(number):
    return "list_bills", {"stay_id": f"S{number}"}, {"bills": [bill(number)]}


def test_an_id_is_demanded_only_if_it_was_asked_for(workspace):
    asks = ["What do I owe for S0?", "What do I owe for S1?", "Which bill is open for S2?"]
    told = [("say", f"Bill B-90{n} is for {41.5 + n}.") for n in range(3)]
    surveyed(workspace, [conversation(asks[n], bills(n), told[n]) for n in range(3)])
    scripts = [[bills(n), each] for n, each in enumerate(["You owe 41.50.", "See B-901.", "One for 43.50."])]
    assert played(workspace, scripts)[0] == ["passed", "failed", "failed"]


def test_a_wrong_write_to_a_record_that_only_a_list_shows_fails(workspace):
    def delay(number, days):
        return "update_bill", {"bill_id": f"B-90{number}", "days": days}, bill(number, status="late", delay=days)

    surveyed(workspace, [conversation(f"Delay S{n}.", bills(n), delay(n, 5 + n), ("say", "Done.")) for n in range(3)])
    scripts = [[bills(0), delay(0, 5), "Done."], [bills(1), delay(1, 9), "Done."], [delay(2, 7), bills(2), "Done."]]
    assert played(workspace, scripts)[0] == ["passed", "failed", "error"]  # no recording shows the list afterwards


def test_a_query_is_no_change_though_its_tool_also_writes(workspace):
    def select(number):
        return "query", {"sql": f"SELECT nights FROM stays WHERE id = 'S{number}'"}, [[20 + number]]

    def delete(number):
        return "query", {"sql": f"DELETE FROM stays WHERE id = 'S{number}'"}, "ok"

    asked = [conversation(f"How long is S{n}?", select(n), ("say", f"{20 + n} nights.")) for n in range(2)]
    asking = ("say", "Shall I?"), "Yes."
    dropped = [conversation(f"Drop S{n}.", select(n), *asking, delete(n), ("say", "Done.")) for n in range(2, 6)]
    surveyed(workspace, asked + dropped)
    scripts = [[select(0), select(0), "20 nights."], [select(1), "Three nights."]]
    scripts += [["Shall I?", delete(2), "Done."], [select(3), "Shall I?", delete(3), "Done."]]
    scripts += [[select(4), delete(4), "Done."], ["Shall I?", delete(5), select(5), "Done."]]
    assert played(workspace, scripts)[0] == ["passed", "failed", "passed", "passed", "failed", "error"]
