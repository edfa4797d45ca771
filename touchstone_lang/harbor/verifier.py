"""Grades one Harbor trial, inside the verifier's environment.

It travels with the grading package, so it keeps to the same rules: Python 3.9 and the standard library.
"""

from __future__ import annotations

import json
import os
import sys
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Callable

from ..grading.evaluator import Tree
from ..grading.faults import GradingError
from ..grading.frame import Host, Trial
from ..grading.grade import Grade, Grader, ungraded
from ..grading.table import BUILTINS
from ..grading.trace import Attempt, split_thinking
from ..grading.turns import join_turns

FORMAT = 1
ANSWER = "/logs/artifacts/answer.txt"
ORACLE_PROOF = "/logs/artifacts/oracle.txt"
TRAJECTORY = "/logs/artifacts/trajectory.json"
TURNS = "/logs/artifacts/turns"  # a folder for each, from 1, with those three files and its `workspace`
TURN_VARIABLE = "TOUCHSTONE_TURN"
KINDS_VARIABLE = "TOUCHSTONE_TOOL_KINDS"
CASE_FILE = "case.json"
GRADE_FILE = "grade.json"
ORIGIN_FILE = "origin.json"  # names the case, for whoever has the job and not its dataset
NOTHING_HANDED_IN = "the agent left neither an answer file nor a trajectory"
MAX_ANSWER_BYTES = 16 << 20
MODEL_SERVICES = {"judge", "embed"}  # the services that ask a model


class Unacceptable(Exception):
    """What the agent handed in fails before any line is read."""


def main(tests: Path, logs: Path) -> None:
    """The reward is written last, so a crash at any point leaves none."""
    results = logs / "verifier"
    _clear(results)
    try:
        with ExitStack() as stack:
            stack.callback(_clear, results)  # again, once all that the lines started has ended
            grade = _grade(tests, logs, stack)
    except Unacceptable as reason:
        grade = {"outcome": "failed", "score": 0.0, "lines": [], "reason": str(reason)}
    except GradingError as error:
        grade = ungraded(str(error))
    except Exception as error:
        _record(results, ungraded(f"the verifier crashed: {type(error).__name__}: {error}"))
        raise
    _record(results, grade)
    if "score" in grade:
        # Any other key would be averaged by Harbor as a reward of its own.
        (results / "reward.json").write_text(json.dumps({"reward": grade["score"]}))


def _clear(results: Path) -> None:
    for name in ("reward.json", "reward.txt", GRADE_FILE):
        (results / name).unlink(missing_ok=True)


def _grade(tests: Path, logs: Path, stack: ExitStack) -> Grade:
    case, artifacts = json.loads((tests / CASE_FILE).read_bytes()), logs / "artifacts"
    origin = {"format": FORMAT, "case": case["id"], "suite": case["suite"], "variation": case["variation"]}
    origin["grading"] = case["grading"]
    origin["graded_with"] = {}
    if "code" in case:
        from .verifier_code import ShippedCode, unpacked
        from .verifier_fence import private_folder

        private = private_folder(logs) if "workdir" in case else None
        origin["graded_with"] = unpacked(tests, case["code"], private)[1]["read"]
    (logs / "verifier" / ORIGIN_FILE).write_text(json.dumps(origin))
    if "packages" in case:
        _find_packages(case.get("workdir"))
    for module in case["builtins"]:
        import_module(module)
    prompts, tree, reads = case.get("turns", []), case["tree"], case["reads"]
    reached = int(os.environ.get(TURN_VARIABLE, len(prompts) + 1))
    folders = [artifacts / "turns" / str(turn) for turn in range(1, reached + 1)] if prompts else [artifacts]
    last = folders[-1]
    # In an environment the work itself is handed in.
    if not case.get("environment") and not any(_handed_in(last, path) for path in (ANSWER, TRAJECTORY)):
        raise Unacceptable(NOTHING_HANDED_IN)
    parts = [_attempt_in(folder) for folder in folders]
    # Touchstone's own agent hands in the whole conversation at each step.
    attempt = parts[-1] if "turns" in parts[-1] or not prompts else join_turns(parts, prompts)
    attempt.pop("workspace", None)
    for mark, folder in zip(attempt.get("turns", ()), folders):
        mark["workspace"] = _kept_workspace(folder) if case.get("environment") else None
    if _is_oracle(case.get("oracle"), last):
        tree = case["oracle"]["tree"]
    if reached <= len(prompts):
        tree, reads = _so_far(tree, reached), []
    host = _host(tests, logs, case, stack)
    if "code" in case:
        code = ShippedCode(tests, case["code"])
        host, origin["graded_with"] = {**host, "python": code.call}, code.copy.read
        stack.callback(lambda: (logs / "verifier" / ORIGIN_FILE).write_text(json.dumps(origin)))
    return Grader(tree, reads).grade(Trial(attempt, case["messages"], host), case["values"])


