"""Values that a server works out from a run, held in a temporary file to spare its memory."""

from typing import Any

from touchstone_lang.results.scratch import Scratch
from touchstone_lang.store.answers import decode, encode


class Values(Scratch):
    """JSON values, each known by a number from 1."""

    def __init__(self) -> None:
        super().__init__("CREATE TABLE kept (body BLOB NOT NULL)")

    def add(self, value: object) -> int:
        with self.using() as connection:
            return connection.execute("INSERT INTO kept VALUES (?)", (encode(value),)).lastrowid or 0

    def read(self, number: int) -> Any:
        with self.using() as connection:
            return decode(connection.execute("SELECT body FROM kept WHERE rowid = ?", (number,)).fetchone()[0])
