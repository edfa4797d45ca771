"""What reviewers said, and the changes that they made, in a file of its own beside the store."""

import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.store.database import FOLDER, StoreError

FORMAT = 2
_NAME = "reviews.db"

_SCHEMA = f"""
BEGIN IMMEDIATE;
-- `answer` is a hash of the trial's text, so a verdict follows that answer into later runs and no other.
CREATE TABLE IF NOT EXISTS verdicts (
    spec TEXT NOT NULL, candidate TEXT NOT NULL, case_id TEXT NOT NULL, trial INTEGER NOT NULL, answer TEXT NOT NULL,
    shown TEXT NOT NULL, wanted TEXT NOT NULL, sampled INTEGER NOT NULL, reviewer TEXT NOT NULL, run TEXT NOT NULL,
    made REAL NOT NULL, PRIMARY KEY (spec, candidate, case_id, trial, answer));
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, spec TEXT NOT NULL, words TEXT NOT NULL, reviewer TEXT NOT NULL,
    run TEXT NOT NULL, made REAL NOT NULL, undone REAL);
-- The text that stands for a one-case change in the spec, and the later changes that took it out.
CREATE TABLE IF NOT EXISTS marks (change INTEGER PRIMARY KEY REFERENCES changes, text TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS replacements (change INTEGER NOT NULL REFERENCES changes, later INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS edits (change INTEGER NOT NULL REFERENCES changes, path TEXT NOT NULL, old BLOB, new BLOB);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

FileChange = tuple[str, bytes | None, bytes | None]  # a path relative to the spec's folder; its old and new content


class Verdict(NamedTuple):
    candidate: str
    case: str
    number: int
    answer: str
    shown: str  # the outcome that the grading gave when the reviewer first saw it
    wanted: str
    sampled: bool  # the random sample drew this trial
    reviewer: str
    run: str

    @property
    def agreed(self) -> bool:
        return self.shown == self.wanted


class Change(NamedTuple):
    id: int
    words: str
    reviewer: str
    run: str
    undone: float | None
    mark: str | None  # for one case: the text in the spec that makes the exception
    is_replaced: bool  # a later change, which has not been undone, took that text out


class Reviews:
    """Those of one spec. Any thread may use it."""

    def __init__(self, spec: Path) -> None:
        self._spec, self._path, self._lock = spec.name, spec.parent / FOLDER / _NAME, threading.Lock()
        with self._guarded():
            self._connection = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
            found = self._connection.execute("PRAGMA user_version").fetchone()[0]
            if found > FORMAT:
                message = f"{self._path} has format {found}, and this version of Touchstone reads up to {FORMAT}"
                raise StoreError(message, "upgrade touchstone-lang; the file has not been changed")
            if found < FORMAT:
                self._connection.executescript(_SCHEMA)

    @staticmethod
    def exist(spec: Path) -> bool:
        return (spec.parent / FOLDER / _NAME).is_file()

    def verdicts(self) -> list[Verdict]:
        query = """SELECT candidate, case_id, trial, answer, shown, wanted, sampled, reviewer, run
            FROM verdicts WHERE spec = ? ORDER BY made"""
        with self._guarded():
            return [Verdict(*row) for row in self._connection.execute(query, (self._spec,))]

    def keep(self, verdict: Verdict) -> None:
        statement = "INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        with self._guarded(), self._connection:
            self._connection.execute(statement, (self._spec, *verdict, time.time()))

    def changes(self) -> list[Change]:
        """Newest first."""
        query = """SELECT id, words, reviewer, run, undone, text,
            id IN (SELECT change FROM replacements JOIN changes ON id = later WHERE undone IS NULL)
            FROM changes LEFT JOIN marks ON change = id WHERE spec = ? ORDER BY id DESC"""
        with self._guarded():
            return [Change(*row) for row in self._connection.execute(query, (self._spec,))]

    def reviewers(self) -> set[str]:
        query = "SELECT reviewer FROM changes WHERE spec = ? UNION SELECT reviewer FROM verdicts WHERE spec = ?"
        with self._guarded():
            return {name for (name,) in self._connection.execute(query, (self._spec, self._spec))}

    def add_change(
        self, words: str, reviewer: str, run: str, files: Sequence[FileChange], mark: str, replaces: Sequence[int]
    ) -> int:
        with self._guarded(), self._connection as connection:
            row = (self._spec, words, reviewer, run, time.time())
            id_ = connection.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, NULL)", row).lastrowid
            packed = [(id_, path, *(each and zlib.compress(each) for each in both)) for path, *both in files]
            connection.executemany("INSERT INTO edits VALUES (?, ?, ?, ?)", packed)
            if mark:
                connection.execute("INSERT INTO marks VALUES (?, ?)", (id_, mark))
            connection.executemany("INSERT INTO replacements VALUES (?, ?)", [(each, id_) for each in replaces])
        return id_ or 0

    def files_of(self, change: int) -> list[FileChange]:
        with self._guarded():
            rows = self._connection.execute("SELECT path, old, new FROM edits WHERE change = ?", (change,))
            return [(path, old and zlib.decompress(old), new and zlib.decompress(new)) for path, old, new in rows]

    def mark_undone(self, change: int) -> None:
        with self._guarded(), self._connection:
            self._connection.execute("UPDATE changes SET undone = ? WHERE id = ?", (time.time(), change))

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            hint = "check that the folder is writable and the disk has room; if the file is damaged, move it aside"
            raise StoreError(f"cannot use {self._path}: {error}", hint) from None
