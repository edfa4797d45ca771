"""One case under one variation, as the files of a Harbor task."""

import shlex
from pathlib import Path
from typing import Any

import tomli_w

from touchstone_lang.harbor.environment_files import environment_files, environment_table
from touchstone_lang.harbor.file_sets import read_sets, under
from touchstone_lang.harbor.instruction import instruction
from touchstone_lang.harbor.verifier import ANSWER, FORMAT, ORACLE_PROOF, TURN_VARIABLE, TURNS
from touchstone_lang.harbor.verifier_desk import HIDDEN
from touchstone_lang.harbor.verifier_files import VerifierFiles
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.environment import FOREIGN, Environment
from touchstone_lang.plan.plan import Variation

CONFIG = "task.toml"
KEPT_TURNS = "/var/tmp/touchstone-turns"  # in the agent's environment, where it outlasts each step
_AGENT_SECONDS = 3600.0
_VERIFIER_SECONDS = 600.0
# A separate verifier is not given the agent's logs. Whatever the agent put in the trajectory's place is dropped first.
_COLLECT_TRAJECTORY = (
    "rm -rf /logs/artifacts/trajectory*.json; cp /logs/agent/trajectory*.json /logs/artifacts/ 2>/dev/null; true"
)


def why_no_task(case: Case) -> str | None:
    """Such a case written as a plain prompt would be scored on something other than what its spec says."""
    if case.todo is not None:
        return "the input is a `todo`"
    return "it is a Harbor task already" if (case.environment or "").startswith(FOREIGN) else None


def needs_our_agent(case: Case) -> bool:
    own = case.conversation
    return own is not None and bool(own.tools or own.responder or own.state)


def step_names(case: Case) -> list[str]:
    turns = case.conversation.turns if case.conversation else ()
    return [f"turn-{number}" for number in range(1, len(turns) + 2)] if turns else []


def keep_workspace(workdir: str, turn: int) -> str:
    """A command. Our own agent has kept each turn's already, since it goes through all of them in the first step."""
    kept = f"{KEPT_TURNS}/{turn}"
    return f"mkdir -p {kept}; [ -e {kept}/workspace ] || cp -a {shlex.quote(workdir)} {kept}/workspace"


def task_files(
    name: str, case: Case, variation: Variation, verifier: VerifierFiles, root: Path, image: str
) -> dict[str, bytes]:
    """The files by their path in the task. The agent is shown only its instructions and environment/."""
    environment = None if case.environment is None else variation.environments[case.environment]
    files, steps = under("tests", verifier.files(case, environment)), step_names(case)
    if environment is not None:
        files |= under("environment", environment_files(environment, root, image, keep_before=verifier.reads("diff")))
        files |= under(f"tests/{HIDDEN}", read_sets(environment.hidden, root))
    for turn, folder in enumerate([f"steps/{step}/" for step in steps] or [""]):
        files[f"{folder}instruction.md"] = instruction(
            case, turn, environment.workdir if environment else None
        ).encode()
        if case.solution is not None and turn < len(steps) - 1:
            files[f"{folder}solution/solve.sh"] = b"#!/bin/sh\n# The solution is for the last turn.\n"
    if case.solution is not None:
        files |= under("solution", _solution(case, verifier))
    files[CONFIG] = tomli_w.dumps(_config(name, case, variation, environment, verifier, image)).encode()
    return files


def _config(
    name: str, case: Case, variation: Variation, environment: Environment | None, verifier: VerifierFiles, image: str
) -> dict[str, Any]:
    about = {"format": FORMAT, "case": case.id, "suite": case.suite, "variation": variation.name}
    # For the built-in sandbox, which otherwise lends no packages and shares no network.
    needs = {"packages": environment or verifier.reads("workspace"), "verifier_network": verifier.judging.document}
    verifying: dict[str, Any] = {
        "timeout_sec": _AGENT_SECONDS if verifier.reads("workspace") else _VERIFIER_SECONDS,
        "environment_mode": "separate",
    }
    if verifier.judging.env:
        verifying["env"] = verifier.judging.env
    steps = step_names(case)
    # With no environment, no workdir: Harbor does not create one that the image lacks.
    # No network_mode unless asked: "no-network" needs a sidecar image on containers, and keeps agents from installing.
    config: dict[str, Any] = {
        "schema_version": "1.4",
        "task": {"name": name, "description": case.id, "keywords": list(case.tags)},
        "metadata": {"touchstone": about | dict.fromkeys(filter(needs.get, needs), True)},
        "agent": {"timeout_sec": (case.conversation and case.conversation.limits.time) or _AGENT_SECONDS},
        "verifier": verifying if steps else verifying | {"collect": [{"command": _COLLECT_TRAJECTORY}]},
        "environment": {"docker_image": image} if environment is None else environment_table(environment),
    }
    if environment is not None:
        config["artifacts"] = [environment.workdir]
    if steps:
        config["multi_step_reward_strategy"] = "final"
        config["steps"] = [_step(step, turn, environment) for turn, step in enumerate(steps, 1)]
    return config


def _step(name: str, turn: int, environment: Environment | None) -> dict[str, Any]:
    """A step's verifier is given only that step's artifacts, so they hold every turn so far."""
    kept = f"{KEPT_TURNS}/{turn}"
    commands = [
        keep_workspace(environment.workdir, turn) if environment else f"mkdir -p {kept}",
        f"rm -rf {kept}/trajectory*.json {TURNS}",
        f"cp /logs/agent/trajectory*.json {kept}/",
        f"mv {ANSWER} {ORACLE_PROOF} {kept}/",
        f"cp -a {KEPT_TURNS} {TURNS}",
    ]
    collect = [{"command": f"{{ {'; '.join(commands)}; }} 2>/dev/null; true"}]
    return {"name": name, "verifier": {"env": {TURN_VARIABLE: str(turn)}, "collect": collect}}


def _solution(case: Case, verifier: VerifierFiles) -> dict[str, bytes]:
    if verifier.is_script(case):
        file, line = "script.sh", f"bash /solution/script.sh > {ANSWER}"
    else:
        file, line = "answer.txt", f"cp /solution/answer.txt {ANSWER}"
    proof = verifier.proof(case)
    lines = ["#!/bin/sh", "set -e", line, *([f"echo {proof} > {ORACLE_PROOF}"] if proof else []), ""]
    return {file: f"{case.solution}\n".encode(), "solve.sh": "\n".join(lines).encode()}
