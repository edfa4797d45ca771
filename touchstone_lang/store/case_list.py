"""Filters, searches and pages the cases of a run."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from touchstone_lang.results.scratch import Scratch
from touchstone_lang.store.answers import encode

View = Literal["all", "failed", "errors", "disagree"]

_BORDER = b"\x01"  # between what a case's trials did and how they were graded; no cleaned text holds it
_SCHEMA = """
-- `failed` and `errors` have a digit for each candidate, which is 1 if any of its trials came out so.
CREATE TABLE cases (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, listed INTEGER NOT NULL, suite TEXT, tags TEXT, failed TEXT,
    errors TEXT, disagree INTEGER);
CREATE TABLE texts (number INTEGER PRIMARY KEY, text BLOB NOT NULL);
CREATE TABLE found (number INTEGER PRIMARY KEY);
"""
_WITHIN = """FROM cases WHERE listed AND (:suite = '' OR suite = :suite)
    AND (:tag = '' OR EXISTS (SELECT 1 FROM json_each(tags) WHERE value = :tag)) AND (:words = '' OR number IN found)"""
_ANY = "CASE WHEN :candidate < 0 THEN instr({0}, '1') > 0 ELSE substr({0}, :candidate + 1, 1) = '1' END"
_VIEWS: dict[View, str] = {
    "all": "1",
    "failed": _ANY.format("failed"),
    "errors": _ANY.format("errors"),
    "disagree": "disagree",
}


class Entry(NamedTuple):
    id: str
    suite: str
    tags: tuple[str, ...]
    failed: str
    errors: str
    disagree: bool


class Filters(NamedTuple):
    view: View = "all"
    suite: str = ""
    tag: str = ""
    candidate: int = -1  # whose failures and errors count; by default anyone's
    words: str = ""


class CaseList(Scratch):
    """A case keeps the place that it was first given."""

    def __init__(self) -> None:
        super().__init__(_SCHEMA)
        self.execute("PRAGMA cache_size = -4096")  # a correction looks each case up by an id, in no order
        self._sought = ""  # the words that `found` is for

    def put(self, entries: Iterable[Entry]) -> None:
        statement = """INSERT INTO cases VALUES (NULL, ?1, 1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (id)
            DO UPDATE SET listed = 1, suite = ?2, tags = ?3, failed = ?4, errors = ?5, disagree = ?6"""
        with self.using() as connection:
            connection.executemany(statement, ((*each[:2], encode(each.tags).decode(), *each[3:]) for each in entries))

    def unlist(self, ids: Iterable[str]) -> None:
        with self.using() as connection:
            connection.executemany("UPDATE cases SET listed = 0 WHERE id = ?", zip(ids))

    def put_text(self, case: str, trials: str, grades: str) -> None:
        with self.using() as connection:
            statement = "INSERT OR REPLACE INTO texts SELECT number, ? FROM cases WHERE id = ?"
            connection.execute(statement, (_searchable(trials) + _BORDER + _searchable(grades), case))
            self._sought = ""

    def put_grades(self, grades: Iterable[tuple[str, str]]) -> None:
        """By case, in place of those in its text."""
        statement = """UPDATE texts SET text = CAST(substr(text, 1, instr(text, ?1)) || ?2 AS BLOB)
            WHERE number = (SELECT number FROM cases WHERE id = ?3)"""
        with self.using() as connection:
            connection.executemany(statement, [(_BORDER, _searchable(text), case) for case, text in grades])
            self._sought = ""

    def suites_and_tags(self) -> tuple[list[str], list[str]]:
        suites = "SELECT suite FROM cases WHERE listed GROUP BY suite ORDER BY min(number)"
        tags = "SELECT DISTINCT value FROM (SELECT DISTINCT tags FROM cases WHERE listed), json_each(tags) ORDER BY 1"
        with self.using() as connection:
            return [row[0] for row in connection.execute(suites)], [row[0] for row in connection.execute(tags)]

    def counts(self, filters: Filters) -> dict[View, int]:
        """How many cases each view would have."""
        sums = ", ".join(f"ifnull(sum({test}), 0)" for test in _VIEWS.values())
        return dict(zip(_VIEWS, self._query(f"SELECT {sums} {_WITHIN}", filters)[0], strict=True))

    def page(self, filters: Filters, offset: int, limit: int) -> list[str]:
        query = f"SELECT id {_WITHIN} AND {_VIEWS[filters.view]} ORDER BY number LIMIT :limit OFFSET :offset"
        return [row[0] for row in self._query(query, filters, offset=offset, limit=limit)]

    def place(self, filters: Filters, case: str) -> int | None:
        """Among the cases that pass the filters, from 0."""
        query = f"""SELECT count(*) - 1, max(id = :case) {_WITHIN} AND {_VIEWS[filters.view]}
            AND number <= (SELECT number FROM cases WHERE id = :case)"""
        ((place, is_listed),) = self._query(query, filters, case=case)
        return place if is_listed else None

    def _query(self, query: str, filters: Filters, **more: object) -> list[tuple[Any, ...]]:
        with self.using() as connection:
            if filters.words not in ("", self._sought):
                self._sought = ""
                connection.execute("DELETE FROM found")
                search = "INSERT INTO found SELECT number FROM texts WHERE instr(text, ?)"
                connection.execute(search, (_searchable(filters.words),))
                self._sought = filters.words
            return connection.execute(query, filters._asdict() | more).fetchall()


def _searchable(text: str) -> bytes:
    """SQLite's own lower() knows only ASCII."""
    return text.lower().encode(errors="replace")
