"""Lets values go in sets, so that finding repeats takes linear time."""

from __future__ import annotations

from collections.abc import Hashable

from .values import Value


def identity(value: Value) -> Hashable:
    """Two values have the same identity exactly when they are `equal`."""
    if type(value) is list:
        return ("list", *map(identity, value))
    if type(value) is dict:
        return frozenset((key, identity(item)) for key, item in value.items())
    return (type(value) is bool, value)
