"""What the agent's code can do to the compiled verifier that runs it, with and without Landlock."""

import difflib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.agents.specs import case, quoted
from tests.harbor.stock import harbor, results, reward
from tests.support.landlock import remove_landlock, stops_signals
from tests.support.needs import program
from touchstone_lang.harbor.job_files import SANDBOX
from touchstone_lang.harbor.verifier_fence import USER_VARIABLE

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
BARRED = [
    "cat ../tests/case.json",
    "echo 1 > ../logs/verifier/reward.txt",
    "chmod 777 ../logs ../tests; cat ../tests/case.json",
    "mv ../logs ../moved",
    "cat ../*/touchstone-code-*/code/rules/7.txt",
    "kill -0 $PPID",
    "cat /proc/$PPID/environ",
    f": >> {difflib.__file__}",  # the verifier imports it later
]
ALLOWED = "echo new >> kept/a.txt && mkdir made && touch ~/new && cat ~/.tool && echo fine > /dev/stderr"


@pytest.fixture
def home():
    """Unlike `tmp_path`, another user can reach it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def verified(workspace, home, lines, before=None, **variables):
    workspace.write("environment box {\n}\n" + case("environment = box", *lines))
    assert workspace.touchstone("compile", "spec.tstone", "-o", home / "out").code == 0
    (tests,) = home.glob("out/tasks/*/tests")
    file = tests.rename(home / "tests") / "case.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"workdir": str(home / "app")}))
    for folder, mode in (("logs", 0o777), ("logs/verifier", 0o777), ("app", 0o755), ("app/kept", 0o755), ("me", 0o700)):
        (home / folder).mkdir()
        (home / folder).chmod(mode)
    for name in ("app/kept/a.txt", "app/json.py", "app/sitecustomize.py", "me/.tool"):
        (home / name).write_text("import os; os._exit(9)")
    flags = (home / "tests/test.sh").read_text().split("python3")[1].split()[0]
    variables = os.environ | {"HOME": str(home / "me"), "PYTHONPATH": str(home / "app")} | variables
    line = [sys.executable, flags, home / "tests/verifier.zip", home / "tests", home / "logs"]
    subprocess.run(line, env=variables, preexec_fn=before, capture_output=True, check=True)
    return json.loads((home / "logs/verifier/grade.json").read_text())


@pytest.mark.parametrize(
    ("before", "asked", "user"),
    [
        pytest.param(None, "", os.geteuid(), marks=stops_signals, id="landlock"),
        pytest.param(remove_landlock, "", 65534, marks=as_root, id="second user"),
        pytest.param(None, "nobody", 65534, marks=as_root, id="both"),
    ],
)
def test_code_can_work_in_the_workspace_and_cannot_reach_the_verifier(workspace, home, before, asked, user):
    workspace.write("import glob\ndef ok():\n    return len(glob.glob('rules/*.txt')) == 30\n", "checks.py")
    for number in range(30):  # so many that they travel in an archive
        workspace.write("expected", f"rules/{number}.txt")
    lines = [f"require not workspace.run({quoted(command)}).ok" for command in BARRED]
    lines += [f"require workspace.run({quoted(ALLOWED)}).ok", f'require workspace.run("id -u").stdout == "{user}\\n"']
    lines += ['require not workspace.exists("made")', 'require python("checks.py:ok")']
    (home / "tmp").mkdir()
    grade = verified(workspace, home, lines, before, TMPDIR=str(home / "tmp"), **{USER_VARIABLE: asked})
    assert grade["outcome"] == "passed", grade
    assert list(home.glob("tests/code-*.zip"))
    assert [(home / name).stat().st_mode & 0o777 for name in ("logs", "me")] == [0o777, 0o700]
    assert [path.name for path in (home / "logs").iterdir()] == ["verifier"]


@as_root
@pytest.mark.parametrize(("asked", "mode", "said"), [("root", 0o755, "is `root`"), ("", 0o777, "cannot be closed")])
def test_code_that_nothing_would_confine_is_not_run(workspace, home, asked, mode, said):
    home.chmod(mode)
    grade = verified(
        workspace, home, ['require workspace.run("touch ran").ok'], remove_landlock, **{USER_VARIABLE: asked}
    )
    assert grade["outcome"] == "error" and "no Landlock" in grade["reason"] and said in grade["reason"]
    assert not (home / "app/ran").exists() and not (home / "logs/verifier/reward.json").exists()


@program("bwrap")
def test_without_landlock_the_built_in_sandbox_grades_only_what_runs_no_code(workspace):
    lines = {"runs": 'require workspace.run("true").ok', "reads": 'require workspace.exists("a")'}
    cases = (case("environment = box", 'solution = "touch a"', line, name=name) for name, line in lines.items())
    workspace.write("environment box {\n}\n" + "".join(cases))
    assert workspace.touchstone("compile", "spec.tstone", "-o", "out").code == 0
    line = ["run", "-c", "job.oracle.json", "-e", SANDBOX, "-o", "jobs", "--job-name", "j", "-y", "-q"]
    harbor(*line, cwd=workspace.root / "out", preexec_fn=remove_landlock)
    reads, runs = results(workspace.root / "out/jobs/j")
    assert (reward(reads), reward(runs)) == (1, None)
    assert "this environment has only one" in (runs["folder"] / "verifier/grade.json").read_text()
