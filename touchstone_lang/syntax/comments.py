"""Hands a source's comments to the formatter, each exactly once, at the line break nearest to where it stands."""

import re
from bisect import bisect_left

from touchstone_lang.syntax import tree
from touchstone_lang.syntax.layout import NEWLINE, Layout, Note

_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")


class Comments:
    def __init__(self, text: str, comments: list[tree.Comment]) -> None:
        self._text = text
        self._comments = comments
        self._starts = [comment.start for comment in comments]
        self._taken: set[int] = set()

    def take(self, start: int, end: int) -> list[tree.Comment]:
        within = self._comments[bisect_left(self._starts, start) : bisect_left(self._starts, end)]
        found = [comment for comment in within if comment.start not in self._taken]
        self._taken.update(comment.start for comment in found)
        return found

    def any_within(self, start: int, end: int) -> bool:
        return bisect_left(self._starts, start) < bisect_left(self._starts, end)

    def follows_code(self, comment: tree.Comment) -> bool:
        return bool(self._text[self._text.rfind("\n", 0, comment.start) + 1 : comment.start].strip())

    def blank_line_between(self, start: int, end: int) -> bool:
        return _BLANK_LINE.search(self._text, start, end) is not None

    def after(self, start: int, end: int) -> list[Layout]:
        """The comments left between two offsets, to be put just before a line break."""
        parts: list[Layout] = []
        for comment in self.take(start, end):
            trails = not parts and self.follows_code(comment)
            parts.append(Note(comment.text) if trails else [NEWLINE, comment.text])
        return parts
