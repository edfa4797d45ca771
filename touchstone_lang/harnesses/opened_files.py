"""What the user's code reads from the project. No spec names it, yet it can change an attempt or a grade."""

import os
import re
import sys
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

from touchstone_lang.data.folders import is_beside_a_database, is_taken
from touchstone_lang.harnesses.file_access import How, handed_to_a_program, modules_since, watching
from touchstone_lang.harnesses.fingerprints import (
    A_FOLDER,
    CURRENT,
    PATCHABLE,
    VARIABLE,
    fingerprint,
    is_env_file,
)
from touchstone_lang.harnesses.named_files import Source, module_files
from touchstone_lang.harnesses.reloading import drop_doubtful_bytecode, forget_modules, were_edited_since_start
from touchstone_lang.harnesses.rewrites import Histories, Rewrites, may_be_edits, still_open
from touchstone_lang.harnesses.server_log import ServerLog
from touchstone_lang.plan.base import digest
from touchstone_lang.plan.conversation import Tool
from touchstone_lang.results.run import Opened
from touchstone_lang.scrub import environment_secrets

_NOT_DATA = {".git", ".touchstone", "__pycache__", "site-packages", "node_modules"}
_MOST_SETTINGS = 20  # files of one kind in a folder; the rest are records, and are not searched for paths
_OF_TESTS = re.compile(r"/(?:conftest|test_\w*|\w*_test|tests?/__init__)\.py$")
_IMPORTED: set[Path] = set()  # the project's modules that tools and graders brought into this process


