"""The project's files that Python tools open. No spec names them, yet an edit to one can change an attempt."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from touchstone_lang.data.folders import content_of

_WATCHER: ContextVar["OpenedFiles | None"] = ContextVar("watcher", default=None)
_NOT_DATA = {".git", ".touchstone", ".env", "__pycache__", "site-packages"}


class OpenedFiles:
    """Of a whole run, since a tool may read a file once and keep it. Those that a tool writes are left out."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._project = next((each for each in (root, *root.parents) if (each / ".git").exists()), root)
        self._read: dict[Path, str | None] = {}
        self._written: set[Path] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        _listen()
        token = _WATCHER.set(self)
        try:
            yield
        finally:
            _WATCHER.reset(token)

    def digests(self) -> dict[str, str | None]:
        """As each was when it was first read, by its path from the spec's folder."""
        read = self._read.copy().items()
        return {os.path.relpath(path, self._root): then for path, then in read if path not in self._written}

    def note(self, path: Path, flags: int) -> None:
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._written.add(path)
        elif path not in self._read and self._is_data(path):
            self._read[path] = None  # first, since hashing it opens it too
            self._read[path] = content_of(path)

    def _is_data(self, path: Path) -> bool:
        is_ours = path.is_relative_to(self._project) and not path.is_relative_to(sys.prefix)
        return is_ours and _NOT_DATA.isdisjoint(path.relative_to(self._project).parts)


def are_unchanged(opened: Mapping[str, str | None], root: Path) -> bool:
    return all(content_of(root / path) == then for path, then in opened.items())


@cache
def _listen() -> None:
    def heard(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (watcher := _WATCHER.get()) and not isinstance(arguments[0], int):
            watcher.note(Path(os.path.abspath(os.fsdecode(arguments[0]))), arguments[2])  # noqa: PTH100

    sys.addaudithook(heard)
