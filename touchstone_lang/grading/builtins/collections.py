"""Lists and maps"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import TypeVar

from ..faults import Lack
from ..identity import identity
from ..table import Share, builtin
from ..values import Value, described, kind_of
from .numbers import numeric, whole

T = TypeVar("T")
MAX_RANGE = 1_000_000


@builtin("len")
def length(value: str | list[Value] | dict[str, Value]) -> int:
    """The characters of a text, the items of a list or the entries of a map."""
    return len(value)


@builtin("all")
def every(conditions: list[bool]) -> bool:
    """Whether every condition holds, as in `all([contains(output, w) for w in row.words])`. True of an empty list."""
    return all(conditions)


@builtin("any")
def some(conditions: list[bool]) -> bool:
    """Whether at least one condition holds."""
    return any(conditions)


@builtin()
def share(conditions: list[bool]) -> Share:
    """The share of conditions that hold, from 0 to 1, for partial credit. An empty list fails the line."""
    return sum(conditions) / len(_filled(conditions))


@builtin("range")
def counting(start: int, stop: int | None = None, step: int = 1) -> list[int]:
    """`range(3)` is `[0, 1, 2]` and `range(1, 4)` is `[1, 2, 3]`. At most a million numbers."""
    if step == 0:
        raise Lack("the step cannot be 0")
    steps = range(0, whole(start), whole(step)) if stop is None else range(whole(start), whole(stop), whole(step))
    if steps[MAX_RANGE:]:
        raise Lack(f"a range holds at most {MAX_RANGE:,} numbers")
    return list(steps)


@builtin()
def first(items: list[T]) -> T:
    """The first item. An empty list fails the line."""
    return _filled(items)[0]


@builtin()
def last(items: list[T]) -> T:
    """The last item. An empty list fails the line."""
    return _filled(items)[-1]


@builtin("sorted")
def in_order(items: list[T]) -> list[T]:
    """Numbers, or texts, in rising order."""
    return sorted(_comparable(items))


@builtin("reversed")
def backwards(items: list[T]) -> list[T]:
    """The items from last to first."""
    return items[::-1]


@builtin()
def unique(items: list[T]) -> list[T]:
    """The items in order, without repeats."""
    kept: dict[Hashable, T] = {}
    for item in items:
        kept.setdefault(identity(item), item)
    return list(kept.values())


@builtin()
def intersection(items: list[T], others: list[Value]) -> list[T]:
    """The items that are also among `others`."""
    known = set(map(identity, others))
    return [item for item in items if identity(item) in known]


@builtin()
def difference(items: list[T], others: list[Value]) -> list[T]:
    """The items that are not among `others`."""
    known = set(map(identity, others))
    return [item for item in items if identity(item) not in known]


@builtin()
def flatten(lists: list[list[Value]]) -> list[Value]:
    """The items of several lists, as one list."""
    return [item for items in lists for item in items]


@builtin("zip")
def paired(left: list[Value], right: list[Value]) -> list[list[Value]]:
    """Pairs of the items at the same position. Lists of different lengths fail the line."""
    if len(left) != len(right):
        raise Lack(f"the lists have different lengths, {len(left)} and {len(right)}")
    return [list(pair) for pair in zip(left, right)]


@builtin()
def sample(items: list[T], size: int, seed: int = 0) -> list[T]:
    """`size` items drawn at random, in their order. The same seed draws the same items on every machine."""
    from random import Random

    if size < 0:
        raise Lack("the size of a sample cannot be negative")
    # Only `random()` is promised to give the same sequence in every version of Python.
    draw = Random(whole(seed)).random
    drawn = sorted(range(len(items)), key=lambda _: draw())[: whole(size)]
    return [items[index] for index in sorted(drawn)]


@builtin("min")
def least(items: list[T]) -> T:
    """The least of a list of numbers or texts. An empty list fails the line."""
    found: T = min(_comparable(_filled(items)))
    return found


@builtin("max")
def greatest(items: list[T]) -> T:
    """The greatest of a list of numbers or texts. An empty list fails the line."""
    found: T = max(_comparable(_filled(items)))
    return found


@builtin("sum")
def total(items: list[T]) -> T:
    """The sum of a list of numbers."""
    terms = [numeric(item) for item in items]
    try:
        # The plain sum of floats differs between versions of Python; `fsum` does not.
        found: Value = math.fsum(terms) if float in map(type, terms) else sum(terms)
    except OverflowError:
        raise Lack("the sum is too large") from None
    same_unit: T = found
    return same_unit


@builtin()
def mean(items: list[T]) -> T:
    """The mean of a list of numbers. An empty list fails the line."""
    try:
        found: T = numeric(total(items)) / len(_filled(items))
    except OverflowError:
        raise Lack("the mean is too large") from None
    return found


@builtin()
def get(map: dict[str, Value], key: str, default: Value = None) -> Value:
    """The value of `key`, or `default` where the map has no such key."""
    return map.get(key, default)


@builtin()
def keys(map: dict[str, Value]) -> list[str]:
    """The keys of a map, in order."""
    return list(map)


@builtin()
def values(map: dict[str, Value]) -> list[Value]:
    """The values of a map, in order."""
    return list(map.values())


def _filled(items: list[T]) -> list[T]:
    if not items:
        raise Lack("the list is empty")
    return items


def _comparable(items: list[Value]) -> list[Value]:
    for item in items:
        if kind_of(item) not in ("number", "string"):
            raise Lack(f"only numbers and texts have an order, not {described(item)}")
        if kind_of(item) != kind_of(items[0]):
            raise Lack(f"cannot compare {described(items[0])} with {described(item)}")
    return items
