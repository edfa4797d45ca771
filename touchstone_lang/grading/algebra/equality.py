"""Compares formulas by their values: exactly where these are rational, else to 60 digits, at fixed points.

Simplifying the difference would be the textbook way, but its time has no bound and it misses true identities.
"""

from __future__ import annotations

import zlib
from typing import Any

import sympy

from ..faults import Lack
from .notation import FUNCTIONS, Node

_DIGITS = 120
_RELATIVE = sympy.Rational(1, 10**60)
_CANCELLED = sympy.Rational(1, 10**100)
_MAX_BITS = 40_000
_MAX_ARGUMENT = 3000
_MAX_MEMBERS = 24
_POINTS = 8  # the first three are positive; the others tell |x| from x
_CONSTANTS = {"pi": sympy.pi, "e": sympy.E, "i": sympy.I}
_NUMERIC = {"number", "constant", "variable", "+", "*", "^", "factorial", *FUNCTIONS}
_TOO_LARGE = "the formula's value is too large to work out"


class _Undefined(Lack):
    pass


def same(left: Node, right: Node) -> bool:
    if left[0] in _NUMERIC and right[0] in _NUMERIC:
        return all(_near(*pair) for pair in _values(left, right))
    if left[0] == right[0] == "=" and len(left) == len(right) == 3:
        return _same_equation(left, right)
    for named, other in ((left, right), (right, left)):
        if named[0] == "=" and len(named) == 3 and named[1][0] == "variable":
            return same(named[2], other)
    if left[0] != right[0] or len(left) != len(right):
        return False
    if left[0] not in ("set", "union"):
        return all(map(same, left[1:], right[1:]))
    if len(left) > _MAX_MEMBERS:
        raise Lack(f"a set can be compared only up to {_MAX_MEMBERS} members")
    unmatched = list(right[1:])
    for member in left[1:]:
        match = next((other for other in unmatched if same(member, other)), None)
        if match is None:
            return False
        unmatched.remove(match)
    return True


def _same_equation(left: Node, right: Node) -> bool:
    """Whether one is a multiple of the other, once everything is moved to one side."""
    if not _varies(left) or not _varies(right):
        return all(map(same, left[1:], right[1:]))
    pairs = _values(*(("+", side, ("*", ("number", "-1"), other)) for _, side, other in (left, right)))
    first, second = pairs[0]
    if first == 0 or second == 0:
        return all(map(same, left[1:], right[1:]))
    return all(_near(_settled(one * second), _settled(other * first)) for one, other in pairs[1:])


def _varies(node: Node) -> bool:
    return node[0] == "variable" or any(_varies(part) for part in node[1:] if type(part) is tuple)


def _values(left: Node, right: Node) -> list[tuple[Any, Any]]:
    pairs = []
    for point in range(_POINTS if _varies(left) or _varies(right) else 1):
        try:
            pairs.append((_value(left, point), _value(right, point)))
        except _Undefined:
            if point < 3:
                raise
    return pairs


def _near(one: Any, other: Any) -> bool:
    if (one.is_Rational and other.is_Rational) or one.is_infinite or other.is_infinite:
        return bool(one == other)
    return bool(_size(one - other) <= _RELATIVE * max(_size(one), _size(other)))


def _size(value: Any) -> Any:
    return abs(value.evalf(_DIGITS))


def _settled(value: Any) -> Any:
    """A number that is cheap to go on with: rational, infinite, or rounded."""
    if value.is_Rational:
        if max(value.p.bit_length(), value.q.bit_length()) > _MAX_BITS:
            raise Lack(_TOO_LARGE)
        return value
    if value.has(sympy.zoo, sympy.nan, sympy.AccumBounds):
        raise _Undefined("the formula has no value")
    return value.evalf(_DIGITS)


def _value(node: Node, point: int) -> Any:
    operation, *parts = node
    if operation == "number":
        if abs(int(parts[0].lower().partition("e")[2] or 0)) > _MAX_ARGUMENT:
            raise Lack(_TOO_LARGE)
        return sympy.Rational(parts[0])
    if operation == "constant":
        return _settled(_CONSTANTS.get(parts[0], sympy.oo))
    if operation == "variable":
        return _sample(parts[0], point)
    if operation not in _NUMERIC:
        raise Lack("the formula does arithmetic on something that is not a number")
    first, *rest = (_value(part, point) for part in parts)
    if operation in ("+", "*"):
        for operand in rest:
            first = _added(first, operand) if operation == "+" else _settled(first * operand)
        return first
    value = _settled(_power(first, rest[0]) if operation == "^" else _applied(operation, first))
    # Roots and logarithms are taken to be of positive numbers, so that log(xy) is log(x) + log(y).
    if point >= 3 and first.is_real and not value.is_real and _varies(node):
        raise _Undefined("the formula has no real value")
    return value


def _sample(name: str, point: int) -> Any:
    seed = zlib.crc32(name.encode())
    mixed = pow(seed + 7919 * point, 5, 2**61 - 1)
    negative = point == 3 or (point > 3 and seed >> (point - 4) & 1)
    # Small, middling and large by turns, so that |x - 5| differs from 5 - x.
    size = sympy.Rational(1009 + mixed % 8999, 10007) * (1, 4, 40)[point % 3]
    return -size if negative else size


def _added(one: Any, other: Any) -> Any:
    total = _settled(one + other)
    if total.is_Rational or total.is_infinite:
        return total
    return sympy.S.Zero if _size(total) < _CANCELLED * _size(one) else total


def _power(base: Any, exponent: Any) -> Any:
    if base.is_infinite or exponent.is_infinite:
        raise _Undefined("the formula has no value")
    if base.is_Rational and exponent.is_Integer:
        if (max(base.p.bit_length(), base.q.bit_length()) - 1) * abs(exponent) > _MAX_BITS:
            raise Lack(_TOO_LARGE)
        return base**exponent
    if not base.is_zero and _size(exponent) * max(1, _size(sympy.log(_size(base)))) > _MAX_BITS:
        raise Lack(_TOO_LARGE)
    if base.is_negative and exponent.is_Rational and exponent.q % 2:
        return (-1) ** (exponent.p % 2) * _size(base) ** exponent.evalf(_DIGITS)
    return base.evalf(_DIGITS) ** (exponent if exponent.is_Integer else exponent.evalf(_DIGITS))


def _applied(function: str, argument: Any) -> Any:
    if function == "abs":
        return abs(argument)
    if function != "log" and _size(argument) > _MAX_ARGUMENT:
        raise Lack(_TOO_LARGE)
    if function == "factorial":
        return sympy.factorial(argument) if argument.is_Integer else sympy.gamma(argument.evalf(_DIGITS) + 1)
    value = _settled(getattr(sympy, function)(argument.evalf(_DIGITS)))
    # sin(pi) comes out as a rounding error.
    return sympy.S.Zero if function != "exp" and _size(value) < _CANCELLED * min(1, _size(argument)) else value
