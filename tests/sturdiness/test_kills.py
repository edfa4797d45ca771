"""kill -9 at seeded moments, and two commands at once."""

import os
import random
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing

import pytest

from tests.execute.specs import asked, right, sums
from tests.review import shop
from tests.sturdiness.moments import moments
from tests.support.needs import ROOT
from tests.support.server import ModelServer, Response
from touchstone_lang.review.bench import Bench

CASES, WIDTH = 60, 4


def mostly_right(body):
    return "no" if asked(body).split()[0].endswith("3") else right(body)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def kill_when(process, ready, delay):
    while process.poll() is None and not ready():
        time.sleep(0.0005)
    time.sleep(delay)
    process.kill()
    assert "Traceback" not in process.communicate(timeout=60)[1]


@moments(3)
def test_a_killed_run_pays_again_only_for_the_calls_in_flight(workspace, seed):
    chance = random.Random(seed)
    calls = 0 if seed % 5 == 0 else chance.randrange(1, CASES + 1)  # with 0, it dies while making the store
    with ModelServer(mostly_right) as server:
        sums(workspace, server.url, CASES, model=f"concurrency = {WIDTH}; price = {{ input: $0, output: $1_000 }}")
        store = workspace.root / ".touchstone"
        kill_when(
            workspace.start("run"), lambda: store.exists() and len(server.requests) >= calls, chance.random() / 100
        )
        left = workspace.touchstone("show", "--json")
        shown, result = workspace.touchstone("show").out, workspace.run()
    assert left.code in (0, 2)
    if left.code == 0 and left.candidate()["trials"] < CASES:
        assert left.json["status"] == "interrupted" and "This run was interrupted" in shown
    if left.code == 0:
        assert result.json["calls"]["cached"] <= left.json["calls"]["made"] <= result.json["calls"]["cached"] + WIDTH
    found = result.candidate()
    assert (result.code, found["trials"], found["passed"], found["failed"]) == (0, CASES, 54, 6)
    assert found["cost_usd"] == pytest.approx(CASES * 0.005)
    assert len(server.requests) <= CASES + WIDTH
    with closing(sqlite3.connect(store / "store.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_run_is_going_only_while_its_own_process_is(workspace):
    def status():
        return workspace.touchstone("runs", "--json").json["runs"][0]["status"]

    with ModelServer(Response("late", delay=60)) as server:
        sums(workspace, server.url)
        process = workspace.start("run")
        kill_when(process, lambda: server.requests and status() == "running", 0)
    with closing(sqlite3.connect(workspace.root / ".touchstone/store.db")) as connection, connection:
        connection.execute("UPDATE runs SET process = ?", (os.getpid(),))  # as when an id is used again
    assert (process.returncode, status()) == (-9, "interrupted")


@moments(2)
def test_a_killed_compile_is_repaired_by_the_next(workspace, seed):
    chance, out = random.Random(seed), workspace.root / "out"
    if seed % 2:  # over an earlier dataset
        sums(workspace, "http://127.0.0.1:9/v1", CASES + 5, lines='require output == "old"')
        workspace.touchstone("compile", "-o", "out")
    sums(workspace, "http://127.0.0.1:9/v1", CASES)
    workspace.touchstone("compile", "-o", "clean")
    clean = contents(workspace.root / "clean")
    watched = chance.choice(sorted(name for name in clean if name.endswith("case.json")))

    def is_written():
        try:
            return (out / watched).read_bytes() == clean[watched]
        except FileNotFoundError:
            return False

    kill_when(workspace.start("compile", "-o", "out"), is_written, chance.random() / 1000)
    left = contents(out)
    for task in (name.removesuffix("task.toml") for name in left if name.endswith("/task.toml")):
        own = [name for name in clean if name.startswith(task)]
        assert all(left.get(name) for name in own), f"{task} looks whole and is not"
    assert workspace.touchstone("compile", "-o", "out").code == 0
    assert contents(out) == clean


@moments(2)
def test_a_killed_export_leaves_no_partial_file_and_is_repaired_by_the_next(workspace, seed):
    chance, out = random.Random(seed), workspace.root / "out"
    times, lock = Counter(), threading.Lock()

    def every_other(body):
        with lock:
            times[asked(body)] += 1
            return right(body) if times[asked(body)] % 2 else "no"

    with ModelServer(every_other) as server:
        sums(workspace, server.url, CASES // 2)
        workspace.run("--trials", 2)
    workspace.touchstone("train", "-o", "clean")
    clean = contents(workspace.root / "clean")
    watched = chance.choice([".", "manifest.json", *chance.sample(sorted(clean), 2)])
    kill_when(workspace.start("train", "-o", "out"), (out / watched).exists, chance.random() / 500)
    assert all(content == clean[name] for name, content in contents(out).items() if name in clean and "/" not in name)
    assert workspace.touchstone("train", "-o", "out").code == 0
    assert contents(out) == clean


@moments(1)
def test_a_run_beside_a_killed_one_and_a_prune_has_the_right_totals(workspace, seed):
    chance = random.Random(seed)
    with ModelServer(mostly_right) as server:
        sums(workspace, server.url, CASES, model=f"concurrency = {WIDTH}")
        workspace.run("--only", "m")
        workspace.run("--fresh")
        sums(workspace, server.url, CASES, model=f'concurrency = {WIDTH}; revision = "2"')
        moment = len(server.requests) + chance.randrange(1, CASES)
        victim, survivor = (workspace.start("run", "--json") for _ in range(2))
        kill_when(victim, lambda: len(server.requests) >= moment, chance.random() / 100)
        assert workspace.touchstone("prune", "--keep", 2).code == 0
        _, errors = survivor.communicate(timeout=60)
        assert (survivor.returncode, errors) == (0, "")
        result = workspace.run()
    assert (result.json["calls"]["made"], result.candidate()["passed"]) == (0, 54)
    for run in workspace.touchstone("runs", "--json").json["runs"]:
        trials = workspace.trials("--run", run["run"])
        assert all(trial["attempt"] for trial in trials)
        assert len(trials) == CASES or run["status"] == "interrupted"


CORRECT_AND_UNDO = """
import itertools, pathlib, sys
from tests.review import shop
from touchstone_lang.review.bench import Bench
bench = Bench(pathlib.Path(sys.argv[1]))
for _ in itertools.count():
    shop.fix(bench, "it must not mention sorry", "chatty", "Kenya")
    bench.undo(bench.reviews.changes()[0])
"""


@moments(3)
def test_a_killed_correction_is_whole_on_record_and_can_be_undone(workspace, seed):
    shop.stock(workspace)
    original, files = workspace.spec.read_bytes(), sorted(workspace.root.iterdir())
    command = [sys.executable, "-c", CORRECT_AND_UNDO, workspace.spec]
    process = subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True)
    kill_when(process, lambda: workspace.spec.read_bytes() != original, random.Random(seed).random() ** 2 / 25)
    bench = Bench(workspace.spec)
    standing = [change for change in bench.reviews.changes() if not change.undone]
    assert len(standing) == (workspace.spec.read_bytes() != original)
    for change in standing:
        bench.undo(change)
    assert (workspace.spec.read_bytes(), sorted(workspace.root.iterdir())) == (original, files)
