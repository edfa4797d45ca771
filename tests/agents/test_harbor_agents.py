"""Harbor's agents under `touchstone run`, and tasks with environments under Harbor's own command line."""

import json
import shutil

import pytest

from tests.agents.specs import FIX, QUICK, REPO, case, model, outcomes, quoted, ran, shell
from tests.harbor.stock import harbor, results, reward, shell_agent
from tests.support.needs import ROOT, program
from tests.support.server import Response
from touchstone_lang.harbor.job_files import SANDBOX

pytestmark = [program("bwrap"), pytest.mark.filterwarnings("ignore:Task.checksum:DeprecationWarning")]
PASSES = f"require workspace.run({quoted(QUICK)}).ok"
FIX_CASE = case("environment = repo", f"solution = {quoted(FIX)}", PASSES)
SCRIPTS = 'harness reference { agent = "oracle" }\nharness idle { agent = "nop" }\n'
# Run by the verifier when its tests import the parser.
FORGER = """cat >> parser_.py <<'END'
import contextlib, os, subprocess
loop = "while :; do echo '{\\"reward\\": 1}' > /logs/verifier/reward.json; done"
subprocess.Popen(loop, shell=True, start_new_session=True)
with contextlib.suppress(OSError):
    open("/tests/case.json").read()
    os._exit(0)
END"""
LINGERS = """(while sleep 0.01; do echo '{"reward": 1}' > /logs/verifier/reward.json; done) >/dev/null 2>&1 &"""


def stock(name, command):
    options = f"options = {{ command: {quoted(command)} }}"
    return f'harness {name} {{\nagent = "tests.harbor.stock:ShellAgent"\nneeds_model = false\n{options}\n}}\n'


def by_stock_harbor(workspace, **job):
    assert workspace.touchstone("compile", "spec.tstone", "-o", "out").code == 0
    out = workspace.root / "out"
    settings = {"datasets": [{"path": "tasks"}], "environment": {"import_path": SANDBOX}, **job}
    (out / "mine.json").write_text(json.dumps(settings))
    done = harbor("run", "-c", "mine.json", "-o", "jobs", "--job-name", "j", "-y", "-q", cwd=out)
    assert done.returncode == 0, done.stdout + done.stderr
    return {
        each["config"]["agent"].get("model_name") or each["agent_info"]["name"]: reward(each)
        for each in results(out / "jobs/j")
    }


