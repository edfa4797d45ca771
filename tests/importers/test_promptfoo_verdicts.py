"""An imported spec sends promptfoo's prompts and reaches its verdicts.

`verdicts.json` holds what promptfoo 0.126 gave. TOUCHSTONE_TEST_PROMPTFOO names a promptfoo command to check it
against; with UPDATE_EXPECTED=1 that rewrites it.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.promptfoo import needs_promptfoo, our_verdicts, their_verdicts
from touchstone_lang.grading.chat import tool_call
from touchstone_lang.grading.frame import Trial
from touchstone_lang.grading.grade import Grader
from touchstone_lang.grading.trace import single_reply

CONFIGS = Path(__file__).with_name("configs")
RECORDED = Path(__file__).with_name("verdicts.json")
OF_MODELS = ["assertions", "features", "texts", "tools", "figures", "scripts", "structured"]


def tabulated(verdicts, name):
    """From (test, answer, passed) to a row for each test, with a mark for each answer."""
    marks = {("all" if name == "features" else test, answer): "-+"[passed] for test, answer, passed in verdicts}
    assert len(marks) == len(verdicts)
    tests, answers = (sorted(set(column)) for column in zip(*marks, strict=True))
    return {"answers": answers, "passed": {t: "".join(marks.get((t, a), " ") for a in answers) for t in tests}}


@pytest.mark.parametrize("name", OF_MODELS)
def test_the_imported_spec_agrees_with_promptfoo(workspace, name, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("ENDPOINT_API_KEY", "none")
    shutil.copytree(CONFIGS, workspace.root, dirs_exist_ok=True)
    ours = our_verdicts(workspace, workspace.root / f"{name}.yaml")
    assert tabulated(ours, name) == json.loads(RECORDED.read_text())[name]


def test_an_agents_calls_get_the_verdicts_that_its_spans_did(workspace):
    imported = workspace.touchstone("import", "promptfoo", CONFIGS / "trajectories.yaml", "-o", "spec.tstone", "--json")
    [gap] = imported.json["todo"]
    assert "agent.mjs" in gap["message"]
    plan, ours = workspace.plan(), []
    for case in (case for each in plan.variations.values() for case in each.cases):
        prompt, grading, attempt = case.messages[-1]["content"], plan.gradings[case.grading], single_reply("Done.")
        calls = [tool_call("id", *call) for call in json.loads(prompt.removeprefix("Call "))]
        attempt["steps"][:0] = [{"source": "agent", "text": "", "calls": [call]} for call in calls]
        grade = Grader(grading.tree, grading.reads).grade(Trial(attempt, case.messages, {}), case.values)
        ours.append((case.id.split("/")[1], prompt, {"passed": True, "failed": False}[grade["outcome"]]))
    assert tabulated(ours, "trajectories") == json.loads(RECORDED.read_text())["trajectories"]


@needs_promptfoo
@pytest.mark.parametrize("name", [*OF_MODELS, "trajectories"])
def test_promptfoo_still_gives_the_recorded_verdicts(tmp_path, name):
    shutil.copytree(CONFIGS, tmp_path, dirs_exist_ok=True)
    found = tabulated(their_verdicts(tmp_path / f"{name}.yaml"), name)
    recorded = json.loads(RECORDED.read_text())
    if os.environ.get("UPDATE_EXPECTED"):
        recorded[name] = found
        RECORDED.write_text(json.dumps(recorded, indent=1, ensure_ascii=False) + "\n")
    assert found == recorded[name]
