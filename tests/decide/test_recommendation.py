import json

import pytest
from rich.console import Console

from tests.support.decided import case, gate, line, made_run
from touchstone_lang.decide.decision import decide
from touchstone_lang.decide.pinned import pin
from touchstone_lang.report.gates_json import fields
from touchstone_lang.report.gates_terminal import render


def passing(count, of=200):
    return "1" * count + "0" * (of - count)


def choice(outcomes, *gates, **run):
    return decide(made_run(outcomes, *gates, **run)).recommendation


def test_the_clear_best_is_shipped_with_what_it_costs():
    found = choice(
        {"small": passing(120), "big": passing(180)},
        costs={"big": 0.01, "small": 0.002},
        latencies={"big": 2.0, "small": 0.5},
    )
    assert (found.ship, found.basis, found.frontier) == ("big", "best", ("small", "big"))
    assert found.sentence == (
        "Ship big: it passes more than small, the next best (90% against 60%; +30 points, 95% interval +24.1 to +36.7);"
        " it costs 5.0 times as much ($10.00 against $2.00 per 1,000 trials) and is slower (2.0 s against 500 ms)."
    )


def test_a_cheaper_candidate_shown_to_be_close_is_shipped():
    found = choice({"big": passing(180), "small": passing(179)}, costs={"big": 0.01, "small": 0.002})
    assert (found.ship, found.basis, found.difference) == ("small", "value", pytest.approx(-0.005))
    assert "80% less" in found.sentence


def test_a_cheaper_candidate_that_only_looks_close_is_not():
    found = choice({"big": passing(18, 20), "small": passing(17, 20)}, costs={"big": 0.01, "small": 0.002})
    assert (found.ship, found.basis, found.cases_needed) == (None, "unclear", 77)
    assert found.sentence.startswith("The data cannot tell big and small apart")


def test_level_on_quality_and_cheaper_wins():
    found = choice({"big": passing(18, 20), "small": passing(18, 20)}, costs={"big": 0.01, "small": 0.002})
    assert (found.ship, found.basis, found.frontier) == ("small", "cheapest", ("small",))


def test_a_few_ties_are_no_reason_to_ship():
    assert choice({"big": "111", "small": "111"}, costs={"big": 0.01, "small": 0.002}).ship is None


def test_a_lower_score_is_among_what_it_gives_up():
    outcomes = {"big": "1" * 50 + "h" * 50, "small": passing(50, 100)}
    assert "it scores less (50% against 75%) and costs" in choice(outcomes, costs={"big": 2, "small": 1}).sentence


def test_a_candidate_with_no_gate_is_held_to_the_bounds_of_the_others():
    outcomes, costs = {"new": passing(200), "old": passing(199)}, {"new": 0.01, "old": 0.002}
    assert choice(outcomes, gate(line("bound", 0.9)), costs=costs).ship == "old"
    assert choice(outcomes, gate(line("must_pass")), costs=costs).ship is None


def test_a_baseline_pinned_before_its_cases_were_grouped_is_grouped_too():
    pinned = {"main.json": pin(made_run({"old": passing(100, 100)}))}
    grouped = [case(index, group=str(index // 10)) for index in range(100)]
    run = made_run({"new": passing(80, 100)}, gate(line("no_regression", 0.2), pinned="main.json"), cases=grouped)
    found = decide(run, pinned).recommendation
    assert (found.ship, found.sentence.endswith("groups would settle it.")) == (None, True)


def test_an_unknown_cost_is_never_cheap():
    found = choice({"unpriced": passing(180), "priced": passing(180)}, costs={"priced": 0.01})
    assert (found.ship, found.frontier) == (None, ("priced",))
    assert "unpriced has an unknown cost" in found.sentence


def test_errors_neither_make_a_leader_nor_a_loser():
    found = choice({"flaky": "1" * 5 + "e" * 195, "steady": passing(150)})
    assert (found.ship, found.compared) == (None, ("steady", "flaky"))
    assert "195 errors" in found.sentence
    found = choice({"flaky": "1" * 5 + "e" * 195, "steady": passing(150)}, costs={"flaky": 1, "steady": 2})
    assert found.frontier == ("flaky", "steady")


def test_a_candidate_that_fails_its_gate_is_not_shipped():
    found = choice({"new": passing(150), "old": passing(50)}, gate(line("bound", 0.8)))
    assert (found.ship, found.basis) == (None, "blocked")
    assert "fails gate release" in found.sentence


def test_no_recommendation_rests_on_a_judge_that_failed_its_audit():
    cases = [case(index, suite, grading=suite) for suite in ("judged", "plain") for index in range(20)]
    decision = decide(made_run({"a": "1" * 40, "b": "0" * 40}, cases=cases), distrusted=["tone"])
    assert decision.recommendation.ship is None
    assert [suite.recommendation.ship for suite in decision.suites] == [None, "a"]


def test_nothing_to_choose_between():
    assert choice({"alone": "11"}) is None
    assert choice({"a": "00", "b": "00"}, costs={"a": 1, "b": 2}).ship is None
    assert "no trial of b" in choice({"a": "11", "b": "ee"}).sentence
    assert "no trial of b" in choice({"a": "1" * 40, "b": "e" * 40, "c": "0" * 40}).sentence


def test_each_suite_has_its_own_choice():
    cases = [case(index, suite) for suite in ("maths", "code") for index in range(30)]
    decision = decide(made_run({"a": "1" * 30 + "0" * 30, "b": "0" * 30 + "1" * 30}, cases=cases))
    assert decision.recommendation.ship is None
    assert [(suite.name, suite.recommendation.ship) for suite in decision.suites] == [("maths", "a"), ("code", "b")]
    assert [summary.pass_rate for summary in decision.suites[1].summaries] == [0, 1]


@pytest.mark.parametrize(("passes", "opening"), [(180, "Ship new:"), (100, "Keep old (pinned):")])
def test_a_pinned_baseline_takes_part(passes, opening):
    pinned = {"main.json": pin(made_run({"old": passing(180)}, costs={"old": 0.01}))}
    run = made_run({"new": passing(passes)}, gate(line("no_regression", 0.2), pinned="main.json"), costs={"new": 0.001})
    decision = decide(run, pinned)
    assert decision.recommendation.sentence.startswith(opening)
    assert [summary.name for summary in decision.summaries] == ["new"]


def test_the_terminal_and_json_agree_and_names_stay_text():
    cases = [case(f"[red]{index}") for index in range(20)]
    run = made_run({"new": passing(16, 20), "old": "1" * 20}, gate(line("no_regression", 0.2)), cases=cases)
    console = Console(width=200, record=True)
    console.print(render(decide(run)))
    shown = console.export_text()
    document = json.loads(json.dumps(fields(decide(run)), allow_nan=False))
    (result,) = document["gates"]
    assert (result["verdict"], result["difference"]) == ("fail", -0.2)
    assert result["interval"] == pytest.approx([-0.416, -0.0066], abs=1e-4)
    for text in ("Gate release: FAIL", result["reason"], "main/c[red]16", document["recommendation"]["sentence"]):
        assert text in shown


def test_a_pinned_baseline_is_ranked_on_the_cases_it_shares():
    pinned = {"main.json": pin(made_run({"old": passing(20, 40)}))}
    run = made_run({"new": passing(40, 200)}, gate(line("no_regression", 0.2), pinned="main.json"))
    decision = decide(run, pinned)
    assert decision.summaries[0].pass_rate == 0.2
    assert decision.recommendation.sentence.startswith("Ship new")
    assert "100% against 50%; +50 points" in decision.recommendation.sentence
