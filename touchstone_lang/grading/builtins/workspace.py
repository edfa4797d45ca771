"""The workspace"""

from __future__ import annotations

import json
import os
import re
import shlex
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import TypedDict

from ..desk import Desk, Ran, changed_paths, paths_in, unified_diff
from ..faults import GradingError, Lack
from ..frame import Trial
from ..junit import TestResults, read_results, with_failures
from ..table import Duration, Share, builtin, refinement

WorkspacePath = str
Command = str

_READS = ("workspace",)
_READS_CHANGES = ("workspace", "diff")
_MAX_FILE = 16 << 20
_SHOWN = 2000  # characters of a failed command's output
# The proof is never in the program's text, its arguments or its variables.
_PROVER = """
import json, os, sys, types
def main():
    proof, parts = json.load(sys.stdin)
    out, module = os.dup(1), types.ModuleType("answer")
    sys.modules["answer"] = module
    for name, part in [(name, compile(part, name, "exec")) for name, part in parts]:
        exec(part, vars(module))
    sys.stdout.flush()
    os.write(out, proof.encode())
    os._exit(0)
main()
"""


class CommandResult(TypedDict):
    ok: bool
    exit_code: int
    stdout: str
    stderr: str
    timed_out: bool


@refinement("WorkspacePath", "str")
def _check_path(path: str) -> None:
    if not path or path.startswith("/") or ".." in PurePosixPath(path).parts or "\0" in path:
        raise Lack(f"`{path}` is not a path inside the workspace; write it relative to the workspace")


@refinement("Command", "str")
def _check_command(command: str) -> None:
    if not command.strip() or "\0" in command:
        raise Lack("a command cannot be blank or hold a null character")


def _desk(trial: Trial) -> Desk:
    desk: Desk = trial.reach("workspace")(trial.attempt.get("workspace"))
    return desk


def _hash(*parts: str) -> str:
    from hashlib import sha256

    return sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _run(trial: Trial, command: str, stdin: str, timeout: float, env: dict[str, str] | None = None) -> Ran:
    ran = _desk(trial).run(command, stdin, timeout, env or {})
    program = command.split()[0]
    if ran.exit_code == 127 and f": {program}: command not found" in ran.stderr:
        raise GradingError(f"`{program}` is not installed where this trial is graded")
    return ran


def _result(trial: Trial, what: str, ran: Ran, ok: bool, timeout: float) -> CommandResult:
    if not ok:
        ending = f"was stopped after {timeout:g} s" if ran.timed_out else f"exited with {ran.exit_code}"
        ending += " before the tests had ended" * (ran.exit_code == 0)
        printed = f"{ran.stdout}{ran.stderr}".strip()[-_SHOWN:]
        trial.notes.append({"command": what, "text": f"{what} {ending}\n{printed}".strip()})
    return CommandResult(ok=ok, exit_code=ran.exit_code, stdout=ran.stdout, stderr=ran.stderr, timed_out=ran.timed_out)


@builtin("workspace.run", reads=_READS)
def run(trial: Trial, command: Command, *, stdin: str = "", timeout: Duration = 60) -> CommandResult:
    """Run a bash command in a copy of the workspace that has the hidden files. Pass an answer as `stdin`.

    The result has `ok`, `exit_code`, `stdout`, `stderr` and `timed_out`. One trial's commands share the copy.
    """
    ran = _run(trial, command, stdin, timeout)
    return _result(trial, f"`{command[:200]}`", ran, ran.exit_code == 0, timeout)


@builtin("workspace.python", reads=_READS)
def python(trial: Trial, program: str, *, tests: str = "", timeout: Duration = 10) -> CommandResult:
    """Run Python source, then `tests` among its names. It is `ok` only if the last line was reached."""
    proof = _hash(program, tests)  # the program cannot hold its own hash
    given = json.dumps([proof, [["answer.py", program], ["tests.py", tests]]])
    ran = _run(trial, f"python3 -c {shlex.quote(_PROVER)}", given, timeout)
    shown = ran._replace(stdout=ran.stdout.replace(proof, ""))
    return _result(trial, "the program", shown, ran.exit_code == 0 and proof in ran.stdout, timeout)


