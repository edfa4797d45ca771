"""What a compiled dataset holds for the cases that our tool loop runs. It does not import Harbor."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from touchstone_lang.harbor.code_files import stand_in
from touchstone_lang.harbor.copied_files import CopiedFiles
from touchstone_lang.harbor.file_sets import read_file, under
from touchstone_lang.harbor.tool_code import Chosen, code_of, needs_of_server, needs_on_the_host, sourced_dotenvs
from touchstone_lang.harnesses.server_scripts import scripts_of
from touchstone_lang.harnesses.states import States
from touchstone_lang.plan.base import canonical
from touchstone_lang.plan.case import Case, Grading
from touchstone_lang.plan.conversation import Tool
from touchstone_lang.plan.plan import Plan

STATE_FILE = "state.json"
TOOLS = "tools"  # beside plan.json
LAYOUT = "files.json"  # which folder stands for the spec's, and what the Python code was given
_OF_PYTHON = re.compile(r"(^|/)(python[\d.]*|uvx?|pipx)$|\.py$")


def _servers(plan: Plan) -> list[Tool]:
    harnesses = (each.harness for each in plan.candidates if each.harness)
    return [tool for each in harnesses if not each.agent for tool in each.mcp]


def case_paths(plan: Plan) -> set[str]:
    """The tools' sources and the states' files."""
    own = ((each.tools, case.conversation) for each, case in plan.all_cases())
    return {os.path.normpath(path) for tools, talk in own if talk for path in talk.files(tools)}


def _used(plan: Plan, others: Iterable[Tool]) -> list[Tool]:
    own = ((each.tools, case.conversation) for each, case in plan.all_cases())
    used = (*(tools[key] for tools, talk in own if talk for key in talk.tools), *others)
    return [*{tool.identity: tool for tool in used}.values()]


def server_notes(plan: Plan, root: Path) -> Iterator[str]:
    """Of the MCP servers whose trials would be errors."""
    for tool in _used(plan, _servers(plan)):
        is_unlisted = tool.mcp and tool.mcp.command and tool.mcp.files is None
        words = [*tool.mcp.command, *scripts_of(tool.mcp, root)] if tool.mcp and is_unlisted else []
        if obstacle := needs_of_server(tool, root)["obstacle"]:
            yield f"Some trials will be errors, since {obstacle}"
        elif words and not any(map(_OF_PYTHON.search, words)):
            yield f"Unless the MCP server of `{tool.key}` is Python, its trials are errors until its block has `files`"


def tool_code(plan: Plan, root: Path) -> Chosen | None:
    """Of the tools that the cases use."""
    return code_of(_used(plan, ()), root)


def project_copy(
    plan: Plan, root: Path, graders: Chosen | None = None, others: Iterable[Tool] = ()
) -> tuple[str, dict[str, bytes]]:
    """The folder that stands for the spec's, and the files of the tools, the states and `graders`, with `LAYOUT`."""
    used = _used(plan, others)
    named = case_paths(plan) | {path for tool in used for path in tool.files}
    started_in = {tool.mcp.folder for tool in used if tool.mcp and tool.mcp.command}
    chosen = {who: each for who, each in {"graders": graders, "tools": code_of(used, root)}.items() if each}
    paths = [*named, *started_in, *(folder for _, needs in chosen.values() for folder in needs.entered)]
    layout: dict[str, Any] = {"folder": (top := stand_in("files", root, paths))}
    # What has an absolute path is read from where it is.
    files = {f"{top}/{folder}/.keep": b"" for folder in sorted(started_in) if not folder.startswith("/")}
    files |= {f"{top}/{path}": read_file(root / path) for path in sorted(named) if not path.startswith("/")}
    files |= {f"{top}/{path}": b"" for tool in used if tool.mcp for path in sourced_dotenvs(tool.mcp, root)}
    files = {os.path.normpath(path): content for path, content in files.items()}
    for who, (code, needs) in chosen.items():
        layout[who], packed = code.packed(needs, "files", paths)
        files |= packed
    if graders:
        layout["graders"] |= needs_on_the_host(graders, root)
    if "tools" in layout:
        layout["tools"] |= needs_on_the_host(code_of([tool for tool in used if not tool.mcp], root), root)
        layout["tools"]["servers"] = {tool.identity: needs_of_server(tool, root) for tool in used if tool.mcp}
        layout["tools"]["copied"] = dict.fromkeys(sorted(files), True)
    return top, files | {LAYOUT: json.dumps(layout).encode()}


def loop_files(plan: Plan, root: Path) -> dict[str, bytes]:
    """What the tools and states need, by its path in the dataset. It stays outside every task."""
    files = project_copy(plan, root, others=_servers(plan))[1]
    return under(TOOLS, files) if len(files) > 1 else {}


def tools_in(dataset: Path) -> tuple[Path, CopiedFiles | None]:
    """The folder that stands for the spec's, and the guard of any Python code in it."""
    if not (file := dataset / TOOLS / LAYOUT).exists():
        return file.parent, None
    layout = json.loads(file.read_bytes())
    guard = CopiedFiles(file.parent, layout["tools"], "a Python tool") if "tools" in layout else None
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
