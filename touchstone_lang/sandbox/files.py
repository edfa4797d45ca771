"""Copies files into and out of a sandbox.

Whatever runs inside can swap any name for a link at any moment. So each step goes from an open folder to a single name
in it, and never follows a link.
"""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from touchstone_lang.sandbox.links import stays_inside

MAX_BYTES = 2 << 30
MAX_ENTRIES = 200_000
MAX_DEPTH = 100
MAX_PATH = 3000  # bytes, which leaves room for the folder that a copy is kept in
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class TooLarge(OSError):
    """A folder is past the limits of a copy."""


class Quota:
    """What is left of one copy's limits. A sparse file costs the sandbox nothing, but would fill the host."""

    def __init__(self) -> None:
        self._bytes, self._entries = MAX_BYTES, MAX_ENTRIES

    def spend_entry(self, path: str) -> None:
        self._entries -= 1
        if path.count("/") > MAX_DEPTH or len(os.fsencode(path)) > MAX_PATH:
            raise TooLarge(errno.ENAMETOOLONG, f"folders are nested more than {MAX_DEPTH} deep, or a path is too long")
        self.spend_bytes(0, path)

    def spend_bytes(self, size: int, name: str) -> None:
        self._bytes -= size
        if self._bytes < 0 or self._entries < 0:
            raise TooLarge(errno.EFBIG, f"a copy is limited to {MAX_BYTES >> 30} GB and {MAX_ENTRIES:,} files", name)


class Files:
    """A sandbox's files, by their absolute paths inside it."""

    def __init__(self, root: int) -> None:
        self._root = root

    def close(self) -> None:
        root, self._root = self._root, -1
        if root >= 0:
            os.close(root)

    def make_folder(self, path: str) -> None:
        with self._folder(path, create=True):
            pass

    def is_folder(self, path: str) -> bool:
        try:
            with self._folder(path):
                return True
        except (FileNotFoundError, NotADirectoryError):
            return False

    def write(self, path: str, content: bytes, *, executable: bool = False) -> None:
        inside = PurePosixPath(path)
        with (
            self._folder(inside.parent, create=True) as folder,
            open(_create(folder, inside.name, executable), "wb") as file,
        ):
            file.write(content)

    def read(self, path: str, limit: int = MAX_BYTES) -> bytes:
        inside = PurePosixPath(path)
        with self._folder(inside.parent) as folder, _regular(folder, inside.name) as (source, status):
            if status.st_size > limit:
                raise OSError(errno.EFBIG, f"larger than {limit:,} bytes", path)
            with open(source, "rb", closefd=False) as file:
                return file.read(status.st_size)

    def put_file(self, source: Path, path: str) -> None:
        source, inside = source.resolve(), PurePosixPath(path)
        with _opened(source.parent) as origin, self._folder(inside.parent, create=True) as target:
            _Copy().file(origin, source.name, target, inside.name)

    def get_file(self, path: str, target: Path) -> None:
        inside = PurePosixPath(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        with self._folder(inside.parent) as origin, _opened(target.parent) as destination:
            _Copy().file(origin, inside.name, destination, target.name)

    def put_folder(self, source: Path, path: str) -> None:
        """Each file takes the place of whatever has its name, even a folder."""
        with _opened(source) as origin, self._folder(path, create=True) as target:
            _Copy(replaces_folders=True).folder(origin, target)

    def get_folder(self, path: str, target: Path) -> None:
        """Devices, pipes, unreadable files and links that lead out of the folder are left behind."""
        with self._folder(path) as origin:
            target.mkdir(parents=True, exist_ok=True)
            with _opened(target) as destination:
                _Copy().folder(origin, destination)

    @contextmanager
    def _folder(self, path: str | PurePosixPath, *, create: bool = False) -> Iterator[int]:
        current = os.dup(self._root)
        try:
            for name in filter(None, os.path.normpath(PurePosixPath("/", path)).split("/")):
                parent, current = current, _ensure(current, name) if create else os.open(name, _FOLDER, dir_fd=current)
                os.close(parent)
            yield current
        finally:
            os.close(current)


class _Copy:
    def __init__(self, *, replaces_folders: bool = False) -> None:
        self._quota, self._replaces_folders = Quota(), replaces_folders

    def file(self, origin: int, name: str, target: int, new_name: str) -> None:
        with _regular(origin, name) as (source, status):
            left = status.st_size
            self._quota.spend_bytes(left, name)
            with _closing(_create(target, new_name, bool(status.st_mode & stat.S_IXUSR))) as destination:
                while left and (sent := os.sendfile(destination, source, None, left)):
                    left -= sent

    def folder(self, origin: int, target: int, above: str = "") -> None:
        with os.scandir(origin) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    self._entry(entry, origin, target, above + entry.name)

    def _entry(self, entry: os.DirEntry[str], origin: int, target: int, path: str) -> None:
        name = entry.name
        self._quota.spend_entry(path)
        if self._replaces_folders and not entry.is_dir(follow_symlinks=False):
            with suppress(FileNotFoundError):
                if stat.S_ISDIR(os.lstat(name, dir_fd=target).st_mode):
                    shutil.rmtree(name, dir_fd=target)
        if entry.is_symlink():
            link = os.readlink(name, dir_fd=origin)
            if stays_inside(link, path.count("/")):
                _unlink(target, name)
                os.symlink(link, name, dir_fd=target)
        elif not os.access(name, os.R_OK, dir_fd=origin, follow_symlinks=False):
            return
        elif entry.is_dir(follow_symlinks=False):
            with _closing(os.open(name, _FOLDER, dir_fd=origin)) as inner, _closing(_ensure(target, name)) as copy:
                self.folder(inner, copy, f"{path}/")
        elif entry.is_file(follow_symlinks=False):
            self.file(origin, name, target, name)


@contextmanager
def _closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    with _closing(os.open(folder, os.O_RDONLY | os.O_DIRECTORY)) as descriptor:
        yield descriptor


@contextmanager
def _regular(folder: int, name: str) -> Iterator[tuple[int, os.stat_result]]:
    with _closing(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)) as descriptor:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "not a regular file", name)
        yield descriptor, status


def _create(folder: int, name: str, executable: bool) -> int:
    _unlink(folder, name)
    return os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o755 if executable else 0o644, dir_fd=folder)


def _ensure(folder: int, name: str) -> int:
    """Open a folder, making it in place of whatever else has its name."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.open(name, _FOLDER, dir_fd=folder)
    _unlink(folder, name)
    os.mkdir(name, dir_fd=folder)
    return os.open(name, _FOLDER, dir_fd=folder)


def _unlink(folder: int, name: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(name, dir_fd=folder)
