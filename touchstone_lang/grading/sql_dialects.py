"""Reads SQL in the dialect of any common database, with sqlglot."""

from __future__ import annotations

import logging

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError

from .faults import Lack

_MAX_LENGTH = 1_000_000
_STATEMENTS = (
    *(exp.Query, exp.DML, exp.DDL, exp.Alter, exp.Drop, exp.TruncateTable, exp.Grant, exp.Revoke, exp.Use, exp.Set),
    *(exp.Show, exp.Describe, exp.Transaction, exp.Commit, exp.Rollback, exp.Pragma, exp.Analyze, exp.Comment),
)
# It warns of each statement that it cannot read, and then gives it as a `Command`.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


def dialect_of(name: str) -> Dialect:
    try:
        return Dialect.get_or_raise(name.lower())
    except ValueError as error:
        raise Lack(str(error)) from None


def statements(text: str, dialect: str) -> list[exp.Expr]:
    if len(text) > _MAX_LENGTH:
        raise Lack(f"the SQL is longer than {_MAX_LENGTH:,} characters")
    try:
        parsed = dialect_of(dialect).parse(text)
    except (SqlglotError, RecursionError) as error:
        raise Lack(f"the text is not SQL: {str(error).splitlines()[0]}") from None
    found = [each for each in parsed if each and not isinstance(each, exp.Semicolon)]
    # The parser also takes a lone expression, such as two words, and a statement that selects or sets nothing.
    whole = all(isinstance(each, _STATEMENTS) for each in found)
    if (
        not found
        or not whole
        or any(not query.expressions for each in found for query in each.find_all(exp.Select, exp.Update))
    ):
        raise Lack("the text is not a whole SQL statement")
    return found


def tables(text: str, dialect: str) -> list[str]:
    names: dict[str, None] = {}
    for statement in statements(text, dialect):
        # A `WITH` name may hide a table in one part of a statement and not in another.
        for table in statement.find_all(exp.Table):
            if table.name and (table.db or not _is_defined(table)):
                names[table.name.lower()] = None
    return sorted(names)


def _is_defined(table: exp.Table) -> bool:
    """Whether a `WITH` that the table can see gives its name."""
    inner: exp.Expr = table
    while outer := inner.parent:
        visible = []
        if isinstance(outer, exp.With):
            visible = outer.expressions[: (inner.index or 0) + bool(outer.recursive)]
        elif not isinstance(inner, exp.With):
            visible = [
                each for part in outer.iter_expressions() if isinstance(part, exp.With) for each in part.expressions
            ]
        if any(each.alias.lower() == table.name.lower() for each in visible):
            return True
        inner = outer
    return False


def columns(text: str, dialect: str) -> list[str]:
    names = set()
    for statement in statements(text, dialect):
        aliases = {each.alias.lower() for each in statement.find_all(exp.Alias)}
        for column in statement.find_all(exp.Column):
            sorts_by_alias = isinstance(column.parent, (exp.Ordered, exp.Group)) and column.name.lower() in aliases
            if not sorts_by_alias:
                names.add(column.name.lower())
        names |= {"*" for star in statement.find_all(exp.Star) if not isinstance(star.parent, exp.Count)}
        for schema in statement.find_all(exp.Schema):
            names |= {each.name.lower() for each in schema.expressions if isinstance(each, exp.Identifier)}
    return sorted(names)
