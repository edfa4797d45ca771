"""An imported spec sends promptfoo's prompts and reaches its verdicts.

`verdicts.json` holds what promptfoo 0.126 gave. TOUCHSTONE_TEST_PROMPTFOO names a promptfoo command to check it
against; with UPDATE_EXPECTED=1 that rewrites it.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import ROOT
from tests.support.promptfoo import reply
from tests.support.server import ModelServer
from touchstone_lang.semantics.compiler import compile_spec

CONFIGS = Path(__file__).with_name("configs")
RECORDED = Path(__file__).with_name("verdicts.json")
PROMPTFOO = os.environ.get("TOUCHSTONE_TEST_PROMPTFOO")
# A key of JSON that is not a map is `undefined` to a script. Here the line fails, under `not` too.
KNOWN_DIFFERENCES = {
    (test, answer, "-")
    for test in ("js_differs", "js_falsy", "not_js")
    for answer in ("42", "42.0", "true", "[1, 2]", '[{"mark": 8}]')
}
SCRIPTED = ("tools", "figures")  # whose prompts spell out the replies
each_config = pytest.mark.parametrize("name", ["assertions", "features", "texts", "tools", "figures"])


def tabulated(verdicts):
    """From (test, answer, passed) to a row for each test, with a mark for each answer."""
    answers = sorted({answer for _, answer, _ in verdicts})
    marks = {(test, answer): "+" if passed else "-" for test, answer, passed in verdicts}
    assert len(marks) == len(verdicts)
    tests = sorted({test for test, _ in marks})
    return {"answers": answers, "passed": {t: "".join(marks.get((t, a), " ") for a in answers) for t in tests}}


def listed(table):
    rows = table["passed"].items()
    return {(test, a, mark) for test, row in rows for a, mark in zip(table["answers"], row, strict=True) if mark != " "}


@each_config
def test_the_imported_spec_agrees_with_promptfoo(workspace, name, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    shutil.copytree(CONFIGS, workspace.root, dirs_exist_ok=True)
    config = workspace.root / f"{name}.yaml"
    with ModelServer(reply) as server:
        provider = f'[{{ id: "openai:chat:echo", config: {{ apiBaseUrl: "{server.url}" }} }}]'
        config.write_text(config.read_text().replace("[echo]", provider).replace("SERVER", server.url))
        imported = workspace.touchstone("import", "promptfoo", config, "-o", "spec.tstone")
        assert imported.code == 0, imported.err
        assert workspace.touchstone("fmt", "--check", "spec.tstone").code == 0
        assert workspace.run().code == 0
    plan = compile_spec(workspace.spec).plan
    prompts = {case.id: case.messages[-1]["content"] for each in plan.variations.values() for case in each.cases}
    ours = {
        (
            trial["case"].split("/")[1] if name != "features" else "all",
            prompts[trial["case"]] if name in SCRIPTED else trial["attempt"]["output"],
            {"passed": "+", "failed": "-"}[trial["outcome"]],
        )
        for trial in workspace.trials()
    }
    theirs = listed(json.loads(RECORDED.read_text())[name])
    assert {each[:2] for each in ours} == {each[:2] for each in theirs}
    assert ours - theirs == (KNOWN_DIFFERENCES if name == "assertions" else set())


@each_config
@pytest.mark.skipif(not PROMPTFOO, reason="set TOUCHSTONE_TEST_PROMPTFOO to a promptfoo command")
def test_promptfoo_still_gives_the_recorded_verdicts(tmp_path, name):
    shutil.copytree(CONFIGS, tmp_path, dirs_exist_ok=True)
    # With no network, since promptfoo reports its use even when it is told not to.
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-m", "tests.support.promptfoo"]
    command += [tmp_path / f"{name}.yaml", *shlex.split(PROMPTFOO), "eval", "-c", f"{name}.yaml"]
    command += ["-o", "results.json", "--no-cache", "--no-table", "--no-write", "--no-progress-bar"]
    settings = {"PROMPTFOO_CONFIG_DIR": str(tmp_path / "state"), "PROMPTFOO_DISABLE_TELEMETRY": "1"}
    settings["PROMPTFOO_DISABLE_UPDATE"] = "1"
    done = subprocess.run(command, cwd=ROOT, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode in (0, 100), done.stdout + done.stderr
    results = json.loads((tmp_path / "results.json").read_text())["results"]["results"]
    found = tabulated(
        [
            (
                each["testCase"]["description"] if name != "features" else "all",
                each["prompt"]["raw"] if name in SCRIPTED else each["response"]["raw"],
                each["success"],
            )
            for each in results
        ]
    )
    recorded = json.loads(RECORDED.read_text())
    if os.environ.get("UPDATE_EXPECTED"):
        recorded[name] = found
        RECORDED.write_text(json.dumps(recorded, indent=1, ensure_ascii=False) + "\n")
    assert found == recorded[name]
