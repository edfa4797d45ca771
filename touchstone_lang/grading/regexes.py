"""Users' regular expressions: compiled once, and refused if they would hang or mean something else in a verifier."""

from __future__ import annotations

import importlib
import re
import sys
import warnings
from functools import lru_cache
from typing import Any

from .faults import Lack

_NEWER_THAN_VERIFIERS = ("POSSESSIVE_REPEAT", "ATOMIC_GROUP")
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT")
_MANY = 20


@lru_cache(maxsize=4096)
def compiled(pattern: str, ignore_case: bool = False) -> re.Pattern[str]:
    if posix := re.search(r"(?<=\[)\[:(alpha|digit|alnum|space|upper|lower|punct):\]", pattern):
        raise Lack(f"this regular expression uses `{posix[0]}`, which Python lacks; write a class such as `[a-z]`")
    if "\b" in pattern:
        raise Lack('this regular expression holds a backspace; for a word boundary, write r"\\b"')
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expression = re.compile(pattern, re.IGNORECASE if ignore_case else 0)
            parser = importlib.import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
            _inspect(parser.parse(pattern), followed=False)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        raise Lack(f"this is not a valid regular expression: {error}") from None
    return expression


def _inspect(sequence: Any, followed: bool) -> None:
    """`followed` says whether something after `sequence` can fail, which is what makes the engine backtrack."""
    for operation, data in reversed(list(sequence)):
        if operation.name in _NEWER_THAN_VERIFIERS:
            raise Lack("possessive repeats and atomic groups do not work on Python 3.9, where verifiers may run")
        if followed and _repeats_freely(operation, data) and _splits_freely(data[2]):
            raise Lack(
                "this regular expression repeats a repeat, as `(a+)+` does, and could run for years on one answer; "
                "drop one of the repeats, or put something required between them"
            )
        for part in _parts(operation, data):
            _inspect(part, followed)
        followed = followed or not _optional(operation, data)


def _parts(operation: Any, data: Any) -> list[Any]:
    if operation.name == "BRANCH":
        return list(data[1])
    return [data[-1]] if operation.name in (*_REPEATS, "SUBPATTERN", "ASSERT", "ASSERT_NOT") else []


def _repeats_freely(operation: Any, data: Any) -> bool:
    return operation.name in _REPEATS and data[1] >= _MANY


def _optional(operation: Any, data: Any) -> bool:
    return operation.name in _REPEATS and data[0] == 0


def _splits_freely(sequence: Any) -> bool:
    """Whether `sequence` can be nothing but a repeat, so that repeating it divides a text in countless ways."""
    required = [item for item in sequence if not _optional(*item)]
    if len(required) > 1:
        return False
    return any(
        _repeats_freely(operation, data) and data[0] != data[1]
        if operation.name in _REPEATS
        else operation.name in ("SUBPATTERN", "BRANCH") and any(map(_splits_freely, _parts(operation, data)))
        for operation, data in required or sequence
    )
