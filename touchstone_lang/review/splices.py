"""Edits source by span, so that every comment and space outside the edit stays as it was."""

import re
from bisect import bisect_left

from touchstone_lang.syntax import tree

_INDENT = "  "


class Splices:
    """Edits to one file's text. None may overlap another."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._splices: list[tuple[int, int, str]] = []
        self._added: dict[int, tuple[tree.Block, list[str]]] = {}

    def of(self, node: tree.Node) -> str:
        return self.text[node.start : node.end]

    def replace(self, node: tree.Node, text: str) -> None:
        self.between(node.start, node.end, text)

    def between(self, start: int, end: int, text: str) -> None:
        self._splices.append((start, end, text))

    def delete(self, statement: tree.Node) -> None:
        """With its line, unless a comment or a brace shares that."""
        start, end = self._line_start(statement.start), self._line_end(statement.end)
        before, after = self.text[start : statement.start], self.text[statement.end : end]
        if not before.strip() and not after.strip():
            self.between(start, end + 1, "")
        else:
            gap = len(after) - len(after.lstrip()) if after.lstrip().startswith("#") else 0
            self.between(statement.start, statement.end + gap, "")

    def add(self, block: tree.Block, statement: str) -> None:
        """After the block's settings and lines."""
        self._added.setdefault(block.start, (block, []))[1].append(statement)

    def applied_to(self, saved: bytes) -> bytes:
        """`saved` is the file that the text was read from. Its line endings and byte order mark are kept."""
        raw = saved.decode()
        mark = int(raw.startswith("\ufeff"))
        pairs = [found.start() - mark - count for count, found in enumerate(re.finditer("\r\n", raw))]
        newline = "\r\n" if 2 * len(pairs) > raw.count("\n") else "\n"
        insertions = [splice for block, added in self._added.values() for splice in self._insertions(block, added)]
        parts, done = [], 0
        for start, end, text in sorted([*self._splices, *insertions], key=lambda splice: splice[:2]):
            start, end = (mark + offset + bisect_left(pairs, offset) for offset in (start, end))
            assert start >= done, "edits overlap"
            parts += [raw[done:start], text.replace("\n", newline)]
            done = end
        return "".join([*parts, raw[done:]]).encode()

    def _insertions(self, block: tree.Block, statements: list[str]) -> list[tuple[int, int, str]]:
        outer, closing = self.indent(block.start), block.end - 1
        first = block.body[0].start if block.body else closing
        shares_opening = "\n" not in self.text[block.opening : first]
        indent = outer + _INDENT if shares_opening or not block.body else self.indent(first)
        lines = "".join(f"{indent}{each.replace('\n', f'\n{indent}')}\n" for each in statements)
        plain = [each for each in block.body if not isinstance(each, tree.Block)]
        if shares_opening and not plain:
            return [(block.opening + 1, first, f"\n{lines}{indent if block.body else outer}")]
        opened = [(block.opening + 1, first, f"\n{indent}")] if shares_opening else []
        after = plain[-1].end if plain else block.opening
        if (end := self._line_end(after)) > closing:
            return [*opened, (after, closing, f"\n{lines}{outer}")]
        return [*opened, (end + 1, end + 1, lines + "\n" * (not plain and bool(block.body)))]

    def indent(self, offset: int) -> str:
        line = self.text[self._line_start(offset) : offset]
        return line[: len(line) - len(line.lstrip())]

    def _line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def _line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end
