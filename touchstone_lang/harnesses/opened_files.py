"""The project's files that Python tools open. No spec names them, yet an edit to one can change an attempt."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from touchstone_lang.data.folders import content_of
from touchstone_lang.results.run import Run, StreamedRun

_WATCHER: ContextVar["OpenedFiles | None"] = ContextVar("watcher", default=None)
_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "sqlite3.connect"})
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
        """By their paths from the spec's folder."""
        read = self._read.copy()
        self._written |= {path for path, then in read.items() if content_of(path) != then}  # as by a rename, or SQLite
        return {os.path.relpath(path, self._root): then for path, then in read.items() if path not in self._written}

    def note(self, path: Path, *, is_written: bool) -> None:
        if is_written:
            self._written.add(path)
        elif path not in self._read and self._is_data(path):
            self._read[path] = None  # first, since hashing it opens it too
            self._read[path] = content_of(path)

    def _is_data(self, path: Path) -> bool:
        is_ours = path.is_relative_to(self._project) and not path.is_relative_to(sys.prefix)
        return is_ours and _NOT_DATA.isdisjoint(path.relative_to(self._project).parts)


def opened_in(run: Run | StreamedRun) -> dict[str, str | None]:
    if not any(tool.python for variation in run.plan.variations.values() for tool in variation.tools.values()):
        return {}
    attempts = (detail.attempt for detail in run.details(run.trials) if detail.attempt)
    return {path: then for attempt in attempts for path, then in attempt.get("opened", {}).items()}


def are_unchanged(opened: Mapping[str, str | None], root: Path) -> bool:
    return all(content_of(root / path) == then for path, then in opened.items())


@cache
def _listen() -> None:
    def heard(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS and (watcher := _WATCHER.get()) and isinstance(arguments[0], str | bytes | os.PathLike):
            if sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
                return  # it lists every folder that it might import from
            name = os.fsdecode(arguments[0])
            name = unquote(urlsplit(name).path) if event == "sqlite3.connect" and name.startswith("file:") else name
            is_written = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
            watcher.note(Path(os.path.abspath(name)), is_written=is_written)  # noqa: PTH100

    sys.addaudithook(heard)
