"""A workspace as grading sees it, and the differences between two of its states."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

# Left by running the code, which is not a change to it.
_BY_PRODUCTS = frozenset({".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
_MAX_DIFFED = 200_000  # bytes of one file; comparing lines can take quadratic time


class Ran(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str
    timed_out: bool


class Desk(Protocol):
    """The interpreter and a Harbor verifier each have one. Whatever goes wrong with it is a `GradingError`."""

    def before(self) -> Path:
        """A folder with the workspace as the agent found it."""

    def left(self) -> Path:
        """A folder with the workspace as the agent left it: no hidden files, and nothing that grading has done."""

    def hidden(self) -> Path:
        """A folder with the hidden files, or none."""

    def run(self, command: str, stdin: str, timeout: float, env: dict[str, str]) -> Ran:
        """In the copy that has the hidden files."""

    def read(self, path: str, limit: int) -> bytes | None:
        """A file where commands run. None if it is not there, or is larger than `limit`."""


def paths_in(folder: Path) -> list[str]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _BY_PRODUCTS]
        paths = (Path(parent, name) for name in (*names, *folders))
        found += [path.relative_to(folder).as_posix() for path in paths if path.is_symlink() or path.is_file()]
    return sorted(found)


def changed_paths(before: Path, after: Path, is_wanted: Callable[[str], object] | None = None) -> list[str]:
    old, new = (set(filter(is_wanted, paths_in(folder))) for folder in (before, after))
    return sorted((old ^ new) | {path for path in old & new if _differ(before / path, after / path)})


def _differ(old: Path, new: Path) -> bool:
    if old.is_symlink() or new.is_symlink():
        return _content(old) != _content(new)
    import filecmp

    return not old.samefile(new) and not filecmp.cmp(old, new, shallow=False)


def _content(path: Path) -> bytes:
    if path.is_symlink():
        return b"link to %s\n" % os.fsencode(path.readlink())
    with path.open("rb") as file:
        return file.read(_MAX_DIFFED + 1)


def unified_diff(before: Path, after: Path) -> str:
    import difflib

    parts: list[str] = []
    sides = [(name, folder, set(paths_in(folder))) for name, folder in (("a", before), ("b", after))]
    for path in changed_paths(before, after):
        names = [f"{name}/{path}" if path in paths else "/dev/null" for name, _, paths in sides]
        contents = [_content(folder / path) if path in paths else b"" for _, folder, paths in sides]
        if any(b"\0" in content or len(content) > _MAX_DIFFED for content in contents):
            parts.append(f"Binary or large files {names[0]} and {names[1]} differ\n")
            continue
        old, new = (content.decode(errors="replace").splitlines(keepends=True) for content in contents)
        lines = list(difflib.unified_diff(old, new, names[0], names[1])) or [f"--- {names[0]}\n+++ {names[1]}\n"]
        parts += (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
    return "".join(parts)
