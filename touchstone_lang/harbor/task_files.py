"""One case under one variation, as the files of a Harbor task."""

from typing import Any

import tomli_w

from touchstone_lang.harbor.instruction import instruction
from touchstone_lang.harbor.verifier import ANSWER, FORMAT, ORACLE_PROOF
from touchstone_lang.harbor.verifier_files import VerifierFiles
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Variation

IMAGE = "python:3.12-slim"
CONFIG = "task.toml"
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
    if case.conversation is not None:
        return "a Harbor task cannot hold a spec's tools or responder"
    if case.environment is not None:
        return "an `environment` is not compiled"
    return None


def task_files(name: str, case: Case, variation: Variation, verifier: VerifierFiles, image: str) -> dict[str, bytes]:
    """The files by their path in the task. The agent is shown only instruction.md and environment/."""
    files = {f"tests/{path}": content for path, content in verifier.files(case).items()}
    files["instruction.md"] = instruction(case).encode()
    if case.solution is not None:
        files["solution/answer.txt"] = f"{case.solution}\n".encode()
        files["solution/solve.sh"] = _solve(verifier.proof(case))
    files[CONFIG] = tomli_w.dumps(_config(name, case, variation, image)).encode()
    return files


def _config(name: str, case: Case, variation: Variation, image: str) -> dict[str, Any]:
    about = {"format": FORMAT, "case": case.id, "suite": case.suite, "variation": variation.name}
    # No workdir: Harbor does not create one that the image lacks.
    # No network_mode: "no-network" needs a sidecar image on Docker and Podman, and keeps agents from installing.
    return {
        "schema_version": "1.4",
        "task": {"name": name, "description": case.id, "keywords": list(case.tags)},
        "metadata": {"touchstone": about},
        "agent": {"timeout_sec": _AGENT_SECONDS},
        "verifier": {
            "timeout_sec": _VERIFIER_SECONDS,
            "environment_mode": "separate",
            "collect": [{"command": _COLLECT_TRAJECTORY}],
        },
        "environment": {"docker_image": image},
    }


def _solve(proof: str | None) -> bytes:
    lines = ["#!/bin/sh", "set -e", f"cp /solution/answer.txt {ANSWER}"]
    if proof:
        lines.append(f"echo {proof} > {ORACLE_PROOF}")
    return "\n".join([*lines, ""]).encode()
