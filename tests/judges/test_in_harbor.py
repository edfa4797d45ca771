"""Compiled tasks with a judge, under Harbor's own command line."""

import json

from tests.harbor.stock import harbor, results, reward, shell_agent
from tests.judges.judging import judge_block, outcomes, write_spec
from tests.support.needs import program
from touchstone_lang.harbor.job_files import SANDBOX

pytestmark = program("bwrap")
KEY = "judge-key-0123456789"


def test_the_verifier_alone_gets_the_key_and_garbage_gets_no_reward(workspace, server):
    fair = server.reply
    server.reply = lambda body: "GRID: C" if "odd" in body["messages"][-1]["content"] else fair(body)
    write_spec(workspace, server, judge_block(), "require j()", model='api_key = env("JUDGE_KEY")')
    assert workspace.touchstone("compile", "spec.tstone", "-o", "out").code == 0
    out = workspace.root / "out"
    agents = [shell_agent(word, f"env; echo {word} > /logs/artifacts/answer.txt") for word in ("good", "poor", "odd")]
    job = {"datasets": [{"path": "tasks"}], "environment": {"import_path": SANDBOX}, "agents": agents}
    (out / "mine.json").write_text(json.dumps(job))
    done = harbor(
        "run", "-c", "mine.json", "-o", "jobs", "--job-name", "j", "-y", "-q", cwd=out, env={"JUDGE_KEY": KEY}
    )
    assert done.returncode == 0, done.stdout + done.stderr
    rewards = {each["config"]["agent"]["model_name"]: reward(each) for each in results(out / "jobs/j")}
    assert rewards == {"good": 1, "poor": 0, "odd": None}
    assert {each["authorization"] for each in server.headers} == {f"Bearer {KEY}"}
    assert not [file for file in out.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


def test_a_run_via_harbor_grades_with_its_judge(workspace, server):
    write_spec(workspace, server, judge_block(), "require j()", ["good", "poor"])
    assert workspace.run("--via", "harbor", "--budget", "1").code == 2
    assert workspace.run("--via", "harbor").code == 0
    assert outcomes(workspace) == ["passed", "failed"]
