import json

import pytest

from touchstone_lang.harnesses import CannotAnswer, ToolError
from touchstone_lang.survey.calls import Call
from touchstone_lang.survey.fidelity import held_out
from touchstone_lang.survey.learning import with_rules
from touchstone_lang.survey.profiles import profiles_of
from touchstone_lang.survey.simulator import Simulator
from touchstone_lang.survey.trial import Trial, new_state


def call(tool, result, **args):
    return Call(tool, args, result if isinstance(result, str) else json.dumps(result))


def card(number, **changes):
    return {"id": number, "balance": 100 + number, "status": "open"} | changes


def read(number, **changes):
    return call("get_card", card(number, **changes), card_id=number)


def learned(*logs):
    logs = {str(number): log for number, log in enumerate(logs)}
    simulator = Simulator(with_rules(logs, profiles_of(logs, [], {}, {})), logs)
    return Simulator.loads(simulator.dumps())


def trial(simulator):
    state = Trial(new_state(simulator.profiles))
    return lambda tool, **args: simulator.call(tool, args, state)


def charges():
    return [
        [read(n), call("charge", f"Charged {n + 5} to card {n}", card_id=n, amount=n + 5), read(n, balance=95)]
        for n in range(1, 5)
    ]


def test_an_effect_is_learned_from_the_reads_around_a_write():
    simulator = learned(*([*log[:2], read(n, balance=100 + n - (n + 5))] for n, log in enumerate(charges(), 1)))
    ask = trial(simulator)
    assert ask("charge", card_id=2, amount=40) == "Charged 40 to card 2"
    assert json.loads(ask("get_card", card_id=2))["balance"] == 62
    assert json.loads(trial(simulator)("get_card", card_id=2))["balance"] == 102


@pytest.mark.parametrize(
    "args", [{"card_id": 2, "amount": 500}, {"card_id": 2, "amount": -1}, {"card_id": 9, "amount": 1}]
)
def test_a_rule_does_not_reach_beyond_what_was_seen(args):
    with pytest.raises(CannotAnswer):
        trial(learned(*charges()))("charge", **args)


def test_a_refusal_is_learned_with_the_status_that_causes_it():
    closing = [[read(n), call("close_card", card(n, status="closed"), card_id=n)] for n in range(3)]
    refused = [[read(n, status="lost"), call("close_card", f"Error: card {n} is lost", card_id=n)] for n in (5, 6)]
    ask = trial(learned(*closing, *refused, [read(7, status="lost"), read(8, status="frozen"), read(9)]))
    assert json.loads(ask("close_card", card_id=9))["status"] == "closed"
    with pytest.raises(ToolError, match="card 7 is lost"):
        ask("close_card", card_id=7)
    with pytest.raises(CannotAnswer):
        ask("close_card", card_id=8)


def test_what_a_write_may_have_changed_is_not_answered_from_before_it():
    listing = call("list_cards", [card(1)], owner="a")
    ask = trial(learned([listing, read(1), read(2), call("freeze_card", "ok", card_id=1)]))
    assert ask("list_cards", owner="a") == listing.result
    ask("freeze_card", card_id=1)
    assert json.loads(ask("get_card", card_id=2)) == card(2)
    for tool, args in (("get_card", {"card_id": 1}), ("list_cards", {"owner": "a"})):
        with pytest.raises(CannotAnswer):
            ask(tool, **args)


def test_a_search_that_never_found_anything_is_not_taken_to_be_empty():
    ask = trial(learned([call("search", "No results", query=f"some words {n}") for n in range(5)]))
    assert ask("search", query="Some  WORDS 3") == "No results"
    with pytest.raises(CannotAnswer):
        ask("search", query="other words")


def test_sums_are_worked_out_and_code_is_not_run():
    ask = trial(learned([call("calculate", f"{n * 2}.0", expression=f"{n} * 2") for n in range(3)]))
    assert ask("calculate", expression="(10 - 3) / 2") == "3.5"
    with pytest.raises(CannotAnswer):
        ask("calculate", expression="len('abc')")


def measured(*logs, groups=None):
    simulator = learned(*logs)
    tally = held_out(simulator.logs, simulator.profiles, groups or {}).overall
    return tally.fidelity, tally.miss_rate


def test_fidelity_comes_only_from_episodes_that_were_held_out():
    assert measured([read(1)]) == (None, None)
    assert measured([read(1)], [read(2)]) == (None, 1)
    assert measured([read(1)], [read(1)]) == (1, 0)
    assert measured([read(1)], [read(1)], [read(2)], groups={"0": "a", "1": "a"}) == (None, 1)
    assert measured([read(1, owner_id="a")], [read(1, owner_id="b")]) == (0, 0)


def test_a_call_that_was_polled_gets_its_results_in_order():
    simulator = learned([read(1), read(1, status="ready")])
    state = Trial(new_state(simulator.profiles, "0"))
    statuses = [json.loads(simulator.call("get_card", {"card_id": 1}, state))["status"] for _ in range(3)]
    assert statuses == ["open", "ready", "ready"]


def test_a_creation_echoes_its_arguments_under_an_id_of_its_own():
    def note(number, **args):
        made = {"note_id": f"N-{number:02}", "seen": False, **args}
        return [call("add_note", made, **args), call("get_note", made, note_id=made["note_id"])]

    old = call("get_note", {"note_id": "N-02", "seen": True, "card_id": 7, "colour": "red"}, note_id="N-02")
    notes = [note(1 + 10 * n, card_id=n, colour=colour) for n, colour in enumerate(["red", "blue", "grey"])]
    ask = trial(learned(*notes, [read(5), old]))
    made = [json.loads(ask("add_note", card_id=5, colour=colour)) for colour in ("pink", "green")]
    assert [(each["note_id"], each["colour"]) for each in made] == [("N-01", "pink"), ("N-04", "green")]
    assert json.loads(ask("get_note", note_id="N-04")) == made[1]
    with pytest.raises(CannotAnswer, match="`card_id` 6 exists"):
        ask("add_note", card_id=6, colour="pink")


def test_a_record_is_not_shown_as_it_was_after_a_write_of_no_table_named_it():
    ask = trial(learned([call("get_card", card(1), card_id="C1"), call("block", "ok", what="C1")]))
    ask("block", what="C1")
    with pytest.raises(CannotAnswer):
        ask("get_card", card_id="C1")


def test_a_trial_is_answered_from_its_database_and_graded_on_its_state():
    simulator = learned(*([*log[:2], read(n, balance=100 + n - (n + 5))] for n, log in enumerate(charges(), 1)))
    own = Trial(state := new_state(simulator.profiles, records={("cards", "2"): card(2)}))
    own.sql("UPDATE records SET body = json_set(body, '$.balance', 500)")
    simulator.call("charge", {"card_id": 2, "amount": 40}, own)
    assert own.sql("SELECT json_extract(body, '$.balance') FROM records") == [(460,)]
    assert state["cards"] == {"2": card(2, balance=460)}
    assert state["actions"] == {"charge": [{"card_id": 2, "amount": 40}]}