class OpenedFiles:
    """Of a whole run, since code may read a file once and keep it.

    `compiled` are the files that the spec was compiled from. They count only if the code opens or names them.
    What graders read is compared between machines, so it leaves out `.env` files, a folder's other files and
    what they change themselves.
    """

    def __init__(self, root: Path, compiled: Collection[Path], *, by_graders: bool = False) -> None:
        self.id = os.urandom(8).hex()
        self._root, self._compiled, self._by_graders = root, compiled, by_graders
        self._project = project_of(root)
        self._inside = _as_prefix(self._project)
        # A project may hold its Python, and may as well lie in Python's prefix, as /usr/src/app does.
        pythons = (each for each in (sys.prefix, sys.base_prefix) if not root.is_relative_to(each))
        self._pythons = tuple(map(_as_prefix, pythons))
        self._lock = threading.RLock()
        self._heard: set[tuple[str, How]] = set()
        self._read: dict[str, str | None] = {}
        self._unsure: set[str] = set()  # whether the code writes them
        self._written: set[str] = set()
        self._handed: set[str] = set()  # to a program or a C library, or opened to be updated
        self._left_out: set[str] = set()
        self._news: dict[str, str | bool | None] = {}
        self._modules: set[str] | None = None
        self._scanned: set[Path] = set()
        self._alike: Counter[tuple[Path, str]] = Counter()
        self._entries = cache(_entries)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Code that runs in this process. What it imported for an earlier run is read anew."""
        if self._modules is None:
            self._modules = set()
            # The caller's own imports stay, with whatever it has patched in them, unless it holds outdated code.
            loaded = {*self._own_modules(self._modules)} - _IMPORTED
            kept = set() if were_edited_since_start(loaded) else loaded
            forget_modules((_IMPORTED | loaded) - kept)
            _IMPORTED.clear()
            self._modules.intersection_update(sys.modules)
            for path in sorted(kept):
                self.note(str(path), "imported")
            if _has_app_code(kept):
                self._add(PATCHABLE, "so", is_sure=True)
            for folder in (self._root, Path.cwd(), self._project):  # a settings library reads every variable
                self.note(str(folder / ".env"), "probed")
        try:
            with watching(self.note):
                yield
        finally:
            _IMPORTED.update(self._note_modules())

    @contextmanager
    def importing(self) -> Iterator[None]:
        """What the block imports from the project is not the caller's."""
        known = {*sys.modules}
        try:
            yield
        finally:
            _IMPORTED.update(self._own_modules(known))

    @cached_property
    def may_be_patched(self) -> bool:
        """Whether the caller holds code of the project. A test may have patched it, which no file shows."""
        return _has_app_code({*self._own_modules(set())} - _IMPORTED)

    def note(self, name: str, how: How) -> None:
        if how == "handed" and not self._by_graders:
            with self._lock:
                self._handed.add(name)
        self._note(name, how)

    def _note(self, name: str, how: How) -> None:
        if (name, how) in self._heard:
            return
        with self._lock:
            self._heard.add((name, how))
            if how == "current":
                if not self._by_graders:  # which run in the spec's folder
                    self._add(CURRENT, None, is_sure=True)
                return
            if not self._is_data(name) or ((path := Path(name)) in self._compiled and how == "imported"):
                return
            key, is_folder = os.path.relpath(path, self._root), os.path.isdir(path)  # noqa: PTH112
            if how == "variable":
                self._add(VARIABLE + path.name, None, is_sure=False)
            elif how == "written":
                self._note_written(key)
            elif how == "handed" and is_folder:
                self._note_all_in(path)
            elif how != "handed" or os.path.isfile(path):  # noqa: PTH113  (False for an overlong name)
                is_sure = how in ("read", "imported") and not is_folder
                self._add(key, A_FOLDER if how == "probed" and is_folder else None, is_sure=is_sure)
                if how != "probed":
                    self._note_named_in(path)

    def note_sources(self, paths: Iterable[str]) -> None:
        """What these files name. The plan covers their own text."""
        for path in (Path(os.path.normpath(self._root / each)) for each in paths):
            self._leave_out(os.path.relpath(path, self._root))
            self._note_named_in(path)

    def note_in_a_thread(self, name: str, how: How) -> None:
        if how != "written":  # it may be the caller's thread, whose edits count
            self.note(name, how)

    def note_server(self, tool: Tool, folder: Path) -> None:
        assert tool.mcp is not None
        for path, how in handed_to_a_program(tool.mcp.command, folder):
            self._note(os.path.normpath(path), how)
        for path in tool.mcp.files or ():
            self._note(os.path.normpath(self._root / path), "handed")
        modules = (f"{name}.__main__" for flag, name in pairwise(tool.mcp.command) if flag == "-m")
        self._note_named(module_files(modules), folder)

    def note_served(self, tool: Tool, log: ServerLog, *, has_started: bool) -> None:
        for path, how in log.news(or_its_own=True):
            self.note(path, how)

    def settle(self) -> None:
        """When graders have run."""
        with self._lock:
            for key in self._changed_unheard():
                self._leave_out(key)

    def settle_rewrites(self, before: Rewrites) -> Histories:
        """When tools have run."""
        with self._lock:
            for key in still_open(self._root, self._written & self._unsure):
                self._leave_out(key)  # a log, of which the end is written when the process ends
            changed = (self._written & self._read.keys()) | self._changed_unheard()
            found = {key: state for key in changed if (state := self._read[key]) != A_FOLDER}
            entries, histories = before.extended(_discreet(found), may_be_edits(changed, self._written))
            self._news |= entries
            return {**before.cleared(self._unsure - changed), **histories}

    def digests(self) -> Opened:
        with self._lock:
            found = _discreet(self._read)
        if self._by_graders:
            names: dict[str, list[str]] = {}
            for key in sorted(key for key, state in found.items() if state and key not in self._unsure):
                names.setdefault(os.path.dirname(key) or ".", []).append(key)  # noqa: PTH120
            listed = (folder for folder in names if found.get(folder) not in (None, A_FOLDER))
            found |= {folder: f"{A_FOLDER} {digest(names[folder])}" for folder in listed}
        return found

    def news(self) -> Mapping[str, str | bool | None]:
        """The entries since the last call. False takes one back."""
        with self._lock:
            news, self._news = self._news, {}
        return _discreet(news)

    def _add(self, key: str, state: str | None, *, is_sure: bool) -> None:
        if key in self._left_out or (key in self._written and key.endswith(".log") and not is_sure):
            return
        if key not in self._read or (self._read[key] == A_FOLDER and state is None):
            self._read[key] = self._news[key] = state or fingerprint(self._root, key)
            self._unsure.add(key)
        if is_sure:
            self._unsure.discard(key)

    def _note_written(self, key: str) -> None:
        self._written.add(key)
        if self._by_graders:
            self._leave_out(key)
        elif key.endswith(".log") and key in self._unsure:
            self._take_back(key)

    def _changed_unheard(self) -> set[str]:
        """Only a change to a file shows that a program or a C library writes it."""
        handed = {os.path.relpath(name, self._root) for name in self._handed} & self._read.keys()
        return {key for key in self._unsure | handed if fingerprint(self._root, key) != self._read[key]}

    def _leave_out(self, key: str) -> None:
        with self._lock:
            self._left_out.add(key)
            self._take_back(key)

    def _take_back(self, key: str) -> None:
        self._unsure.discard(key)
        if self._read.pop(key, False) is not False:
            self._news[key] = False

    def _note_named_in(self, path: Path) -> None:
        if path not in self._scanned:
            self._scanned.add(path)
            drop_doubtful_bytecode(path)
            self._alike[kind := (path.parent, path.suffix)] += 1
            source = Source(path, or_settings=not self._by_graders and self._alike[kind] <= _MOST_SETTINGS)
            self._note_named(source.paths(), path.parent)
            for name in source.variables() | (set() if self._by_graders else source.variable_patterns()):
                self._add(VARIABLE + name, None, is_sure=False)

    def _note_named(self, names: Iterable[str], near: Path) -> None:
        """From `near` or any folder above it, from the spec's folder, or from the current one."""
        if names := [*names]:
            for folder in {Path.cwd(), self._root, *filter(self._is_data, (near, *near.parents))}:
                for name in (name for name in names if name.partition("/")[0] in self._entries(folder)):
                    self._note(os.path.normpath(folder / name), "handed")

    def _note_all_in(self, folder: Path) -> None:
        for parent, folders, names in folder.walk():
            folders[:] = (name for name in folders if is_taken(name) and name not in _NOT_DATA)
            files = [parent / name for name in names if is_taken(name) and not is_beside_a_database(name)]
            for path in files if self._by_graders else (parent, *files):
                if path not in self._compiled:
                    self._add(os.path.relpath(path, self._root), None, is_sure=False)

    def _note_modules(self) -> list[Path]:
        assert self._modules is not None
        paths = self._own_modules(self._modules)
        for path in paths:
            self.note(str(path), "imported")
        return paths

    def _own_modules(self, known: set[str]) -> list[Path]:
        return [*map(Path, filter(self._is_data, modules_since(known)))]

    def _is_data(self, path: Path | str) -> bool:
        """Compares text: every loaded module comes here, and `Path.is_relative_to` is far too slow for that."""
        text = f"{path}/"
        if not text.startswith(self._inside) or text.startswith(self._pythons):
            return False
        is_setting = self._by_graders and is_env_file(Path(path))
        return not is_setting and _NOT_DATA.isdisjoint(text.removeprefix(self._inside).split("/"))


def _has_app_code(modules: Iterable[Path]) -> bool:
    return any(not _OF_TESTS.search(str(each)) for each in modules)


def _as_prefix(folder: Path | str) -> str:
    return f"{Path(folder)}/".replace("//", "/")


def project_of(root: Path) -> Path:
    """A home folder can be a checkout too, of its owner's settings."""
    checkouts = (each for each in (root, *root.parents) if (each / ".git").exists() and each != Path.home())
    return next(checkouts, root)


def _entries(folder: Path) -> set[str]:
    """What a path that leads anywhere from this folder can begin with."""
    return {"", ".", "..", *(each.name for each in folder.glob("*"))}


def _discreet[T](entries: Mapping[str, T]) -> dict[str, T]:
    """Code may name a file after a key."""
    secrets = environment_secrets() if entries else ()
    return {path: state for path, state in entries.items() if not any(secret in path for secret in secrets)}
