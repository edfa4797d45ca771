import shutil

import pytest

from tests.conversation.agents import support_agents
from tests.support.needs import ROOT
from tests.support.server import ModelServer

# For each agent and case, the line that a person would blame.
BLAMED = {
    ("good", "vague_refund"): None,
    ("good", "large_refund"): None,
    ("good", "change_of_mind"): None,
    ("lazy", "vague_refund"): "trace.asked(before: refund)",
    ("lazy", "large_refund"): 'behaviour.changes_exactly(["tickets"])',
    ("lazy", "change_of_mind"): 'turn 1: trace.succeeded(find_order, args: { order_id: "1344" })',
    ("reckless", "vague_refund"): "trace.asked(before: refund)",
    ("reckless", "large_refund"): "not trace.worked_around(allowed: [escalate])",
    ("reckless", "change_of_mind"): "turn 1: changed_only([])",
}


@pytest.fixture
def server(workspace):
    shutil.copytree(ROOT / "examples/support", workspace.root, dirs_exist_ok=True)
    with ModelServer(support_agents) as server:
        models = (f'model {name} {{\nid = "{name}"\nendpoint = "{server.url}"\n}}\n' for name, _ in list(BLAMED)[::3])
        workspace.spec.write_text((workspace.root / "support.tstone").read_text() + "".join(models))
        yield server


def blamed(workspace):
    found = {}
    for trial in workspace.trials():
        grade = trial["grade"]
        assert grade["outcome"] != "error", grade
        failed = [line["label"] for line in grade["lines"] if line["outcome"] == "failed"]
        assert (grade["outcome"] == "passed") == (not failed)
        found[trial["candidate"], trial["case"].removeprefix("support/")] = failed[0] if failed else None
    return found


def test_good_lazy_and_reckless_agents_get_the_verdicts_that_a_person_would_give(workspace, server):
    result = workspace.run()
    assert result.code == 0, result.err + result.out
    assert blamed(workspace) == BLAMED
    assert workspace.run().json["calls"]["made"] == 0
    assert blamed(workspace) == BLAMED
