"""What a run keeps that is too large for its facts, which are read whenever runs are listed."""

import zlib
from typing import Any, Literal, get_args

from touchstone_lang.store.answers import decode, encode
from touchstone_lang.store.database import Damage, Database

Kind = Literal["sources", "evidence", "opened", "graded with"]


def keep(database: Database, run: str, kind: Kind, value: object) -> None:
    """Inside a transaction."""
    row = f"{kind} of {run}", zlib.compress(encode(value), 1)
    database.connection.execute("INSERT OR REPLACE INTO plans VALUES (?, ?)", row)


def read(database: Database, run: str, kind: Kind) -> Any:
    """None if it is not on record, or is damaged."""
    with database.guarded():
        row = database.connection.execute("SELECT body FROM plans WHERE digest = ?", (f"{kind} of {run}",)).fetchone()
    try:
        return decode(zlib.decompress(row[0])) if row else None
    except (zlib.error, TypeError, Damage):
        return None


def forget(database: Database, run: str) -> None:
    """Inside a transaction."""
    database.connection.executemany("DELETE FROM plans WHERE digest = ?", [(f"{k} of {run}",) for k in get_args(Kind)])
