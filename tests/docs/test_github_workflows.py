"""Only GitHub can run a workflow's `uses:` steps, so actionlint checks them. test_installs.py runs the other steps."""

import re
import subprocess

import pytest
import yaml

from tests.support.needs import ROOT, program
from tests.support.pages import PAGES, blocks

pytestmark = program("actionlint")

EXAMPLES = [(page, text) for page in PAGES for text in blocks(page, "ya?ml")]
EXAMPLES += [(path, path.read_text()) for path in sorted(ROOT.glob("examples/github-actions/*.y*ml"))]
every_workflow = pytest.mark.parametrize(
    "workflow", [pytest.param(text, id=path.name) for path, text in EXAMPLES if "uses:" in text or "jobs:" in text]
)


def actionlint(workflow):
    line = ["actionlint", "-oneline", "-shellcheck=", "-pyflakes=", "-"]
    done = subprocess.run(line, input=workflow, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@every_workflow
def test_a_workflow_is_sound(workflow):
    assert actionlint(workflow) == (0, "")


@every_workflow
def test_a_mistyped_input_is_found(workflow):
    """actionlint passes any input of an action or version that it does not know, so those must be given none."""
    steps = [step for job in yaml.safe_load(workflow)["jobs"].values() for step in job["steps"] if "uses" in step]
    steps = [step for step in steps if "with" in step or step["uses"].startswith("actions/")]
    mistyped = [{"uses": step["uses"], "with": {"mistyped": 1}} for step in steps]
    _, said = actionlint(yaml.dump({"on": "push", "jobs": {"job": {"runs-on": "ubuntu-latest", "steps": mistyped}}}))
    assert re.findall(r'input "mistyped" is not defined in action "(.+?)"', said) == [step["uses"] for step in steps]


@every_workflow
def test_an_outdated_action_is_found(workflow):
    assert "too old" in actionlint(re.sub(r"actions/checkout@v\d+", "actions/checkout@v2", workflow))[1]
