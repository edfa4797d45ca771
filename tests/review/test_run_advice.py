"""Which run the room shows, and what it says to run."""

import shlex
from dataclasses import replace

import pytest

from tests.review.shop import SPEC, at_trial, fix, stock
from tests.support.server import ModelServer
from touchstone_lang.errors import UserError
from touchstone_lang.review.bench import Bench
from touchstone_lang.review.room import Room
from touchstone_lang.review.run_advice import run_command
from touchstone_lang.store import runs


@pytest.fixture
def room(workspace):
    return Room(stock(workspace))


def test_a_complete_run_is_preferred_to_a_newer_fragment(workspace, room):
    complete = room.bench.snapshot.original.entry.id
    assert room.document()["coverage"] == ""
    workspace.run("--only", "geography/greeting")
    limited = next(runs.entries(room.bench.database)).id
    for each in (room, Room(Bench(workspace.spec))):
        assert f"--run {limited}" in each.document()["coverage"] and each.bench.snapshot.original.entry.id == complete
    assert "limited by --only to geography/greeting" in Room(Bench(workspace.spec, run=limited)).document()["coverage"]

    stored = room.bench.snapshot.original.run
    entry = runs.begin(room.bench.database, workspace.spec.name, stored.plan, ())
    runs.end(room.bench.database, entry, replace(stored, status="stopped", trials=stored.trials[:1]))
    assert f"--run {entry.id}" in room.document()["coverage"]


def test_a_fragment_is_shown_as_one_when_no_complete_run_fits(workspace, room):
    workspace.write(SPEC.replace("suite geography", "suite places"))
    workspace.run("--only", "places/greeting")
    assert "limited by --only to places/greeting" in room.document()["coverage"]
    stored, entry = room.bench.snapshot.original.run, room.bench.snapshot.original.entry
    runs.end(room.bench.database, entry, replace(stored, status="stopped"))
    assert "was stopped early" in Room(Bench(workspace.spec)).document()["coverage"]


def test_after_a_correction_everything_says_that_a_run_is_due(workspace, room):
    def notices():
        report = workspace.touchstone("report", "-o", "r.md", "-o", "r.html")
        texts = report.err, (workspace.root / "r.md").read_text(), (workspace.root / "r.html").read_text()
        return [*("has changed since this run" in each for each in texts), bool(room.document()["unrecorded"])]

    talk = at_trial(room, "chatty", "Kenya")
    for words in ("it must not say sorry", "yes"):
        talk.say(words)
    assert "until someone runs “touchstone run spec.tstone”" in talk.speech and all(notices())
    talk.say("undo")
    assert not any(notices())
    fix(room.bench, "it must not say sorry", "chatty", "Kenya")
    workspace.run()
    assert not any(notices())


def test_the_advice_repeats_the_run_and_a_run_of_errors_is_passed_over(workspace):
    workspace.write('model m { id = todo("name it") }\ncase a {\nprompt = "Hi."\nrequire output != ""\n}')
    workspace.run()
    with pytest.raises(UserError, match=r"nothing to review: every trial ended in an error.*name it"):
        Bench(workspace.spec)
    with ModelServer("Sorry.") as server:
        workspace.run("--model", f"tiny@{server.url}", "--trials", "2")
        workspace.run()
        bench = Bench(workspace.spec)
        empty, good, _ = (each.id for each in runs.entries(bench.database))
        fix(bench, "it must not say sorry", "tiny", "Hi")
        document, command = Room(bench).document(), run_command(bench.snapshot)
        assert all(each in document["coverage"] for each in (f"{empty} has nothing to review", "name it", good))
        assert f"“{command}”" in document["unrecorded"]
        with pytest.raises(UserError, match="nothing to review") as refusal:
            Bench(workspace.spec, run=empty)
        assert f"--run {good}" in refusal.value.hint
        workspace.run(*shlex.split(command)[3:])
        assert [each["outcome"] for each in workspace.trials()] == ["failed"] * 2 and len(server.requests) == 2
