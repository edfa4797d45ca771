"""A correction never loses what an editor saved, and leaves no half-made change."""

import sqlite3
from contextlib import closing

import pytest

from tests.review.shop import SPEC, draft, fix, scores, stock
from tests.review.test_corrections import undo
from touchstone_lang.errors import UserError
from touchstone_lang.review.bench import Bench
from touchstone_lang.review.edits import ChangedMeanwhile


@pytest.fixture
def bench(workspace):
    return stock(workspace)


def test_a_file_saved_after_the_read_back_is_not_overwritten(workspace, bench):
    made = draft(bench, "it must not mention sorry", "chatty", "Kenya")
    edited = workspace.write(SPEC + "# mine\n").read_text()
    with pytest.raises(ChangedMeanwhile):
        bench.apply(made, "tester")
    assert workspace.spec.read_text() == edited and not bench.reviews.changes()


def test_undo_keeps_what_was_edited_since(workspace, bench):
    fix(bench, "always remove check 4", "chatty", "Kenya")
    fix(bench, "it must not mention sorry", "chatty", "hello")
    workspace.write(f"# mine\n{workspace.spec.read_text()}")
    undo(bench, back=1)
    undo(bench)
    assert workspace.spec.read_text() == f"# mine{SPEC}"


def test_undo_refuses_a_line_that_was_edited_since(workspace, bench):
    fix(bench, "it must not mention sorry", "chatty", "Kenya")
    edited = workspace.write(workspace.spec.read_text().replace('"sorry"', '"pardon"')).read_text()
    with pytest.raises(UserError, match="changed since"):
        undo(bench)
    assert workspace.spec.read_text() == edited


def test_a_change_that_breaks_the_spec_is_rolled_back(workspace, bench):
    made, before = draft(bench, "it must not mention sorry", "chatty", "Kenya"), scores(bench)
    with pytest.raises(UserError, match="rolled it back"):
        bench.change(
            lambda _: [made.edits[0]._replace(after=made.edits[0].after + b"require (")], "Break it.", "tester"
        )
    assert workspace.spec.read_text() == SPEC.lstrip() and not bench.reviews.changes()
    assert bench.refresh() and scores(bench) == before


def test_a_change_that_cannot_be_put_on_record_is_rolled_back(workspace, bench):
    made = draft(bench, "it must not mention sorry", "chatty", "Kenya")
    sqlite3.connect(workspace.root / ".touchstone/reviews.db").execute("DROP TABLE edits")
    with pytest.raises(UserError, match="rolled it back"):
        bench.apply(made, "tester")
    assert workspace.spec.read_text() == SPEC.lstrip()


def test_corrections_wait_while_an_editor_has_broken_the_spec(workspace, bench):
    workspace.write(SPEC + "case {")
    with pytest.raises(UserError, match=r"now has a mistake at \S*spec\.tstone:\d+"):
        draft(bench, "remove check 1", "chatty", "Ghana")
    workspace.write(SPEC)
    assert draft(bench, "remove check 1", "chatty", "Ghana").moves


def test_reviews_of_a_newer_format_are_refused(workspace, bench):
    sqlite3.connect(workspace.root / ".touchstone/reviews.db").execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="format 99"):
        Bench(workspace.spec)


def test_reviews_of_format_1_open_whole(workspace, bench):
    fix(bench, "it must not mention sorry", "chatty", "Kenya")
    with closing(sqlite3.connect(workspace.root / ".touchstone/reviews.db")) as reviews:
        reviews.executescript("DROP TABLE marks; DROP TABLE replacements; PRAGMA user_version = 1")
    undo(Bench(workspace.spec))
    assert workspace.spec.read_text() == SPEC.lstrip()
