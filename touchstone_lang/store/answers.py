"""Whatever was paid for, kept by a hash of what was asked: attempts, judges' verdicts, steps of a conversation."""

import json
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import orjson

from touchstone_lang.store.database import Database


class Stored(NamedTuple):
    id: int
    made: float  # seconds since the epoch
    body: bytes

    def value(self) -> Any:
        return decode(self.body)


def encode(value: object) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # a lone surrogate or an integer past 64 bits; the space marks it for `decode`
        return b" " + json.dumps(value).encode()


def decode(body: bytes) -> Any:
    return json.loads(body) if body.startswith(b" ") else orjson.loads(body)


def find(database: Database, keys: Sequence[bytes]) -> dict[bytes, Stored]:
    """The latest answer for each of up to a few thousand keys that has one."""
    query = f"SELECT key, id, made, body FROM answers WHERE key IN ({','.join('?' * len(keys))}) ORDER BY id"
    with database.guarded():
        return {key: Stored(id_, made, body) for key, id_, made, body in database.connection.execute(query, keys)}


def read(database: Database, id_: int) -> Any:
    with database.guarded():
        return decode(database.connection.execute("SELECT body FROM answers WHERE id = ?", (id_,)).fetchone()[0])


def insert(database: Database, answers: Iterable[tuple[bytes, bytes]]) -> list[int]:
    """Add keys and encoded bodies inside a transaction. Returns their ids."""
    execute, now = database.connection.execute, time.time()
    statement = "INSERT INTO answers (key, made, body) VALUES (?, ?, ?)"
    return [execute(statement, (key, now, body)).lastrowid or 0 for key, body in answers]
