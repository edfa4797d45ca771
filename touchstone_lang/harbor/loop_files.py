"""What a compiled dataset holds for the cases that our tool loop runs. It does not import Harbor."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from touchstone_lang.errors import UserError
from touchstone_lang.harbor.code_files import CodeFiles, stand_in
from touchstone_lang.harbor.copied_files import CopiedFiles
from touchstone_lang.harbor.file_sets import under
from touchstone_lang.harnesses.states import States
from touchstone_lang.plan.base import canonical
from touchstone_lang.plan.case import Case, Grading
from touchstone_lang.plan.conversation import Tool
from touchstone_lang.plan.plan import Plan

STATE_FILE = "state.json"
TOOLS = "tools"  # beside plan.json
LAYOUT = "files.json"  # which folder stands for the spec's, and what the Python code was given


def _servers(plan: Plan) -> list[Tool]:
    harnesses = (each.harness for each in plan.candidates if each.harness)
    return [tool for each in harnesses if not each.agent for tool in each.mcp]


def case_paths(plan: Plan) -> set[str]:
    """The tools' sources and the states' files."""
    own = ((each.tools, case.conversation) for each, case in plan.all_cases())
    return {os.path.normpath(path) for tools, talk in own if talk for path in talk.files(tools)}


def tool_code(plan: Plan, root: Path, others: Iterable[Tool] = ()) -> CodeFiles | None:
    """Of the tools that the cases use. A file with an absolute path runs from where it is."""
    own = ((each.tools, case.conversation) for each, case in plan.all_cases())
    used = [*(tools[key] for tools, talk in own if talk for key in talk.tools), *others]
    sources = {path for tool in used for path in tool.files if path.endswith(".py") and not path.startswith("/")}
    return CodeFiles(sources, root) if sources else None


def loop_files(plan: Plan, root: Path) -> dict[str, bytes]:
    """What the tools and states need, by its path in the dataset. It stays outside every task."""
    paths = case_paths(plan) | {path for tool in _servers(plan) for path in tool.files}
    layout: dict[str, Any] = {"folder": stand_in("files", root, paths)}
    files: dict[str, bytes] = {}
    if code := tool_code(plan, root, _servers(plan)):
        layout, files = code.packed(code.needs(()), "files", paths)
    try:
        named = {os.path.normpath(f"{layout['folder']}/{path}"): (root / path).read_bytes() for path in sorted(paths)}
    except OSError as error:
        raise UserError(f"cannot read {error.filename}: {error.strerror}") from None
    return under(TOOLS, {**named, **files, LAYOUT: json.dumps(layout).encode()}) if paths else {}


def tools_in(dataset: Path) -> tuple[Path, CopiedFiles | None]:
    """The folder that stands for the spec's, and the guard of any Python code in it."""
    if not (file := dataset / TOOLS / LAYOUT).exists():
        return file.parent, None
    layout = json.loads(file.read_bytes())
    guard = CopiedFiles(file.parent, layout, "a Python tool") if "read" in layout else None
    return file.parent / layout["folder"], guard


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
