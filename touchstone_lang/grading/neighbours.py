"""Makes `import helper` in a user's file give the `helper.py` beside it, though one process runs many folders' code."""

from __future__ import annotations

import importlib.util
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

_IMPORT = re.compile(rb"^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., ]+))", re.MULTILINE)
_LOCK = threading.RLock()


class Home(NamedTuple):
    """A folder of code. Its copies have an equal `Home`, and share their modules."""

    project: str
    folder: str | None  # None for an entry of `sys.path` that the code itself added


_ADDED: dict[str, Home] = {}  # what was ever put in `sys.path`, and for whom
_LATEST: list[Home] = []


def own_import_path() -> list[str]:
    """`sys.path`, less what users' files were given or added."""
    return [entry for entry in sys.path if entry not in _ADDED]


def enter(folder: str, home: Home) -> None:
    """Other projects' folders leave the path. This project's other folders come after this one."""
    with _LOCK:
        if [home] != _LATEST:
            staying = (home, Home(home.project, None))
            others = {entry: its for entry, its in _ADDED.items() if its not in staying and entry != folder}
            _forget(folder, others, home.project)
            for entry in {*others}.intersection(sys.path):
                sys.path.remove(entry)
            _add(folder, home)
            sys.path += [entry for entry, its in others.items() if its.project == home.project]
            _LATEST[:] = [home]
        else:
            _add(folder, home)


@contextmanager
def loading(file: Path, home: Home) -> Iterator[None]:
    """Raises `ImportError` if a module of the calling program hides one of the file's neighbours."""
    _refuse_hidden(file, home)
    before = {*sys.path}
    try:
        yield
    finally:
        new = (entry for entry in sys.path if entry not in before and not _is_installed(str(entry)))
        _ADDED.update(dict.fromkeys(new, Home(home.project, None)))


def _add(folder: str, home: Home) -> None:
    """Last, so that a neighbour hides nothing that Touchstone imports."""
    if folder in _ADDED or folder not in sys.path:
        _ADDED[folder] = home
    if folder not in sys.path:
        sys.path.append(folder)


def _forget(folder: str, others: dict[str, Home], project: str) -> None:
    gone = set()
    for name in [name for name in sys.modules.copy() if "." not in name] if others else ():
        its = others.get(_entry_of(name))
        if its and not name.startswith("_touchstone_") and (its.project != project or _found_in(folder, name)):
            gone.add(name)
    for name in [name for name in sys.modules.copy() if name.partition(".")[0] in gone] if gone else ():
        sys.modules.pop(name, None)


def _entry_of(name: str) -> str:
    """The folder that a loaded module or package was found in."""
    fields = getattr(sys.modules.get(name), "__dict__", {})
    place = next(iter(fields.get("__path__") or ()), None) or fields.get("__file__")
    return place.rpartition(os.sep)[0] if isinstance(place, str) else ""


def _found_in(folder: str, name: str) -> bool:
    return PathFinder.find_spec(name, [folder]) is not None


def _refuse_hidden(file: Path, home: Home) -> None:
    files = [file]
    seen: set[str] = set()
    for each in files:
        lines = (b"".join(found).decode() for found in _IMPORT.findall(each.read_bytes()))
        names = {words[0].partition(".")[0] for line in lines for words in map(str.split, line.split(",")) if words}
        for name in sorted(filter(None, names - seen)):
            seen.add(name)
            beside = PathFinder.find_spec(name, [str(file.parent)])
            if not beside or not beside.origin or not beside.origin.endswith(".py"):
                continue
            taken = _origin_of(name)
            if taken and os.path.realpath(taken) == os.path.realpath(beside.origin):
                files.append(Path(taken))
            elif taken and not _is_installed(taken) and not _is_of(home.project, taken):
                raise ImportError(f"`import {name}` would give {taken}, and not {beside.origin}: rename one of them")


def _is_of(project: str, file: str) -> bool:
    return any(its and its.project == project for its in map(_ADDED.get, map(str, Path(file).parents)))


def _origin_of(name: str) -> str | None:
    if name in sys.modules:
        return getattr(sys.modules[name], "__dict__", {}).get("__file__")
    found = importlib.util.find_spec(name)
    return found.origin if found and found.has_location else None


def _is_installed(path: str) -> bool:
    return bool(re.search("/(site|dist)-packages", path)) or path.startswith(str(Path(os.__file__).parent))
