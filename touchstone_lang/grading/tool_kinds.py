"""What each agent's tools do, so that one grading line serves every harness."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from .trace import ToolKind

# Names are compared in lower case, without `_` and `-`.
TOOLS: dict[ToolKind, tuple[str, ...]] = {
    "read": ("read", "read_file", "read_many_files", "view_image", "notebook_read", "list_directory", "list", "ls"),
    "write": ("write", "write_file", "edit", "edit_file", "multi_edit", "notebook_edit", "apply_patch", "replace"),
    "execute": (
        "bash",
        "bash_command",
        "exec",
        "exec_command",
        "execute_bash",
        "execute_ipython_cell",
        "local_shell",
        "process",
        "run_shell_command",
        "shell",
        "shell_command",
        "terminal",
        "write_stdin",
    ),
    "search": (
        "glob",
        "google_web_search",
        "grep",
        "grep_search",
        "memory_search",
        "search_file_content",
        "web_search",
        "web_search_call",
    ),
    "fetch": ("browser", "web_fetch"),
}

# One tool that both reads and writes, as its `command` argument says.
EDITORS = ("file_editor", "str_replace_based_edit_tool", "str_replace_editor")


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


_KINDS = {_plain(name): kind for kind, names in TOOLS.items() for name in names}
_EDITORS = frozenset(map(_plain, EDITORS))


def tool_kind(
    name: str, args: Mapping[str, Any] | None = None, extra: Mapping[str, ToolKind] | None = None
) -> ToolKind:
    """The kind of a call. `extra` maps exact names or patterns such as `mcp__db__*`, and wins over the table."""
    if extra:
        if name in extra:
            return extra[name]
        for pattern, kind in extra.items():
            if fnmatchcase(name, pattern):
                return kind
    if _plain(name) in _EDITORS:
        return "read" if args and args.get("command") == "view" else "write"
    return _KINDS.get(_plain(name), "other")
