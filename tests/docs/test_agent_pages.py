"""The examples of the pages on agents and Harbor."""

import gzip
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
from pathlib import Path

import httpx
import pytest

from tests.agents.conftest import PARSER, TESTS
from tests.agents.specs import FIX
from tests.harbor.stock import results, reward
from tests.support import containers
from tests.support.claude import INSTALL, claude
from tests.support.needs import ROOT, program
from tests.support.pages import Page
from tests.support.server import ModelServer
from touchstone_lang.harbor.environment_files import IMAGE

pytestmark = program("bwrap")
PIP_INSTALL = "pip install pytest openai"


def parser_spec(page):
    page.write(PARSER, "fixtures/parser/parser_.py")
    page.write(TESTS, "fixtures/parser-tests/test_parser.py")
    page.write("", "shop/__init__.py")
    page.write(page["def run("], "shop/agent.py")
    assert PIP_INSTALL in page["case fix_parser"]
    return page.models("sonnet", "local") + page["case fix_parser"] + page["matrix paired"]


def passes(result):
    """By candidate, where every trial was graded and the page's gate was decided on them."""
    assert [gate["name"] for gate in result.json.get("gates", ())] == ["switch"], result
    assert all(each["passed"] + each["failed"] == 1 for each in result.json["candidates"]), result
    return {each["name"]: each["passed"] for each in result.json["candidates"]}


@program("git")
@pytest.mark.follows("docs/agents.md")
def test_agents(page, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("TOUCHSTONE_ON", "sandbox")
    # The sandbox has the packages already. The next test installs them, in a container.
    page.write(claude(("Bash", {"command": FIX})), "fixtures/parser/claude")
    page.write(parser_spec(page).replace(PIP_INSTALL, INSTALL))
    both = {"sonnet(harness: claude)": 1, "local(harness: ours)": 0}
    assert passes(page.run("--matrix", "paired")) == both | {"local": 0}
    assert passes(page.run("--matrix", "crossed")) == both | {"local(harness: claude)": 1, "sonnet(harness: ours)": 0}

    page.write("# Tidy up", "skills/tidy/SKILL.md")
    greet = 'case greet {\nprompt = "Hello."\nrequire output != ""\n}'
    assert page.outcomes(page.models("local"), page["harness skilled"], greet) == (1, 0, 0)
    assert "- tidy: Tidy up" in page.server.requests[-1]["messages"][0]["content"]

    page.write("", "fixtures/parser/conftest.py")
    made = "git init -q . && git add . && git -c user.name=Test -c user.email=test@example.com commit -qm Start"
    commit = page.command(f"(cd fixtures/parser && {made} && git rev-parse HEAD)").out.strip()
    page.rows("issues.jsonl", [{"base_commit": commit, "tests": TESTS, "problem": "Fix it.", "fix_script": FIX}])
    issues = page["environment checkout"].replace("https://example.com/parser.git", "fixtures/parser")
    oracle = 'harness reference { agent = "oracle" }'
    assert page.outcomes(oracle, issues) == (1, 0, 0)

    problem = {"task_id": "one", "prompt": "def one():\n", "canonical_solution": "    return 1\n", "entry_point": "one"}
    problem["test"] = "def check(function):\n    assert function() == 1\n"
    (page.root / "HumanEval.jsonl.gz").write_bytes(gzip.compress(json.dumps(problem).encode()))
    page.server.reply = problem["canonical_solution"]
    assert page.outcomes(page.models("local"), page["HumanEval"]) == (1, 0, 0)

    site = tmp_path_factory.mktemp("site")
    ((group, names),) = tomllib.loads(page["entry-points"])["project"]["entry-points"].items()
    page.write("Name: planner\nVersion: 1.0\n", site / "planner-1.0.dist-info/METADATA")
    page.write(f"[{group}]\nplanner = {names['planner']}\n", site / "planner-1.0.dist-info/entry_points.txt")
    page.write("", site / "planner/__init__.py")
    page.write("class Planner:\n    def solve(self):\n        return 'Done.'\n", site / "planner/harness.py")
    monkeypatch.syspath_prepend(site)
    case = 'case plan {\nprompt = "Plan it."\nrequire output == "Done."\n}'
    assert page.outcomes('harness ours { plugin = "planner" }', case) == (1, 0, 0)

    page.write('[environment]\ndocker_image = "none"\n', "datasets/bench/easy/task.toml")
    page.write("Do nothing.", "datasets/bench/easy/instruction.md")
    page.write("", "datasets/bench/easy/environment/seed.txt")
    page.write("#!/bin/sh\necho 1 > /logs/verifier/reward.txt\n", "datasets/bench/easy/tests/test.sh")
    assert page.outcomes(page.models("local"), page["harbor_tasks"]) == (1, 0, 0)


@containers.asked_for
@program("podman")
@program("runc")
def test_agents_first_spec_as_it_is_written(tmp_path, monkeypatch):
    """A local image has the name of the page's. Its pip knows only a folder of wheels."""
    image = tmp_path / "image"
    venv.create(tmp_path / "python", with_pip=True)
    wanted = ["pip", *PIP_INSTALL.split()[2:]]
    subprocess.run([tmp_path / "python/bin/pip", "download", "-q", "-d", image / "wheels", *wanted], check=True)
    for name in ("libgcc_s.so.1", "libpthread.so.0", "librt.so.1", "libdl.so.2"):  # which those wheels may expect
        shutil.copy(Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), name), image)
    (image / "Dockerfile").write_text(f"""FROM {containers.IMAGE}
        COPY wheels /wheels
        COPY lib* /usr/lib/
        ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels PIP_NO_COMPILE=0 PATH={sys.base_prefix}/bin:/usr/bin:/bin
        RUN python3 $(echo /wheels/pip-*)/pip install pip
    """)
    with ModelServer() as server, tempfile.TemporaryDirectory() as home, containers.podman(Path(home)) as variables:
        containers.engine(variables, "build", "--network", "none", "-t", "docker.io/library/python:3.12-slim", image)
        for name, value in (variables | {"TOUCHSTONE_ON": "podman"}).items():
            monkeypatch.setenv(name, value)
        page = Page(ROOT / "docs/agents.md", tmp_path / "project", server)
        page.write(parser_spec(page))
        result = page.run("--matrix", "paired", "--only", "local(harness: ours)")
        assert (result.candidate("local(harness: ours)")["failed"], len(server.requests)) == (1, 1), result
        assert "test_trailing" in json.dumps(page.trials()[0]["grade"])


