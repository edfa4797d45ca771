"""Asks SQLite whether text is SQL. Statements are compiled and never run."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing

from .faults import Lack

_QUOTED = r"""'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?"""
_COMMENT = r"--[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"
_MALFORMED = r"syntax error|incomplete input|unrecognized token|stack overflow|too (?:large|many|big)|[Rr]ecursion"
_TRIGGER = r"(?i)\s*create\s+(?:temp\w*\s+)?trigger\b"
_REACHES_OUT = (sqlite3.SQLITE_PRAGMA, sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH)


def database(tables: str) -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:")
    # A pragma takes effect while it is compiled, and an attachment would create a file.
    connection.set_authorizer(lambda action, *_: sqlite3.SQLITE_IGNORE if action in _REACHES_OUT else sqlite3.SQLITE_OK)
    try:
        connection.executescript(tables)
    except (sqlite3.Error, ValueError) as error:
        connection.close()
        raise Lack(f"SQLite cannot create these tables: {error}") from None
    return connection


def is_valid(text: str, tables: str | None) -> bool:
    statements = list(_statements(text))
    with closing(database(tables or "")) as connection:
        for statement in statements:
            explained = re.match(r"(?i)\s*(?:explain|query)\b", statement)
            try:
                connection.execute(statement if explained else f"EXPLAIN {statement}")
            except (sqlite3.Error, sqlite3.Warning, ValueError, MemoryError) as error:
                if "bindings supplied" in str(error) or "binding parameter" in str(error):
                    continue
                if tables or type(error) is not sqlite3.OperationalError or re.search(_MALFORMED, str(error)):
                    return False
    return bool(statements)


def _statements(text: str) -> Iterator[str]:
    text = re.sub(f"({_QUOTED})|{_COMMENT}", lambda token: token[1] or " ", text) + ";"
    start = previous = 0
    trigger = re.compile(_TRIGGER)
    in_trigger = trigger.match(text)
    for token in re.finditer(f"{_QUOTED}|;", text):
        if token[0] != ";":
            continue
        # The statements within a trigger end in semicolons of their own.
        if not in_trigger or text[previous : token.start()].strip().lower() == "end":
            if text[start : token.start()].strip():
                yield text[start : token.start()]
            start = token.end()
            in_trigger = trigger.match(text, start)
        previous = token.end()
    if start < len(text):
        yield text[start:]
