"""The cases page's view of one run: filtered, searched and paged in SQLite, and kept in step with corrections."""

import threading
from collections.abc import Set
from typing import Any

from touchstone_lang.report.html.cases import Cases
from touchstone_lang.store.case_list import CaseList, Entry, Filters

_AT_ONCE = 32  # cases whose text is read while other requests wait


class Listing:
    def __init__(self, cases: Cases) -> None:
        self.cases, self._list = cases, CaseList()
        self._unread: list[str] = []  # the cases whose text the search does not have yet
        self._lock = threading.Lock()
        self.follow(cases, {*cases.ids})

    def follow(self, cases: Cases, changed: Set[str]) -> None:
        """`cases` are of the same run, in which only those with these ids differ. They are read in the run's order."""
        with self._lock:
            self.cases, present = cases, [each for each in cases.ids if each in changed]
            self._list.unlist(each for each in changed if not cases.has(each))
            self._list.put(map(self._entry, present))
            self._unread = list(dict.fromkeys([*self._unread, *present]))

    def read_texts(self) -> None:
        """Several threads may share the work. Each returns when all of it is done."""
        while True:
            with self._lock:
                if not self._unread:
                    return
                present = [each for each in self._unread[-_AT_ONCE:] if self.cases.has(each)]
                for case, text in zip(present, self.cases.texts(present), strict=True):
                    self._list.put_text(case, _folded(text))
                del self._unread[-_AT_ONCE:]

    def facets(self) -> dict[str, list[str]]:
        suites, tags = self._list.suites_and_tags()
        return {"candidates": self.cases.candidates, "suites": suites, "tags": tags}

    def page(self, filters: Filters, offset: int, limit: int) -> dict[str, Any]:
        filters = self._ready(filters)
        with self._lock:
            rows = [self.cases.row(each) for each in self._list.page(filters, offset, limit)]
            return {"rows": rows, "counts": self._list.counts(filters)}

    def place(self, filters: Filters, case: str) -> int | None:
        return self._list.place(self._ready(filters), case)

    def _ready(self, filters: Filters) -> Filters:
        if filters.words:
            self.read_texts()
        return filters._replace(words=_folded(filters.words))

    def _entry(self, case: str) -> Entry:
        cells = self.cases.outcomes(case)
        failed, errors = ("".join(["01"[letter in cell] for cell in cells]) for letter in "fe")
        rates = {cell.count("p") / graded for cell in cells if (graded := len(cell) - cell.count("e"))}
        return Entry(case, *self.cases.labels(case), failed, errors, len(rates) > 1)


def _folded(text: str) -> str:
    """Some letters have two small forms, or another in capitals. sources.js folds the same."""
    return text.lower().replace("ß", "ss").replace("ς", "σ").replace("ı", "i").replace("i\u0307", "i")