@pytest.mark.follows("examples/coding/README.md")
def test_coding(page):
    page.copy("coding", "examples/coding")
    assert page.exit_codes("touchstone run") == [0]
    shown = page.touchstone("show", "examples/coding", "--json").json["candidates"]
    assert {each["name"]: each["passed"] for each in shown} == {"reference": 1, "hasty": 0}


@pytest.fixture
def quiz(page, monkeypatch):
    monkeypatch.setenv("HARBOR_TELEMETRY", "0")
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    page.write('case sum {\nprompt = "6 * 7?"\nsolution = "42"\nrequire output == "42"\n}', "quiz.tstone")
    assert page.python("Session(") == "True 42\n\n"
    return page


def rewards(page):
    return [reward(each) for job in (page.root / "jobs").iterdir() for each in results(job)]


@pytest.mark.follows("docs/harbor.md")
def test_harbor(quiz):
    assert quiz.exit_codes("harbor lint", without=["on Docker"]) == [0] * 4
    assert rewards(quiz) == [1]

    quiz.root = quiz.root.parent
    assert quiz.touchstone("run", "quiz.tstone", "--via", "harbor", "--model", f"m@{quiz.server.url}").code == 0
    (view,) = re.findall(r"`(harbor view .*?)`", (ROOT / "docs/harbor.md").read_text())
    with quiz.background(f"{view} --port 0 &") as viewer:
        url = next(found[1] for line in viewer.stdout if (found := re.search(r"running on (\S+)", line)))
        assert len(httpx.get(f"{url}/api/jobs", trust_env=False).json()["items"]) == 1


@containers.asked_for
@program("podman")
@program("runc")
@program("docker")
@program("docker-compose")
@pytest.mark.follows("docs/harbor.md")
def test_harbor_on_docker(quiz, monkeypatch):
    """Docker's own client and Compose, with Podman as their engine and a local image under the default one's name."""
    with tempfile.TemporaryDirectory() as folder, containers.podman(home := Path(folder)) as variables:
        containers.engine(variables, "tag", containers.IMAGE, f"docker.io/library/{IMAGE}")
        with containers.as_docker(home, variables) as docker:
            for name, value in docker.items():
                monkeypatch.setenv(name, value)
            assert quiz.exit_codes("harbor lint", without=["harbor lint", "no container engine"]) == [0] * 3
        assert rewards(quiz) == [1]
        assert containers.engine(variables, "ps", "--all", "--quiet") == ""
        assert IMAGE in containers.engine(variables, "images", "--format", "{{.Repository}}:{{.Tag}}")
