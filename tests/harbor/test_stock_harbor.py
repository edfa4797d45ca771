"""Compiled datasets under Harbor's own command line, on the built-in sandbox."""

import json
import socket

import pytest
from harbor.models.trajectories import Trajectory

from tests.harbor.plans import GRADINGS, OUTPUT, case, const, plan, scored
from tests.harbor.stock import harbor, results, reward, shell_agent
from tests.support.needs import program
from tests.support.server import ModelServer, Response
from touchstone_lang.grading.frame import Trial
from touchstone_lang.grading.grade import Grader
from touchstone_lang.grading.trace import single_reply
from touchstone_lang.harbor.dataset import write_dataset
from touchstone_lang.harbor.job_files import SANDBOX
from touchstone_lang.plan.base import Secret
from touchstone_lang.plan.case import Grading, PythonFile
from touchstone_lang.plan.model import Model, Price, Recording
from touchstone_lang.plan.plan import Candidate

pytestmark = program("bwrap")
WRITE = "echo {} > /logs/artifacts/answer.txt"


def run(out, job, **options):
    if isinstance(job, dict):
        settings = {"datasets": [{"path": "tasks"}], "environment": {"import_path": SANDBOX}} | job
        (out / (job := "mine.json")).write_text(json.dumps(settings))
    done = harbor(
        "run", "-c", job, "-o", "jobs", "--job-name", "job", "-y", "-q", *options.pop("more", ()), cwd=out, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return results(out / "jobs/job")


def test_lint_passes_and_the_oracle_scores_one(tmp_path):
    (tmp_path / "checks.py").write_text(
        "import tomli_w\ndef ok(text):\n    return '42' in tomli_w.dumps({'a': text})\n"
    )
    own = Grading(
        tree=scored(("require", ["call", ["python"], const("checks.py:ok"), OUTPUT])),
        reads=("output", "python"),
        python=(PythonFile(path="checks.py", digest="", packages=("tomli_w",)),),
    )
    awkward = "'$(exit 1)' \"`x`\"\r\nEOF\n"
    cases = (
        case("a", "partial"),
        case("b", "cheap"),
        case("c", "own"),
        case("d", "exact", values=[awkward], solution=awkward),
    )
    write_dataset(plan(*cases, gradings=GRADINGS | {"own": own}), tmp_path, tmp_path / "out")
    linted = harbor("lint", *(tmp_path / "out/tasks").iterdir())
    assert linted.returncode == 0, linted.stdout + linted.stderr
    assert list(map(reward, run(tmp_path / "out", "job.oracle.json", more=("-e", SANDBOX)))) == [1] * 4


def test_agents_that_do_not_earn_a_reward_get_none(tmp_path):
    write_dataset(plan(case()), tmp_path, tmp_path / "out")
    (tmp_path / "private.txt").write_text("host only: 42")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"echo >/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        commands = {
            "right": WRITE.format(42),
            "wrong": WRITE.format(41),
            "looks": "cat /tests/* /solution/* /app/* >/logs/artifacts/answer.txt",
            "rewards": "echo 1 | tee /logs/verifier/reward.txt; mkdir /tests; echo 'exit 0' >/tests/test.sh",
            "links-tests": "ln -s /tests/case.json /logs/artifacts/answer.txt",
            "links-host": f"ln -s {tmp_path}/private.txt /logs/artifacts/answer.txt; ln -s {tmp_path} /logs/agent/x",
            "links-folder": f"cd /logs; rmdir agent artifacts; ln -s {tmp_path} agent; ln -s /tests artifacts",
            "connects": f"{connect} && {WRITE.format(42)}",
        }
        agents = [{"name": "nop"}, *(shell_agent(*pair) for pair in commands.items())]
        trials = run(tmp_path / "out", {"agents": agents})
    rewards = {trial["config"]["agent"].get("model_name") or "nop": reward(trial) for trial in trials}
    assert rewards == dict.fromkeys(["nop", *commands], 0) | {"right": 1}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "private.txt"]
    kept = list((tmp_path / "out/jobs").rglob("*"))
    assert not any(path.is_symlink() or (path.is_file() and b"host only" in path.read_bytes()) for path in kept)


