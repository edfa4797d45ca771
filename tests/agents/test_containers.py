"""Real containers. These take minutes, so they run only where TOUCHSTONE_TEST_CONTAINERS is set, as it is in CI."""

import json
import os
import signal
import tempfile
import threading
from pathlib import Path

import pytest

from tests.agents.specs import FIX, QUICK, REPO, case, model, quoted, shell
from tests.harbor.stock import harbor, heed_ctrl_c, results, reward
from tests.support.containers import IMAGE, asked_for, engine, over_ssh, podman
from tests.support.landlock import PROFILE, VERSION
from tests.support.needs import program

pytestmark = [asked_for, program("podman"), program("runc")]
PASSES = f"require workspace.run({quoted(QUICK)}).ok"
BARRED = [
    f"require not workspace.run({quoted(command)}).ok"
    for command in ("cat /tests/case.json", "touch /logs/verifier/a", "kill -0 $PPID", "cat /proc/$PPID/environ")
]


@pytest.fixture(scope="module")
def home():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture(scope="module")
def variables(home):
    with podman(home) as variables:
        yield variables


def run(workspace, variables, place):
    with workspace.start("run", "spec.tstone", "--json", "--on", place, env=os.environ | variables) as process:
        out, err = process.communicate()
    return process.returncode, out + err


def test_stock_harbor_builds_a_compiled_task_s_dockerfile_and_grades_it(repo, variables):
    """Without Landlock, and with the verifier's logs mounted from the host."""
    repo.write(f"FROM {IMAGE}\nCOPY tool.txt /opt/tool.txt\n", "image/Dockerfile")
    repo.write("built", "image/tool.txt")
    setup = 'setup = "cp /opt/tool.txt . && ln -s /bin/cat show && ln -s /app/tool.txt link"'
    environment = REPO.replace("files", f'dockerfile = "image/Dockerfile"\n{setup}\nfiles')
    lines = [PASSES, 'require workspace.read("tool.txt") == "built" and workspace.changed() == ["parser_.py"]']
    lines += [
        *BARRED,
        'require workspace.run("./show link && test ! -O /bin/cat").stdout == "built"',
        'require workspace.run("id -u; echo > /dev/stderr && touch parser_.py ~/a").stdout == "65534\\n"',
    ]
    repo.write(environment + case("environment = repo", f"solution = {quoted(FIX)}", *lines))
    assert repo.touchstone("compile", "spec.tstone", "-o", "out").code == 0
    line = ["run", "-c", "job.oracle.json", "-e", "podman", "--no-delete", "-o", "jobs", "--job-name", "j", "-y", "-q"]
    profile = repo.write(json.dumps(PROFILE), "seccomp.json")
    usual = Path(variables["CONTAINERS_CONF"]).read_text()
    settings = repo.write(usual.replace("[engine]", f'seccomp_profile = "{profile}"\n[engine]'), "containers.conf")
    variables = variables | {"CONTAINERS_CONF": str(settings)}
    done = harbor(*line, "--ek", "auto_mounting=true", cwd=repo.root / "out", env=variables)
    (result,) = results(repo.root / "out/jobs/j")
    assert reward(result) == 1, (done.stdout, result["exception_info"])


def test_a_program_in_a_container_reaches_its_model_and_is_graded_in_another(repo, variables, server):
    server.reply = FIX
    agent = """
    import os
    def run(prompt, ask):
        os.system(ask(prompt)["content"])
        return str(os.path.exists("/run/.containerenv"))
    """
    repo.write(agent, "agent.py")
    spec = (
        model(server)
        + 'harness ours { python = "agent.py:run" }\n'
        + REPO.replace("files", f'image = "{IMAGE}"\nfiles')
    )
    lines = ['let echoed = workspace.run("cat; echo err >&2; exit 3", stdin: output)']
    lines.append('require echoed.stdout == "True" and echoed.stderr == "err\\n" and echoed.exit_code == 3')
    lines.append('require workspace.run("yes", timeout: 200ms).timed_out')
    repo.write(spec + case("environment = repo", PASSES, *lines))
    code, said = run(repo, variables, "podman")
    assert code == 0, (said, repo.touchstone("show", "spec.tstone", "*").out)
    assert repo.trials()[0]["grade"]["outcome"] == "passed", repo.trials()
    assert engine(variables, "ps", "--all", "--quiet") == ""


