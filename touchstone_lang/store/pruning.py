"""Frees the room that old runs take, without losing anything that a later run could reuse."""

from collections import Counter

from touchstone_lang.store import runs
from touchstone_lang.store.database import Database

_SUPERSEDED = """DELETE FROM answers WHERE id NOT IN (SELECT max(id) FROM answers GROUP BY key)
    AND id NOT IN (SELECT answer FROM trials WHERE answer IS NOT NULL)"""


def prunable(database: Database, spec: str | None, keep: int) -> list[runs.RunEntry]:
    """All but each spec's latest `keep` runs, and those that are pinned, reviewed or still going."""
    newer: Counter[str] = Counter()
    found = []
    for entry in runs.entries(database, spec):
        newer[entry.spec] += 1
        if newer[entry.spec] > keep and not entry.protected:
            found.append(entry)
    return found


def prune(database: Database, old: list[runs.RunEntry]) -> int:
    """Returns the bytes freed."""
    before = _size(database)
    for entry in old:
        runs.discard(database, entry.id)
    # A run in progress may hold an answer that its trials do not name yet.
    if all(entry.status != "running" for entry in runs.entries(database)):
        with database.writing() as connection:
            connection.execute(_SUPERSEDED)
        with database.guarded():
            database.connection.execute("VACUUM")
            database.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return max(before - _size(database), 0)


def _size(database: Database) -> int:
    query = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
    with database.guarded():
        return int(database.connection.execute(query).fetchone()[0])
