"""The grades that corrections gave, kept out of memory."""

import threading
from functools import lru_cache

from touchstone_lang.grading.grade import Grade
from touchstone_lang.store.scratch import Values

_BLOCK = 32  # grades to a row, since a statement costs as much as grading does
_BLOCKS_AT_HAND = 64  # a case's trials lie in one block for each candidate


class Grades:
    """Each is known by a number above 0. Threads may read while one adds."""

    def __init__(self) -> None:
        self._values, self._lock = Values(), threading.Lock()
        self._block = lru_cache(_BLOCKS_AT_HAND)(self._values.read)
        self._open: list[Grade] = []
        self._closed = 0

    def add(self, grade: Grade) -> int:
        with self._lock:
            if len(self._open) == _BLOCK:
                self._closed, self._open = self._values.add(self._open), []
            self._open.append(grade)
            return self._closed * _BLOCK + len(self._open)

    def read(self, number: int) -> Grade:
        block, at = divmod(number - 1, _BLOCK)
        with self._lock:
            grades: list[Grade] = self._open if block == self._closed else self._block(block + 1)
            return grades[at]
