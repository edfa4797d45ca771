"""The shape of a JSON text, found far sooner than it is parsed and in little memory. It is right for valid JSON."""

import re
from collections.abc import Iterator
from typing import Self

from touchstone_lang.grading.json_text import MAX_DEPTH

_STRETCH = 256 * 1024
_SQUARE = bytes.maketrans(b"{}", b"[]")
_UNMARKED = bytes(range(256)).translate(None, b'"[]{},')
_PLAIN = re.compile(rb"[^\\]|\Z")


class Outline:
    def __init__(self) -> None:
        self.commas = 0
        self._brackets = bytearray()

    def add(self, lines: bytes) -> Self:
        for marks in _marks(lines):
            brackets = marks.translate(None, b",")
            self.commas += len(marks) - len(brackets)
            self._brackets += brackets
        return self

    def is_too_deep(self) -> bool:
        """False where the brackets do not pair up, which a parser explains better."""
        left = self._brackets
        for _ in range(MAX_DEPTH):
            left = left.replace(b"[]", b"")
        return b"[]" in left and left.count(b"[") == left.count(b"]")


def looks_deep(content: bytes) -> bool:
    """Whether it seems to open or close many brackets with nothing between. A parser finds what this misses."""
    sample = content[:: MAX_DEPTH // 8].translate(_SQUARE)
    return b"[" * 8 in sample or b"]" * 8 in sample


def _marks(lines: bytes) -> Iterator[bytes]:
    """The brackets and commas outside strings, a stretch at a time."""
    start = quotes = 0
    while start < len(lines):
        plain = _PLAIN.search(lines, start + _STRETCH)  # so that no escape is cut in two
        assert plain is not None
        stretch, start = lines[start : plain.end()], plain.end()
        if b'\\"' in stretch:
            stretch = stretch.replace(b"\\\\", b"").replace(b'\\"', b"")
        parts = stretch.translate(_SQUARE, _UNMARKED).replace(b'""', b"").split(b'"')
        yield b"".join(parts[quotes % 2 :: 2])
        quotes += len(parts) - 1
