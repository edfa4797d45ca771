"""What the user's code reads from the project. No spec names it, yet it can change an attempt or a grade."""

import os
import sys
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from touchstone_lang.data.folders import content_of, is_taken
from touchstone_lang.harnesses.file_access import How, handed_to_a_program, modules_since, watching
from touchstone_lang.harnesses.named_files import named_paths, named_variables, source_text
from touchstone_lang.harnesses.reloading import forget_modules
from touchstone_lang.plan.secrets import setting_in
from touchstone_lang.results.run import Opened

_NOT_DATA = {".git", ".touchstone", ".env", "__pycache__", "site-packages", "node_modules"}
_A_FOLDER, _VARIABLE = "folder", "$"
_IMPORTED: set[Path] = set()  # the project's modules that tools brought into this process


class OpenedFiles:
    """Of a whole run, since code may read a file once and keep it. What the code itself changes is left out.

    `compiled` are the files that the spec was compiled from. They count only if the code opens or names them.
    What graders read is compared between machines, so it leaves out variables and a named folder's list of files.
    """

    def __init__(self, root: Path, compiled: Collection[Path], *, by_graders: bool = False) -> None:
        self.id = os.urandom(8).hex()
        self._root, self._compiled, self._by_graders = root, compiled, by_graders
        self._project = next((each for each in (root, *root.parents) if (each / ".git").exists()), root)
        self._lock = threading.RLock()
        self._heard: set[tuple[str, How]] = set()
        self._read: dict[str, str | None] = {}
        self._unsure: set[str] = set()  # whether the code writes them
        self._written: set[str] = set()
        self._news: dict[str, str | bool | None] = {}
        self._modules: set[str] | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Code that runs in this process. What it imported for an earlier run is read anew."""
        if self._modules is None:
            forget_modules(_IMPORTED)
            _IMPORTED.clear()
            self._modules = set()
            self._note_modules()
        try:
            with watching(self.note):
                yield
        finally:
            _IMPORTED.update(self._note_modules())

    def note(self, name: str, how: How) -> None:
        if (name, how) in self._heard:
            return
        with self._lock:
            self._heard.add((name, how))
            if not self._is_data(path := Path(name)) or (how == "imported" and path in self._compiled):
                return
            key, is_folder = os.path.relpath(path, self._root), os.path.isdir(path)  # noqa: PTH112
            if how == "written":
                self._leave_out(key)
            elif how == "handed" and is_folder:
                self._note_all_in(path)
            elif how != "handed" or os.path.isfile(path):  # noqa: PTH113  (False for an overlong name)
                is_sure = how in ("read", "imported") and not is_folder
                self._add(key, _A_FOLDER if how == "probed" and is_folder else None, is_sure=is_sure)

    def note_sources(self, paths: Iterable[str]) -> None:
        """What these files name, from any folder above them or from the current one. The plan covers their own text."""
        for path in (self._root / each for each in paths):
            self.note(os.path.normpath(path), "written")
            source, folders = source_text(path), {Path.cwd(), self._root, *filter(self._is_data, path.parents)}
            for name, folder in product({*named_paths(source)}, folders):
                self.note(os.path.normpath(folder / name), "handed")
            for name in () if self._by_graders else named_variables(source):
                self._add(_VARIABLE + name, None, is_sure=False)

    def note_command(self, command: Sequence[str], folder: Path) -> None:
        for path, how in handed_to_a_program(command, folder):
            self.note(os.path.normpath(path), how)

    def settle(self) -> None:
        """When the code has run. Only a change to a file shows that a program or a C library writes it."""
        with self._lock:
            for key in [key for key in self._unsure if _state(self._root, key) != self._read[key]]:
                self._leave_out(key)

    def digests(self) -> Opened:
        with self._lock:
            return dict(self._read)

    def news(self) -> Mapping[str, str | bool | None]:
        """The entries since the last call. False takes one back."""
        with self._lock:
            news, self._news = self._news, {}
        return news

    def _add(self, key: str, state: str | None, *, is_sure: bool) -> None:
        if key in self._written:
            return
        if key not in self._read or (self._read[key] == _A_FOLDER and state is None):
            self._read[key] = self._news[key] = state or _state(self._root, key)
            self._unsure.add(key)
        if is_sure:
            self._unsure.discard(key)

    def _leave_out(self, key: str) -> None:
        self._written.add(key)
        self._unsure.discard(key)
        if self._read.pop(key, False) is not False:
            self._news[key] = False

    def _note_all_in(self, folder: Path) -> None:
        for parent, folders, names in folder.walk():
            folders[:] = (name for name in folders if is_taken(name) and name not in _NOT_DATA)
            files = [parent / name for name in names if is_taken(name)]
            for path in files if self._by_graders else (parent, *files):
                if path not in self._compiled:
                    self._add(os.path.relpath(path, self._root), None, is_sure=False)

    def _note_modules(self) -> list[Path]:
        assert self._modules is not None
        paths = [*filter(self._is_data, map(Path, modules_since(self._modules)))]
        for path in paths:
            self.note(str(path), "imported")
        return paths

    def _is_data(self, path: Path) -> bool:
        is_ours = path.is_relative_to(self._project) and not path.is_relative_to(sys.prefix)
        return is_ours and _NOT_DATA.isdisjoint(path.relative_to(self._project).parts)


def are_unchanged(opened: Opened, root: Path) -> bool:
    return all(
        (root / key).is_dir() if then == _A_FOLDER else _state(root, key) == then for key, then in opened.items()
    )


def _state(root: Path, key: str) -> str | None:
    return setting_in(key[1:]) if key.startswith(_VARIABLE) else content_of(root / key)
