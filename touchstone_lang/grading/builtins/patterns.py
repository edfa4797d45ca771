"""Regular expressions"""

from __future__ import annotations

import re

from ..faults import Lack
from ..operators import bound_length
from ..regexes import compiled
from ..table import builtin, refinement
from ..values import preview

Pattern = str


@refinement("Pattern", "str")
def _check_pattern(pattern: str) -> None:
    if not pattern:
        raise Lack("the regular expression is empty, so every text would match")
    compiled(pattern)


@builtin()
def matches(text: str, pattern: Pattern, ignore_case: bool = False) -> bool:
    """Whether `pattern`, in Python's syntax, is found anywhere in `text`. Anchor it with `^` and `$` to match all."""
    return compiled(pattern, ignore_case).search(text) is not None


@builtin()
def extract(text: str, pattern: Pattern, ignore_case: bool = False) -> str:
    """The first match of `pattern`, or its first group that took part. Fails the line when there is no match."""
    match = compiled(pattern, ignore_case).search(text)
    if match is None:
        raise Lack(f"nothing matches {preview(pattern, 80)}")
    return _captured(match)


@builtin()
def extract_all(text: str, pattern: Pattern, ignore_case: bool = False) -> list[str]:
    """Every match of `pattern`, each read as `extract` reads it."""
    return [_captured(match) for match in compiled(pattern, ignore_case).finditer(text)]


@builtin()
def groups(text: str, pattern: Pattern, ignore_case: bool = False) -> list[str]:
    """The groups of the first match; one that took no part is `""`. Fails the line when there is no match."""
    match = compiled(pattern, ignore_case).search(text)
    if match is None:
        raise Lack(f"nothing matches {preview(pattern, 80)}")
    return list(match.groups("")) or [match[0]]


@builtin()
def replace_pattern(text: str, pattern: Pattern, new: str) -> str:
    """`text` with `new`, taken literally, in place of every match."""
    expression = compiled(pattern)
    kept, matches = expression.subn("", text)
    bound_length(len(kept) + matches * len(new))
    return expression.sub(lambda _: new, text)


def _captured(match: re.Match[str]) -> str:
    return next((group for group in match.groups() if group is not None), match[0])
