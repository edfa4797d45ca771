from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.decided import case, decided, gate, grading, line, made_run
from touchstone_lang.decide.decision import decide
from touchstone_lang.decide.pinned import pin
from touchstone_lang.errors import UserError
from touchstone_lang.plan.gate import Scope
from touchstone_lang.plan.holdout import held_out

NO_REGRESSION = line("no_regression", 0.2)
NO_WORSE = line("no_worse", 0.05)
AT_LEAST_80 = line("bound", 0.8)
SURELY_80 = line("bound", 0.8, statistic="low")
MUST_PASS = line("must_pass")


@pytest.mark.parametrize(
    ("rule", "new", "verdict", "code"),
    [
        (NO_REGRESSION, "1" * 16, "pass", 0),
        (NO_REGRESSION, "1" * 15, "inconclusive", 3),
        (NO_REGRESSION, "0" * 4 + "1" * 16, "fail", 1),
        (NO_REGRESSION, "0" * 3 + "1" * 17, "inconclusive", 3),
        (NO_REGRESSION, "0" + "1" * 99, "pass", 0),
        (NO_REGRESSION, "0" * 10 + "1" * 990, "fail", 1),
        (NO_WORSE, "0" * 10 + "1" * 990, "pass", 0),
        (NO_WORSE, "1" * 72, "inconclusive", 3),
        (NO_WORSE, "0" * 6 + "1" * 94, "inconclusive", 3),
        (NO_WORSE, "0" * 10 + "1" * 90, "fail", 1),
        (AT_LEAST_80, "1" * 8 + "00", "pass", 0),
        (AT_LEAST_80, "1" * 7 + "000", "fail", 1),
        (line("bound", 0.8, operator=">"), "1" * 8 + "00", "fail", 1),
        (SURELY_80, "1" * 16, "pass", 0),
        (SURELY_80, "1" * 9 + "0", "inconclusive", 3),
        (SURELY_80, "10" * 10, "fail", 1),
        (line("bound", 0.2, operator="<=", statistic="high"), "0" * 16, "pass", 0),
        (line("bound", 0.2, operator="<=", statistic="high"), "0" * 16 + "e", "inconclusive", 4),
        (line("bound", 0.2, operator="<=", statistic="high"), "10" * 10, "fail", 1),
        (line("bound", 0.75, measure="score"), "1h", "pass", 0),
        (line("bound", 0.5, measure="pass_hat_k", k=2), ["11", "10", "10"], "fail", 1),
        (line("bound", 1, measure="pass_at_k", k=2), ["11", "10", "01"], "pass", 0),
        (line("bound", 1, measure="pass_hat_k", k=2), ["11", "1e"], "inconclusive", 4),
        (MUST_PASS, ["11", "11"], "pass", 0),
        (MUST_PASS, ["11", "0e"], "fail", 1),
        (MUST_PASS, ["11", "1e"], "inconclusive", 4),
        # An error decides nothing unless the verdict is the same whichever way it falls.
        (NO_REGRESSION, "e" + "1" * 99, "pass", 0),
        (NO_REGRESSION, "e" * 4 + "1" * 96, "inconclusive", 4),
        (NO_REGRESSION, "e" * 50 + "0" * 50, "fail", 1),
        (NO_REGRESSION, "e" + "1" * 7, "inconclusive", 3),
        (NO_REGRESSION, "e" * 100, "inconclusive", 4),
        (AT_LEAST_80, "1" * 8 + "ee", "pass", 0),
        (AT_LEAST_80, "1" * 7 + "eee", "inconclusive", 4),
        (AT_LEAST_80, "000" + "e" * 7, "fail", 1),
        (line("bound", 0), "ee", "inconclusive", 4),
    ],
)
def test_verdict_and_exit_code_against_a_perfect_baseline(rule, new, verdict, code):
    result, exit_code = decided(new, ["1" * len(letters) for letters in new], rule)
    assert (result.verdict, exit_code) == (verdict, code), result.reason


