import re
from itertools import combinations, permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.needs import ROOT
from touchstone_lang.grading.builtins import trace
from touchstone_lang.grading.chat import tool_call
from touchstone_lang.grading.faults import GradingError, Lack
from touchstone_lang.grading.frame import Trial
from touchstone_lang.grading.tool_kinds import TOOLS


def trial_of(*calls, steps=()):
    made = [{"source": "agent", "text": "", "calls": [tool_call("id", name, args)]} for name, args in calls]
    return Trial({"output": "", "stop": "done", "steps": [*steps, *made]}, [], {})


SHOP = trial_of(
    ("find", {"q": "x"}),
    ("Bash", {"command": "ls"}),
    ("refund", {"order": {"id": "7", "lines": [{"n": 1, "sku": "a"}]}, "full": True}),
    ("Bash", {"command": "ls"}),
    steps=[{"source": "agent", "text": "old", "copied": True, "calls": [tool_call("id", "delete", {})]}],
)


def test_counts_leave_out_copied_context():
    assert (trace.count(SHOP), trace.count(SHOP, kind="execute"), trace.count(SHOP, name="delete")) == (4, 2, 0)
    assert (trace.turns(SHOP), trace.repeats(SHOP), trace.count(SHOP, failed=True)) == (4, 1, 0)
    assert len(trace.calls(SHOP)) == len(trace.steps(SHOP)) == 4
    assert trace.text(SHOP).splitlines()[0] == 'agent calls find({"q": "x"})'


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({}, True),
        ({"order": {"id": "7"}}, True),
        ({"order": {"lines": [{"n": 1.0}]}}, True),
        ({"order": {"lines": []}}, False),
        ({"order": {"id": 7}}, False),
        ({"full": 1}, False),
        ({"absent": None}, False),
    ],
)
def test_arguments_match_as_a_subset_at_any_depth(args, expected):
    assert trace.called(SHOP, "refund", args) is expected


def test_times_is_exact():
    assert [trace.called(SHOP, "Bash", times=n) for n in range(4)] == [False, False, True, False]
    assert trace.called(SHOP, "delete", times=0)


def test_order():
    assert trace.in_order(SHOP, ["find", "refund"])
    assert not trace.in_order(SHOP, ["refund", "find"])
    assert not trace.in_order(SHOP, ["find", "refund"], exact=True)
    assert trace.before(SHOP, "find", "refund")
    assert not trace.before(SHOP, "refund", "Bash")
    assert not trace.before(SHOP, "absent", "refund")
    assert trace.before(SHOP, "find", "absent")
    assert trace.only(SHOP, ["find", "refund", "Bash"])
    assert not trace.only(SHOP, ["find", "refund"])


def test_reading_a_call_that_was_never_made_fails_the_line():
    assert trace.last(SHOP, "refund")["args"]["full"] is True
    with pytest.raises(Lack, match="never called"):
        trace.last(SHOP, "delete")


def test_efficiency_and_tool_correctness():
    assert [trace.efficiency(SHOP, calls) for calls in (1, 4, 9)] == [0.25, 1, 1]
    expected = ["refund", "find", "email"]
    assert (trace.precision(SHOP, expected), trace.recall(SHOP, expected)) == (2 / 4, 2 / 3)
    assert (trace.f1(SHOP, expected), trace.f1(SHOP, expected, ordered=True)) == (4 / 7, 2 / 7)
    assert (trace.f1(trial_of(), []), trace.f1(SHOP, []), trace.f1(trial_of(), ["find"])) == (1, 0, 0)


CALLS = st.lists(st.tuples(st.sampled_from("fg"), st.dictionaries(st.sampled_from("xy"), st.just(1))), max_size=4)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(CALLS, CALLS.filter(bool), st.booleans())
def test_pairing_is_the_best_that_an_exhaustive_search_finds(made, expected, ordered):
    best = max(
        size
        for size in range(5)
        for wanted in combinations(expected, size)
        for chosen in (combinations if ordered else permutations)(made, size)
        if all(w[0] == c[0] and w[1].items() <= c[1].items() for w, c in zip(wanted, chosen, strict=True))
    )
    names, args = map(list, zip(*expected, strict=True))
    assert trace.recall(trial_of(*made), names, args, ordered) == best / len(expected)


def test_a_missing_trace_is_an_error_and_never_a_zero():
    with pytest.raises(GradingError, match="no trace"):
        trace.count(Trial({"output": "x", "stop": "done"}, [], {}))


def test_actions_recorded_only_as_text_cannot_prove_that_a_tool_was_not_called():
    with pytest.raises(GradingError, match="as text"):
        trace.called(trial_of(steps=[{"source": "agent", "text": "rm notes", "observation": "$"}]), "rm")


def test_a_line_notes_once_what_was_called():
    trial = trial_of(("find", {"q": "x"}))
    assert not trace.called(trial, "refund") and not trace.only(trial, [])
    assert [note["text"] for note in trial.notes] == ['called find({"q": "x"})']


def test_the_tool_kinds_in_the_manual_are_those_in_the_table():
    page = (ROOT / "docs/traces.md").read_text()
    for kind, names in TOOLS.items():
        (row,) = re.findall(rf"^\| `{kind}` \|(.*)", page, re.MULTILINE)
        assert sorted(re.findall(r"`(\w+)`", row)) == sorted(names)
