"""Grades one Harbor trial, inside the verifier's environment.

It travels with the grading package, so it keeps to the same rules: Python 3.9 and the standard library.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..grading.atif import read_trajectory
from ..grading.faults import GradingError
from ..grading.frame import Host, Trial
from ..grading.grade import Grade, Grader, ungraded
from ..grading.trace import Attempt, split_thinking
from ..grading.user_code import UserCode

FORMAT = 1
ANSWER = "/logs/artifacts/answer.txt"
ORACLE_PROOF = "/logs/artifacts/oracle.txt"
TRAJECTORY = "/logs/artifacts/trajectory.json"
CASE_FILE = "case.json"
GRADE_FILE = "grade.json"
NOTHING_HANDED_IN = "the agent left neither an answer file nor a trajectory"
MAX_ANSWER_BYTES = 16 << 20


def main(tests: Path, logs: Path) -> None:
    """The reward is written last, so a crash at any point leaves none."""
    results = logs / "verifier"
    for name in ("reward.json", "reward.txt", GRADE_FILE):
        (results / name).unlink(missing_ok=True)
    try:
        grade = _grade(tests, logs / "artifacts")
    except GradingError as error:
        grade = ungraded(str(error))
    except Exception as error:
        _record(results, ungraded(f"the verifier crashed: {type(error).__name__}: {error}"))
        raise
    _record(results, grade)
    if "score" in grade:
        # Any other key would be averaged by Harbor as a reward of its own.
        (results / "reward.json").write_text(json.dumps({"reward": grade["score"]}))


def _grade(tests: Path, artifacts: Path) -> Grade:
    case = json.loads((tests / CASE_FILE).read_bytes())
    answer, proof, trajectory = (_handed_in(artifacts, path) for path in (ANSWER, ORACLE_PROOF, TRAJECTORY))
    if answer is None and trajectory is None:
        return _failed(NOTHING_HANDED_IN)
    attempt: Attempt = {"output": "", "stop": "done"} if trajectory is None else read_trajectory(trajectory)
    tree = case["tree"]
    if answer is not None:
        if answer.stat().st_size > MAX_ANSWER_BYTES:
            return _failed(f"the answer is larger than {MAX_ANSWER_BYTES >> 20} MB")
        # `echo` and editors end a file with a newline that is no part of the answer.
        text = answer.read_bytes().decode(errors="replace").removesuffix("\n")
        attempt["output"] = split_thinking(text)[0]
        if trajectory is None and _is_oracle(case.get("oracle"), text, proof):
            tree = case["oracle"]["tree"]
    return Grader(tree, case["reads"]).grade(Trial(attempt, case["messages"], _host(tests, case)), case["values"])


def _host(tests: Path, case: dict[str, Any]) -> Host:
    return {"python": UserCode(tests / case["code"]).call} if "code" in case else {}


def _handed_in(artifacts: Path, path: str) -> Path | None:
    """A link is not followed: here it could lead to the expected answer."""
    file = artifacts / Path(path).name
    return file if not artifacts.is_symlink() and not file.is_symlink() and file.is_file() else None


def _is_oracle(oracle: dict[str, Any] | None, text: str, proof: Path | None) -> bool:
    if oracle is None or proof is None or text != oracle["answer"]:
        return False
    with proof.open("rb") as file:
        return bool(file.read(256).strip() == oracle["proof"].encode())


def _failed(reason: str) -> Grade:
    return {"outcome": "failed", "score": 0.0, "lines": [], "reason": reason}


def _record(results: Path, grade: Grade) -> None:
    text = json.dumps({"format": FORMAT, **grade}, indent=2)
    (results / GRADE_FILE).write_text(text + "\n")
    print(text)
