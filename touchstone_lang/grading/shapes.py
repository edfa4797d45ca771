"""Checks on values whose type the compiler could not know in advance.

A shape is a kind (`"string"`), a refinement's name, `["list", shape]`, `["map", shape]`, `["either", *shapes]` or
`["word", *allowed]`.
"""

from __future__ import annotations

from typing import Any, Callable

from .faults import Lack
from .table import REFINEMENTS, refinement
from .values import Value, described, kind_of

Shape = Any
Check = Callable[[Value], object]


def checker(shape: Shape) -> Check:
    """A function that raises `Lack` unless its argument has this shape."""
    if isinstance(shape, str):
        return _refined(shape) if shape in REFINEMENTS else _of_kind(shape)
    form, *parts = shape
    if form == "word":
        return _one_of(parts)
    if form == "either":
        return _either([checker(part) for part in parts])
    return _holding(form, checker(parts[0]))


def _of_kind(kind: str) -> Check:
    def check(value: Value) -> None:
        if kind not in (kind_of(value), "any"):
            raise Lack(f"expected {'null' if kind == 'null' else f'a {kind}'}, found {described(value)}")

    return check


def _refined(name: str) -> Check:
    base, refine = REFINEMENTS[name]
    check_base = _of_kind({"str": "string", "float": "number", "dict": "map", "list": "list"}.get(base, "any"))

    def check(value: Value) -> None:
        check_base(value)
        refine(value)

    return check


def _one_of(words: list[str]) -> Check:
    def check(value: Value) -> None:
        if value not in words:
            raise Lack(f"expected one of {', '.join(words)}, found {described(value)}")

    return check


def _either(checks: list[Check]) -> Check:
    def check(value: Value) -> None:
        lacks = []
        for each in checks:
            try:
                each(value)
            except Lack as lack:
                lacks.append(lack)
            else:
                return
        raise next((lack for lack in lacks if not str(lack).startswith("expected ")), lacks[0])

    return check


def _holding(kind: str, check_item: Check) -> Check:
    check_whole = _of_kind(kind)

    def check(value: Value) -> None:
        check_whole(value)
        for item in value.values() if kind == "map" else value:
            check_item(item)

    return check


@refinement("Whole", "float")
def _whole(value: float) -> None:
    if type(value) is not int:
        raise Lack(f"expected a whole number, found {value}")


@refinement("Share", "float")
def _share(value: float) -> None:
    if not 0 <= value <= 1:
        raise Lack(f"expected a share from 0 to 1 or a percentage, such as 0.8 or 80%, found {value}")
