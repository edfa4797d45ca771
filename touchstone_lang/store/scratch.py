"""What a server works out from a run, held in SQLite to spare its memory. The file has no name, and goes with it."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from touchstone_lang.store.answers import decode, encode
from touchstone_lang.store.database import StoreError


class Scratch:
    """Any thread may use it."""

    def __init__(self, schema: str) -> None:
        self._lock = threading.RLock()
        self._connection = sqlite3.connect("", check_same_thread=False)
        self._connection.executescript(f"PRAGMA journal_mode = OFF; {schema}")

    @contextmanager
    def using(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                yield self._connection
        except sqlite3.OperationalError as error:
            hint = "make room in the folder for temporary files, or name another in TMPDIR"
            raise StoreError(f"cannot write a temporary file: {error}", hint) from None


class Values(Scratch):
    """JSON values, each known by a number from 1."""

    def __init__(self) -> None:
        super().__init__("CREATE TABLE kept (body BLOB NOT NULL)")

    def add(self, value: object) -> int:
        with self.using() as connection:
            return connection.execute("INSERT INTO kept VALUES (?)", (encode(value),)).lastrowid or 0

    def read(self, number: int) -> Any:
        with self.using() as connection:
            return decode(connection.execute("SELECT body FROM kept WHERE rowid = ?", (number,)).fetchone()[0])
