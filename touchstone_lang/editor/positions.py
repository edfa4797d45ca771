"""Offsets in a source, to and from an editor's lines and code units (UTF-16 unless it asks for others)."""

from bisect import bisect_right
from itertools import accumulate

from lsprotocol import types
from pygls.workspace import PositionCodec

from touchstone_lang.syntax.source import Source, Span


class Positions:
    """pygls's own conversions also end lines at form feeds and U+2028, which editors do not."""

    def __init__(self, codec: PositionCodec) -> None:
        self._units = codec.client_num_units

    def offset(self, source: Source, position: types.Position) -> int:
        if position.line >= source.position(len(source.text))[0]:
            return len(source.text)
        line = source.line(position.line + 1)
        return line.start + bisect_right(list(accumulate(map(self._units, line.text))), position.character)

    def position(self, source: Source, offset: int) -> types.Position:
        offset = min(offset, len(source.text))
        line, column = source.position(offset)
        return types.Position(line - 1, self._units(source.text[offset - column + 1 : offset]))

    def range(self, span: Span) -> types.Range:
        return types.Range(self.position(span.source, span.start), self.position(span.source, span.end))
