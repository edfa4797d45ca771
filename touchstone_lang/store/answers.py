"""Whatever was paid for, kept by a hash of what was asked: attempts, judges' verdicts, steps of a conversation."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched
from typing import Any, NamedTuple

import orjson

from touchstone_lang.store.database import Damage, Database

_MOST_VARIABLES = 999  # in a statement, before SQLite 3.32
_VOID = b"void"  # in place of an answer: those before it are not to be reused


class Stored(NamedTuple):
    id: int
    made: float  # seconds since the epoch
    body: bytes
    decoded: Any

    def value(self) -> Any:
        return self.decoded


def encode(value: object) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # a lone surrogate or an integer past 64 bits; the space marks it for `decode`
        return b" " + json.dumps(value).encode()


def decode(body: bytes) -> Any:
    """Raises `Damage`, which `Database.guarded` puts in the user's terms."""
    try:
        return json.loads(body) if body.startswith(b" ") else orjson.loads(body)
    except (ValueError, TypeError, AttributeError):
        raise Damage("a stored record cannot be read") from None


def find(database: Database, keys: Sequence[bytes]) -> dict[bytes, Stored]:
    """The latest answer for each key that has one. A void or damaged answer counts as none."""
    latest: dict[bytes, Any] = {}
    with database.guarded():
        for some in batched(keys, _MOST_VARIABLES):
            query = f"SELECT key, id, made, body FROM answers WHERE key IN ({','.join('?' * len(some))}) ORDER BY id"
            latest |= {row[0]: row for row in database.connection.execute(query, some)}
    found = {}
    for key, id_, made, body in latest.values():
        try:
            found[key] = Stored(id_, made, body, decode(body))
        except Damage:
            continue
    return found


def void(database: Database, keys: Iterable[bytes]) -> None:
    """Keep the answers so far from being reused. The runs that used them still have them."""
    with database.writing():
        insert(database, ((key, _VOID) for key in keys))


def voided_at(database: Database, key: bytes) -> float:
    """When the key's answers were last made void, or 0."""
    query = "SELECT max(made) FROM answers WHERE key = ? AND body = ?"
    with database.guarded():
        return database.connection.execute(query, (key, _VOID)).fetchone()[0] or 0.0


def read(database: Database, id_: int) -> Any:
    with database.guarded():
        row = database.connection.execute("SELECT body FROM answers WHERE id = ?", (id_,)).fetchone()
        return decode(row and row[0])


def insert(
    database: Database, answers: Iterable[tuple[bytes, bytes]], made: Mapping[bytes, float] | None = None
) -> list[int]:
    """Add keys and encoded bodies inside a transaction. Returns their ids. `made` dates those that are not new."""
    execute, now = database.connection.execute, time.time()
    statement = "INSERT INTO answers (key, made, body) VALUES (?, ?, ?)"
    return [
        execute(statement, (key, made.get(key, now) if made else now, body)).lastrowid or 0 for key, body in answers
    ]