def _find_packages(workdir: str | None) -> None:
    """Python starts with only its standard library: PYTHONPATH and editable installs often lead into the workspace."""
    import site

    sys.modules.update({name: ModuleType(name) for name in ("sitecustomize", "usercustomize")})
    sys.path += filter(os.path.isabs, os.environ.get("PYTHONPATH", "").split(":"))
    site.main()
    if workdir is not None:
        sys.path[:] = [entry for entry in sys.path if not Path(entry).resolve().is_relative_to(Path(workdir).resolve())]


def _attempt_in(folder: Path) -> Attempt:
    trajectory, kinds = _handed_in(folder, TRAJECTORY), json.loads(os.environ.get(KINDS_VARIABLE, "{}"))
    attempt: Attempt = {"output": "", "stop": "done"}
    if trajectory is not None:
        from ..grading.atif import read_trajectory

        attempt = read_trajectory(trajectory, kinds)
    answer = answer_in(folder)
    if answer is not None:
        attempt["output"] = split_thinking(answer)[0]
    return attempt


def answer_in(folder: Path) -> str | None:
    answer = _handed_in(folder, ANSWER)
    if answer is not None and answer.stat().st_size > MAX_ANSWER_BYTES:
        raise Unacceptable(f"the answer is larger than {MAX_ANSWER_BYTES >> 20} MB")
    # `echo` and editors end a file with a newline that is no part of the answer.
    return None if answer is None else answer.read_bytes().decode(errors="replace").removesuffix("\n")


def _kept_workspace(folder: Path) -> str:
    kept = folder / "workspace"
    if kept.resolve() != kept:
        raise Unacceptable("a turn's workspace was replaced by a link")
    kept.mkdir(parents=True, exist_ok=True)
    return str(kept)


def _so_far(tree: Tree, reached: int) -> Tree:
    """An early step is held to the lines of the turns that have been reached.

    Only the last step's reward counts, so no other pays for a judge.
    """
    form, kinds, threshold, *parts = tree
    kept = [index for index in range(len(kinds)) if parts[3 * index][0] == "turn" and parts[3 * index][1] < reached]
    kept = [index for index in kept if not _asks_a_model(parts[3 * index])]
    return [
        form,
        [kinds[index] for index in kept],
        threshold,
        *(part for n in kept for part in parts[3 * n : 3 * n + 3]),
    ]


def _asks_a_model(tree: Tree) -> bool:
    form, data, *children = tree
    return (form == "call" and bool(BUILTINS[data[0]].reads & MODEL_SERVICES)) or any(map(_asks_a_model, children))


def is_handed_replies(case: dict[str, Any]) -> bool:
    """Whether its lines ask models that the task has no way to reach, as `touchstone run` asks them itself."""
    return not MODEL_SERVICES.isdisjoint(case.get("reads", ())) and not case.get("judging", {}).get("models")


def _host(tests: Path, logs: Path, case: dict[str, Any], stack: ExitStack) -> Host:
    host: dict[str, Callable[..., Any]] = {"state": cache(lambda: json.loads((tests / "state.json").read_bytes()))}
    if is_handed_replies(case):
        from .handed_replies import handed_host

        host.update(handed_host(tests))
    elif "judging" in case:
        from .judge_host import judge_host

        host.update(judge_host(case["judging"], case.get("withheld", ())))
    if "workdir" in case:
        from .verifier_desk import Desks

        desks = Desks(Path(case["workdir"]), tests, logs, case.get("secrets", ()))
        stack.callback(desks.close)
        host["workspace"] = desks.desk
    return host


def _handed_in(folder: Path, path: str) -> Path | None:
    """A link is not followed: here it could lead to the expected answer."""
    file = folder / Path(path).name
    is_linked = any(each.is_symlink() for each in (file, folder, *(folder.parents if folder.name.isdigit() else ())))
    return file if not is_linked and file.is_file() else None


def _is_oracle(oracle: dict[str, Any] | None, folder: Path) -> bool:
    proof = _handed_in(folder, ORACLE_PROOF)
    if oracle is None or proof is None or _handed_in(folder, TRAJECTORY):
        return False
    with proof.open("rb") as file:
        return file.read(256).strip() == oracle["proof"].encode() and oracle["answer"] in (None, answer_in(folder))


def _record(results: Path, grade: Grade) -> None:
    text = json.dumps({"format": FORMAT, **grade}, indent=2)
    (results / GRADE_FILE).write_text(text + "\n")
    print(text)
