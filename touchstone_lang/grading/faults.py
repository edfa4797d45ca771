"""The ways in which an expression can have no value."""

from __future__ import annotations


class Fault(Exception):
    """`place` is set by the compiler to the innermost piece of source that was being evaluated."""

    place: object = None


class Lack(Fault):
    """A value lacks what was read from it.

    In an answer this fails the whole line. In the spec's own data it is a compile error.
    """


class MissingKey(Lack):
    def __init__(self, key: str, present: list[str]) -> None:
        super().__init__(f"there is no key `{key}`")
        self.key = key
        self.present = present


class GradingError(Fault):
    """The answer could not be graded. The trial is an error: never a 0 and never a pass."""


class Unfinished(GradingError):
    """Evaluation reached a `todo(...)`."""
