"""The example's cases score the same under Harbor."""

import json

import pytest
from harbor.models.trajectories import Trajectory

from tests.conversation.agents import call, outcome, script
from tests.conversation.test_example import BLAMED, blamed, server  # noqa: F401
from tests.harbor.stock import harbor, results, reward
from tests.support.needs import program

pytestmark = [program("bwrap"), pytest.mark.filterwarnings("ignore:Task.checksum:DeprecationWarning")]


@pytest.mark.usefixtures("server")
def test_via_harbor(workspace):
    result = workspace.run("--via", "harbor")
    assert result.code == 0, result.err
    assert blamed(workspace) == BLAMED


@pytest.mark.usefixtures("server")
def test_stock_harbor_runs_the_compiled_jobs_without_the_specs_folder(workspace):
    assert workspace.touchstone("compile", "spec.tstone", "-o", "out").code == 0
    for name in ("shop.py", "shop.json"):
        (workspace.root / name).unlink()
    out = workspace.root / "out"
    done = harbor("run", "-c", "job.model.good.json", "--job-name", "good", "-y", cwd=out)
    assert done.returncode == 0, done.stdout + done.stderr
    trials = results(out / "jobs" / "good")
    assert [reward(each) for each in trials] == [1, 1, 1]
    permissions = []
    for each in trials:
        trajectory = Trajectory.model_validate(
            json.loads(max(each["folder"].glob("**/agent/trajectory.json")).read_text())
        )
        made = [one for step in trajectory.steps for one in step.tool_calls or ()]
        permissions += [one.extra["touchstone"]["permission"] for one in made]
    assert sorted(permissions) == ["allowed"] * 5 + ["denied"]


def test_the_built_in_tools_work_in_harbors_environment(stage):
    stage.workspace.write("one\n", "files/a.txt")
    stage.server.reply = script(
        call("read_file", path="a.txt"),
        call("read_file", path="none.txt"),
        call("write_file", path="new/b.txt", content="two"),
        call("shell", command="cat a.txt new/b.txt > c.txt"),
        "Done.",
        call("shell", command="rm c.txt"),
        "Removed.",
    )
    stage.write(
        """
        environment e { files = dir("files") }
        case c {
          environment = e
          turn {
            prompt = "Join them."
            require workspace.run("grep two c.txt").ok
            require contains(trace.calls[0].result, "one") and trace.count(failed: true) == 1
          }
          turn {
            prompt = "Remove it."
            require workspace.run("test ! -e c.txt").ok
          }
        }
        """
    )
    assert outcome(stage.run()[0]) == "passed"
    assert stage.workspace.touchstone("compile", "spec.tstone", "-o", "out").code == 0
    out = stage.workspace.root / "out"
    done = harbor("run", "-c", "job.model.m.json", "--job-name", "m", "-y", cwd=out)
    assert [reward(each) for each in results(out / "jobs" / "m")] == [1], done.stdout + done.stderr
