"""The manual's ways to install Touchstone. They download its dependencies, so they run only where
TOUCHSTONE_TEST_INSTALLS is set, as it is in CI."""

import os
import re
import subprocess
import sysconfig
import venv

import pytest
import yaml

from tests.docs.test_decision_pages import PINNED, SUMS, sums
from tests.support.needs import ROOT, program
from tests.support.pages import Page
from tests.support.server import ModelServer
from touchstone_lang.sandbox.python import interpreter

pytestmark = [
    pytest.mark.skipif(not os.environ.get("TOUCHSTONE_TEST_INSTALLS"), reason="set TOUCHSTONE_TEST_INSTALLS=1"),
    program("git"),
]


@pytest.fixture
def shell(tmp_path):
    """Runs a line with a new Python first on PATH. The folder `clone` holds the working tree."""
    venv.create(tmp_path / "python", with_pip=True)
    ours = [tmp_path / "python/bin", tmp_path / "bin"]
    variables = {
        "PATH": os.pathsep.join([*map(str, ours), os.environ["PATH"]]),
        "UV_PYTHON": str(interpreter()),
        "UV_TOOL_DIR": str(tmp_path / "tools"),
        "UV_TOOL_BIN_DIR": str(tmp_path / "bin"),
        # The page's address on GitHub leads to the repository made below, and nothing leads to GitHub.
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{(tmp_path / 'origin').as_uri()}.insteadOf",
        "GIT_CONFIG_VALUE_0": "https://github.com/YOUR-ORG/touchstone",
        "GIT_ALLOW_PROTOCOL": "file",
        "UV_NO_GITHUB_FAST_PATH": "1",
    }

    def shell(line, folder=".", **more):
        env = os.environ | variables | more
        done = subprocess.run(["bash", "-ec", line], cwd=tmp_path / folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    git = f"git --git-dir origin --work-tree '{ROOT}' -c user.name=Test -c user.email=test@example.com"
    shell(f"git init -q --bare -b main origin; {git} add -A; {git} commit -qm Start; git clone -q origin clone")
    return shell


def test_from_a_clone_as_a_tool_and_from_a_git_url(tmp_path, shell):
    with ModelServer() as server:
        readme = Page(ROOT / "README.md", tmp_path, server)
        assert "Ship smol_360m" in shell(readme["run examples"], "clone")

        install, init = re.findall(r"`((?:uv tool install|touchstone init) .*?)`", (ROOT / "README.md").read_text())
        shell(install, "clone")
        assert shell("command -v touchstone") == f"{tmp_path}/bin/touchstone\n"
        shell(f"rm -r clone; {init}")
        assert "Gate switch" in shell("touchstone run", init.split()[-1])

        (tmp_path / "evals").mkdir()
        sums(gates := Page(ROOT / "docs/gates.md", tmp_path / "evals", server))
        gates.write(gates.models("local") + SUMS + PINNED, "evals.tstone")
        assert gates.exit_codes("git add", without=["git add"]) == [3, 0]
        step = yaml.safe_load(gates["workflow_dispatch"])["jobs"]["try"]["steps"][-1]
        given = {"MODEL": "openai/gpt-5-nano", "OPENAI_API_KEY": "not-a-real-key"}
        assert given.keys() == step["env"].keys()
        shell(step["run"], "evals", OPENAI_BASE_URL=server.url, **given)
        assert server.requests[-1]["model"] == "gpt-5-nano"


def test_every_run_step_of_the_pull_request_workflow(tmp_path, shell):
    workflow = yaml.safe_load((ROOT / "examples/github-actions/evals.yml").read_text())
    given = workflow["env"] | {"GITHUB_STEP_SUMMARY": "summary"}
    shell(f"cp -r clone/examples/quickstart evals; mv evals/quickstart.tstone {given['SPEC']}; rm -r clone")
    # pip takes over a minute to install the dependencies, so it is shown those of the tests' Python.
    next(tmp_path.glob("python/lib/*/site-packages")).joinpath("tests.pth").write_text(sysconfig.get_path("purelib"))
    for step in workflow["jobs"]["gate"]["steps"]:
        shell(step.get("run", ""), **given)
    assert shell("command -v touchstone") == f"{tmp_path}/python/bin/touchstone\n"
    assert "Ship smol_360m" in (tmp_path / "summary").read_text()


@pytest.mark.skipif(not os.environ.get("TOUCHSTONE_TEST_WHISPER"), reason="large; set TOUCHSTONE_TEST_WHISPER too")
def test_the_voice_extra(shell):
    (install,) = re.findall(r"`(pip install .*?)`", (ROOT / "docs/review.md").read_text())
    shell(install, "clone")
    shell("python -c 'import faster_whisper, piper, touchstone_lang'")
