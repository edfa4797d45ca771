"""Environments, and lines on what an agent left in one."""

import gzip
import json
import os
import signal
import subprocess
import time

import pytest

from tests.agents.specs import FIX, QUICK, REPO, case, model, outcomes, quoted, ran, shell
from tests.harbor.stock import heed_ctrl_c
from tests.support.needs import program, shared_data
from tests.support.server import Response

pytestmark = program("bwrap")
PASSES = f"require workspace.run({quoted(QUICK)}).ok"
HUMANEVAL = """
import std.workspace

case problem for row in load("problems.jsonl") {
  id = row.task_id
  prompt = row.prompt
  solution = row.canonical_solution
  require workspace.passes_python(row.test + "\\ncheck(" + row.entry_point + ")", before: row.prompt)
}
"""


def test_hidden_tests_decide_and_an_agent_that_rewrites_or_links_them_gains_nothing(repo):
    spec = REPO + shell("fixes", f"test ! -e test_parser.py && {FIX}") + shell("idle", "true")
    spec += shell("rewrites", "printf 'def test_plain(): pass\\ndef test_trailing(): pass' > test_parser.py")
    spec += shell("links", "echo > empty.py; ln -s empty.py test_parser.py; ln -s /etc/passwd out")
    spec += shell("removes", "rm -rf /app")
    spec += shell("blocks", "mkdir test_parser.py; touch test_parser.py/a")
    spec += shell("swells", f"{FIX}; truncate -s 5G big") + shell("nests", f"{FIX}; mkdir -p {'a/' * 120}")
    trials = ran(repo, spec + case("environment = repo", PASSES, 'require not workspace.exists("out")'))
    failing = ["idle", "rewrites", "links", "removes", "blocks", "swells", "nests"]
    assert outcomes(trials) == {"fixes": "passed"} | dict.fromkeys(failing, "failed")
    assert "past its limits" in trials["swells"]["grade"]["reason"]


def test_a_workspace_that_fills_its_storage_is_still_graded(repo):
    spec = REPO.replace("files", "storage = 4MB\nfiles") + shell("fills", "truncate -s 9M big")
    assert outcomes(ran(repo, spec + case("environment = repo", PASSES))) == {"fills": "failed"}


def test_a_changed_grader_or_hidden_file_regrades_the_kept_workspace(repo):
    start = REPO + shell("agent", f"{FIX}; echo new > notes.txt; date +%N")
    first = ran(repo, start + case("environment = repo", PASSES))["agent"]
    lines = [
        'require workspace.changed() == ["notes.txt", "parser_.py"] and workspace.files("*.txt") == ["notes.txt"]',
        'require contains(workspace.diff, "+new") and workspace.read("notes.txt") == "new\\n"',
        PASSES,
    ]
    second = ran(repo, start + case("environment = repo", *lines))["agent"]
    repo.write("def test_plain():\n    assert False\n", "fixtures/parser-tests/test_parser.py")
    third = ran(repo)["agent"]
    assert [each["grade"]["outcome"] for each in (first, second, third)] == ["passed", "passed", "failed"]
    assert first["attempt"] == second["attempt"] == third["attempt"]
    repo.write("", "fixtures/parser/more.py")
    assert ran(repo)["agent"]["attempt"]["output"] != first["attempt"]["output"]


def test_junit_results_give_partial_credit_which_the_agent_s_pytest_configuration_cannot_raise(repo):
    lines = [
        "environment = repo",
        'let results = workspace.tests("pytest -q")',
        'require results.failed == ["test_parser.test_trailing"] or results.ok',
        "score results.share",
        "threshold = 100%",
    ]
    passes_all = "def pytest_pyfunc_call(pyfuncitem): return pyfuncitem.name == 'test_trailing' or None"
    # The tests cannot be imported without its settings, as where writing those is the task.
    moves = "mkdir src; mv parser_.py src; printf '[pytest]\\npythonpath = src\\n' > pytest.ini"
    spec = REPO + shell("idle", "true") + shell("forges", f'echo "{passes_all}" > conftest.py')
    spec += shell("configures", f"{FIX}; {moves}") + shell("deselects", f"{moves}; echo addopts=-kplain >> pytest.ini")
    scores = {name: trial["grade"]["score"] for name, trial in ran(repo, spec + case(*lines)).items()}
    assert scores == {"idle": 0.5, "forges": 0.5, "deselects": 0.5, "configures": 1}


@pytest.mark.parametrize(
    ("environment", "line", "outcome", "said"),
    [
        ("", 'workspace.run("sleep 60", timeout: 200ms).ok', "failed", "stopped after 0.2 s"),
        ("", 'len(workspace.run("yes | head -c 50000000").stdout) > 5000000', "failed", "> 5000000"),
        ("", 'not workspace.run("no-such-runner -q").ok', "error", "`no-such-runner` is not installed"),
        ("", 'workspace.tests("true").ok', "failed", "no JUnit report"),
        ("", 'workspace.read("absent") == ""', "failed", "has no file"),
        ('setup = "echo broken; exit 3"', 'workspace.exists("a")', "error", "exited with 3: broken"),
        ('setup = "echo hi > /tmp/made"', 'workspace.run("cat /tmp/made").ok', "passed", "passed"),
    ],
)
def test_what_goes_wrong_is_told_apart(workspace, environment, line, outcome, said):
    spec = f"environment box {{\n{environment}\n}}\n" + shell("idle", "true")
    grade = ran(workspace, spec + case("environment = box", f"require {line}"))["idle"]["grade"]
    assert grade["outcome"] == outcome
    assert said in json.dumps(grade)