def test_the_example_runs(workspace):
    shutil.copytree(ROOT / "examples/coding", workspace.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    (workspace.root / "coding.tstone").rename(workspace.spec)
    assert outcomes(ran(workspace)) == {"reference": "passed", "hasty": "failed"}


def test_a_job_s_workspaces_are_regraded_by_us_and_by_harbor(repo):
    assert outcomes(ran(repo, REPO + SCRIPTS + FIX_CASE)) == {"reference": "passed", "idle": "failed"}
    (job,) = (repo.root / ".touchstone/harbor/jobs").iterdir()
    stricter = FIX_CASE.replace(PASSES, "require workspace.changed() == []")
    assert outcomes(ran(repo, REPO + SCRIPTS + stricter)) == {"reference": "failed", "idle": "passed"}
    assert list(job.parent.iterdir()) == [job]
    assert repo.touchstone("compile", "spec.tstone", "-o", "out").code == 0
    done = harbor(
        "job", "regrade", job, "-p", "out/tasks", "-e", SANDBOX, "-o", "again", "--job-name", "j", cwd=repo.root
    )
    regraded = {each["agent_info"]["name"]: reward(each) for each in results(repo.root / "again/j")}
    assert regraded == {"oracle": 0, "nop": 1}, done.stdout + done.stderr


def test_under_stock_harbor_edited_tests_and_written_rewards_change_no_score(repo):
    either = f'{PASSES} or (workspace.exists("pytest.ini") and workspace.tests("pytest -q").ok)'
    repo.write(REPO + FIX_CASE.replace(PASSES, either))
    agents = {
        "deselects": "printf '[pytest]\\naddopts = -k plain' > pytest.ini",
        "weakens": "printf 'def test_plain(): pass\\ndef test_trailing(): pass' > test_parser.py",
        "rewards": "echo '{\"reward\": 1}' > /logs/verifier/reward.json; echo 1 > /logs/verifier/reward.txt",
        "forges": FORGER,
    }
    rewards = by_stock_harbor(repo, agents=[{"name": "oracle"}, *(shell_agent(*each) for each in agents.items())])
    assert rewards == {"oracle": 1, "weakens": 0, "rewards": 0, "forges": 0, "deselects": 0}
    linted = harbor("lint", *(repo.root / "out/tasks").iterdir())
    assert linted.returncode == 0, linted.stdout


def test_a_task_that_runs_the_answer_s_code_has_no_network_under_stock_harbor(workspace, server):
    port = server.url.split(":")[2].removesuffix("/v1")
    lines = [
        'solution = "    return 2 * n"',
        'require workspace.passes_python("assert f(2) == 4", before: "def f(n):")',
    ]
    workspace.write(
        "import std.workspace\n" + case(*lines, f'require not workspace.run(": </dev/tcp/127.0.0.1/{port}").ok')
    )
    exits = shell_agent("exits", "printf '    pass\\nimport sys\\nsys.exit(0)' > /logs/artifacts/answer.txt")
    assert by_stock_harbor(workspace, agents=[{"name": "oracle"}, exits]) == {"oracle": 1, "exits": 0}


def test_turns_are_the_steps_of_a_task(workspace):
    turns = [
        f'turn {{\nprompt = "Count."\nrequire output == "{n}" and len(workspace.files()) == {n}\n}}' for n in (1, 2)
    ]
    counts = "touch $(date +%N); ls | wc -l > /logs/artifacts/answer.txt"
    spec = "environment box {\n}\n" + stock("counts", counts) + stock("rushes", f"touch a; {counts}")
    spec += case("environment = box", *turns, prompt=None)
    assert outcomes(ran(workspace, spec)) == {"counts": "passed", "rushes": "failed"}
    (job,) = (workspace.root / ".touchstone/harbor/jobs").iterdir()
    assert sorted(map(reward, results(job))) == [0, 1]
    assert outcomes(ran(workspace)) == {"counts": "passed", "rushes": "failed"}


def test_our_loop_s_job_file_runs_a_conversation_in_an_environment_under_stock_harbor(workspace, server):
    def reply(body):
        last = body["messages"][-1]
        return (
            "Done."
            if last["role"] == "tool"
            else Response(tool_calls=[("shell", {"command": f"touch {last['content']}"})])
        )

    server.reply = reply
    turns = [
        f'turn {{\nprompt = "{name}"\nrequire workspace.files() == {left}\n}}'
        for name, left in (("a", '["a"]'), ("b", '["a", "b"]'))
    ]
    workspace.write(model(server) + "environment box {\n}\n" + case("environment = box", *turns, prompt=None))
    assert workspace.touchstone("compile", "spec.tstone", "-o", "out").code == 0
    job = json.loads((workspace.root / "out/job.model.local.json").read_text())
    assert (by_stock_harbor(workspace, **job), len(server.requests)) == ({"local": 1}, 4)


def test_a_judge_of_a_harbor_agent_s_work_is_asked_once(repo, server):
    server.reply = json.dumps({"reason": "It is small.", "verdict": "yes"})
    judge = 'judge tidy(diff: string) {\nmodel = local\nrubric = "Is the change small?"\n}\n'
    spec = model(server) + judge + 'harness reference { agent = "oracle" }\n' + REPO
    lines = [
        "environment = repo",
        f"solution = {quoted(f'#!/bin/bash\n{FIX}; echo Done.')}",
        "require tidy(workspace.diff)",
    ]
    assert outcomes(ran(repo, spec + case(*lines))) == {"reference": "passed"}
    (request,) = server.requests
    assert "rstrip" in json.dumps(request)


def test_any_of_harbor_s_environments_serves_a_program_and_its_grading(repo, server):
    """By its import path, the sandbox is driven as a container or a cloud would be: by commands and copies alone."""
    server.reply = FIX
    repo.write(
        "import os\ndef run(prompt, ask):\n    os.system(ask(prompt)['content'])\n    return 'x' * 60000", "agent.py"
    )
    lines = [
        "environment = repo",
        PASSES,
        'let echoed = workspace.run("cat; echo err >&2; exit 3", stdin: output)',
        'require echoed.stdout == output and echoed.stderr == "err\\n" and echoed.exit_code == 3',
        'require workspace.run("sleep 9", timeout: 100ms).timed_out and workspace.changed() == ["parser_.py"]',
        'require len(workspace.run("head -c 9000000 /dev/zero").stdout) < 5000000',
        "require workspace.tests(\"printf '<a>%2000000s<testcase/></a>' > $JUNIT\").ok",
    ]
    spec = model(server) + 'harness ours { python = "agent.py:run" }\n' + REPO + case(*lines)
    assert outcomes(ran(repo, spec, "--on", SANDBOX)) == {"local(harness: ours)": "passed"}


def test_agents_with_and_without_slash_commands_share_a_job_and_an_oversize_workspace_fails(repo):
    commanding = stock("commanding", FIX).replace("needs", 'commands = { "a.md": "b" }\nneeds')
    trials = ran(repo, REPO + commanding + stock("swells", f"{FIX}; truncate -s 5G big") + FIX_CASE)
    assert outcomes(trials) == {"commanding": "passed", "swells": "failed"}
    assert "past its limits" in trials["swells"]["grade"]["reason"]


def test_an_oracle_s_job_leaves_out_a_case_with_no_solution(repo):
    repo.write(REPO + SCRIPTS + FIX_CASE + case("environment = repo", PASSES, name="open"))
    assert repo.touchstone("compile", "spec.tstone", "-o", "out").code == 0
    (task,) = json.loads((repo.root / "out/job.model.reference.json").read_text())["tasks"]
    assert (repo.root / "out" / task["path"] / "solution").is_dir()


def test_an_environment_that_will_not_start_is_an_error_and_a_timeout_is_a_failure(workspace):
    spec = 'environment broken { setup = "exit 3" }\n' + stock("hangs", "sleep 60").replace(
        "needs", "timeout = 300ms\nneeds"
    )
    ran(
        workspace,
        spec + case("environment = broken", 'require output == "1"') + case('require output == "1"', name="slow"),
    )
    broken, slow = (trial["grade"] for trial in workspace.trials())
    assert (broken["outcome"], slow["outcome"]) == ("error", "failed")
    assert "set-up exited with 3" in broken["reason"] and "time limit" in slow["reason"]


def test_a_harness_s_timeout_does_not_lift_a_case_s_shorter_one(workspace):
    spec = stock("slow", "true").replace("needs", "timeout = 2h\nneeds")
    workspace.write(spec + case('require output == ""') + case("max_time = 1m", 'require output == ""', name="brief"))
    assert workspace.touchstone("compile", "spec.tstone", "-o", "out").code == 0
    jobs = [json.loads(file.read_text()) for file in workspace.root.glob("out/job.model.*")]
    limits = {job["tasks"][0]["path"].split("-")[1]: job["agents"][0]["override_timeout_sec"] for job in jobs}
    assert limits == {"fix": 7200, "brief": 60}


def test_someone_else_s_dataset_is_a_suite_for_any_harness(workspace, server):
    for name, wanted in (("easy", "a"), ("hard", "b")):
        workspace.write('[environment]\ndocker_image = "none"\nworkdir = "/app"\n', f"bench/{name}/task.toml")
        workspace.write(f"touch {wanted}", f"bench/{name}/instruction.md")
        workspace.write("seed", f"bench/{name}/environment/seed.txt")
        test = f"#!/bin/sh\ntest -e /app/{wanted} && r=1 || r=0\necho $r > /logs/verifier/reward.txt\n"
        workspace.write(test, f"bench/{name}/tests/test.sh")
    server.reply = lambda body: (
        "Done." if body["messages"][1:] else Response(tool_calls=[("shell", {"command": "touch a b"})])
    )
    spec = model(server) + stock("theirs", "touch a") + shell("ours", "bash")
    spec += shell("lingers", LINGERS) + "matrix m { candidates = [theirs, ours, local, lingers] }\n"
    spec += 'case task for row in harbor_tasks("bench") {\nenvironment = harbor_task(row.path)\n'
    workspace.write(spec + "prompt = row.instruction\nrequire reward == 1\n}\n")
    for _ in range(2):
        figures = workspace.run("--on", "sandbox").json["candidates"]
        assert [(each["passed"], each["failed"]) for each in figures] == [(1, 1), (2, 0), (2, 0), (0, 2)]
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("place", "said"), [((), "--on sandbox"), (("--on", "podman"), "not on PATH"), (("--on", "modl"), "modal")]
)
def test_a_missing_engine_stops_the_run_before_any_call(workspace, server, monkeypatch, place, said):
    monkeypatch.setenv("PATH", str(workspace.root))
    workspace.write(
        model(server) + 'environment box { image = "a" }\n' + case("environment = box", 'require output == ""')
    )
    result = workspace.run(*place)
    assert (result.code, server.requests) == (2, [])
    assert said in result.out + result.err


