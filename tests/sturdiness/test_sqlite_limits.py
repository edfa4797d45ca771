"""The limits of the SQLite that Python was built with, none of which may pass for damage."""

import sqlite3
from contextlib import closing

import pytest

from touchstone_lang.store import answers
from touchstone_lang.store.database import Database, StoreError

ADD = "INSERT INTO answers (key, made, body) VALUES (?, 0, ?)"


def test_many_keys_are_found_within_the_999_variables_of_versions_before_3_32(tmp_path):
    keys = [b"%d" % number for number in range(2500)]
    with closing(Database(tmp_path)) as database:
        with database.writing() as connection:
            connection.executemany(ADD, [(key, key) for key in keys] + [(b"7", b"70")])
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        found = answers.find(database, keys)
    assert (len(found), found[b"7"].value(), found[b"2499"].value()) == (2500, 70, 2499)


def test_a_record_past_the_size_limit_is_named_as_the_cause(tmp_path):
    with closing(Database(tmp_path)) as database:
        database.connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 2_000_000)
        with pytest.raises(StoreError, match="limit of 2 MB"), database.writing() as connection:
            connection.execute(ADD, (b"k", bytes(2_000_001)))


def test_an_old_sqlite_is_refused_before_a_store_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 7, 17))
    with pytest.raises(StoreError, match=r"3\.25 or later"):
        Database(tmp_path)
    assert not list(tmp_path.iterdir())
