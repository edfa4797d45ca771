"""The language's operators. Parts of an answer have no static type, so each one checks its operands."""

from __future__ import annotations

import math
import operator
from typing import Callable

from .faults import Lack, MissingKey
from .values import Value, as_text, described, equal, kind_of

_NUMBERS = (int, float)
_LONGEST = 64 * 1024 * 1024
_LONGEST_LIST = 2_000_000


def _ordering(symbol: str, compare: Callable[[Value, Value], bool]) -> Callable[[Value, Value], bool]:
    def apply(left: Value, right: Value) -> bool:
        if (type(left) in _NUMBERS and type(right) in _NUMBERS) or type(left) is type(right) is str:
            return compare(left, right)
        raise Lack(f"`{symbol}` cannot compare {described(left)} with {described(right)}")

    return apply


def _arithmetic(symbol: str, calculate: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def apply(left: Value, right: Value) -> Value:
        if type(left) not in _NUMBERS or type(right) not in _NUMBERS:
            raise Lack(f"`{symbol}` cannot combine {described(left)} with {described(right)}")
        try:
            result = calculate(left, right)
            if math.isfinite(result):
                return result
        except ZeroDivisionError:
            raise Lack("division by zero") from None
        except OverflowError:
            pass
        raise Lack(f"the result of `{symbol}` is too large")

    return apply


_sum = _arithmetic("+", operator.add)


def _add(left: Value, right: Value) -> Value:
    if type(left) is type(right) is dict:
        return {**left, **right}
    if type(left) is type(right) and type(left) in (str, list):
        bound_length(len(left) + len(right), _LONGEST if type(left) is str else _LONGEST_LIST)
        return left + right
    return _sum(left, right)


def _join(*parts: Value) -> str:
    texts = [as_text(part) for part in parts]
    bound_length(sum(map(len, texts)))
    return "".join(texts)


def bound_length(length: int, longest: int = _LONGEST) -> None:
    if length > longest:
        raise Lack(f"the result would be longer than {longest:,}")


def _within(item: Value, whole: Value) -> bool:
    if type(whole) is list:
        return any(equal(item, each) for each in whole)
    if type(whole) in (str, dict) and type(item) is str:
        return item in whole
    raise Lack(f"`in` cannot look for {described(item)} in {described(whole)}")


def _position(value: Value) -> int:
    if type(value) in _NUMBERS and value == int(value):
        return int(value)
    raise Lack(f"a position is a whole number, not {described(value)}")


def _index(whole: Value, key: Value) -> Value:
    if type(key) is str:
        if type(whole) is not dict:
            raise Lack(f"cannot read `{key}` from {described(whole)}")
        try:
            return whole[key]
        except KeyError:
            raise MissingKey(key, list(whole)) from None
    if type(whole) not in (list, str):
        raise Lack(f"cannot read a position from {described(whole)}")
    try:
        return whole[_position(key)]
    except IndexError:
        raise Lack(f"there is no position {key} in a {kind_of(whole)} of length {len(whole)}") from None


def _slice(whole: Value, start: Value, stop: Value) -> Value:
    if type(whole) not in (list, str):
        raise Lack(f"cannot slice {described(whole)}")
    return whole[None if start is None else _position(start) : None if stop is None else _position(stop)]


OPERATORS: dict[str, Callable[..., Value]] = {
    "==": equal,
    "!=": lambda left, right: not equal(left, right),
    "<": _ordering("<", operator.lt),
    "<=": _ordering("<=", operator.le),
    ">": _ordering(">", operator.gt),
    ">=": _ordering(">=", operator.ge),
    "in": _within,
    "not in": lambda item, whole: not _within(item, whole),
    "+": _add,
    "-": _arithmetic("-", operator.sub),
    "*": _arithmetic("*", operator.mul),
    "/": _arithmetic("/", operator.truediv),
    "index": _index,
    "slice": _slice,
    "join": _join,
}