@builtin("workspace.tests", reads=_READS_CHANGES)
def tests(
    trial: Trial,
    command: Command,
    *,
    report: str | None = None,
    allow_skips: bool = False,
    trust_config: bool = False,
    timeout: Duration = 600,
) -> TestResults:
    """Run tests and read their JUnit XML: the names that `passed`, `failed` and were `skipped`, `share` and `ok`.

    The report is the file `$JUNIT`, which pytest writes unasked, or else the path `report`. The code under test can
    skip a test, so a skip is not `ok` unless `allow_skips` says so. A test is named `classname.name`. One that the
    agent's changes to pytest's configuration leave out, or pass whatever it does, has failed unless `trust_config`.
    """
    from ..runner_config import discredited

    desk, path, shown = _desk(trial), report or f"/tmp/junit-{_hash(command)}.xml", f"`{command[:200]}`"
    variables = {"JUNIT": path, "PYTEST_ADDOPTS": shlex.quote(f"--junitxml={path}")}

    def reported() -> TestResults:
        written = desk.read(path, _MAX_FILE)
        if written is None:
            raise Lack("the tests wrote no JUnit report")
        return read_results(written, allow_skips)

    def again() -> TestResults:
        options = f"{variables['PYTEST_ADDOPTS']} --continue-on-collection-errors"
        desk.run(command, "", timeout, {**variables, "PYTEST_ADDOPTS": options})
        return reported()

    desk.run(f"rm -rf -- {shlex.quote(path)}", "", 60, {})
    ran = _run(trial, command, "", timeout, variables)
    _result(trial, shown, ran, ran.exit_code == 0, timeout)
    results = reported()
    if trust_config or not results["passed"] or not (names := discredited(desk, results, command, path, again)):
        return results
    text = f"the agent's changes to pytest's configuration leave out or falsely pass: {', '.join(sorted(names))}"
    trial.notes.append({"command": shown, "text": text[:_SHOWN]})
    return with_failures(results, names)


@builtin()
def share_passed(printed: str) -> Share:
    """The share of tests that passed, from what pytest, unittest, Jest, Cargo, Maven, `go test -v` or TAP printed.

    Text that reports no test fails the line. The code under test can print too, so prefer `workspace.tests`.
    """
    from ..runner_summaries import counts

    passed, total = counts(printed)
    return passed / total


@builtin()
def junit_name(test: str) -> str:
    """A pytest id, `tests/test_a.py::test_b`, as JUnit names it: `tests.test_a.test_b`. Other names are kept."""
    path, bracket, parameters = test.partition("[")
    file, *names = path.split("::")
    if not names or not file.endswith(".py"):
        return test
    return ".".join([file.removesuffix(".py").replace("/", "."), *names]) + bracket + parameters


def _left(trial: Trial, path: str) -> Path | None:
    root = _desk(trial).left().resolve()
    found = Path(os.path.realpath(root / path))
    return found if found.is_relative_to(root) and os.path.exists(found) else None  # noqa: PTH110  (never raises)


@builtin("workspace.exists", reads=_READS)
def exists(trial: Trial, path: WorkspacePath) -> bool:
    """Whether the agent left this file or folder."""
    return _left(trial, path) is not None


@builtin("workspace.read", reads=_READS)
def read(trial: Trial, path: WorkspacePath) -> str:
    """A file's text, as the agent left it. A missing file fails the line."""
    file = _left(trial, path)
    if file is None or not file.is_file():
        raise Lack(f"the workspace has no file `{path}`")
    if file.stat().st_size > _MAX_FILE:
        raise Lack(f"`{path}` is larger than {_MAX_FILE >> 20} MB")
    return file.read_bytes().decode(errors="replace")


def _matching(paths: list[str], pattern: str) -> list[str]:
    below = re.sub(r"/*$", "/*", pattern, count=1)
    return [path for path in paths if fnmatchcase(path, pattern) or fnmatchcase(path, below)]


@builtin("workspace.files", reads=_READS)
def files(trial: Trial, pattern: WorkspacePath = "*") -> list[str]:
    """The paths of the files that the agent left, in a folder or matching a glob. `*` also matches `/`."""
    return _matching(paths_in(_desk(trial).left()), pattern)


@builtin("workspace.changed", reads=_READS_CHANGES)
def changed(trial: Trial, pattern: WorkspacePath = "*") -> list[str]:
    """The paths of the files that the agent added, edited or removed, in a folder or matching a glob."""
    desk = _desk(trial)
    return _matching(changed_paths(desk.before(), desk.left()), pattern)


@builtin("workspace.diff", reads=_READS_CHANGES, attribute=True)
def diff(trial: Trial) -> str:
    """What the agent changed, as a unified diff. Pass it to a judge."""
    desk = _desk(trial)
    return unified_diff(desk.before(), desk.left())


@builtin(reads=("reward",), attribute=True)
def reward(trial: Trial) -> Share:
    """What the verifier of the case's `harbor_task(...)` gave: its `reward`, or else the mean of its figures."""
    given = trial.attempt.get("reward")
    if not isinstance(given, float):
        raise GradingError("the task's verifier gave no reward")
    return given