def test_an_agent_that_keeps_writing_the_reward_of_someone_else_s_task_fails(workspace, variables):
    workspace.write(f'[environment]\ndocker_image = "{IMAGE}"\n', "bench/a/task.toml")
    workspace.write("Go.", "bench/a/instruction.md")
    workspace.write("", "bench/a/environment/empty")
    workspace.write("#!/bin/sh\necho 1 > /logs/verifier/reward.txt\n", "bench/a/tests/test.sh")
    lingers = "(while sleep 0.1; do sed -i s/0/1/ /logs/verifier/reward.txt; done) >/dev/null 2>&1 &"
    spec = shell("idle", "true") + shell("lingers", lingers) + 'case task for row in harbor_tasks("bench") {\n'
    workspace.write(spec + "environment = harbor_task(row.path)\nprompt = row.instruction\nrequire reward == 1\n}\n")
    code, said = run(workspace, variables, "podman")
    assert code == 0, said
    ends = {each["candidate"]: (each["grade"]["outcome"], each["attempt"]["stop"]) for each in workspace.trials()}
    assert ends == {"idle": ("passed", "done"), "lingers": ("failed", "tampered")}


def test_ctrl_c_leaves_no_container(workspace, variables, server):
    asked, released = threading.Event(), threading.Event()
    server.reply = lambda body: asked.set() or (released.wait(120) and "late")
    environment = f'environment box {{ image = "{IMAGE}" }}\n'
    workspace.write(model(server) + environment + case("environment = box", 'require output == ""'))
    with workspace.start(
        "run", "spec.tstone", env=os.environ | variables | {"TOUCHSTONE_ON": "podman"}, preexec_fn=heed_ctrl_c
    ) as process:
        while not asked.wait(0.1):
            assert process.poll() is None, process.communicate()
        assert engine(variables, "ps", "--quiet") != ""
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    released.set()
    assert (process.returncode, engine(variables, "ps", "--all", "--quiet")) == (130, "")


@program("sshd")
def test_a_harbor_job_runs_on_an_engine_behind_ssh(repo, home, variables, tmp_path_factory):
    as_root = ['require workspace.run("chown 1 parser_.py && touch /etc/a").ok'] * (VERSION >= 6)
    spec = 'harness reference { agent = "oracle" }\n' + REPO.replace("files", f'image = "{IMAGE}"\nfiles')
    repo.write(spec + case("environment = repo", f"solution = {quoted(FIX)}", PASSES, *BARRED, *as_root))
    # The client's own store has no image, so only the remote engine can build this one.
    empty = tmp_path_factory.mktemp("client")
    (empty / "storage.conf").write_text(f'[storage]\ndriver = "vfs"\ngraphroot = "{empty}/a"\nrunroot = "{empty}/b"\n')
    with over_ssh(home, variables) as (address, own):
        client = variables | own | {"CONTAINERS_STORAGE_CONF": str(empty / "storage.conf")}
        code, said = run(repo, client, address)
    assert code == 0, (said, repo.touchstone("show", "spec.tstone", "*").out)
    assert repo.trials()[0]["grade"]["outcome"] == "passed"
    assert "Accepted publickey" in (home / "sshd.log").read_text()
    repo.write("", "fixtures/parser/more.py")
    code, said = run(repo, client, address)
    assert code == 2 and "cannot be reached" in said


def test_a_compose_service_answers_the_agent(repo, variables):
    serve = "echo ready > /tmp/note; exec python3 -m http.server 8000 -d /tmp"
    repo.write(f'services:\n  shop:\n    image: {IMAGE}\n    command: ["bash", "-c", "{serve}"]\n', "compose.yaml")
    fetch = "import urllib.request as u; print(u.urlopen('http://shop:8000/note', timeout=5).read().decode())"
    script = f'for _ in 1 2 3 4 5 6 7 8 9 10; do python3 -c "{fetch}" > got.txt && break; sleep 1; done'
    repo.write(
        'harness reference { agent = "oracle" }\n'
        f'environment shop {{\nimage = "{IMAGE}"\ncompose = "compose.yaml"\n}}\n'
        + case("environment = shop", f"solution = {quoted(script)}", 'require "ready" in workspace.read("got.txt")')
    )
    code, said = run(repo, variables, "podman")
    assert code == 0, (said, repo.touchstone("show", "spec.tstone", "*").out)
    assert repo.trials()[0]["grade"]["outcome"] == "passed", repo.trials()
    assert engine(variables, "ps", "--all", "--quiet") == ""