def test_the_baselines_errors_count_as_its_passes():
    assert decided("0" * 10 + "1" * 90, "0" * 10 + "1" * 90, NO_REGRESSION)[0].verdict == "pass"
    result, code = decided("0" * 10 + "1" * 90, "e" * 10 + "1" * 90, NO_REGRESSION)
    assert (result.verdict, code, result.difference) == ("inconclusive", 4, 0)
    assert "10 trials ended in an error" in result.reason


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.sampled_from(["11"] * 8 + ["00", "01", "01", "10"]), min_size=15, max_size=40),
    st.lists(st.sampled_from(["e1", "1e", "e0", "0e"]), min_size=1, max_size=3),
    st.sampled_from([NO_REGRESSION, line("no_worse", 0.25), AT_LEAST_80, line("bound", 0.5, statistic="low")]),
)
def test_a_verdict_reached_despite_errors_holds_however_they_turn_out(graded, errored, rule):
    def verdict(pairs):
        return decided(*zip(*pairs, strict=True), rule)[0].verdict

    reached = verdict(graded + errored)
    for fills in product("01", repeat=len(errored)):
        filled = [pair.replace("e", fill) for pair, fill in zip(errored, fills, strict=True)]
        assert reached in ("inconclusive", verdict(graded + filled))


def test_trials_of_one_case_and_cases_of_one_group_are_not_independent_evidence():
    assert decided(["0" * 50] + ["1" * 50] * 19, ["1" * 50] * 20, NO_REGRESSION)[0].verdict != "fail"
    new, old = "0" * 10 + "1" * 90, "1" * 100
    assert decided(new, old, NO_REGRESSION)[0].verdict == "fail"
    result, _ = decided(new, old, NO_REGRESSION, cases=[case(index, group=f"g{index // 10}") for index in range(100)])
    assert result.verdict == "inconclusive"
    assert "10 groups" in result.reason


def test_comparing_scores_sees_what_the_pass_rate_hides():
    assert decided("0" * 40, "h" * 40, NO_REGRESSION)[0].verdict == "pass"
    result, _ = decided("0" * 40, "h" * 40, line("no_regression", 0.2, measure="score"))
    assert (result.verdict, result.difference, result.worse[0]) == ("fail", -0.5, ("main/c0", 0.5, 0))


def test_a_failing_line_outranks_an_inconclusive_one_and_the_first_comparison_gives_the_figures():
    result, code = decided("0011", "0111", AT_LEAST_80, NO_WORSE)
    assert [check.verdict for check in result.checks] == ["fail", "inconclusive"]
    assert (result.verdict, code, result.difference) == ("fail", 1, -0.25)


def test_a_plain_bound_says_when_it_is_within_noise():
    assert decided("1" * 9 + "0", "1" * 10, AT_LEAST_80)[0].checks[0].within_noise
    assert not decided("1" * 100, "1" * 100, AT_LEAST_80)[0].checks[0].within_noise


