from dataclasses import replace

import pytest

from tests.support.decided import case, gate, line, made_run
from touchstone_lang.decide.decision import decide
from touchstone_lang.decide.interval import z_for
from touchstone_lang.decide.looks import EARLY_ERROR, latest_look
from touchstone_lang.execute.stages import reason_to_stop, stages_of

NO_REGRESSION = line("no_regression", 0.2)


def staged(new, *lines, **run):
    return made_run({"new": new, "old": "1" * len(new)}, gate(*lines, stop_early=True), **run)


def having_run(run, cases):
    return replace(run, status="stopped", trials=[trial for trial in run.trials if trial.case in cases])


def until_it_stops(run):
    done = set()
    for stage in stages_of(run.plan)[:-1]:
        done |= set(stage)
        if reason_to_stop(having_run(run, done), {}):
            return decide(having_run(run, done))
    return decide(run)


def test_stages_are_a_fixed_shuffle_of_every_case():
    plan = staged("1" * 500, NO_REGRESSION).plan
    stages = stages_of(plan)
    assert [len(stage) for stage in stages] == [25, 25, 50, 100, 150, 150]
    assert {each for stage in stages for each in stage} == {each.id for _, each in plan.all_cases()}
    assert max(int(each.removeprefix("main/c")) for each in stages[0]) > 400
    backwards = staged("1" * 500, NO_REGRESSION, cases=[case(index) for index in reversed(range(500))])
    assert stages_of(backwards.plan) == stages


def test_a_group_stays_in_one_stage():
    cases = [case(index, group=f"g{index // 3}") for index in range(90)]
    assert [len(stage) for stage in stages_of(staged("1" * 90, NO_REGRESSION, cases=cases).plan)] == [75, 15]


def test_staging_needs_every_gate_to_opt_in():
    gates = gate(NO_REGRESSION, stop_early=True), gate(NO_REGRESSION, name="other")
    assert stages_of(made_run({"new": "1" * 50, "old": "1" * 50}, *gates).plan) is None
    assert stages_of(made_run({"new": "1" * 50}).plan) is None
    assert stages_of(staged("1" * 50, NO_REGRESSION).plan, only=["main/*"]) is None


def test_the_looks_spend_the_error_between_them():
    final = latest_look(staged("1" * 500, NO_REGRESSION).plan, ())
    assert (z_for(EARLY_ERROR), z_for(final.error)) == pytest.approx((2.878, 2.170), abs=5e-4)
    assert latest_look(staged("1" * 25, NO_REGRESSION).plan, ()).error == 0.025


def test_a_large_drop_stops_the_run_and_fails():
    decision = until_it_stops(staged("10" * 250, NO_REGRESSION, line("must_pass")))
    assert (decision.gates[0].verdict, decision.gates[0].stopped_after, decision.exit_code) == ("fail", 25, 1)


def test_no_worse_can_pass_early_but_no_regression_waits_for_every_case():
    early = until_it_stops(staged("1" * 500, line("no_worse", 0.1)))
    assert (early.gates[0].stopped_after, early.exit_code) == (100, 0)
    whole = until_it_stops(staged("1" * 500, NO_REGRESSION))
    assert (whole.gates[0].stopped_after, whole.exit_code) == (None, 0)


@pytest.mark.parametrize(
    "rule", [line("must_pass"), line("bound", 0.9), line("bound", 1, measure="cost", operator="<")]
)
def test_plain_lines_never_pass_on_a_sample(rule):
    assert until_it_stops(staged("1" * 500, rule, costs={"new": 0.1})).gates[0].stopped_after is None


def test_only_a_completed_prefix_is_looked_at():
    run = staged("1" * 500, line("no_worse", 0.1))
    order = [each for stage in stages_of(run.plan) for each in stage]
    decision = decide(having_run(run, set(order[:30] + order[31:300])))
    assert (decision.gates[0].verdict, decision.gates[0].stopped_after) == ("inconclusive", 25)
    assert decision.exit_code == 4
