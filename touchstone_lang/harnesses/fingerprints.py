"""How a file, a folder or a variable that code has read stands now, in a form that holds no secret."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from stat import S_ISREG
from typing import Any

from touchstone_lang.data.folders import content_of, stamp_of
from touchstone_lang.plan.base import digest
from touchstone_lang.plan.secrets import setting, setting_in
from touchstone_lang.results.run import Opened

A_FOLDER = "folder"  # in place of a digest, where its list of files does not count
VARIABLE = "$"  # before its name, or the start of names and `*`, in place of a path
CURRENT = "$."  # the current folder, from the spec's
PATCHABLE = "$!"  # the calling program had imported the project's code; this entry never holds
_TABLE = "//"  # between a SQLite file's path and the name of one of its tables
_DATABASES = ("", ".db", ".db3", ".sqlite", ".sqlite3")
_LARGEST_TEXT, _LARGEST_BY_TABLE = 50_000_000, 20_000_000  # bytes


def fingerprint(root: Path, key: str) -> str | None:
    if key == CURRENT:
        return digest(os.fsencode(os.path.relpath(Path.cwd(), root.resolve())).hex(), 8)
    if key.startswith(VARIABLE) and key.endswith("*"):
        found = ((name, setting_in(name)) for name in sorted(os.environ) if name.startswith(key[1:-1]))
        return digest([each for each in found if each[1]], 8)
    if key.startswith(VARIABLE):
        return setting_in(key.removeprefix(VARIABLE))
    file = f"{root}/{key.partition(_TABLE)[0]}"
    try:
        status = os.stat(file)  # noqa: PTH116  (a `Path` costs more than the call)
    except (OSError, ValueError):
        return None
    if S_ISREG(status.st_mode) and not os.access(f"{file}-wal", os.F_OK):
        return _remembered(root, key, stamp_of(status))
    return _of_file(root, key)


@lru_cache(maxsize=200_000)
def _remembered(root: Path, key: str, stamp: object) -> str | None:
    return _of_file(root, key)


def _of_file(root: Path, key: str) -> str | None:
    if _TABLE in key:
        file, _, table = key.partition(_TABLE)
        whole = blake2b(digest_size=16)
        try:
            for rows in _selected(root / file, 'SELECT * FROM "{}"'.format(table.replace('"', '""'))):
                whole.update(repr(rows).encode())
        except sqlite3.Error:
            return None
        return whole.hexdigest()
    if is_env_file(path := root / key):
        return _settings(path)
    # SQLite keeps its latest changes in a log beside the database.
    log = Path(f"{path}-wal")
    if _size(log):
        return digest([content_of(path), content_of(log)])
    if 0 < _size(path) <= _LARGEST_TEXT and path.is_file() and b"\0" not in (text := path.read_bytes()):
        return blake2b(text.replace(b"\r\n", b"\n"), digest_size=16).hexdigest()  # git may write either ending
    return content_of(path)


def tables_in(root: Path, key: str) -> list[str]:
    """The keys of a database's tables. Where a tool writes to one, as to a log, the others still count."""
    if not (path := root / key).is_file() or not 0 < _size(path) <= _LARGEST_BY_TABLE or path.suffix not in _DATABASES:
        return []
    try:
        tables = _selected(path, "SELECT name FROM sqlite_master WHERE type = 'table'")
        return [f"{key}{_TABLE}{name}" for rows in tables for (name,) in rows]
    except sqlite3.Error:
        return []


def first_changed(opened: Opened, root: Path, now: Callable[[Path, str], str | None] = fingerprint) -> str | None:
    def holds(key: str, then: str | None) -> bool:
        return (root / key).is_dir() if then and then.startswith(A_FOLDER) else now(root, key) == then

    own = (each for each in opened.items() if _TABLE not in each[0] or each[0].partition(_TABLE)[0] not in opened)
    return next((key for key, then in own if not holds(key, then)), None)


def is_env_file(path: Path) -> bool:
    return path.name == ".env" or path.name.startswith(".env.")


def values_in(dotenv: Path) -> dict[str, str]:
    if not _size(dotenv) or not dotenv.is_file():
        return {}
    from dotenv import dotenv_values

    with dotenv.open(encoding="utf-8-sig", errors="replace") as file:
        values = dotenv_values(stream=file, interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def _settings(path: Path) -> str | None:
    settings = sorted((name, found) for name, value in values_in(path).items() if (found := setting(name, value)))
    return digest(settings, 8) if settings else None


def _selected(path: Path, query: str) -> Iterator[list[Any]]:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
        rows = database.execute(query)
        while some := rows.fetchmany(1000):
            yield some


def _size(path: Path) -> int:
    return path.stat().st_size if os.access(path, os.R_OK) else 0
