"""YAML 1.2 within braces, as js-yaml reads it. PyYAML and ruamel.yaml differ from it on tabs, `-`, `?` and `:`."""

from __future__ import annotations

import re

from .faults import Lack
from .javascript.conversion import joined, to_text
from .json_text import MAX_DEPTH
from .values import Value

_CONSTANTS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = r"[-+]?(\.[0-9]+|[0-9]{1,300}(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?"
_SPACE = r"(?:[ \t\r\n]|(?<=[ \t\r\n])#[^\r\n]*)*"
_ENDS = r" \t\r\n,\[\]{}"
_PLAIN = rf"""(?![#&*!|>'"%@`]|[-?][{_ENDS}])(?:[^:{_ENDS}]|:(?![{_ENDS}])|[ \t\r\n]+(?![#{_ENDS}]))*"""
_ESCAPE = r"""\\(?:[0abtnvfre "/\\N_LP\t\r\n]|x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|U000[0-9A-Fa-f]{5})"""
_ESCAPED = dict(zip("0abtnvfreN_LP\r\n", [*"\0\a\b\t\n\v\f\r\x1b\x85\xa0\u2028\u2029", "", ""]))


def plain_scalar(text: str) -> Value:
    if text.lower() in _CONSTANTS and text in (text.lower(), text.upper(), text.title()):
        return _CONSTANTS[text.lower()]
    if re.fullmatch(r"0x[0-9a-fA-F]{1,13}|0o[0-7]{1,17}", text):
        return int(text, 0)
    if re.fullmatch(_NUMBER, text) and abs(number := float(text)) < 1e21:
        return int(number) if number.is_integer() else number  # JavaScript has one kind of number
    return text


def parse(text: str) -> Value:
    """One value. Aliases and tags are not read."""
    if re.search(r"\n(?:---|\.\.\.)[ \t\r\n]", text):
        raise Lack("the YAML's document ends too soon")
    reader = _Reader(text)
    value = reader.value(0)
    reader.take(_SPACE)
    if reader.position < len(text):
        raise Lack("something follows the YAML")
    return value


def _folded(text: str) -> str:
    first, *rest = re.split(r"\r?\n", text)
    lines = (
        [first.rstrip(" \t"), *(line.strip(" \t") for line in rest[:-1]), rest[-1].lstrip(" \t")] if rest else [text]
    )
    return re.sub(r"\n(\n*)", lambda found: found[1] or " ", "\n".join(lines))


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[0][2:], 16)) if len(escape[0]) > 2 else _ESCAPED.get(escape[0][1], escape[0][1])


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0

    def take(self, pattern: str) -> str:
        found = re.compile(pattern).match(self.text, self.position)
        self.position = found.end() if found else self.position
        return found[0] if found else ""

    def value(self, depth: int) -> Value:
        if depth > MAX_DEPTH:
            raise Lack("the YAML is nested too deeply")
        self.take(_SPACE)
        if self.take(rf"&[^{_ENDS}]+"):
            self.take(_SPACE)
        if self.take(r"\{"):
            return dict(self.entries(r"\}", depth))
        if self.take(r"\["):
            return [value if key is None else {key: value} for key, value in self.entries(r"\]", depth)]
        if quoted := self.take(rf'"(?:[^"\\]|{_ESCAPE})*"'):
            return joined(re.sub(_ESCAPE, _unescaped, _folded(quoted[1:-1])))
        if quoted := self.take(r"'(?:[^']|'')*'(?!')"):
            return _folded(quoted[1:-1]).replace("''", "'")
        return plain_scalar(_folded(self.take(_PLAIN).rstrip(" \t\r\n")))

    def entries(self, closing: str, depth: int) -> list[tuple[str | None, Value]]:
        """An item of a list has no key."""
        found: list[tuple[str | None, Value]] = []
        separated = True
        while True:
            self.take(_SPACE)
            if self.take(closing):
                return found
            if not separated or self.take(","):
                raise Lack("a comma is missing or doubled")
            explicit, start = self.take(r"\?[ \t\r\n]"), self.position
            key = self.value(depth + 1)
            self.take(_SPACE)
            keyed = explicit or closing == r"\}"
            paired = (keyed or "\n" not in self.text[start : self.position]) and self.take(":")
            if not (paired or keyed):
                found.append((None, key))
            elif type(key) in (list, dict):
                raise Lack("a key is not text")
            else:
                found.append((to_text(key), self.value(depth + 1) if paired else None))
            self.take(_SPACE)
            separated = bool(self.take(","))