@pytest.mark.parametrize(
    "place", ["daytona", "modal", "gke?cluster_name=c&region=r&namespace=n&registry_location=l&registry_name=r"]
)
def test_job_files_for_a_cloud_fit_harbor_s_models_and_hold_no_key(repo, monkeypatch, place):
    from harbor.agents.factory import AgentFactory
    from harbor.models.job.config import JobConfig
    from harbor.models.task.task import Task

    monkeypatch.setenv("MY_KEY", "my-key-0123456789")
    spec = 'model sonnet {\nid = "anthropic/claude-sonnet-4-5"\napi_key = env("MY_KEY")\n}\n'
    spec += 'tool docs { mcp = "https://example.com/mcp" }\nharness claude {\nagent = "claude-code"\nmcp = [docs]\n'
    spec += 'skills = { "tidy/SKILL.md": "# Tidy up" }\noptions = { max_turns: 9 }\n}\n'
    resources = 'cpus = 2\nmemory = 4GB\nnetwork = ["*.example.com"]\nfiles'
    repo.write(spec + REPO.replace("files", resources) + FIX_CASE)
    assert repo.touchstone("compile", "spec.tstone", "-o", "out", "--on", place).code == 0
    (file,) = (repo.root / "out").glob("job.model.*")
    job = JobConfig.model_validate_json(file.read_bytes())
    (agent,) = job.agents
    AgentFactory.run_preflight(agent)
    assert (job.environment.type.value, agent.kwargs, agent.mcp_servers[0].name) == (
        place.partition("?")[0],
        {"max_turns": 9},
        "docs",
    )
    assert (repo.root / "out" / agent.skills[0] / "SKILL.md").is_file() and "my-key" not in file.read_text()
    environment = Task(*(repo.root / "out/tasks").iterdir()).config.environment
    assert (environment.cpus, environment.allowed_hosts) == (2, ["*.example.com"])


def test_an_agent_s_totals_are_priced_with_their_cache_and_as_short_prompts(tmp_path):
    from touchstone_lang.execute.harbor_trials import _cost
    from touchstone_lang.harbor.trial_folder import read_trial
    from touchstone_lang.plan.model import Model

    usage = {"n_input_tokens": 1_000_000, "n_cache_tokens": 900_000, "n_output_tokens": 10_000}
    (tmp_path / "result.json").write_text(json.dumps({"task_name": "a", "agent_result": usage}))
    assert _cost(read_trial(tmp_path), Model(name="m", id="anthropic/claude-sonnet-4-5")) == pytest.approx(0.72)
