"""SQL in any dialect"""

from __future__ import annotations

from contextlib import suppress
from importlib import import_module
from types import ModuleType

from ..faults import GradingError, Lack
from ..table import builtin, refinement

Dialect = str

_PACKAGES = ("sqlglot",)


def _parser() -> ModuleType:
    try:
        return import_module("..sql_dialects", __package__)
    except ImportError:
        raise GradingError("this needs sqlglot; install it with `pip install sqlglot`") from None


@refinement("Dialect", "str")
def _check_dialect(dialect: str) -> None:
    with suppress(GradingError):
        _parser().dialect_of(dialect)


@builtin(packages=_PACKAGES)
def is_sql_in(text: str, dialect: Dialect) -> bool:
    """Whether `text` is whole statements in a dialect such as `"mysql"`, `"postgres"`, `"bigquery"` or `"tsql"`.

    It uses sqlglot, which accepts some things that a database would not, and does not read procedures.
    """
    try:
        _parser().statements(text, dialect)
    except Lack:
        return False
    return True


@builtin(packages=_PACKAGES)
def sql_tables(text: str, dialect: Dialect) -> list[str]:
    """The tables that SQL names, in lower case and without those of its own `WITH`. Other text fails the line."""
    return list(_parser().tables(text, dialect))


@builtin(packages=_PACKAGES)
def sql_columns(text: str, dialect: Dialect) -> list[str]:
    """The columns that SQL names, in lower case, with `"*"` if it selects them all. Other text fails the line."""
    return list(_parser().columns(text, dialect))