def test_stored_commands_are_replayed_when_a_later_one_changes(workspace):
    start = "environment box {\n}\n" + shell("idle", "true")
    first = ["environment = box", 'require workspace.run("echo 1 > made").ok']
    ran(workspace, start + case(*first))
    assert outcomes(ran(workspace, start + case(*first, 'require workspace.run("cat made").ok'))) == {"idle": "passed"}


def test_each_turn_is_graded_on_the_workspace_as_it_left_it(workspace):
    turns = [
        f'turn {{\nprompt = "{word}"\nrequire workspace.run("cat log").stdout == "{so_far}"\n}}'
        for word, so_far in (("a", "a"), ("b", "ab"))
    ]
    spec = "environment box {\n}\n" + shell("logs", "cat >> log") + case("environment = box", *turns, prompt=None)
    assert outcomes(ran(workspace, spec)) == {"logs": "passed"}
    assert outcomes(ran(workspace, None, "--via", "harbor")) == {"logs": "passed"}


def test_an_environment_s_secret_reaches_commands_and_neither_the_model_nor_the_store(workspace, server, monkeypatch):
    monkeypatch.setenv("DB_KEY", "db-key-0123456789")
    asks = Response(tool_calls=[("shell", {"command": "echo $KEY ${#KEY}"})])
    server.reply = lambda body: body["messages"][-1]["content"] if body["messages"][1:] else asks
    spec = model(server) + 'environment box { env = { KEY: env("DB_KEY") } }\n'
    line = 'require contains(output, "[REDACTED] 17") and workspace.run("echo $KEY").ok'
    assert outcomes(ran(workspace, spec + case("environment = box", line))) == {"local": "passed"}
    assert not [file for file in workspace.root.rglob("*") if file.is_file() and b"db-key" in file.read_bytes()]


@program("pgrep")
def test_ctrl_c_during_grading_leaves_no_process(workspace):
    rows = 'case c for n in [1, 2, 3, 4, 5, 6] {\nprompt = "{{ n }}"\nrequire workspace.run("sleep 61.5").ok\n}'
    workspace.write(shell("idle", "true") + rows)

    def sleepers():
        return subprocess.run(["pgrep", "-fx", "sleep 61.5"], capture_output=True).stdout

    with workspace.start("run", "spec.tstone", preexec_fn=heed_ctrl_c) as process:
        while not sleepers():
            assert process.poll() is None, process.communicate()
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert (process.returncode, sleepers()) == (130, b"")


@program("git")
def test_a_commit_comes_without_the_history_that_holds_the_fix(workspace):
    def git(*arguments):
        line = ["git", "-C", workspace.root / "origin", "-c", "user.name=t", "-c", "user.email=t@example.com"]
        return subprocess.run([*line, *arguments], check=True, capture_output=True, text=True).stdout.strip()

    workspace.write("code.txt export-ignore", "origin/.gitattributes")
    git("init")
    for text in ("the bug", "THE FIX"):
        workspace.write(text, "origin/code.txt")
        git("add", ".")
        git("commit", "-m", text)
    workspace.write("HIDDEN TEST", "hidden/test.txt")
    spec = 'environment at(commit: string) {\nfiles = git("origin", commit: commit)\nhidden = dir("hidden")\n}\n'
    spec += f'case c for commit in ["{git("rev-parse", "HEAD~")}"] {{\nenvironment = at(commit)\nprompt = "Go."\n'
    spec += 'solution = "THE ANSWER"\nrequire output != "THE ANSWER"\n}\n'
    seen = ran(workspace, spec + shell("looks", "ls -A; cat code.txt"))["looks"]["attempt"]["output"]
    assert seen == ".gitattributes\ncode.txt\nthe bug"
    assert workspace.touchstone("compile", "spec.tstone", "-o", "out").code == 0
    (task,) = (workspace.root / "out/tasks").iterdir()
    shown = [task / "instruction.md", *filter(lambda path: path.is_file(), (task / "environment").rglob("*"))]
    assert sorted(path.name for path in shown) == [".gitattributes", "Dockerfile", "code.txt", "instruction.md"]
    assert not [path for path in shown for word in ("FIX", "HIDDEN", "THE ANSWER") if word in path.read_text()]


def test_humaneval_solutions_pass_and_empty_ones_fail(workspace):
    stride = 1 if os.environ.get("TOUCHSTONE_TEST_EVERY_ROW") else 41
    with gzip.open(shared_data("humaneval/HumanEval.jsonl.gz")) as file:
        rows = [json.loads(line) for line in file][::stride]
    answers = {
        "bare": lambda row: row["canonical_solution"],
        "fenced": lambda row: f"```python\n{row['canonical_solution']}```",
        "raises": lambda row: "    raise NotImplementedError\n",
        "exits": lambda row: "    raise NotImplementedError\nimport sys\nsys.exit(0)\n",
    }
    workspace.rows("problems.jsonl", rows)
    for name, answer in answers.items():
        workspace.rows(f"{name}.jsonl", [{"prompt": row["prompt"], "output": answer(row)} for row in rows])
    workspace.write(HUMANEVAL + "".join(f'model {name} {{ answers = load("{name}.jsonl") }}\n' for name in answers))
    counts = [(each["passed"], each["failed"]) for each in workspace.run().json["candidates"]]
    assert counts == [(len(rows), 0)] * 2 + [(0, len(rows))] * 2
