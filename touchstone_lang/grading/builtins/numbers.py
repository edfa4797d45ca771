"""Numbers"""

from __future__ import annotations

import math
import re
from typing import TypeVar

from .. import numerals
from ..faults import Lack
from ..table import Share, builtin, refinement
from ..values import Value, described, preview

T = TypeVar("T")
Tolerance = float


@refinement("Tolerance", "float")
def _check_tolerance(tolerance: float) -> None:
    if tolerance < 0:
        raise Lack("a tolerance cannot be negative")


def numeric(value: Value) -> Value:
    """For functions whose argument may carry any unit, which an annotation cannot say."""
    if type(value) not in (int, float):
        raise Lack(f"expected a number, found {described(value)}")
    return value


@builtin()
def number(value: Value) -> float:
    """The number that is the whole of a text, such as a CSV cell: `"$1,200.50"`, `"-3/4"`, or `"20%"`, which is 20."""
    if type(value) is not str:
        found: float | None = numeric(value)
    else:
        found = int(value) if len(value) < 19 and value.isdecimal() else numerals.only(value)
    if found is None:
        raise Lack(f"{preview(value, 60)} is not a number" if value.strip() else "the text is blank, not a number")
    return found


@builtin()
def is_number(value: Value) -> bool:
    """Whether `number` can read this value."""
    try:
        number(value)
    except Lack:
        return False
    return True


@builtin()
def last_number(text: str | float) -> float:
    """The last number in a text. Fails the line when there is none.

    A number is read whole: `-1,200.5`, `1 200`, `3,5`, `3/4`, `1.2 x 10^3`, `2^5`, `√9`, `42k`, `1.5 million`.
    `1,200` is 1200 and `20%` is 20; `10-20` ends in 20. The digits of `CO2`, `cm^2`, a web address and a citation are
    passed over.
    """
    return _found(numerals.last(text), text) if isinstance(text, str) else text


@builtin()
def first_number(text: str | float) -> float:
    """The first number in a text, read as `last_number` reads it. Fails the line when there is none."""
    return _found(numerals.first(text), text) if isinstance(text, str) else text


@builtin()
def expected_number(value: str | float) -> float:
    """The number in a cell, as `number` reads it, or the last one in a worked solution. `(7)` and `1,5` are refused."""
    is_cell = isinstance(value, str) and re.fullmatch(r"[-+\u2212\d\s.,()%$€£]+", value)
    return number(value) if is_cell else last_number(value)


@builtin()
def numbers(text: str) -> list[float]:
    """Every number in a text, in order, but for any that is too large to hold."""
    return list(numerals.every(text))


def _found(value: float | None, text: str) -> float:
    if value is None:
        raise Lack(f"there is no number in {preview(text, 60)}")
    return value


@builtin()
def close(actual: float, expected: float, within: Tolerance = 1e-9, relative: Share = 0) -> bool:
    """Whether `actual` is no further from `expected` than `within`, or than the share `relative` of `expected`."""
    from fractions import Fraction

    # As the decimals that were written, so that 1.1 is within 0.1 of 1.
    first, second, distance, share = (Fraction(repr(value)) for value in (actual, expected, within, relative))
    return abs(first - second) <= max(distance, share * abs(second))


@builtin("abs")
def absolute(value: T) -> T:
    """A number without its sign."""
    size: T = abs(numeric(value))
    return size


@builtin("round")
def rounded(value: T, places: int = 0) -> T:
    """A number rounded to `places` decimal places. Halves go away from zero, as at school: 2.5 gives 3."""
    from decimal import ROUND_HALF_UP, Context, Decimal

    step = Decimal(1).scaleb(-max(-300, min(whole(places), 400)))
    exact = Decimal(repr(numeric(value))).quantize(step, ROUND_HALF_UP, Context(prec=5000))
    result: Value = int(exact) if exact == int(exact) else float(exact)
    same_unit: T = result
    return same_unit


@builtin()
def floor(value: float) -> int:
    """The greatest whole number that is not above `value`."""
    return math.floor(value)


@builtin()
def ceil(value: float) -> int:
    """The least whole number that is not below `value`."""
    return math.ceil(value)


@builtin()
def remainder(value: float, divisor: float) -> float:
    """What is left of `value` after dividing by `divisor`, with the sign of `divisor`."""
    try:
        return value % divisor
    except ZeroDivisionError:
        raise Lack("division by zero") from None
    except OverflowError:
        raise Lack("the number is too large") from None


def whole(value: float) -> int:
    """The language has one type of number, so 2.0 can arrive where a count is meant."""
    if value != int(value):
        raise Lack(f"expected a whole number, found {described(value)}")
    return int(value)
