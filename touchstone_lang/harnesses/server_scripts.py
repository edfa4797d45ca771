"""The project's code that an MCP server's command starts."""

import os
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from touchstone_lang.harnesses.named_files import Source, is_code, module_files
from touchstone_lang.harnesses.opened_files import project_of
from touchstone_lang.plan.conversation import Server


def scripts_of(server: Server, root: Path) -> list[str]:
    """From the spec's folder: those that it names, and those that a shell script among them names."""
    words, path = server.command, server.env.get("PYTHONPATH")
    modules = module_files(f"{name}.__main__" for flag, name in pairwise(words) if flag == "-m")
    within = (".", *words, *(path.split(os.pathsep) if isinstance(path, str) else ()))
    found = [*_code_among([*words, *modules], (f"{server.folder}/{each}" for each in within), root)]
    for script in [each for each in found if each.endswith(".sh")]:
        named = Source(root / script, or_settings=False).paths()
        found += _code_among(named, (server.folder, os.path.dirname(script)), root)  # noqa: PTH120
    return sorted({*found})


def _code_among(names: Iterable[str], folders: Iterable[str], root: Path) -> Iterator[str]:
    names, project = [*filter(is_code, names)], project_of(root)
    for key in (os.path.normpath(Path(folder, name)) for folder in folders for name in names):
        is_own = not key.startswith("/") and Path(os.path.normpath(root / key)).is_relative_to(project)
        if is_own and ".venv" not in key.split("/") and os.path.isfile(root / key):  # noqa: PTH113
            yield key
