import sys

import pytest

from touchstone_lang.grading.builtins.maths import math_equal
from touchstone_lang.grading.faults import GradingError, Lack


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (r"So $\boxed{\dfrac{1}{\sqrt{2}}}$.", "sqrt(2)/2"), ("The answer is 0.5", r"\frac12"), ("1,200", 1200),
        ("(x+1)**2", "x^2 + 2x + 1"), (r"\sin^2 x + \cos^2 x", "1"), (r"\sin 2x", "2 sin(x) cos(x)"),
        (r"\frac{x^2-1}{x-1}", "x+1"), (r"2\frac{1}{2}", "5/2"), (r"90^\circ", "90"), (r"5 \text{ cm}^2", "5"),
        ("x = 3", "3"), ("y = 2x + 1", "2y - 4x = 2"), ("x = 2 or x = -1", "-1, 2"), (r"1 \pm \sqrt2", "1-√2, 1+√2"),
        (r"\left(1, \frac{\pi}{2}\right]", "(1, pi/2]"), (r"\{1, 2\}", r"\{2, 1\}"), ("x > 1/2", "0.5 < x"),
        (r"(-\infty, 0) \cup (1, \infty)", r"(1, inf) \cup (-inf, 0)"), (r"e^{i\pi}", "-1"), ("(1+i)^2", "2i"),
        (r"\log_2 8", "3"), ("ln(xy)", "ln x + ln y"), (r"\sqrt[3]{-8}", "-2"), (r"\binom{5}{2}", "5!/12"),
        (r"\sqrt{x^2}", "|x|"), (r"\sin\pi", "0"), (r"\text{Monday}", "monday"), ("-2^2", "-4"), ("2^3^2", "512"),
        (r"\sin^{-1} 1", "pi/2"), ("x_1 + x_{2}", "x_2 + x_1"), (r"1.5 \times 10^{3}", "1500"), ("4:30", "4:30"),
        ("2½", "5/2"), ("(x\u20131)(x\u2212y)", "(x-1)(x-y)"), ("1\u202f200", 1200),
    ],
)  # fmt: skip
def test_equal(answer, expected):
    assert math_equal(answer, expected)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("0.333333333333", "1/3"), ("3.14159265358979", "pi"), ("10^100 + 1", "10^100"), ("x", "y"), ("-5", "5"),
        (r"\sqrt{x^2}", "x"), ("|xy|", "xy"), ("|x - 5|", "5 - x"), ("(1, 2)", "(2, 1)"), ("(1, 2]", "(1, 2)"),
        ("1, 2, 3", "2"), (r"5 \text{ or } 6", "5"), ("5", r"5 \text{ million}"),
        ("x < 1", "x <= 1"), ("seat", "east"),
        ("x = 3", "y = 3"), ("0 = 0", "y = x"), ("x = x", "y = 2x"), ("e^{-300}", "0"), ("1, 1", "1, 2"),
        ("inf", "-inf"),
    ],
)  # fmt: skip
def test_unequal(answer, expected):
    assert not math_equal(answer, expected)


@pytest.mark.parametrize(
    "answer",
    [
        "9^9^9^9",
        "1e999999999",
        "(10^9)!",
        "exp(exp(exp(99)))",
        "pi^pi^pi^pi^pi",
        "1/0",
        "(" * 400,
        r"\sqrt" * 190,
        "1+" * 9999,
    ],
    ids=lambda answer: answer[:20],
)
def test_an_answer_without_a_workable_value_fails_the_line(answer):
    with pytest.raises(Lack):
        math_equal(answer, "1")


def test_an_expected_formula_without_a_value_is_an_error_and_not_a_score():
    with pytest.raises(GradingError, match="expected formula cannot be computed"):
        math_equal("1", "1/0")


def test_an_answer_is_never_run(tmp_path):
    with pytest.raises(Lack):
        math_equal(f"open({str(tmp_path / 'made')!r}, 'w')", "1")
    assert list(tmp_path.iterdir()) == []


def test_missing_sympy_is_an_error_and_not_a_score(monkeypatch):
    monkeypatch.setitem(sys.modules, "sympy", None)
    monkeypatch.delitem(sys.modules, "touchstone_lang.grading.algebra.equality", raising=False)
    with pytest.raises(GradingError, match="needs sympy"):
        math_equal("1", "1")
