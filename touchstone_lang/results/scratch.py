"""Temporary SQLite files, for all that would otherwise grow in memory with the trials."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from touchstone_lang.errors import UserError


class Scratch(sqlite3.Connection):
    """SQLite unlinks the file as it opens it, so even a killed process leaves nothing behind."""

    def __init__(self, schema: str) -> None:
        super().__init__("", check_same_thread=False)
        self.executescript(f"PRAGMA temp_store = FILE; PRAGMA journal_mode = OFF; PRAGMA cache_size = -256; {schema}")
        self._lock = threading.RLock()

    @contextmanager
    def using(self) -> Iterator[sqlite3.Connection]:
        """For one that several threads share."""
        with needing_room(), self._lock:
            yield self

    def __del__(self) -> None:
        self.close()


class DiskMap:
    def __init__(self) -> None:
        self._cursor = Scratch("CREATE TABLE map (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID").cursor()
        self._count = 0

    def add(self, key: str, value: str = "") -> bool:
        """Whether the key is new. One that is not keeps its value."""
        added = self._cursor.execute("INSERT OR IGNORE INTO map VALUES (?, ?)", (key, value)).rowcount
        self._count += added
        return bool(added)

    def get(self, key: str) -> str | None:
        row = self._cursor.execute("SELECT value FROM map WHERE key = ?", (key,)).fetchone()
        return None if row is None else str(row[0])

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def __len__(self) -> int:
        return self._count


@contextmanager
def needing_room() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        hint = "make room, or set SQLITE_TMPDIR to a folder that has some"
        raise UserError(f"cannot write a temporary file: {error}", hint) from None
