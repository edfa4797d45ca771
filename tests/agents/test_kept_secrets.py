"""A program that writes down a secret that it was given."""

import pytest

from tests.agents.specs import case, outcomes, quoted, ran, shell
from tests.harbor.stock import harbor
from tests.support.needs import program

pytestmark = [program("bwrap"), pytest.mark.filterwarnings("ignore:Task.checksum:DeprecationWarning")]


def test_no_file_holds_it_and_commands_still_find_what_set_up_wrote(workspace, monkeypatch):
    monkeypatch.setenv("OF_AGENT", "planted-for-the-agent")
    monkeypatch.setenv("OF_SHOP", "planted-for-the-shop")
    spec = 'environment box {\nenv = { SHOP: env("OF_SHOP") }\nsetup = "echo $SHOP > settings"\n}\n'
    spec += shell("ours", "env > notes", 'env = { MINE: env("OF_AGENT") }')
    spec += 'harness theirs {\nagent = "oracle"\nenv = { MINE: env("OF_AGENT") }\n}\n'
    lines = [f"require workspace.run({quoted('test $(cat settings) = $SHOP')}).ok", 'require "MINE=" in workspace.diff']
    workspace.write(spec + case("environment = box", 'solution = "env > notes"', *lines))
    for arguments in ((), ("--via", "harbor")):
        assert outcomes(ran(workspace, None, *arguments)) == {"ours": "passed", "theirs": "passed"}
    assert [file for file in workspace.root.rglob("*") if file.is_file() and b"planted" in file.read_bytes()] == []


def test_harbor_alone_blanks_it_whatever_its_variable_is_called(workspace, monkeypatch):
    monkeypatch.setenv("OF_TWO", "2")
    variables = {"OF_AGENT": "planted-for-the-agent", "OF_SHOP": "planted-for-the-shop"}
    spec = 'environment box {\nenv = { SHOP: env("OF_SHOP"), COUNT: env("OF_TWO") }\n}\n'
    spec += 'harness theirs {\nagent = "oracle"\nenv = { MINE: env("OF_AGENT") }\n}\n'
    solution = 'solution = "echo $MINE $SHOP 1${COUNT}3 > notes"'
    workspace.write(spec + case("environment = box", solution, 'require workspace.exists("notes")'))
    out = workspace.root / "set"
    assert workspace.touchstone("compile", "spec.tstone", "-o", out).code == 0
    (job,) = out.glob("job.model.*")
    harbor("run", "-y", "-c", job.name, "--job-name", "j", cwd=out, env=variables)
    assert {file.read_text() for file in out.glob("jobs/**/notes")} == {"[REDACTED] [REDACTED] 123\n"}
    assert [file for file in out.rglob("*") if file.is_file() and b"planted" in file.read_bytes()] == []
