"""The cases page's view of one run: filtered, searched and paged in SQLite, and kept in step with corrections."""

import threading
from collections.abc import Collection
from typing import Any

from touchstone_lang.report.html.cases import Cases
from touchstone_lang.store.case_list import CaseList, Entry, Filters


class Listing:
    def __init__(self, cases: Cases) -> None:
        self.cases, self._list = cases, CaseList()
        self._unread: dict[str, None] = {}  # the cases whose text the search does not have yet
        self._lock = threading.Lock()
        self.follow(cases, cases.ids)

    def follow(self, cases: Cases, changed: Collection[str]) -> None:
        """`cases` are of the same run, in which only those with these ids differ."""
        with self._lock:
            self.cases, present = cases, [each for each in changed if cases.has(each)]
            self._list.unlist(each for each in changed if not cases.has(each))
            self._list.put(map(self._entry, present))
            self._unread |= dict.fromkeys(present)

    def read_texts(self) -> None:
        """Several threads may share the work. Each returns when all of it is done."""
        while True:
            with self._lock:
                if not self._unread:
                    return
                case = next(reversed(self._unread))
                if self.cases.has(case):
                    self._list.put_text(case, self.cases.text(case))
                self._unread.popitem()

    def facets(self) -> dict[str, list[str]]:
        suites, tags = self._list.suites_and_tags()
        return {"candidates": self.cases.candidates, "suites": suites, "tags": tags}

    def page(self, filters: Filters, offset: int, limit: int) -> dict[str, Any]:
        if filters.words:
            self.read_texts()
        with self._lock:
            rows = [self.cases.row(each) for each in self._list.page(filters, offset, limit)]
            return {"rows": rows, "counts": self._list.counts(filters)}

    def place(self, filters: Filters, case: str) -> int | None:
        if filters.words:
            self.read_texts()
        return self._list.place(filters, case)

    def _entry(self, case: str) -> Entry:
        cells = self.cases.outcomes(case)
        failed, errors = ("".join(["01"[letter in cell] for cell in cells]) for letter in "fe")
        rates = {cell.count("p") / graded for cell in cells if (graded := len(cell) - cell.count("e"))}
        return Entry(case, *self.cases.labels(case), failed, errors, len(rates) > 1)
