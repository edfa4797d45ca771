"""JavaScript's regular expressions, as Python's with the same meaning."""

from __future__ import annotations

import re
from functools import lru_cache

from ..faults import Lack
from ..regexes import compiled
from .conversion import SPACE, units

_TOKEN = r"(?s)\\k<\w+>|\\.|\[(?:\\.|[^\]\\])*\]|\(\?<(?![=!])|\(\?[^:=!<]|\{,|."
_SAME_ESCAPES = "dDwWsSbBfnrtvxuk"
_SETS = {"d": "0-9", "w": "A-Za-z0-9_", "s": SPACE}
_BREAKS = r"\n\r\u2028\u2029"
_ANY = r"[\s\S]"
_REWRITTEN = {
    "(?<": "(?P<",
    "{,": r"\{,",
    "[^]": _ANY,
    _ANY: _ANY,
    "[]": "(?!)",
    r"\b": r"(?a:\b)",
    r"\B": r"(?!(?a:\b))",
}


@lru_cache(maxsize=4096)
def read_literal(literal: str) -> tuple[re.Pattern[str], str]:
    """The expression and the flags of `/pattern/flags`."""
    pattern, _, flags = literal[1:].rpartition("/")
    if not literal.startswith("/") or not pattern:
        raise Lack('write the regular expression as JavaScript does, such as r"/^[a-z]+$/i"')
    return compiled(python_pattern(pattern, flags), "i" in flags), flags


def is_portable(pattern: str, flags: str) -> bool:
    """Whether Python finds `pattern` in just the texts that JavaScript does. A negated class takes half an emoji."""
    return python_pattern(pattern, flags) == pattern and flags in ("", "g") and not re.search(r"\[\^|\\[Su]", pattern)


def python_pattern(pattern: str, flags: str) -> str:
    """Without the flag `u`, it is for a text's `units`."""
    if unknown := set(flags) - set("gimsu"):
        raise Lack(f"the regular expression flag `{min(unknown)}` has no equivalent")
    for letter in re.findall(r"(?s)\\(.)", pattern):
        if letter.isascii() and letter.isalpha() and letter not in _SAME_ESCAPES:
            raise Lack(f"`\\{letter}` means something else in Python's regular expressions")
    rewritten = {**_REWRITTEN, ".": _ANY if "s" in flags else f"[^{_BREAKS}]", "$": r"\Z"}
    if "m" in flags:
        rewritten.update({"^": f"(?<![^{_BREAKS}])", "$": f"(?![^{_BREAKS}])"})
    tokens = re.findall(_TOKEN, pattern if "u" in flags else units(pattern))
    return "".join(rewritten.get(token) or _token(token) for token in tokens)


def _token(token: str) -> str:
    if token.startswith("(?"):
        raise Lack(f"JavaScript has no `{token}...)`, so promptfoo fails every answer here")
    if token.startswith(r"\k<"):
        return f"(?P={token[3:-1]})"
    if token[0] == "\\" and token[1:].lower() in _SETS:
        return _set(token[1])
    return _class(token) if token.startswith("[") and len(token) > 1 else token


def _set(letter: str) -> str:
    return f"[{'^' * letter.isupper()}{_SETS[letter.lower()]}]"


def _class(token: str) -> str:
    negated = token.startswith("[^")
    plain, options = "", []
    # A dash beside a set such as \w makes no range.
    for before, letter, after, other in re.findall(r"(?s)(-?)\\([dDwWsS])(-?)|(\\.|.)", token[1 + negated : -1]):
        plain += (
            r"\-" * bool(before or after) + _SETS.get(letter, "") + ("\\" + other if other in ("[", "^") else other)
        )
        if letter.isupper():
            options.append(_set(letter))
    if not options:
        return f"[{'^' * negated}{plain}]"
    return f"(?:(?{'!' if negated else '='}{'|'.join(options + [f'[{plain}]'] * bool(plain))}){_ANY})"
