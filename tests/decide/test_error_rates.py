"""Error rates summed exactly over every outcome of a 0/1 suite. benchmarks/gate_errors.py simulates other worlds."""

import numpy as np
import pytest
from scipy.stats import multinomial

from benchmarks.gate_errors import few_fixed_most_slip, share
from tests.support.decided import line
from touchstone_lang.decide.interval_lines import Rule
from touchstone_lang.decide.looks import Look


def chance_of(verdict, rule, cases, win, loss):
    decide = Rule.of(rule, Look(), 1).verdict
    outcomes = [
        (wins, losses, cases - wins - losses) for wins in range(cases + 1) for losses in range(cases + 1 - wins)
    ]
    samples = {each: [(value, n) for value, n in zip((1, -1, 0), each, strict=True) if n] for each in outcomes}
    reaching = [each for each, values in samples.items() if decide(values, values) == verdict]
    return multinomial.pmf(reaching, cases, [win, loss, 1 - win - loss]).sum() if reaching else 0


@pytest.mark.parametrize("cases", [8, 20, 50, 100])
@pytest.mark.parametrize("churn", [0.01, 0.1, 0.25])
def test_false_alarms_and_false_passes_are_rare(cases, churn):
    assert chance_of("fail", line("no_regression", 0.2), cases, churn, churn) <= 0.035
    assert chance_of("pass", line("no_worse", 0.1), cases, churn, churn + 0.1) <= 0.035


@pytest.mark.parametrize(("kind", "drop"), [("no_worse", 0.1), ("no_regression", 0.2)])
def test_a_few_fixes_do_not_hide_many_small_slips(kind, drop):
    samples = few_fixed_most_slip(np.random.default_rng(1), (10_000, 25), drop)
    assert share(line(kind, drop), "pass", samples) <= 0.035


def test_a_real_drop_is_found():
    assert chance_of("fail", line("no_regression", 0.2), 100, 0.02, 0.17) > 0.9
