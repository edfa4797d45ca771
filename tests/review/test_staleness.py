import os

import pytest

from touchstone_lang.execute.execution import Execution
from touchstone_lang.project import load_project
from touchstone_lang.review.staleness import has_changed
from touchstone_lang.store import runs, sources
from touchstone_lang.store.database import Database

SPEC = """
param word = "Hello"
let name = "ask"
model m { answers = load("answers.jsonl") }
case greeting {
  prompt = template(name + ".txt")
  require contains(output, word) and contains(output, file("word.txt"))
}
"""


@pytest.fixture
def database(workspace):
    workspace.write("Say hello.", "ask.txt")
    workspace.write("there", "word.txt")
    workspace.rows("answers.jsonl", [{"prompt": each, "output": "Hello there."} for each in ("Say hello.", "Greet.")])
    workspace.write(SPEC)
    workspace.run("--set", "word=Hell")
    return Database(workspace.root)


def standing(workspace, database):
    """Whether the latest run's spec must be compiled, and whether it has changed."""
    run = runs.load(database, runs.find(database, None))
    return not sources.are_unchanged(database, run.id), has_changed(workspace.spec, run, database)


def test_a_spec_is_compiled_only_if_a_file_differs(workspace, database):
    workspace.write(SPEC)
    workspace.write("unread", "other.txt")
    assert standing(workspace, database) == (False, False)
    workspace.write(SPEC + "# a comment\n")
    assert standing(workspace, database) == (True, False)


def test_a_file_counts_however_it_is_named_and_whatever_its_time(workspace, database):
    os.utime(workspace.write("Greet.", "ask.txt"), (0, 0))
    assert standing(workspace, database) == (True, True)
    workspace.write("Say hello.", "ask.txt")
    (workspace.root / "word.txt").unlink()
    assert standing(workspace, database) == (True, True)


def test_a_file_saved_between_compiling_and_running_is_a_change(workspace, database):
    plan = load_project(workspace.spec).plan
    workspace.write("here", "word.txt")
    Execution(plan, workspace.spec, database).run()
    assert standing(workspace, database) == (True, True)


def test_a_file_added_deep_in_a_folder_differs(workspace):
    workspace.write("a", "files/inner/a.txt")
    case = 'case c {\nenvironment = e\nprompt = "p"\nrequire output != ""\n}'
    workspace.write(f'environment e {{ files = dir("files") }}\n{case}')
    database = Database(workspace.root)
    run = runs.begin(database, workspace.spec.name, load_project(workspace.spec).plan, ()).id
    assert sources.are_unchanged(database, run)
    workspace.write("b", "files/inner/b.txt")
    assert not sources.are_unchanged(database, run)


def test_the_digests_go_with_their_run(database):
    runs.discard(database, runs.find(database, None).id)
    assert database.connection.execute("SELECT count(*) FROM plans").fetchone() == (0,)
