"""What a compiled dataset holds for the cases that our tool loop runs. It does not import Harbor."""

import os
from pathlib import Path, PurePosixPath

from touchstone_lang.errors import UserError
from touchstone_lang.harnesses.states import States
from touchstone_lang.plan.base import canonical
from touchstone_lang.plan.case import Case, Grading
from touchstone_lang.plan.plan import Plan

STATE_FILE = "state.json"


def _paths(plan: Plan) -> list[str]:
    cases, harnesses = plan.all_cases(), (each.harness for each in plan.candidates if each.harness)
    paths = {path for each, case in cases if case.conversation for path in case.conversation.files(each.tools)}
    return sorted(paths | {path for each in harnesses if not each.agent for tool in each.mcp for path in tool.files})


def loop_folder(plan: Plan) -> str:
    """The folder beside plan.json that stands for the spec's. It is nested as deep as any path climbs above it."""
    return "tools" + "/spec" * max((PurePosixPath(path).parts.count("..") for path in _paths(plan)), default=0)


def loop_files(plan: Plan, root: Path) -> dict[str, bytes]:
    """The tools' sources and the states' files, by their path in the dataset. They stay outside every task."""
    folder = loop_folder(plan)
    try:
        return {os.path.normpath(f"{folder}/{path}"): (root / path).read_bytes() for path in _paths(plan)}
    except OSError as error:
        raise UserError(f"cannot read {error.filename}: {error.strerror}") from None


class StateFiles:
    """A verifier that reads `state` needs the initial one. Cases that share a state share its bytes."""

    def __init__(self, root: Path) -> None:
        self._states = States(root)
        self._written: dict[bytes, bytes] = {}

    def files(self, case: Case, grading: Grading) -> dict[str, bytes]:
        if "state" not in grading.reads or case.conversation is None:
            return {}
        if (key := canonical(case.conversation.state)) not in self._written:
            self._written[key] = canonical(self._states.initial(case))
        return {STATE_FILE: self._written[key]}
