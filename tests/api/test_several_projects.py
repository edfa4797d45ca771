"""One process runs the code of many specs, and each gets its own modules, folder and settings."""

import asyncio
import os
import py_compile
import subprocess
import sys

import pytest

import touchstone_lang as touchstone
from tests.conversation.agents import call, script
from tests.support.server import ModelServer
from tests.support.workspace import Workspace
from touchstone_lang.errors import UserError

TOOL = """
tool look() { python = "code.py:look" }
case c {
  prompt = "Go."
  tools = [look]
  require contains(trace.last("look").result, "good")
}
"""
GRADER = 'case c {\n prompt = "Go."\n require python("code.py:look") == "good"\n}\n'
AT_THE_TOP = "import word\ndef look():\n    return word.IS"
AS_IT_RUNS = "def look():\n    import word\n    return word.IS"
FROM_BELOW = f"import os, sys\nsys.path.append(os.path.dirname(__file__) + '/lib')\n{AT_THE_TOP}"
either = pytest.mark.parametrize("spec", [TOOL, GRADER], ids=["tool", "grader"])


@pytest.fixture
def project(tmp_path):
    def make(name, spec, files):
        (tmp_path / name).mkdir()
        workspace = Workspace(tmp_path / name)
        workspace.write(f'model m {{\nid = "m"\nendpoint = "{server.url}"\n}}\n{spec}')
        for path, text in files.items():
            workspace.write(text, path)
        return workspace

    with ModelServer() as server:
        server.reply = lambda body: script(*[call("look")] * ("tools" in body), "Done.")(body)
        yield make


def outcome(workspace):
    (trial,) = touchstone.load(workspace.root).run().trials
    return trial.outcome


@either
@pytest.mark.parametrize(
    ("code", "module"), [(AT_THE_TOP, "word.py"), (AS_IT_RUNS, "word.py"), (FROM_BELOW, "lib/word.py")]
)
def test_each_spec_gets_its_own_module_of_a_name(project, spec, code, module):
    good, bad = (project(word, spec, {"code.py": code, module: f"IS = {word!r}"}) for word in ("good", "bad"))
    assert [outcome(each) for each in (good, bad, good)] == ["passed", "failed", "passed"]


@pytest.mark.parametrize("code", [AT_THE_TOP, AS_IT_RUNS])
def test_runs_that_start_together_keep_their_modules_apart(project, code):
    slow = "import time\ntime.sleep(0.05)\n"
    made = (project(word, TOOL, {"code.py": slow + code, "word.py": f"IS = {word!r}"}) for word in ("good", "bad"))
    specs = [touchstone.load(each.root) for each in made] * 2

    async def together():
        return await asyncio.gather(*(each.run_async(fresh=True) for each in specs))

    assert [each.trials[0].outcome for each in asyncio.run(together())] == ["passed", "failed"] * 2


def test_what_a_test_patched_is_seen_by_that_test_alone(project):
    test = (
        "import word\ndef test(touchstone, monkeypatch):\n    monkeypatch.setattr(word, 'IS', 'good')\n"
        "    assert touchstone.run('.').trials[0].outcome == 'passed'"
    )
    spec = TOOL.replace("code.py", "tools.py")
    workspace = project("p", spec, {"tools.py": AT_THE_TOP, "word.py": "IS = 'bad'", "test_it.py": test})
    assert outcome(workspace) == "failed"
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=workspace.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    results = touchstone.load(workspace.root).run()
    assert (results.trials[0].outcome, results.calls.made) == ("failed", 0)


@pytest.mark.parametrize("code", [AT_THE_TOP, AS_IT_RUNS])
def test_each_folder_of_one_spec_gets_its_own_too(project, code):
    lines = "".join(f'require python("{word}/code.py:look") == "{word}"\n' for word in ("one", "two", "one"))
    files = {f"{word}/code.py": code for word in ("one", "two")}
    files |= {f"{word}/word.py": f"IS = {word!r}" for word in ("one", "two")}
    assert outcome(project("p", f'case c {{\nprompt = "Go."\n{lines}}}', files)) == "passed"


@either
def test_a_module_of_the_caller_s_that_hides_a_neighbour_is_named(project, spec, tmp_path, monkeypatch):
    (tmp_path / "word.py").write_text("IS = 'good'")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "word", raising=False)
    with pytest.raises(UserError, match="`import word` would give"):
        outcome(project("p", spec, {"code.py": AT_THE_TOP, "word.py": "IS = 'bad'"}))


@either
def test_bytecode_hides_no_edit_of_the_same_size_and_second(project, spec):
    workspace = project("p", spec, {"code.py": AT_THE_TOP, "word.py": "IS = 'good'"})
    py_compile.compile(file := workspace.root / "word.py")
    then = file.stat()
    workspace.write("IS = 'poor'", "word.py")
    os.utime(file, ns=(then.st_atime_ns, then.st_mtime_ns))
    assert outcome(workspace) == "failed"


@pytest.mark.parametrize("path", ["'word'", "os.path.join(os.getcwd(), 'word')"])
def test_what_a_tool_found_in_one_folder_is_not_reused_in_another(project, tmp_path, monkeypatch, path):
    code = f"import os\ndef look():\n    return open({path}).read()"
    workspace = project("p", TOOL, {"code.py": code, "word": "good"})
    monkeypatch.chdir(tmp_path)
    (missed,) = touchstone.load("p").run().details()
    assert ("begin paths at" in missed.grade["reason"]) == (path == "'word'")
    (tmp_path / "word").write_text("bad")
    assert outcome(workspace) == "failed"
    monkeypatch.chdir(workspace.root)
    assert outcome(workspace) == "passed"


@pytest.mark.parametrize(
    "reads",
    [
        "os.path.expandvars('$SHOP_' 'MOOD'.upper())",
        "string.Template('$shop_mood'.upper()).substitute(os.environ)",
        "[value for name, value in os.environ.items() if name.startswith('SHOP_')]",
    ],
)
def test_a_variable_counts_however_it_is_read(project, monkeypatch, reads):
    workspace = project("p", TOOL, {"code.py": f"import os, string\ndef look():\n    return {reads}"})
    for mood, expected in (("good", "passed"), ("bad", "failed")):
        monkeypatch.setenv("SHOP_MOOD", mood)
        assert outcome(workspace) == expected


@either
def test_a_run_that_read_its_env_file_can_be_pinned_until_that_changes(project, spec, monkeypatch):
    code = "import os\ndef look():\n    return os.environ['MOOD']"
    workspace = project("p", spec, {"code.py": code, ".env": "MOOD=good"})
    assert outcome(workspace) == "passed"
    monkeypatch.delenv("MOOD")  # as in a new process
    assert workspace.touchstone("baseline", "-o", "b.json").code == 0
    workspace.write("MOOD=bad", ".env")
    assert "which a tool or grader reads, has changed" in workspace.touchstone("baseline", "-o", "b.json").err


@either
def test_a_missing_package_fails_doctor_and_a_run_says_where_it_goes(project, spec):
    workspace = project("p", spec, {"code.py": "import not_installed\ndef look():\n    return 1"})
    assert workspace.touchstone("doctor").code == 1
    said = workspace.touchstone("run").err
    assert sys.executable in said and "touchstone_lang" not in said
