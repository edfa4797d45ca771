"""Offsets in a source, to and from an editor's lines and code units (UTF-16 unless it asks for others)."""

from lsprotocol import types

from touchstone_lang.syntax.source import Source, Span

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}  # with the bytes of a unit


class Positions:
    """pygls's own conversions also end lines at form feeds and U+2028, which editors do not."""

    def __init__(self, encoding: str | None) -> None:
        self._codec, self._unit = _CODECS[encoding or "utf-16"]

    def offset(self, source: Source, position: types.Position) -> int:
        if position.line >= source.position(len(source.text))[0]:
            return len(source.text)
        line = source.line(position.line + 1)
        before = line.text.encode(self._codec)[: position.character * self._unit]
        return line.start + len(before.decode(self._codec, "ignore"))

    def position(self, source: Source, offset: int) -> types.Position:
        offset = min(offset, len(source.text))
        line, column = source.position(offset)
        if source.text.isascii():
            return types.Position(line - 1, column - 1)
        return types.Position(
            line - 1, len(source.text[offset - column + 1 : offset].encode(self._codec)) // self._unit
        )

    def range(self, span: Span) -> types.Range:
        return types.Range(self.position(span.source, span.start), self.position(span.source, span.end))
