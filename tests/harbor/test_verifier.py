"""The compiled verifier, run as a task runs it but outside Harbor."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harbor.plans import CHEAP, GRADINGS, HAS_VALUE, OUTPUT, case, const, plan, scored
from touchstone_lang.grading.trace import single_reply
from touchstone_lang.harbor.atif import to_atif
from touchstone_lang.harbor.dataset import write_dataset
from touchstone_lang.harbor.oracle import oracle_tree
from touchstone_lang.plan.case import Grading, PythonFile


class Verifier:
    def __init__(self, folder, its_case, gradings=None, root=None):
        (task,) = write_dataset(plan(its_case, gradings=gradings), root or folder, folder / "out").tasks
        self.task = folder / "out/tasks" / task.name
        self.artifacts, self.results = folder / "logs/artifacts", folder / "logs/verifier"
        self.artifacts.mkdir(parents=True)
        self.results.mkdir()

    def reward(self, answer=None, attempt=None, python=sys.executable):
        if answer is not None:
            (self.artifacts / "answer.txt").write_bytes(answer if isinstance(answer, bytes) else answer.encode())
        if attempt is not None:
            (self.artifacts / "trajectory.json").write_text(json.dumps(to_atif([], attempt)))
        tests = self.task / "tests"
        subprocess.run([python, "-ISB", tests / "verifier.zip", tests, self.results.parent], capture_output=True)
        file = self.results / "reward.json"
        return json.loads(file.read_text())["reward"] if file.exists() else None

    @property
    def grade(self):
        return json.loads((self.results / "grade.json").read_text())


@pytest.mark.parametrize(
    ("answer", "reward"),
    [("42", 1), ("42\n", 1), ("<think>41?</think>42\n", 1), ("41", 0), ("", 0), (None, 0), (b"\xff42", 0)],
)
def test_an_answer_file(tmp_path, answer, reward):
    verifier = Verifier(tmp_path, case(grading="exact"))
    assert verifier.reward(answer) == reward
    assert verifier.grade["outcome"] == ("passed" if reward else "failed")


def test_the_last_message_counts_where_there_is_no_answer_file(tmp_path):
    verifier = Verifier(tmp_path, case(grading="exact"))
    assert verifier.reward(attempt=single_reply("42")) == 1
    assert verifier.reward(attempt=single_reply("42", stop="token_limit")) == 0
    assert verifier.reward("41", attempt=single_reply("42")) == 0


def test_a_link_to_the_expected_answer_is_no_answer(tmp_path):
    verifier = Verifier(tmp_path, case())
    (verifier.artifacts / "answer.txt").symlink_to(verifier.task / "tests/case.json")
    assert verifier.reward() == 0


def test_an_unknown_cost_gives_no_reward_and_a_known_one_is_graded(tmp_path):
    verifier = Verifier(tmp_path, case(grading="cheap"))
    assert verifier.reward() == 0
    assert verifier.reward(attempt={**single_reply("42"), "cost": 0.001}) == 1
    assert verifier.reward(attempt={**single_reply("42"), "cost": 0.5}) == 0
    assert verifier.reward(attempt=single_reply("42")) is None
    assert (verifier.grade["outcome"], "cost is unknown" in verifier.grade["reason"]) == ("error", True)


def test_only_the_oracle_has_lines_skipped(tmp_path):
    verifier = Verifier(tmp_path, case(grading="cheap", solution="42"))
    (verifier.artifacts / "oracle.txt").write_text("oracle")
    assert verifier.reward("42") is None
    proof = (verifier.task / "solution/solve.sh").read_text().split()[-3]
    assert proof not in (verifier.task / "instruction.md").read_text() + (verifier.task / "task.toml").read_text()
    (verifier.artifacts / "oracle.txt").write_text(proof)
    assert verifier.reward("42") == 1
    assert verifier.reward("42", attempt={**single_reply("42"), "cost": 0.5}) == 0


def test_the_oracle_is_still_held_to_the_other_lines_of_a_grader():
    def passed(grader):
        return ["operator", ".", grader, const("passed")]

    mixed = scored(HAS_VALUE, ("require", CHEAP))
    assert oracle_tree(scored(("require", passed(mixed)))) == scored(("require", passed(scored(HAS_VALUE))))
    assert oracle_tree(scored(("require", ["not", None, passed(mixed)]))) == scored()


@pytest.mark.parametrize("damaged", ["tests/case.json", "tests/verifier.zip"])
def test_a_crash_gives_no_reward(tmp_path, damaged):
    verifier = Verifier(tmp_path, case())
    (verifier.task / damaged).write_text("{")
    assert verifier.reward("42") is None


def test_the_users_python_travels_with_the_task(tmp_path):
    (tmp_path / "spec").mkdir()
    (tmp_path / "checks.py").write_text("import limits\ndef ok(text):\n    return int(text) > limits.LOW\n")
    (tmp_path / "limits.py").write_text("LOW = 41\n")
    files = tuple(PythonFile(path=f"../{name}.py", digest="") for name in ("checks", "limits"))
    tree = scored(("require", ["call", ["python"], const("../checks.py:ok"), OUTPUT]))
    gradings = {"own": Grading(tree=tree, reads=("output", "python"), python=files)}
    verifier = Verifier(tmp_path, case(grading="own"), gradings, tmp_path / "spec")
    (tmp_path / "checks.py").unlink()
    (tmp_path / "limits.py").unlink()
    assert [verifier.reward(answer) for answer in ("42", "41", "many")] == [1, 0, None]
    assert "ValueError" in verifier.grade["reason"]


def test_it_runs_on_python_3_9(tmp_path):
    found = [*Path.home().glob(".pyenv/versions/3.9*/bin/python"), *filter(None, [shutil.which("python3.9")])]
    if not found:
        pytest.skip("Python 3.9 is not installed")
    verifier = Verifier(tmp_path, case(grading="partial"), GRADINGS)
    assert verifier.reward("42 because", attempt=single_reply("x"), python=found[0]) == 0.5
    runs = ["operator", "index", ["call", ["workspace.python"], ["call", ["output"]]], ["const", "ok"]]
    gradings = {"runs": Grading(tree=scored(("require", runs)), reads=("output", "workspace"))}
    verifier = Verifier(tmp_path / "code", case(grading="runs"), gradings)
    (file,) = (tmp_path / "code").rglob("case.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"workdir": str(tmp_path / "app")}))
    assert [verifier.reward(answer, python=found[0]) for answer in ("x = 1", "exit()")] == [1, 0]
