"""`init`, `doctor`, `completion` and help."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import program
from tests.support.workspace import COMMAND


def test_the_starter_runs_at_once_and_passes_every_check(workspace):
    assert workspace.touchstone("init").code == 0
    for command in (["check"], ["test", "--strict"], ["fmt", "--check"], ["plan"], ["run"]):
        result = workspace.touchstone(*command)
        assert (result.code, "warning" in result.err) == (0, False), command
    assert "Gate switch: PASS" in result.out
    assert (workspace.root / ".gitignore").read_text() == ".touchstone/\n.env\n"


def test_init_never_replaces_a_file(workspace):
    workspace.write("mine", "evals/tickets.csv")
    result = workspace.touchstone("init", "evals")
    assert (result.code, "tickets.csv already exists" in result.err) == (2, True)
    assert [(path.name, path.read_text()) for path in (workspace.root / "evals").iterdir()] == [("tickets.csv", "mine")]
    ignore = workspace.write(".env\nbuild", ".gitignore")
    assert workspace.touchstone("init").code == 0
    assert ignore.read_text() == ".env\nbuild\n.touchstone/\n"


def test_the_doctor_says_what_the_spec_lacks_and_shows_no_key(workspace, monkeypatch):
    monkeypatch.setenv("PATH", str(workspace.root))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    workspace.write('model m { id = "openai/gpt-5-mini" }\ncase c {\nprompt = "Hi"\nrequire output == "Hello"\n}')
    lacking = workspace.touchstone("doctor", "--json")
    items = {each["name"]: each for each in lacking.json["items"]}
    assert (lacking.code, "OPENAI_API_KEY" in items["model m"]["detail"]) == (1, True)
    assert (items["built-in"]["present"], "install bubblewrap" in items["built-in"]["detail"]) == (False, True)
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-for-this-test")
    ready = workspace.touchstone("doctor")
    assert (ready.code, "OPENAI_API_KEY is set" in ready.out, "made-up" in ready.out) == (0, True, False)


def test_the_doctor_examines_the_model_that_a_flag_names(workspace, monkeypatch):
    monkeypatch.setenv("PATH", str(workspace.root))
    monkeypatch.delenv("GROQ_API_KEY", raising=False)
    workspace.write('case c {\nprompt = "Hi"\nrequire output == "Hello"\n}')
    lacking = workspace.touchstone("doctor", "--model", "groq/any", "--json")
    assert (lacking.code, "GROQ_API_KEY" in lacking.json["items"][0]["detail"]) == (1, True)
    unknown = workspace.touchstone("doctor", "--model", "bedrock/any", "--json")
    assert (unknown.code, "not checked" in unknown.json["items"][0]["detail"]) == (0, True)


@program("bash")
def test_bash_completes_a_command():
    script = 'eval "$(touchstone completion bash)"; COMP_WORDS=(touchstone wat); COMP_CWORD=1; '
    script += '_touchstone_completion touchstone; echo "${COMPREPLY[@]}"'
    environment = os.environ | {"PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=environment, text=True) == "watch\n"


@pytest.mark.parametrize("command", ["watch", "plan", "test", "init", "doctor", "completion"])
def test_help_has_examples(workspace, command):
    assert f"touchstone {command}" in workspace.touchstone(command, "--help").out.partition("Examples:")[2]