def test_the_cases_said_to_be_needed_decide_the_gate():
    assert decided("1" * 20, "1" * 20, NO_WORSE)[0].cases_needed == 73
    needed = decided("0" + "1" * 9, "1" * 10, NO_REGRESSION)[0].cases_needed
    tens = -(-needed // 10)
    assert decided(("0" + "1" * 9) * tens, "1" * 10 * tens, NO_REGRESSION)[0].verdict == "fail"
    assert decided(("0" + "1" * 9) * (tens - 1), "1" * 10 * (tens - 1), NO_REGRESSION)[0].verdict == "inconclusive"
    on_the_margin, _ = decided("0" + "1" * 19, "1" * 20, NO_WORSE)
    assert on_the_margin.cases_needed is None
    assert "more cases would not" in on_the_margin.reason


def test_flipped_cases_are_listed_largest_first():
    result, _ = decided(["10", "00", "11", "11", "ee"], ["11", "11", "00", "11", "11"], NO_REGRESSION)
    assert result.worse == (("main/c1", 1, 0), ("main/c0", 1, 0.5))
    assert result.better == (("main/c2", 0, 1),)


def test_many_comparisons_share_the_chance_of_a_false_failure():
    cases = [case(index, suite) for suite in "ab" for index in range(100)]
    each = [line("no_regression", 0.2, scope=Scope(suite=suite)) for suite in "ab"]
    marginal, clear, old = "0" * 4 + "1" * 196, "0" * 6 + "1" * 194, "1" * 200
    alone, _ = decided(marginal, old, each[0], line("no_worse", 0.05, scope=Scope(suite="a")), SURELY_80, cases=cases)
    together, _ = decided(marginal, old, *each, cases=cases)
    assert (alone.verdict, together.verdict) == ("fail", "inconclusive")
    assert together.interval == alone.interval
    assert decided(clear, old, *each, cases=cases)[0].verdict == "fail"


def test_many_comparisons_do_not_make_passing_harder():
    cases = [case(index, suite) for suite in "abcde" for index in range(16)]
    each = [line("no_regression", 0.2, scope=Scope(suite=suite)) for suite in "abcde"]
    assert decided("1" * 80, "1" * 80, *each, cases=cases)[0].verdict == "pass"


def test_a_line_reads_only_its_tag_or_case():
    cases = [case(1, tags=("safety",)), case(10), case("1/row")]
    assert decided("101", "111", line("must_pass", scope=Scope(tag="safety")), cases=cases)[1] == 0
    result, _ = decided("100", "111", line("must_pass", scope=Scope(case="main/c1")), cases=cases)
    assert result.checks[0].failing == ("main/c1/row",)


def test_a_gate_on_the_holdout_ignores_the_cases_that_were_trained_on():
    cases = [case(index) for index in range(200)]
    new = ["0" if held_out(each, 0.2) else "1" for each in cases]
    run = made_run({"new": new, "old": "1" * 200}, gate(line("bound", 0.5), holdout=0.2))
    (check,) = decide(run).gates[0].checks
    assert (check.verdict, check.figure, check.cases) == ("fail", 0, new.count("0"))


@pytest.mark.parametrize(
    ("rule", "new", "verdict", "code"),
    [
        (line("bound", 0.01, measure="cost", operator="<="), "11", "pass", 0),
        (line("bound", 0.01, measure="cost", operator="<"), "11", "fail", 1),
        (line("bound", 0.025, measure="cost", statistic="total", operator="<="), "111", "fail", 1),
        (line("bound", 0.025, measure="cost", statistic="total", operator="<="), "11e", "inconclusive", 4),
        (line("bound", 1.5, measure="cost", operator="<=", relative=True), "11", "fail", 1),
        (line("bound", 2, measure="cost", operator="<=", relative=True), "11", "pass", 0),
        (line("bound", 2, measure="latency", statistic="p95", operator="<"), "1" * 99 + "e", "pass", 0),
        (line("bound", 2, measure="latency", statistic="p95", operator="<"), "1" * 9 + "e", "inconclusive", 4),
        (line("bound", 2, measure="latency", operator="<"), "ee", "inconclusive", 4),
        (line("bound", 2, measure="latency", operator="<", relative=True), "11", "inconclusive", 3),
    ],
)
def test_bounds_on_cost_and_latency(rule, new, verdict, code):
    result, exit_code = decided(new, "1" * len(new), rule, costs={"new": 0.01, "old": 0.005}, latencies={"new": 1.0})
    assert (result.verdict, exit_code) == (verdict, code), result.reason


def test_an_unknown_cost_is_not_within_any_bound():
    result, code = decided("11", "11", line("bound", 100, measure="cost", operator="<="))
    assert (result.verdict, code) == ("inconclusive", 3)
    assert "price" in result.reason


def test_only_skips_gates_but_still_reports_errors():
    result, code = decided("0" * 20, "1" * 20, NO_REGRESSION, only=("main/*",))
    assert (result.verdict, code) == ("skipped", 0)
    assert decided("e" * 20, "1" * 20, NO_REGRESSION, only=("main/*",))[1] == 4


def test_trials_that_the_budget_left_out_count_as_errors():
    result, code = decided(["1-"] * 50, ["11"] * 50, NO_REGRESSION, status="stopped")
    assert (result.verdict, code) == ("inconclusive", 4)
    assert "50 trials did not run" in result.reason


def test_exit_codes_with_no_gate():
    assert decide(made_run({"new": "10"})).exit_code == 0
    assert decide(made_run({"new": "1e"})).exit_code == 4
    assert decide(made_run({"new": "1-"}, status="stopped")).exit_code == 4
    assert decide(made_run({"new": "1-"}, status="stopped", only=("main",))).exit_code == 4
    assert decide(made_run({"new": "1-"}, status="interrupted")).exit_code == 130


def test_a_failed_audit_blocks_only_passes_that_rest_on_its_judge():
    cases = [case(0, "judged", grading="judged"), case(0, "plain")]
    lines = [line("must_pass", scope=Scope(suite=suite)) for suite in ("judged", "plain")]
    passing = decide(made_run({"new": "11", "old": "11"}, gate(*lines), cases=cases), distrusted=["tone"])
    assert [check.verdict for check in passing.gates[0].checks] == ["inconclusive", "pass"]
    assert "tone" in passing.gates[0].reason
    assert passing.exit_code == 1
    failing = decide(made_run({"new": "01", "old": "11"}, gate(*lines), cases=cases), distrusted=["tone"])
    assert failing.gates[0].verdict == "fail"


def against_pinned(new, old, *lines, before=None, **run):
    pinned = {"main.json": pin(made_run({"old": old}, **(before or {})))}
    decision = decide(made_run({"new": new}, gate(*lines, pinned="main.json"), **run), pinned)
    return decision.gates[0], decision.exit_code


def test_added_cases_are_listed_and_left_out_of_the_comparison():
    result, _ = against_pinned("1" * 20 + "0" * 20, "1" * 20, NO_REGRESSION)
    assert (result.verdict, len(result.added), result.checks[0].cases) == ("pass", 20, 20)


@pytest.mark.parametrize("rule", [NO_REGRESSION, AT_LEAST_80, MUST_PASS])
def test_deleting_pinned_cases_does_not_get_a_candidate_through(rule):
    result, code = against_pinned("1" * 20, "1" * 30, rule)
    assert (result.verdict, code, len(result.vanished)) == ("inconclusive", 4, 10)
    assert "pin it again" in result.reason


def test_no_shared_case_is_never_a_pass():
    elsewhere = {"cases": [case(index, "other") for index in range(50)]}
    result, code = against_pinned("1" * 50, "0" * 50, line("no_worse", 1), before=elsewhere)
    assert (result.verdict, code, result.difference) == ("inconclusive", 3, None)


def test_a_changed_expected_value_makes_the_baseline_stale():
    changed = {"cases": [case(index, values=[index > 0]) for index in range(20)]}
    result, code = against_pinned("1" * 20, "1" * 20, NO_REGRESSION, before=changed)
    assert (result.verdict, code) == ("inconclusive", 3)
    assert "main/c0" in result.reason
    assert "pin it again" in result.reason


def test_labels_and_shown_text_do_not_make_the_baseline_stale():
    reworded = {
        "gradings": {"plain": grading(test=("show", "x  == 1", ["slot", 1]), label=("slot", 0))},
        "cases": [case(index, values=[f"label {index}", True]) for index in range(20)],
    }
    assert against_pinned("1" * 20, "1" * 20, NO_REGRESSION, before=reworded)[0].verdict == "pass"


def test_a_pinned_file_that_does_not_exist_yet_is_inconclusive():
    decision = decide(made_run({"new": "1" * 20}, gate(NO_REGRESSION, AT_LEAST_80, pinned="main.json")))
    assert [check.verdict for check in decision.gates[0].checks] == ["inconclusive", "pass"]
    assert decision.exit_code == 3


def test_a_pinned_file_with_several_strangers_asks_which():
    run = made_run({"new": "1"}, gate(NO_REGRESSION, pinned="main.json"))
    with pytest.raises(UserError, match="no candidate called `new`") as raised:
        decide(run, {"main.json": pin(made_run({"a": "1", "b": "1"}))})
    assert "candidate:" in raised.value.hint
