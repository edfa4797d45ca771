"""Compiled tasks with a judge, under Harbor's own command line."""

import json

import pytest

from tests.harbor.stock import harbor, results, reward, shell_agent
from tests.judges.judging import judge_block, outcomes, write_spec
from tests.support.harbor_jobs import agent, trajectory, user
from tests.support.needs import program
from tests.support.training import rows
from touchstone_lang.harbor.job_files import SANDBOX

pytestmark = [program("bwrap"), pytest.mark.filterwarnings("ignore:Task.checksum:DeprecationWarning")]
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


def via(workspace, *arguments):
    return workspace.touchstone("run", "spec.tstone", "--via", "harbor", "--json", *arguments)


def rewards(workspace):
    return [reward(each) for job in workspace.root.glob(".touchstone/harbor/jobs/*") for each in results(job)]


def test_a_run_via_harbor_counts_and_stores_its_verdicts(workspace, server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    model = 'api_key = env("JUDGE_KEY")\nprice = { input: $1, output: $1 }\nconcurrency = 1'
    write_spec(workspace, server, judge_block(), "require j()", ["good"], model=model)
    assert (via(workspace).code, len(server.requests), rewards(workspace)) == (0, 1, [1])
    write_spec(workspace, server, judge_block(), "require j()", ["good", "poor"], model=model)
    done = via(workspace, "--budget", "1")
    calls = done.json["calls"]
    assert (done.code, calls["made"], calls["cached"], len(server.requests)) == (0, 1, 1, 2) and calls["spent"] > 0
    assert outcomes(workspace) == ["passed", "failed"] and set(rewards(workspace)) == {0, 1}
    assert (workspace.run().code, len(server.requests)) == (0, 2)
    for config in workspace.root.glob(".touchstone/harbor/datasets/*/tasks/*/task.toml"):
        assert "JUDGE_KEY" not in config.read_text() and "network" not in config.read_text()


def test_a_judge_that_is_shown_something_else_in_the_verifier_is_not_asked_again(workspace, server):
    lines = 'require j(workspace.run("date +%N").stdout)'
    write_spec(workspace, server, judge_block(header="j(printed: string)"), lines)
    assert (via(workspace).code, outcomes(workspace), len(server.requests)) == (0, ["passed"], 1)
    assert rewards(workspace) == [None]


def test_a_judge_in_a_turn_is_asked_by_the_last_step_alone(workspace, server):
    fair = server.reply
    server.reply = lambda body: fair(body) if body["model"] == "arbiter" else "good"
    turns = 'turn {\nprompt = "b"\nrequire j()\n}\nturn {\nprompt = "c"\nrequire output == "good"\n}'
    models = "".join(
        f'model {name} {{\nid = "{id_}"\nendpoint = "{server.url}"\n}}\n'
        for name, id_ in (("m", "m"), ("judging", "arbiter"))
    )
    workspace.write(f'{models}{judge_block()}\ncase c {{\nprompt = "a"\n{turns}\n}}')
    assert workspace.touchstone("compile", "spec.tstone", "-o", "out").code == 0
    harbor("run", "-c", "job.model.m.json", "-o", "jobs", "--job-name", "j", "-y", "-q", cwd=workspace.root / "out")
    assert [reward(each) for each in results(workspace.root / "out/jobs/j")] == [1]
    assert [body["model"] for body in server.requests].count("arbiter") == 1


def test_an_environment_s_secrets_reach_no_judge_and_no_training_file(workspace, server, monkeypatch):
    monkeypatch.setenv("ADDRESS", "planted-address-012345")
    monkeypatch.setenv("PASS", "planted-password-012345")
    lines = 'environment = box\nrequire workspace.run("grep -c planted notes").stdout == "2\\n"\n'
    lines += 'require j(workspace.read("notes"))'
    box = 'environment box { env = { DB: env("ADDRESS"), DB_PASSWORD: env("PASS") } }'
    write_spec(workspace, server, judge_block(header="j(notes: string)"), lines, more=box)
    assert workspace.touchstone("compile", "spec.tstone", "-o", "out").code == 0
    out, said = workspace.root / "out", json.dumps(trajectory(user("Use $DB."), agent("good")))
    command = f"env > notes; echo '{said}' | sed \"s/.DB/$DB/\" > /logs/agent/trajectory.json"
    job = {"datasets": [{"path": "tasks"}], "environment": {"import_path": SANDBOX}}
    (out / "mine.json").write_text(json.dumps(job | {"agents": [shell_agent("a", command)]}))
    harbor("run", "-c", "mine.json", "-o", "jobs", "--job-name", "j", "-y", "-q", cwd=out)
    assert [reward(each) for each in results(out / "jobs/j")] == [1]
    assert "DB=[REDACTED]" in json.dumps(server.requests) and "planted" not in json.dumps(server.requests)
    assert not [file for file in out.rglob("*") if file.is_file() and b"planted-password" in file.read_bytes()]
    assert workspace.touchstone("train", "out/jobs", "-o", "data", "--holdout", "0").code == 0
    assert rows(workspace.root / "data", "sft.jsonl")[0]["messages"][0]["content"] == "Use [REDACTED]."


def test_a_task_that_is_handed_its_verdicts_is_no_task_for_rl(workspace, server):
    workspace.rows("poor.jsonl", [{"prompt": "q0", "output": "poor"}])
    write_spec(workspace, server, judge_block(), "require j()", more='model other { answers = load("poor.jsonl") }')
    assert via(workspace).code == 0
    for sources, is_listed in ([".touchstone/harbor/jobs"], False), (["spec.tstone", ".touchstone/harbor/jobs"], True):
        assert workspace.touchstone("train", *sources, "-o", "data", "--holdout", "0").code == 0
        assert (workspace.root / "data/rl_tasks.toml").exists() == is_listed
