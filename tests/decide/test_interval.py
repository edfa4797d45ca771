import random
from math import sqrt

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import binomtest

from touchstone_lang.decide import interval
from touchstone_lang.decide.interval import Z95, difference_interval, rate_interval
from touchstone_lang.decide.power import fewest_to_pass
from touchstone_lang.plan.gate import GateLine


@pytest.mark.parametrize(
    ("losses", "wins", "ties", "expected"),
    [(0, 0, 8, (-0.3244, 0.3244)), (4, 0, 16, (-0.4160, -0.0066)), (6, 1, 43, (-0.2226, 0.0048))],
)
def test_known_intervals(losses, wins, ties, expected):
    assert difference_interval([-1] * losses + [1] * wins + [0] * ties) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(("passed", "cases"), [(0, 1), (1, 1), (0, 8), (3, 8), (19, 20), (286, 1319), (500, 500)])
def test_a_rate_of_zeros_and_ones_has_wilsons_interval(passed, cases):
    wilson = binomtest(passed, cases).proportion_ci(method="wilson")
    assert rate_interval([1] * passed + [0] * (cases - passed)) == pytest.approx(tuple(wilson), abs=1e-8)


@pytest.mark.parametrize(("wins", "losses", "cases"), [(1, 6, 50), (12, 30, 200), (9, 2, 14), (3, 3, 8)])
def test_paired_zeros_and_ones_have_tangos_interval(wins, losses, cases):
    def score(delta):
        b = -wins - losses + (2 * cases - wins + losses) * delta
        q = (sqrt(b * b + 8 * cases * losses * delta * (1 - delta)) - b) / (4 * cases)
        return (wins - losses - cases * delta) / sqrt(cases * (2 * q + delta * (1 - delta)))

    tango = [brentq(lambda delta, z=z: score(delta) - z, -0.999, 0.999) for z in (Z95, -Z95)]
    values = [1] * wins + [-1] * losses + [0] * (cases - wins - losses)
    assert difference_interval(values) == pytest.approx(tango, abs=1e-8)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.floats(-1, 1), min_size=1, max_size=30))
def test_an_interval_holds_its_mean_and_mirrors(values):
    low, high = difference_interval(values)
    assert -1 <= low <= sum(values) / len(values) + 1e-9
    assert sum(values) / len(values) - 1e-9 <= high <= 1
    assert difference_interval([-value for value in values]) == pytest.approx((-high, -low), abs=1e-9)


def test_merging_many_distinct_values_barely_moves_the_interval(monkeypatch):
    draw = random.Random(1)
    values = [draw.betavariate(5, 2) for _ in range(600)]
    merged = rate_interval(values)
    monkeypatch.setattr(interval, "_BINS", 1000)
    assert merged == pytest.approx(rate_interval(values), abs=1e-5)


def test_no_values_rule_nothing_out():
    assert rate_interval([]) == (0, 1)
    assert difference_interval([]) == (-1, 1)


@pytest.mark.parametrize(("margin", "cases"), [(0.2, 16), (0.1, 35), (0.05, 73), (0, None)])
def test_cases_needed_to_pass_on_ties(margin, cases):
    assert fewest_to_pass(GateLine(kind="no_worse", label="", limit=margin)) == cases
