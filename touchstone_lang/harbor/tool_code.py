"""The code of Python tools and MCP servers that a copy holds, and what would keep it from working there."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from touchstone_lang.harbor.code_files import CodeFiles
from touchstone_lang.harbor.copied_files import lack_of_variables
from touchstone_lang.harbor.project_tree import Needs
from touchstone_lang.harnesses.dotenvs import dotenvs_near
from touchstone_lang.harnesses.named_files import Source, is_code
from touchstone_lang.harnesses.server_scripts import scripts_of
from touchstone_lang.plan.conversation import Server, Tool
from touchstone_lang.scrub import is_secret_name

Chosen = tuple[CodeFiles, Needs]


class Loaded(NamedTuple):
    """The variables that code gets by loading `.env` files."""

    names: Sequence[str] = ()
    needed: Sequence[str] = ()  # a file that the spec shares has its models' keys too, so there only those it spells
    is_read_alone: bool = False  # the environment cannot stand in for the file


def code_of(tools: Sequence[Tool], root: Path) -> Chosen | None:
    """A file with an absolute path runs from where it is."""
    servers = [tool.mcp for tool in tools if tool.mcp and tool.mcp.command]
    sources = {path for tool in tools for path in tool.files if path.endswith(".py") and not path.startswith("/")}
    sources.update(path for server in servers for path in scripts_of(server, root))
    if not sources and not servers:
        return None
    declared = (path for server in servers for path in server.files or () if not path.startswith("/"))
    code = CodeFiles(sources, root, declared, imports_from_above=bool(servers))
    return code, code.needs(word for server in servers for word in (*server.command[1:], *_settings(server)) if word)


def _settings(server: Server) -> Iterator[str]:
    for name, value in server.env.items():
        if isinstance(value, str):
            yield value
        elif not is_secret_name(name) and not is_secret_name(value.env):
            yield os.environ.get(value.env, "")


def needs_of_server(tool: Tool, root: Path) -> dict[str, Any]:
    """For `CopiedFiles`. Its `obstacle` is why it would not do in a copy as it does in the project, and what to do."""
    if tool.mcp is None or (chosen := code_of([tool], root)) is None:
        return {"obstacle": None, "in_dotenv": ()}
    loaded = from_dotenv(chosen[1], root, tool.mcp.command)
    return {"obstacle": _obstacle(tool, tool.mcp, chosen[1], loaded, root), "in_dotenv": loaded.names}


def _obstacle(tool: Tool, server: Server, needs: Needs, loaded: Loaded, root: Path) -> str | None:
    who, program = f"the MCP server of `{tool.key}`", server.command[0]
    is_local = "/" in program and not program.startswith("/")
    if is_local and os.path.normpath(f"{server.folder}/{program}") not in {*needs.files, *tool.files}:
        return f"{who} is started by `{program}`, which is not copied. Name a program that is on `PATH`"
    for script in scripts_of(server, root):
        if Source(root / script, or_settings=False).replaces_python_path():
            return f"`{script}` replaces PYTHONPATH, which hides what {who} reads. End its value with `:$PYTHONPATH`"
    if loaded.needed and loaded.is_read_alone:
        return f"{who} reads {loaded.needed[0]} from `.env` alone, which is never copied. Have it read `os.environ`"
    lacking = [name for name in loaded.needed if name not in server.env]
    return lack_of_variables(tool, lacking) if lacking else None


def needs_on_the_host(chosen: Chosen | None, root: Path) -> dict[str, list[str]]:
    """For `CopiedFiles`, of code that runs in our process."""
    loaded = from_dotenv(chosen[1], root) if chosen else Loaded()
    exported = sorted({*loaded.needed, *(chosen[0].variables_set if chosen else ())})
    return {
        "exported": exported,
        "only_in_dotenv": [*loaded.needed] * loaded.is_read_alone,
        "in_dotenv": [*loaded.names],
    }


def sourced_dotenvs(server: Server, root: Path) -> list[str]:
    """Those that its command or a start script names. These fail without the file, so a copy has an empty one."""
    scripts = scripts_of(server, root)
    shells = (Source(root / each, or_settings=False) for each in scripts if each.endswith(".sh"))
    is_named = any(".env" in word for word in server.command) or any(each.loads_dotenv() for each in shells)
    return [os.path.relpath(file, root) for file in dotenvs_near(scripts, root)] if is_named else []


def from_dotenv(needs: Needs, root: Path, command: Sequence[str] = ()) -> Loaded:
    files = [file for file in needs.files if is_code(file) and "node_modules" not in file.split("/")]
    sources = [Source(root / file, or_settings=False) for file in files]
    if not any(each.loads_dotenv() for each in sources) and not any(".env" in word for word in command):
        return Loaded()
    words = {word for each in sources for word in each.words()}
    fields = {name for each in sources for name in each.variables()}
    found = [(name, file) for file, values in dotenvs_near(files, root).items() for name in values]
    needed = {
        name
        for name, file in found
        if name in words
        or name.upper().partition("__")[0] in fields  # as pydantic-settings nests them
        or (file.name == ".env" and not root.is_relative_to(file.parent))
    }
    return Loaded(
        sorted({name for name, _ in found}), sorted(needed), any(each.reads_dotenv_alone() for each in sources)
    )
