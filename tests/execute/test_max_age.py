"""A gate is not decided on old answers, unless it continues a run that was cut short."""

import sqlite3
from contextlib import closing

import pytest

from tests.execute.specs import right, sums
from tests.support.server import ModelServer, Response

DAY = 24 * 3600


@pytest.fixture
def gated(workspace):
    """Each call costs $1."""
    usage = {"prompt_tokens": 1_000_000, "completion_tokens": 1}
    with ModelServer(lambda body: Response(right(body), usage=usage)) as server:
        model = "price = { input: $1, output: $0 }; concurrency = 1"
        sums(workspace, server.url, 4, model=model, extra="gate g { require pass_rate >= 70% }")
        yield


def wait(workspace, days):
    with closing(sqlite3.connect(workspace.root / ".touchstone/store.db")) as store, store:
        store.execute("UPDATE answers SET made = made - ?", (days * DAY,))
        store.execute("UPDATE runs SET started = started - ?", (days * DAY,))


def made(workspace, *flags):
    return workspace.run(*flags).json["calls"]["made"]


@pytest.mark.parametrize(("days", "rest"), [(2, 2), (8, 4)])
def test_a_run_that_was_cut_short_continues_for_a_week(workspace, gated, days, rest):
    assert made(workspace, "--budget", 2) == 2
    assert made(workspace, "--only", "m", "--budget", 0) == 0
    wait(workspace, days)
    assert made(workspace) == rest


def test_a_run_that_decided_its_gates_is_not_continued(workspace, gated):
    assert (made(workspace, "--budget", 3), workspace.touchstone("show", "--json").json["exit_code"]) == (3, 0)
    wait(workspace, 2)
    assert made(workspace) == 4


@pytest.mark.parametrize("flags", [("--only", "sum"), ()])
def test_another_run_that_was_cut_short_keeps_no_answer_young(workspace, gated, flags):
    assert (made(workspace), made(workspace, *flags, "--trials", 2, "--budget", 1)) == (4, 1)
    wait(workspace, 2)
    assert made(workspace) == 4
