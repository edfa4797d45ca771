"""A damaged store gives the right figures or says that it is damaged."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

import touchstone_lang
from tests.execute.specs import asked, right, sums
from tests.sturdiness.moments import moments
from tests.support.server import ModelServer
from touchstone_lang.store.database import Database

CASES, PAGE = 40, 4096
READERS = (["runs"], ["show", "--failed"], ["report"], ["train", "-o", "data"], ["plan"])


@pytest.fixture
def server(workspace):
    with ModelServer(lambda body: "word " * 50 * int(asked(body).split()[0]) + right(body)) as running:
        sums(workspace, running.url, CASES)
        yield running


@pytest.fixture
def store(workspace, server):
    touchstone_lang.load(workspace.spec).run()
    return workspace.root / ".touchstone/store.db"


def edit(store, statement):
    with closing(sqlite3.connect(store)) as connection, connection:
        assert connection.execute(statement).rowcount


def is_right_or_refused(result):
    if result.code == 2:
        return "store" in result.err
    return (result.candidate()["trials"], result.candidate()["passed"]) == (CASES, CASES)


@moments(4)
@pytest.mark.parametrize("how", ["zeros", "noise", "cut"])
def test_damaged_pages(workspace, store, how, seed):
    chance, content = random.Random(seed), bytearray(store.read_bytes())
    start = (
        0 if seed == 0 else chance.randrange(len(content) // PAGE) * PAGE + chance.choice([0, chance.randrange(PAGE)])
    )
    length = chance.choice([100, 512, PAGE, 3 * PAGE])
    if how == "cut":
        del content[max(start, 50) :]
    else:
        content[start : start + length] = bytes(length) if how == "zeros" else chance.randbytes(length)
    store.write_bytes(content)
    assert is_right_or_refused(workspace.touchstone("show", "--json"))
    for command in READERS:
        assert workspace.touchstone(*command).code in (0, 2)
    assert is_right_or_refused(workspace.run())
    assert workspace.touchstone("prune", "--keep", 1).code in (0, 2)


@moments(3)
def test_a_log_that_was_cut_short_loses_only_its_end(workspace, server, seed):
    folder, copy = workspace.root / ".touchstone", workspace.root / "copy"
    with closing(Database(workspace.root)):  # while it is open, the log is not folded into the file
        touchstone_lang.load(workspace.spec).run()
        shutil.copytree(folder, copy)
    shutil.rmtree(folder)
    log = copy.rename(folder) / "store.db-wal"
    log.write_bytes(log.read_bytes()[: random.Random(seed).randrange(log.stat().st_size)])
    with closing(Database(workspace.root)) as database:
        (kept,) = database.connection.execute("SELECT count(*) FROM answers").fetchone()
    shown = workspace.touchstone("show", "--json")
    assert shown.code == 2 or shown.json["status"] != "finished"
    result = workspace.run()
    assert (result.candidate()["passed"], result.json["calls"]["made"]) == (CASES, CASES - kept)


@pytest.mark.parametrize("body", ["x'00ff'", "'text'", "substr(body, 1, 20)", "x''"])
def test_only_a_damaged_answer_is_asked_for_again(workspace, store, body):
    edit(store, f"UPDATE answers SET body = {body} WHERE id = 7")
    shown = workspace.touchstone("show", "*")
    assert (shown.code, "is damaged" in shown.err) == (2, True)
    result = workspace.run()
    assert (result.candidate()["passed"], result.json["calls"]["made"], len(workspace.trials())) == (CASES, 1, CASES)


def test_a_damaged_plan_is_mended_by_the_next_run(workspace, store):
    first = workspace.touchstone("show", "--json").json
    edit(store, "UPDATE plans SET body = substr(body, 1, 99)")
    shown = workspace.touchstone("show")
    assert (shown.code, "run the spec again" in shown.err) == (2, True)
    assert workspace.run().json["calls"]["made"] == 0
    assert workspace.touchstone("show", "--json", "--run", first["run"]).json == first


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM trials WHERE position = 3",
        "UPDATE trials SET outcome = 'failed' WHERE position = 3",
        "UPDATE trials SET position = 9999 WHERE position = 3",
        "UPDATE runs SET facts = x'7b'",
    ],
)
def test_totals_that_do_not_add_up_are_not_shown(workspace, store, statement):
    edit(store, statement)
    shown = workspace.touchstone("show")
    assert (shown.code, shown.out, "is damaged" in shown.err) == (2, "", True)