def test_recorded_answers_score_as_in_process_and_aggregate_under_harbors_metric(tmp_path):
    answers = ["42 because so", "<think>so</think>42 because", "41 because so", ""]
    its_case = case(grading="partial")
    rows = {its_case.id: [Recording(output=answer) for answer in answers]}
    candidate = Candidate(name="taped", model=Model(name="taped"), recordings=rows)
    write_dataset(plan(its_case, candidates=[candidate], trials=4), tmp_path, tmp_path / "out")
    trials = run(tmp_path / "out", "job.model.taped.json")
    grader = Grader(GRADINGS["partial"].tree, GRADINGS["partial"].reads)
    expected = [grader.grade(Trial(single_reply(answer), its_case.messages, {}), ["42"]) for answer in answers]
    assert [grade["score"] for grade in expected] == [1, 0.5, 0, 0]
    for trial in trials:
        row = int((trial["folder"] / "agent/recorded-row.txt").read_text().split()[-1])
        assert trial["verifier_result"]["rewards"] == {"reward": expected[row - 1]["score"]}
        assert json.loads((trial["folder"] / "verifier/grade.json").read_text()) == {"format": 1, **expected[row - 1]}
        Trajectory.model_validate_json((trial["folder"] / "agent/trajectory.json").read_text())
    (totals,) = json.loads((tmp_path / "out/jobs/job/result.json").read_text())["stats"]["evals"].values()
    assert totals["metrics"] == [{"mean": pytest.approx(0.375)}]


def test_a_live_model_is_asked_from_the_host_and_faults_are_not_scores(tmp_path):
    replies = {"fine": "42", "cut": Response("42", finish_reason="length"), "down": Response(status=400), "crash": "42"}
    key = "a-long-dummy-key-0123456789"
    with ModelServer(lambda body: replies[body["messages"][-1]["content"]]) as server:
        model = Model(
            name="m", id="m", endpoint=server.url, api_key=Secret(env="M_KEY"), price=Price(input=1, output=2)
        )
        cases = [case(name, "cheap", prompt=name, system="Be brief.") for name in replies]
        dataset = write_dataset(plan(*cases, candidates=[Candidate(name="m", model=model)]), tmp_path, tmp_path / "out")
        (tmp_path / "out/tasks" / dataset.tasks[-1].name / "tests/case.json").write_text("{}")
        trials = run(tmp_path / "out", "job.model.m.json", env={"M_KEY": key})
    by_case = {trial["task_name"].split("-")[1]: trial for trial in trials}
    assert {name: reward(trial) for name, trial in by_case.items()} == {
        "fine": 1,
        "cut": 0,
        "down": None,
        "crash": None,
    }
    assert by_case["fine"]["agent_result"]["cost_usd"] == pytest.approx(20e-6)
    assert by_case["down"]["verifier_result"] is None
    assert "crashed" in (by_case["crash"]["folder"] / "verifier/grade.json").read_text()
    assert {json.dumps(request["messages"]) for request in server.requests} == {json.dumps(c.messages) for c in cases}
    assert server.headers[0]["authorization"] == f"Bearer {key}"
    assert not any(key.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_task_can_ask_for_a_network_and_an_image_build_is_an_error(tmp_path):
    asks, builds = write_dataset(plan(case("a"), case("b")), tmp_path, tmp_path / "out").tasks
    with (tmp_path / "out/tasks" / asks.name / "task.toml").open("a") as file:
        file.write('network_mode = "public"\n')
    (tmp_path / "out/tasks" / builds.name / "environment").mkdir()
    (tmp_path / "out/tasks" / builds.name / "environment/Dockerfile").write_text("FROM scratch\n")
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f"echo >/dev/tcp/127.0.0.1/{server.getsockname()[1]} && {WRITE.format(42)}"
        connected, refused = run(tmp_path / "out", {"agents": [shell_agent("connects", command)]})
    assert (reward(connected), reward(refused)) == (1, None)
    assert "-e docker" in refused["exception_info"]["exception_message"]
