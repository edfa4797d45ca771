"""One case under one variation, as the files of a Harbor task."""

import shlex
from pathlib import Path
from typing import Any

import tomli_w

from touchstone_lang.decide.grading_hash import grading_hashes
from touchstone_lang.harbor.environment_files import (
    by_reference,
    environment_files,
    environment_table,
    secret_variables,
)
from touchstone_lang.harbor.file_sets import Program, read_sets, under
from touchstone_lang.harbor.instruction import instruction
from touchstone_lang.harbor.judge_settings import JudgeSettings
from touchstone_lang.harbor.names import slug
from touchstone_lang.harbor.variables import with_aliases
from touchstone_lang.harbor.verifier import ANSWER, FORMAT, ORACLE_PROOF, TURN_VARIABLE, TURNS
from touchstone_lang.harbor.verifier_desk import HIDDEN
from touchstone_lang.harbor.verifier_files import VerifierFiles
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.environment import FOREIGN, Environment
from touchstone_lang.plan.plan import Plan, Variation
from touchstone_lang.sandbox.links import relink

CONFIG = "task.toml"
KEPT_TURNS = "/var/tmp/touchstone-turns"  # in the agent's environment, where it outlasts each step
_AGENT_SECONDS = 3600.0
_VERIFIER_SECONDS = 600.0
_NOT_YET = Program(b"#!/bin/sh\n# The solution is for the last turn.\n")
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
    return (
        f"{relink(workdir)}; mkdir -p {kept}; [ -e {kept}/workspace ] || cp -a {shlex.quote(workdir)} {kept}/workspace"
    )


class TaskFiles:
    """Those of one plan. What many tasks have in common is worked out once."""

    def __init__(self, plan: Plan, root: Path, image: str, *, standalone: bool = True) -> None:
        self.owner, self._root, self._image = slug(plan.name), root, image
        self._standalone = standalone
        self.verifiers = {
            key: VerifierFiles(each, root, image, JudgeSettings(each, plan.judges, asks=standalone))
            for key, each in plan.gradings.items()
        }
        self._hashes = {name: grading_hashes(plan, each.cases) for name, each in plan.variations.items()}
        self._common: dict[object, tuple[dict[str, bytes], str, str]] = {}

    def of(self, name: str, case: Case, variation: Variation) -> dict[str, bytes]:
        """The files by their path in the task. The agent is shown only its instructions and environment/."""
        environment = None if case.environment is None else variation.environments[case.environment]
        verifier, steps = self.verifiers[case.grading], step_names(case)
        seconds = (case.conversation and case.conversation.limits.time) or _AGENT_SECONDS
        if (key := (variation.name, case.environment, case.grading, len(steps), seconds)) not in self._common:
            settings = _settings(environment, verifier, steps, seconds, self._image)
            # The verifier has these anyway. Named here, they are blanked by Harbor.
            if self._standalone and environment and (secrets := secret_variables(environment)):
                settings["verifier"]["env"] = by_reference(with_aliases(secrets)) | verifier.env
            top, _, tables = tomli_w.dumps(settings).partition("\n\n")
            self._common[key] = self._of_environment(environment, verifier), top, tables
        shared, top, tables = self._common[key]
        hashed = self._hashes[variation.name].get(case.id)
        files = under("tests", verifier.files(case, variation.name, environment, hashed)) | shared
        workdir = environment.workdir if environment else None
        for turn, folder in enumerate([f"steps/{step}/" for step in steps] or [""]):
            files[f"{folder}instruction.md"] = instruction(case, turn, workdir).encode()
            if case.solution is not None and turn < len(steps) - 1:
                files[f"{folder}solution/solve.sh"] = _NOT_YET
        if case.solution is not None:
            files |= under("solution", _solution(case, verifier))
        own = _own_tables(f"{self.owner}/{name}", case, variation, verifier)
        files[CONFIG] = f"{top}\n\n{tomli_w.dumps(own)}\n{tables}".encode()
        return files

    def _of_environment(self, environment: Environment | None, verifier: VerifierFiles) -> dict[str, bytes]:
        if environment is None:
            return {}
        files = environment_files(environment, self._root, self._image, keep_before=verifier.reads("diff"))
        return under("environment", files) | under(f"tests/{HIDDEN}", read_sets(environment.hidden, self._root))


def _own_tables(name: str, case: Case, variation: Variation, verifier: VerifierFiles) -> dict[str, Any]:
    about = {"format": FORMAT, "case": case.id, "suite": case.suite, "variation": variation.name}
    # For the built-in sandbox, which otherwise lends no packages and shares no network.
    packages = case.environment is not None or verifier.reads("workspace")
    needs = {"packages": packages, "verifier_network": verifier.judging.needs_network}
    return {
        "task": {"name": name, "description": case.id, "keywords": list(case.tags)},
        "metadata": {"touchstone": about | dict.fromkeys(filter(needs.get, needs), True)},
    }


def _settings(
    environment: Environment | None, verifier: VerifierFiles, steps: list[str], seconds: float, image: str
) -> dict[str, Any]:
    verifying: dict[str, Any] = {
        "timeout_sec": _AGENT_SECONDS if verifier.reads("workspace") else _VERIFIER_SECONDS,
        "environment_mode": "separate",
    }
    if verifier.env:
        verifying["env"] = verifier.env
    if not steps:
        command = f"{relink(environment.workdir)}; {_COLLECT_TRAJECTORY}" if environment else _COLLECT_TRAJECTORY
        verifying["collect"] = [{"command": command}]
    # With no environment, no workdir: Harbor does not create one that the image lacks.
    # No network_mode unless asked: "no-network" needs a sidecar image on containers, and keeps agents from installing.
    config: dict[str, Any] = {
        "schema_version": "1.4",
        "agent": {"timeout_sec": seconds},
        "verifier": verifying,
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
    return {file: f"{case.solution}\n".encode(), "solve.sh": Program("\n".join(lines).encode())}
