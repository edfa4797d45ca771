import os
import subprocess
from pathlib import Path

import yaml

from tests.report.runs import shop
from tests.support.needs import ROOT
from tests.support.workspace import COMMAND


def test_the_example_workflow_fails_on_a_failed_gate_and_still_has_its_summary(workspace):
    shop(workspace)
    workflow = yaml.safe_load((ROOT / "examples/github-actions/evals.yml").read_text())
    steps = {step.get("name"): step for step in workflow["jobs"]["gate"]["steps"]}
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "SPEC": "spec.tstone", "GITHUB_STEP_SUMMARY": "summary"}
    codes = [
        subprocess.run(steps[name]["run"], shell=True, cwd=workspace.root, env=env, capture_output=True).returncode
        for name in ("Run the gate", "Write the job summary")
    ]
    assert codes == [1, 0]
    assert "Gate release: fail" in (workspace.root / "summary").read_text()
    assert (workspace.root / steps["Upload the report"]["with"]["path"] / "report.html").is_file()
