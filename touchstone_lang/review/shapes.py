"""Tells whether two versions of a case are graded alike, though their lines differ.

A correction for one row changes the lines of all the rows beside it. With the conditions that single that row out
decided, the others come to what they were, and so need no regrading.
"""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from touchstone_lang.grading.evaluator import Tree
from touchstone_lang.grading.scoring import LineResult
from touchstone_lang.plan.case import Case, Grading

# For each line, in the order of a grade's: whether it is switched off, and the same of the graders that it calls.
Layout = tuple[tuple[bool, "Layout"], ...]
Pattern = tuple[bool | None, ...]  # which of a case's values are true, and which are false or 0

_OFF: LineResult = {"kind": "require", "label": "", "outcome": "skipped"}


class Shape(NamedTuple):
    """A grading without its labels, the branches that a case does not take and the lines that are off for it."""

    skeleton: str  # with a gap for each constant
    gaps: list[tuple[int | None, Any]]  # the index of a case's value, or else the constant
    layout: Layout

    def filling(self, case: Case) -> list[Any]:
        return [constant if index is None else case.values[index] for index, constant in self.gaps]


class Shapes:
    def __init__(self) -> None:
        self.gradings: dict[str, Grading] = {}  # of every version; a key is a hash of its content
        self._shapes: dict[tuple[str, Pattern], Shape] = {}

    def of(self, case: Case) -> Shape:
        pattern = tuple([True if value is True else False if value == 0 else None for value in case.values])
        if (shape := self._shapes.get((case.grading, pattern))) is None:
            shape = self._shapes[case.grading, pattern] = _Folder(pattern).shape(self.gradings[case.grading])
        return shape

    def alike(self, one: Case, other: Case) -> bool:
        if one.grading == other.grading:
            return one.values == other.values
        first, second = self.of(one), self.of(other)
        return first.skeleton == second.skeleton and first.filling(one) == second.filling(other)


def rearranged(lines: Sequence[LineResult], old: Layout, new: Layout) -> list[LineResult]:
    """A grade's lines, in the places that they have under a grading that is alike."""
    live = iter([(line, inner) for line, (is_off, inner) in zip(lines, old, strict=False) if not is_off])
    placed: list[LineResult] = []
    for is_off, inner in new:
        line, before = (_OFF, ()) if is_off else next(live, (None, ()))
        if line is None:
            break
        placed.append({**line, "lines": rearranged(line["lines"], before, inner)} if "lines" in line else line)
    return placed


class _Folder:
    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self._gaps: list[tuple[int | None, Any]] = []
        self._numbers: dict[object, int] = {}  # names are numbered by appearance, which a new line disturbs

    def shape(self, grading: Grading) -> Shape:
        layout: list[tuple[bool, Layout]] = []
        # An empty answer fails any grading that reads the output, even in a line that is off.
        whole = self._folded(grading.tree, layout), "output" in grading.reads, grading.python, grading.judges
        return Shape(sys.intern(repr(whole)), self._gaps, tuple(layout))

    def _taken(self, node: Tree) -> Tree:
        if node[0] == "show" or (node[0] == "turn" and self._truth(node[2]) is not None):
            return self._taken(node[2])
        if node[0] == "if" and (truth := self._truth(node[2])) is not None:
            return self._taken(node[3 if truth else 4])
        return node

    def _truth(self, node: Tree) -> bool | None:
        form, data = self._taken(node)[:2]
        if form == "const":
            return True if data is True else False if data == 0 else None
        return self._pattern[data] if form == "slot" else None

    def _folded(self, node: Tree, layout: list[tuple[bool, Layout]]) -> object:
        form, data, *children = self._taken(node)
        if form in ("const", "slot"):
            self._gaps.append((data, None) if form == "slot" else (None, data))
            return None
        if form == "scored":
            return self._scored(data, children, layout)
        if form in ("once", "name", "for"):
            data = self._numbers.setdefault(data, len(self._numbers))
        return [form, data, *(self._folded(child, layout) for child in children)]

    def _scored(self, kinds: list[str], parts: list[Tree], layout: list[tuple[bool, Layout]]) -> object:
        folded = [self._folded(parts[0], [])]
        lines = sorted(zip(kinds, parts[1::3], parts[2::3], strict=True), key=lambda line: line[0] != "require")
        for kind, test, weight in lines:
            inner: list[tuple[bool, Layout]] = []
            is_off = self._truth(test) is True and (kind == "require" or self._truth(weight) is False)
            if not is_off:
                folded.append([kind, self._folded(test, inner), self._folded(weight, [])])
            layout.append((is_off, tuple(inner)))
        return folded
