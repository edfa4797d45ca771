"""The code of Python tools and MCP servers that a copy holds, and what would keep it from working there."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from touchstone_lang.harbor.code_files import CodeFiles, Needs
from touchstone_lang.harnesses.dotenvs import dotenvs_near
from touchstone_lang.harnesses.named_files import Source, is_code
from touchstone_lang.harnesses.server_scripts import scripts_of
from touchstone_lang.plan.conversation import Server, Tool
from touchstone_lang.scrub import is_secret_name

Chosen = tuple[CodeFiles, Needs]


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


def obstacle_to(tool: Tool, root: Path) -> str | None:
    """Why an MCP server's command would not do in a copy as it does in the project, and what to do."""
    if tool.mcp is None or (chosen := code_of([tool], root)) is None:
        return None
    server, who, program = tool.mcp, f"the MCP server of `{tool.key}`", tool.mcp.command[0]
    is_local = "/" in program and not program.startswith("/")
    if is_local and os.path.normpath(f"{server.folder}/{program}") not in {*chosen[1].files, *tool.files}:
        return f"{who} is started by `{program}`, which is not copied. Name a program that is on `PATH`"
    for script in scripts_of(server, root):
        if Source(root / script, or_settings=False).replaces_python_path():
            return f"`{script}` replaces PYTHONPATH, which hides what {who} reads. End its value with `:$PYTHONPATH`"
    names, reads_variables = from_dotenv(chosen[1], root, server.command)
    if names and not reads_variables:
        return f"{who} reads {names[0]} from `.env` alone, which is never copied. Have it read `os.environ`"
    if lacking := [name for name in names if name not in server.env]:
        entries = ", ".join(f'{name}: env("{name}")' for name in lacking)
        return f"{who} takes {lacking[0]} from `.env`, which is never copied. Add `env = {{ {entries} }}` to its block"
    return None


def needs_on_the_host(chosen: Chosen | None, root: Path) -> dict[str, list[str]]:
    """Of code that runs in our process: the variables to export, and those that it reads only from a file."""
    if chosen is None:
        return {"exported": [], "only_in_dotenv": []}
    names, reads_variables = from_dotenv(chosen[1], root)
    return {"exported": sorted({*names, *chosen[0].variables_set}), "only_in_dotenv": [] if reads_variables else names}


def from_dotenv(needs: Needs, root: Path, command: Sequence[str] = ()) -> tuple[list[str], bool]:
    """The variables that the code gets by loading a `.env` file, and whether the environment can stand in for it.

    One that the spec shares also has its models' keys, so only the names that the code spells count there.
    """
    files = [file for file in needs.files if is_code(file) and "node_modules" not in file.split("/")]
    sources = [Source(root / file, or_settings=False) for file in files]
    if not any(each.loads_dotenv() for each in sources) and not any(".env" in word for word in command):
        return [], True
    spelled = {word for each in sources for word in (*each.words(), *each.variables())}
    names = {
        name
        for file, values in dotenvs_near(files, root).items()
        for name in values
        if name in spelled or (file.name == ".env" and not root.is_relative_to(file.parent))
    }
    return sorted(names), not any(each.reads_dotenv_alone() for each in sources)
