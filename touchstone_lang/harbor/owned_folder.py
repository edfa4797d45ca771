"""Makes a folder hold exactly the given files, touching nothing that someone else put there."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from filelock import FileLock

from touchstone_lang.errors import UserError
from touchstone_lang.harbor.file_sets import Program

FORMAT = 1
LEDGER = ".touchstone-files.json"
_DRAFT = ".touchstone-files.draft"
_LOCK = ".touchstone-files.lock"
_LINKED_FROM = 32 << 10  # bytes; equal files of this size share their space on disk

# Files by their path inside a group, and groups by their folder ("" for the top). A group's last file is its seal:
# it is absent while the others change, so that nobody takes a half-written group for a whole one.
Groups = Mapping[str, Mapping[str, bytes]]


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
        self._out = out
        self._real: set[str] = {""}  # folders known not to be links
        self._first_copies: dict[bytes, str] = {}

    def sync(self, groups: Groups) -> Changes:
        old, new = self._read_ledger(), {folder: list(files) for folder, files in groups.items()}
        for folder, names in new.items():
            self._refuse_strangers(folder, names, old.get(folder))
        self._write_ledger(old | {folder: sorted({*old.get(folder, ()), *names}) for folder, names in new.items()})
        removed = [folder for folder in old if folder not in new]
        for folder in removed:
            self._remove(folder, old[folder])
        written = [folder for folder, files in groups.items() if self._update(folder, files, old.get(folder, []))]
        self._write_ledger({folder: sorted(names) for folder, names in new.items()})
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
        try:
            with open(self._path(folder, name), "rb", buffering=0) as file:  # noqa: PTH123
                if isinstance(content, Program) and not os.fstat(file.fileno()).st_mode & 0o100:
                    return False
                return file.read(len(content) + 1) == content
        except FileNotFoundError:
            return False

    def _create(self, folder: str, name: str, content: bytes) -> None:
        path = self._path(folder, name)
        self._enter(f"{folder}/{name}".lstrip("/").rpartition("/")[0], create=True)
        if len(content) >= _LINKED_FROM and not isinstance(content, Program):
            if content in self._first_copies:
                with suppress(OSError):  # not every disk has hard links, and each allows only so many
                    os.link(self._first_copies[content], path)
                    return
            self._first_copies[content] = path
        mode = 0o777 if name.endswith(".sh") or isinstance(content, Program) else 0o666
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)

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
        if os.path.islink(path):  # noqa: PTH114
            raise UserError(f"{path} is a link, and Touchstone did not make it", "remove it, or name a new folder")
        if create:
            self._real.add(folder)

    def _path(self, *parts: str) -> str:
        """A string, since making a `Path` costs as much as writing a small file."""
        return "/".join((str(self._out), *filter(None, parts)))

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
        content = json.dumps({"format": FORMAT, "files": files}, sort_keys=True).encode() + b"\n"
        if not self._holds("", LEDGER, content):
            self._replace(self._path(LEDGER), content)

    def _replace(self, path: str, content: bytes) -> None:
        """The file appears whole or not at all."""
        draft = self._out / _DRAFT
        draft.unlink(missing_ok=True)
        draft.write_bytes(content)
        draft.replace(path)
