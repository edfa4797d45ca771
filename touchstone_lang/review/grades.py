"""The grades that corrections gave, held in a temporary file to spare the server's memory."""

import threading
from functools import lru_cache, partial

from touchstone_lang.grading.grade import Grade
from touchstone_lang.grading.scoring import LineResult
from touchstone_lang.results.scratch import Scratch
from touchstone_lang.store.answers import decode, encode

_BLOCK = 16  # grades to a row, since a statement costs as much as grading does
_BLOCKS_AT_HAND = 64  # a case's trials lie in another block for each candidate
_KNOWN = 1024  # the latest distinct grades, whose equals take no room


class Grades:
    """Each is known by a number above 0, which most equal ones share. Threads may read while one adds."""

    def __init__(self) -> None:
        self._scratch, self._lock = Scratch("CREATE TABLE blocks (lines BLOB NOT NULL)"), threading.Lock()
        self._block = lru_cache(_BLOCKS_AT_HAND)(partial(_read, self._scratch))
        self._open: list[bytes] = []
        self._closed = 0
        self._known: dict[bytes, int] = {}

    def add(self, grade: Grade) -> int:
        """It takes the grade over."""
        _drop_outputs(grade["lines"])
        if number := self._known.get(body := encode(grade)):
            return number
        with self._lock:
            if len(self._known) == _KNOWN:
                self._known.clear()
            if len(self._open) == _BLOCK:
                with self._scratch.using() as connection:
                    connection.execute("INSERT INTO blocks VALUES (?)", (b"\n".join(self._open),))
                self._closed, self._open = self._closed + 1, []
            self._open.append(body)
            number = self._known[body] = self._closed * _BLOCK + len(self._open)
            return number

    def read(self, number: int) -> Grade:
        block, at = divmod(number - 1, _BLOCK)
        with self._lock:
            grade: Grade = decode((self._open if block == self._closed else self._block(block))[at])
        return grade


def _drop_outputs(lines: list[LineResult]) -> None:
    """No page shows the answer among a line's values, and without it most grades are alike."""
    for line in lines:
        if "values" in line:
            line["values"].pop("output", None)
        if "lines" in line:
            _drop_outputs(line["lines"])


def _read(scratch: Scratch, block: int) -> list[bytes]:
    with scratch.using() as connection:
        (lines,) = connection.execute("SELECT lines FROM blocks WHERE rowid = ?", (block + 1,)).fetchone()
    return bytes(lines).split(b"\n")
