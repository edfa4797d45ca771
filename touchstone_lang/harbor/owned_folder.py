"""Makes a folder hold exactly the given files, touching nothing that someone else put there."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from filelock import FileLock

from touchstone_lang.errors import UserError
from touchstone_lang.harbor.file_sets import Program

FORMAT = 1
LEDGER = ".touchstone-files.json"
_DRAFT = ".touchstone-files.draft"
_LOCK = ".touchstone-files.lock"
_LINKED_FROM = 32 << 10  # bytes

# Files by their path inside a group, and groups by their folder ("" for the top). A group's last file is its seal:
# it is absent while the others change, so that nobody takes a half-written group for a whole one.
Groups = Mapping[str, Mapping[str, bytes]]
_Shared = tuple[str, bytes, bool]


class Changes(NamedTuple):
    written: list[str]  # folders of groups
    removed: list[str]


def sync(out: Path, groups: Groups) -> Changes:
    """Every file is entered in the ledger before it is made, so the next call repairs a call that was killed."""
    try:
        _refuse_unless_ours(out)
        out.mkdir(parents=True, exist_ok=True)
        with FileLock(out / _LOCK):
            return _Folder(out).sync(groups)
    except OSError as error:
        raise UserError(f"cannot write {error.filename or out}: {error.strerror}") from None


def _refuse_unless_ours(out: Path) -> None:
    if out.exists() and not (out / LEDGER).exists():
        if not out.is_dir():
            raise UserError(f"{out} is a file", "name a new or empty folder")
        if {entry.name for entry in out.iterdir()} - {_DRAFT, _LOCK, LEDGER, ".DS_Store"}:
            raise UserError(f"{out} is not empty, and Touchstone did not make it", "name a new or empty folder")


class _Folder:
    def __init__(self, out: Path) -> None:
        self._out, self._top = out, str(out)
        self._real: set[str] = {""}  # folders known not to be links
        # Large files share their space with their equals in other groups. Never within a group: a copy of it would
        # keep the link, and a change to one file would change the other.
        self._originals: dict[_Shared, str] = {}
        self._checked: dict[_Shared, os.stat_result] = {}

    def sync(self, groups: Groups) -> Changes:
        (self._out / _DRAFT).unlink(missing_ok=True)
        old, new = self._read_ledger(), {folder: sorted(files) for folder, files in groups.items()}
        for folder, names in new.items():
            self._refuse_strangers(folder, names, old.get(folder))
        both = old | new | {folder: sorted({*old[folder], *new[folder]}) for folder in old.keys() & new.keys()}
        if both != old:
            self._write_ledger(both)
        removed = [folder for folder in old if folder not in new]
        for folder in removed:
            self._remove(folder, old[folder])
        written = [folder for folder, files in groups.items() if self._update(folder, files, old.get(folder, []))]
        if new != both:
            self._write_ledger(new)
        return Changes(written, removed)

    def _refuse_strangers(self, folder: str, names: list[str], owned: list[str] | None) -> None:
        if folder and owned is None and not os.path.lexists(self._path(folder)):
            return
        for name in set(names).difference(owned or ()):
            if os.path.lexists(path := self._path(folder, name)):
                raise UserError(
                    f"{path} is in the way, and Touchstone did not make it", "move it, or name a new folder"
                )

    def _update(self, folder: str, files: Mapping[str, bytes], owned: list[str]) -> bool:
        stale = set(owned).difference(files)
        changed = [name for name, content in files.items() if not (owned and self._holds(folder, name, content))]
        if not changed and not stale:
            return False
        if folder:
            seal = list(files)[-1]
            changed = [*(name for name in changed if name != seal), seal]
            if owned:
                self._delete(folder, seal)
        self._remove(folder, sorted(stale))
        for name in changed:
            if owned:
                self._delete(folder, name)
            if folder and name == changed[-1]:
                self._enter(folder, create=True)
                self._replace(self._path(folder, name), files[name])
            else:
                self._create(folder, name, files[name])
        return True

    def _holds(self, folder: str, name: str, content: bytes) -> bool:
        path, shared = self._path(folder, name), _shared(name, content)
        try:
            status = os.stat(path)  # noqa: PTH116
            if shared in self._checked and os.path.samestat(status, self._checked[shared]):
                return True
            if status.st_size != len(content) or (isinstance(content, Program) and not status.st_mode & 0o100):
                return False
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                if file.read() != content:
                    return False
        except FileNotFoundError:
            return False
        if shared:
            self._checked[shared] = status
        return True

    def _create(self, folder: str, name: str, content: bytes) -> None:
        path, shared = self._path(folder, name), _shared(name, content)
        self._enter(f"{folder}/{name}".lstrip("/").rpartition("/")[0], create=True)
        if shared in self._originals:
            with suppress(OSError):  # not every disk has hard links, and each allows only so many
                os.link(self._originals[shared], path)
                return
        _write_new(path, content)
        if shared:
            self._originals[shared] = path

    def _delete(self, folder: str, name: str) -> None:
        self._enter(f"{folder}/{name}".lstrip("/").rpartition("/")[0], create=False)
        Path(self._path(folder, name)).unlink(missing_ok=True)

    def _remove(self, folder: str, names: list[str]) -> None:
        for name in names:
            self._delete(folder, name)
            for parent in PurePosixPath(folder, name).parents[:-1]:
                try:
                    (self._out / parent).rmdir()
                except FileNotFoundError:
                    continue
                except OSError:  # it holds other files
                    break
                self._real.discard(str(parent))

    def _enter(self, folder: str, *, create: bool) -> None:
        if folder in self._real:
            return
        self._enter(folder.rpartition("/")[0], create=create)
        path = self._path(folder)
        if create:
            with suppress(FileExistsError):
                os.mkdir(path)  # noqa: PTH102
                self._real.add(folder)
                return
        if os.path.islink(path):  # noqa: PTH114
            raise UserError(f"{path} is a link, and Touchstone did not make it", "remove it, or name a new folder")
        if create:
            self._real.add(folder)

    def _path(self, *parts: str) -> str:
        """A string, since making a `Path` costs as much as writing a small file."""
        return "/".join((self._top, *filter(None, parts)))

    def _read_ledger(self) -> dict[str, list[str]]:
        path = self._out / LEDGER
        if not path.exists():
            return {}
        try:
            ledger = json.loads(path.read_bytes())
            if ledger["format"] > FORMAT:
                raise UserError(f"{self._out} was made by a later version of Touchstone", "upgrade touchstone-lang")
            files: dict[str, list[str]] = ledger["files"]
            if any(".." in f"{folder}/{name}".split("/") for folder, names in files.items() for name in names):
                raise ValueError
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UserError(f"{path} is damaged", f"delete {self._out}, or name a new folder") from None
        return files

    def _write_ledger(self, files: dict[str, list[str]]) -> None:
        self._replace(
            self._path(LEDGER), json.dumps({"format": FORMAT, "files": files}, sort_keys=True).encode() + b"\n"
        )

    def _replace(self, path: str, content: bytes) -> None:
        """The file appears whole or not at all."""
        _write_new(draft := self._path(_DRAFT), content)
        os.replace(draft, path)  # noqa: PTH105


def _shared(name: str, content: bytes) -> _Shared | None:
    return (name, content, isinstance(content, Program)) if len(content) >= _LINKED_FROM else None


def _write_new(path: str, content: bytes) -> None:
    mode = 0o777 if isinstance(content, Program) else 0o666
    with open(path, "xb", opener=partial(os.open, mode=mode)) as file:
        file.write(content)
