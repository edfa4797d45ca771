"""The compiler's only way to the disk. One instance can serve many compilations, and rereads only what changed."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from touchstone_lang.data.load import load, read_text
from touchstone_lang.semantics.types import Type, infer
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Diagnostic
from touchstone_lang.syntax.grammar import grammar
from touchstone_lang.syntax.parser import parse
from touchstone_lang.syntax.size import MAX_CHARACTERS
from touchstone_lang.syntax.source import Source

MOST_READ = 4 * (MAX_CHARACTERS + 2)  # bytes: so many are too many characters, whichever they are


Parsed = tuple[Source, tree.File, list[Diagnostic]]


class Table:
    """A loaded data file."""

    def __init__(self, path: Path, *, trim: bool) -> None:
        self.path = path
        self.value, self.lines = load(path, trim=trim)

    @cached_property
    def type(self) -> Type:
        return infer([self.value])

    def index_of(self, row: object) -> int | None:
        rows = self.value if type(self.value) is list else ()
        return next((index for index, each in enumerate(rows) if each is row), None)


def display(path: Path) -> str:
    """A path as messages give it: relative when it is under the current folder."""
    here = os.path.join(os.getcwd(), "")  # noqa: PTH109, PTH118  (pathlib takes twenty times as long)
    return f"{path}{os.sep}".removeprefix(here).removesuffix(os.sep) or "."


def read_spec(path: Path) -> str:
    """Its text, or only as much as shows that it is too long."""
    if path.is_file() and path.stat().st_size > MOST_READ:
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            return file.read(2 * (MAX_CHARACTERS + 1))  # a line's ending may take two
    return read_text(path)


def checked_part(parsed: Parsed) -> Parsed:
    """A text that is too long is refused with only its head as the source, so nothing counts its lines."""
    source, file, diagnostics = parsed
    return diagnostics[0].span.source if diagnostics else source, file, diagnostics


class Files:
    def __init__(self, unsaved: Mapping[Path, str] | None = None) -> None:
        self.unsaved = {} if unsaved is None else unsaved  # an editor's buffers
        self._cache: dict[tuple[str, Path], tuple[object, Any]] = {}

    def source(self, path: Path, read: Callable[[Path], str] = read_text) -> Source:
        def made() -> Source:
            return Source.of(display(path), self.unsaved[path] if path in self.unsaved else read(path))

        return self._cached("source", path, made)

    def text(self, path: Path) -> str:
        return self._cached("text", path, lambda: read_text(path))

    def table(self, path: Path, *, trim: bool) -> Table:
        return self._cached("table" if trim else "untrimmed", path, lambda: Table(path, trim=trim))

    def spec(self, path: Path) -> Parsed:
        source = self.source(path, read_spec)
        return checked_part((source, *self._cached("spec", path, lambda: parse(source))))

    def tokens(self, path: Path) -> int:
        return self._cached("tokens", path, lambda: grammar().lexer.count(self.source(path, read_spec).text))

    def real(self, path: Path) -> Path:
        return self._cached("real", path, path.resolve)

    def keep_only(self, paths: set[Path]) -> None:
        self._cache = {key: entry for key, entry in self._cache.items() if key[1] in paths}

    def _cached[T](self, form: str, path: Path, read: Callable[[], T]) -> T:
        stamp = self.unsaved[path] if path in self.unsaved else _stamp(path)
        entry = self._cache.get((form, path))
        if entry is None or entry[0] != stamp:
            entry = self._cache[form, path] = (stamp, read())
        value: T = entry[1]
        return value


def _stamp(path: Path) -> object:
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return object()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
