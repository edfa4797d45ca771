import gzip
import json
from itertools import permutations
from math import comb

import pytest

from tests.support.decided import case, decided, line, made_run
from tests.support.needs import shared_data
from touchstone_lang.decide.interval import rate_interval
from touchstone_lang.decide.summary import summary_of
from touchstone_lang.decide.tally import results_of
from touchstone_lang.report.columns import quality_columns


def summarise(run, cases=None):
    return [summary_of(each if cases is None else each.within(cases)) for each in results_of(run).values()]


def only(*outcomes, **run):
    return summarise(made_run({"new": outcomes}, **run))[0]


def test_rates_average_graded_trials_and_then_cases():
    summary = only("1ee", "00h", "eee")
    assert (summary.cases, summary.trials, summary.passed, summary.failed, summary.errors) == (3, 9, 1, 3, 5)
    assert summary.pass_rate == 0.5
    assert summary.score == pytest.approx((1 + 0.5 / 3) / 2)


def test_pass_hat_k_says_when_it_rests_on_some_cases():
    assert quality_columns([only("111", "0ee", "000")])["pass^3"] == ["50.0% in 2 cases"]
    assert quality_columns([only("111", "000")])["pass^3"] == ["50.0%"]


def test_nothing_graded_is_unknown_and_never_zero():
    summary = only("e", "e", costs={"new": 0.5})
    assert summary.pass_rate is summary.score is summary.pass_rate_interval is summary.cost_usd is None
    assert summary.pass_at_k == summary.pass_hat_k == {}


def test_repeating_trials_does_not_narrow_the_interval():
    assert only(*["1" * 20, "0" * 20] * 5).pass_rate_interval == only(*"10" * 5).pass_rate_interval


def test_a_group_counts_once():
    grouped = [case(index, group=f"g{index // 10}") for index in range(40)]
    assert only(*"1" * 30 + "0" * 10, cases=grouped).pass_rate_interval == rate_interval([1, 1, 1, 0])


def test_the_interval_holds_the_rate_when_groups_are_unequal():
    cases = [case(index, group="big" if index < 500 else None) for index in range(540)]
    summary = only(*"0" * 500 + "1" * 40, cases=cases)
    assert summary.pass_rate_interval[0] <= summary.pass_rate == pytest.approx(40 / 540)


def test_pass_at_k_and_pass_hat_k_are_the_unbiased_estimates():
    summary = only("11100", "10000")
    for k in range(1, 6):
        assert summary.pass_hat_k[k] == pytest.approx((comb(3, k) + comb(1, k)) / comb(5, k) / 2)
        assert summary.pass_at_k[k] == pytest.approx(1 - (comb(2, k) + comb(4, k)) / comb(5, k) / 2)


def test_one_unknown_cost_makes_the_total_unknown_but_an_unanswered_trial_does_not():
    run = made_run({"new": ["1", "0", "e"]}, costs={"new": 0.25})
    assert (summarise(run)[0].cost_usd, summarise(run)[0].cost_per_trial) == (0.5, 0.25)
    run.trials[0] = run.trials[0]._replace(cost=None)
    assert summarise(run)[0].cost_usd is None


def test_latency_percentiles_truncation_and_a_choice_of_cases():
    run = made_run({"new": "1" * 101})
    run.trials[:] = [trial._replace(latency=100.0 - index) for index, trial in enumerate(run.trials)]
    run.trials[0] = run.trials[0]._replace(stop="token_limit")
    (summary,) = summarise(run)
    assert (summary.latency_p50, summary.latency_p95, summary.cut_off) == (50, 95, 1)
    (chosen,) = summarise(run, ["main/c1", "main/c2"])
    assert (chosen.cases, chosen.latency_p50, chosen.cut_off) == (2, 98.5, 0)


@pytest.fixture
def tau_bench():
    with gzip.open(shared_data("tau-bench/airline.jsonl.gz")) as lines:
        rows = sorted(map(json.loads, lines), key=lambda row: (row["task"], row["trial"]))
    return ["".join(str(int(row["reward"])) for row in rows[start : start + 4]) for start in range(0, 100, 4)]


def test_tau_bench_gives_its_published_reliability(tau_bench):
    assert list(only(*tau_bench).pass_hat_k.values()) == pytest.approx([0.31, 0.1933, 0.17, 0.16], abs=5e-5)


def test_no_pair_of_tau_bench_trials_is_called_a_regression(tau_bench):
    for new, old in permutations(zip(*tau_bench, strict=True), 2):
        assert decided(new, old, line("no_regression", 0.2))[0].verdict != "fail"
