"""The cases page's view of one run: filtered, searched and paged in SQLite, and kept in step with corrections."""

import threading
from collections.abc import Set
from functools import lru_cache
from typing import Any

from touchstone_lang.report.html.cases import Cases
from touchstone_lang.review.regraded import Regraded
from touchstone_lang.store.case_list import CaseList, Entry, Filters
from touchstone_lang.web.search_text import SearchText, folded

_AT_ONCE = 32  # cases whose text is read while other requests wait


class Listing:
    def __init__(self, cases: Cases, graded: Regraded | None) -> None:
        """`graded` is given for a run that the review room has."""
        self._list, self._lock = CaseList(), threading.Lock()
        self._unread: list[str] = []  # the cases whose text the search does not have yet
        self._stale: list[str] = []  # those of which it has all but the grades
        self._take(cases, graded, set(), {*cases.ids})

    def follow(self, cases: Cases, graded: Regraded) -> None:
        """The same run, after a correction."""
        assert self.graded is not None
        self._take(cases, graded, *graded.changes_since(self.graded))

    def _take(self, cases: Cases, graded: Regraded | None, regraded: Set[str], altered: Set[str]) -> None:
        """Cases are read in the run's order, which is the store's."""
        with self._lock:
            self.cases, self.graded, self._text = cases, graded, SearchText(cases, graded)
            self._list.unlist(each for each in altered if not cases.has(each))
            self._list.put(self._entry(each) for each in cases.ids if each in regraded or each in altered)
            unread, stale = {*self._unread, *altered}, {*self._stale, *regraded}
            self._unread = [each for each in cases.ids if each in unread]
            self._stale = [each for each in cases.ids if each in stale and each not in unread]

    def read_texts(self) -> None:
        """Several threads may share the work. Each returns when all of it is done."""
        while True:
            with self._lock:
                if ids := self._unread[-_AT_ONCE:]:
                    for case, parts in zip(ids, self._text.whole(ids), strict=True):
                        self._list.put_text(case, *parts)
                    del self._unread[-_AT_ONCE:]
                elif ids := self._stale[-_AT_ONCE:]:
                    self._list.put_grades(zip(ids, self._text.of_grades(ids), strict=True))
                    del self._stale[-_AT_ONCE:]
                else:
                    return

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
        return filters._replace(words=folded(filters.words))

    def _entry(self, case: str) -> Entry:
        suite, tags = self.cases.labels(case)
        return Entry(case, suite, tags, *_standing(*self.cases.outcomes(case)))


@lru_cache(1024)
def _standing(*cells: str) -> tuple[str, str, bool]:
    """Which candidates have a failure, which have an error, and whether their rates differ."""
    failed, errors = ("".join(["01"[letter in cell] for cell in cells]) for letter in "fe")
    rates = {cell.count("p") / graded for cell in cells if (graded := len(cell) - cell.count("e"))}
    return failed, errors, len(rates) > 1
