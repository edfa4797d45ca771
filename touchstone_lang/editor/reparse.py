"""Keeps a buffer's tree up to date by parsing only the block that an edit fell in."""

from dataclasses import replace
from itertools import compress, count
from operator import ne
from pathlib import Path

from touchstone_lang.semantics.files import Files, Parsed, checked_part
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.parser import parse
from touchstone_lang.syntax.size import oversized
from touchstone_lang.syntax.source import Source


class LiveTree:
    """Its nodes are moved in place, so whatever was derived from it is stale after `update`."""

    def __init__(self, source: Source) -> None:
        self._parse(source)

    def update(self, source: Source) -> Parsed:
        if source is not self._source and not self._patch(source):
            self._parse(source)
        return self._source, self._file, self._diagnostics

    def _parse(self, source: Source) -> None:
        self._source = source
        self._file, self._diagnostics = parse(source)
        self._nodes: list[tree.Node] | None = None

    def _patch(self, source: Source) -> bool:
        """False unless the edit, and every syntax error before and after it, lies within one block's braces."""
        old, new, file = self._source.text, source.text, self._file
        start = _common_prefix(old, new)
        end = len(old) - _common_prefix(old[start:][::-1], new[start:][::-1])
        body, block = _innermost(file.statements, start, end)
        if block is None or not _holds(block, file.skipped) or oversized(source):
            return False
        margin, growth = old.rfind("\n", 0, block.start) + 1, len(new) - len(old)
        if old[margin : block.start].strip():
            return False
        # Padding keeps the offsets and the indentation as they are in the whole text.
        part, diagnostics = parse(Source(source.name, "\n"[:margin].rjust(margin) + new[margin : block.end + growth]))
        match part.statements:
            case [tree.Block() as fresh] if fresh.end == block.end + growth and _holds(fresh, part.skipped):
                pass
            case _:
                return False

        nodes = self._nodes or _descendants([*file.statements, *file.comments])
        nodes = [node for node in nodes if node.start < block.start or node.start >= block.end]
        before = [comment for comment in file.comments if comment.start < block.start]
        after = [comment for comment in file.comments if comment.start >= block.end]
        _move(nodes, block.end, growth)
        body[next(index for index, each in enumerate(body) if each is block)] = fresh
        self._source, self._nodes = source, nodes + _descendants([fresh, *part.comments])
        self._file = tree.File(file.statements, before + part.comments + after, part.skipped)
        self._diagnostics = [replace(each, span=each.span._replace(source=source)) for each in diagnostics]
        return True


class EditedFiles(Files):
    def __init__(self, unsaved: dict[Path, str]) -> None:
        super().__init__(unsaved)
        self._trees: dict[Path, LiveTree] = {}

    def spec(self, path: Path) -> Parsed:
        if path not in self.unsaved:
            self._trees.pop(path, None)
            return super().spec(path)
        source = self.source(path)
        if path not in self._trees:
            self._trees[path] = LiveTree(source)
        return checked_part(self._trees[path].update(source))

    def keep_only(self, paths: set[Path]) -> None:
        super().keep_only(paths)
        self._trees = {path: kept for path, kept in self._trees.items() if path in self.unsaved}


def _common_prefix(left: str, right: str) -> int:
    return next(compress(count(), map(ne, left, right)), min(len(left), len(right)))


def _innermost(body: list[tree.Statement], start: int, end: int) -> tuple[list[tree.Statement], tree.Block | None]:
    """The block with both offsets between its braces, and the statements among which it stands."""
    for node in body:
        if isinstance(node, tree.Block) and node.opening < start and end < node.end:
            inner = _innermost(node.body, start, end)
            return inner if inner[1] else (body, node)
    return body, None


def _holds(block: tree.Block, skipped: list[tree.Skipped]) -> bool:
    return all(block.opening < gap.start and gap.end < block.end for gap in skipped)


def _descendants(nodes: list[tree.Node]) -> list[tree.Node]:
    for node in nodes:
        nodes.extend(tree.children(node))
    return nodes


def _move(nodes: list[tree.Node], offset: int, distance: int) -> None:
    for node in nodes:
        if node.end >= offset:
            node.end += distance
            if node.start >= offset:
                node.start += distance
                if isinstance(node, tree.Block):
                    node.opening += distance
