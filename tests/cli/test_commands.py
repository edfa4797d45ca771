import os
import shutil

import pytest

from tests.execute.specs import right, sums
from tests.support.needs import ROOT
from tests.support.server import ModelServer


@pytest.fixture
def quickstart(workspace):
    ignore = shutil.ignore_patterns(".touchstone")
    shutil.copytree(ROOT / "examples/quickstart", workspace.root, ignore=ignore, dirs_exist_ok=True)
    return workspace


def test_the_quickstart_decides_with_no_call(quickstart):
    result = quickstart.touchstone("run")
    assert (result.code, result.err) == (0, "")
    assert "Ship smol_360m" in result.out and "0 calls made" in result.out
    assert "\x1b" not in result.out


def test_one_flag_moves_the_quickstart_to_a_live_model(quickstart):
    with ModelServer("Canberra, 24.") as server:
        result = quickstart.touchstone("run", "--model", f"live@{server.url}", "--trials", "1", "--json")
    assert (result.code, result.candidate()["name"], result.candidate()["passed"]) == (0, "live", 4)


def test_runs_and_show_read_the_store(quickstart):
    run = quickstart.touchstone("run", "--json").json
    assert run["run"] in quickstart.touchstone("runs").out
    assert quickstart.touchstone("show", "--json").json == run
    shown = quickstart.touchstone("show", "capital/peru", "--candidate", "smol_360m", "--trial", "2").out
    assert "What is the capital of Peru?" in shown and "concise" in shown and shown.count("grading") == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["rnu"], "did you mean `run`?"),
        (["run", "quickstrat.tstone"], "did you mean `quickstart.tstone`?"),
        (["run", "--budget", "lots"], "not an amount"),
        (["run", "--set", "style"], "NAME=VALUE"),
        (["run", "--matrix", "bth"], "did you mean `both`?"),
        (["run", "--model", "smol_360"], "did you mean `smol_360m`?"),
        (["run", "--trials", "4"], "needs 4 recorded answers and has 3"),
        (["show"], "nothing has been run"),
    ],
)
def test_a_wrong_call_says_what_to_do(quickstart, arguments, words):
    result = quickstart.touchstone(*arguments)
    assert (result.code, result.out) == (2, "")
    assert words in result.err


def test_a_diagnostic_has_a_place_a_code_an_excerpt_and_a_hint(workspace):
    workspace.write('case a {\n  prompt = "?"\n  require contians(output, "[red]")\n}\n')
    assert workspace.touchstone("check").err == (
        "error[unknown-function]: there is no function `contians`\n"
        " --> spec.tstone:3:11\n"
        '3 |   require contians(output, "[red]")\n'
        "  |           ^^^^^^^^\n"
        "  = hint: did you mean `contains`?\n"
        "\n"
        "1 error\n"
    )
    (found,) = workspace.touchstone("check", "--json").json["diagnostics"]
    assert (found["code"], found["line"], found["column"]) == ("unknown-function", 3, 11)


def test_a_key_written_in_a_spec_is_not_echoed(workspace):
    shutil.copy(ROOT / "tests/semantics/mistakes/key_written_in_the_spec.tstone", workspace.spec)
    result = workspace.touchstone("check")
    assert "literal-secret" in result.err and "plain-words" not in result.err


def test_check_and_a_stored_run_load_nothing_heavy(workspace):
    with ModelServer(right) as server:
        sums(workspace, server.url)
        workspace.run()
    for command in ("check", "run"):
        process = workspace.start(command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.rpartition("|")[2].strip() for line in process.communicate(timeout=60)[1].splitlines()}
        assert process.returncode == 0 and "pydantic" in imported
        assert not imported & {"litellm", "scipy", "numpy", "harbor", "aiohttp", "asyncio", "jinja2"}


def test_another_command_s_flag_leads_to_this_one_s(workspace):
    assert "Did you mean '--only'" in workspace.touchstone("run", "--candidate", "m").err
