"""Keeps the commands that a verifier runs away from its expected values, its reward file and its process.

It travels with the grading package, so it keeps to the same rules: Python 3.9 and the standard library.
"""

from __future__ import annotations

import ctypes
import os
import shutil
import signal
import stat
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from ..grading.faults import GradingError

USER_VARIABLE = "TOUCHSTONE_COMMANDS_AS"
_NOBODY = 65534
_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 4, 36, 38
# Landlock's system calls have these numbers on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE, _READ = 2, 4
_ON_FOLDERS = 0b1_1111_1111_0000  # removing and making every kind of entry
_REFER, _TRUNCATE, _SCOPE_SIGNAL = 1 << 13, 1 << 14, 2
_STOPS_SIGNALS = 6  # the version of Landlock in Linux 6.12
# With one of these, root can read the verifier's memory or the disk in spite of Landlock: DAC_READ_SEARCH, SYS_MODULE,
# SYS_RAWIO, SYS_PTRACE, SYS_ADMIN, MKNOD, PERFMON and BPF.
_PRYING = sum(1 << number for number in (2, 16, 17, 19, 21, 27, 38, 39))
_CAPABILITIES_VERSION = 0x20080522
_libc = ctypes.CDLL(None, use_errno=True)


class Fence:
    """Landlock where the kernel has it, and a second user where that is not enough. With neither, nothing is run."""

    def __init__(self, private: Sequence[Path], workdir: Path) -> None:
        _libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._private = [path.resolve() for path in private]
        self._undo = ExitStack()
        self._ruleset: int | None = None
        self.variables: dict[str, str] = {}
        version, wanted = _libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1), os.environ.get(USER_VARIABLE)
        if wanted not in (None, "", "root", "nobody"):
            raise GradingError(f"{USER_VARIABLE} must be `root` or `nobody`")
        self._as_nobody = wanted == "nobody" if wanted else version < _STOPS_SIGNALS
        if self._as_nobody and (obstacle := self._shut_out_nobody()):
            self._as_nobody = False
            self.close()
            if wanted:
                raise GradingError(f"commands cannot run as `nobody`, as {USER_VARIABLE} asks: {obstacle}")
        else:
            obstacle = f"{USER_VARIABLE} is `root`"
        if version < 1 and not self._as_nobody:
            raise GradingError(
                "the agent's code was not run, as it could read the expected values and write the reward: this kernel "
                f"has no Landlock, and the code cannot run as a second user, because {obstacle}. Use a container "
                "whose user is root, a kernel with Landlock, or `touchstone run`"
            )
        # What the verifier may yet import would run unconfined.
        changeable = [path for path in _module_folders() if not _is_sealed(path)]
        modules = _outermost(changeable, [*self._private, workdir.resolve()])
        home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111  (never raises)
        if self._as_nobody or any(home in path.parents for path in modules):
            self._lend_home(home)
        if version >= 1:
            self._ruleset = _ruleset(version, self._private, modules)

    def enter(self) -> None:
        """Called by a command's process before it starts."""
        if _libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0):
            raise OSError(ctypes.get_errno(), "privileges could not be given up")
        if self._ruleset is not None and _libc.syscall(_RESTRICT_SELF, self._ruleset, 0):
            raise OSError(ctypes.get_errno(), "Landlock refused")
        if self._as_nobody:
            for stream in range(3):  # or else /dev/stderr could not be opened
                with suppress(OSError):
                    os.fchown(stream, _NOBODY, _NOBODY)
            _become_nobody()
        else:
            _drop_capabilities()

    def hand_over(self, folder: Path) -> None:
        """Let commands change all that is in it."""
        for parent, folders, names in os.walk(folder) if self._as_nobody else ():
            for name in (".", *folders, *names):
                os.lchown(Path(parent, name), _NOBODY, _NOBODY)

    def close(self) -> None:
        end_descendants()
        self._undo.close()

    def _shut_out_nobody(self) -> str | None:
        """What stands in the way, if anything does."""
        if os.geteuid() != 0:
            return "the verifier is not root"
        if not _in_a_child(_become_nobody):
            return "this environment has only one"
        for folder in self._private:
            self._change_mode(folder, lambda mode: mode & 0o700)
            # A mount can ignore modes, or show each user as its owner. So the result is tried, not assumed.
            if not _in_a_child(lambda: _become_nobody() and _is_closed(folder)):  # noqa: B023
                return f"{folder} cannot be closed to other users"
        return None

    def _lend_home(self, home: Path) -> None:
        """A home that commands can add to, with links to the tools and settings in the real one."""
        lent = Path(tempfile.mkdtemp(prefix="home-"))
        self._undo.callback(shutil.rmtree, lent, ignore_errors=True)
        if self._as_nobody and home not in self._private:
            self._change_mode(home, lambda mode: mode | 0o055)
        for entry in _entries(home):
            if not (self._as_nobody and entry.name == ".cache"):
                (lent / entry.name).symlink_to(entry)
        self.hand_over(lent)
        self.variables["HOME"] = str(lent)

    def _change_mode(self, folder: Path, change: Callable[[int], int]) -> None:
        with suppress(OSError):
            mode = stat.S_IMODE(folder.stat().st_mode)
            folder.chmod(change(mode))
            self._undo.callback(folder.chmod, mode)  # it may be mounted from the host


def private_folder(logs: Path) -> Path:
    """Where the verifier can write and its commands cannot read."""
    return logs if os.access(logs, os.W_OK) else logs / "verifier"


def _become_nobody() -> bool:
    os.setgroups([])
    os.setgid(_NOBODY)
    os.setuid(_NOBODY)
    return True


def _drop_capabilities() -> None:
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION), (ctypes.c_uint32 * 6)()
    _libc.capget(header, sets)
    for index in range(6):  # the low words of the three sets, then the high ones
        sets[index] &= ~(_PRYING >> 32 * (index // 3))
    if _libc.capset(header, sets):
        raise OSError(ctypes.get_errno(), "capabilities could not be given up")


def _is_closed(folder: Path) -> bool:
    """To this process, which can neither enter it, nor open it up, nor put another in its place."""

    def may(path: Path, what: int) -> bool:
        return os.access(path, what) or (os.access(path, os.F_OK) and path.stat().st_uid == _NOBODY)

    is_movable = any(may(each, os.W_OK) and not each.stat().st_mode & stat.S_ISVTX for each in folder.parents)
    return not may(folder, os.X_OK) and not is_movable


def _in_a_child(check: Callable[[], bool]) -> bool:
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        os._exit(not check())
    finally:
        os._exit(1)


def _ruleset(version: int, private: Sequence[Path], modules: Sequence[Path]) -> int:
    on_files = _READ | _WRITE | _TRUNCATE * (version >= 3)
    everything = on_files | _ON_FOLDERS | _REFER * (version >= 2)
    handled = struct.pack("QQQ", everything, 0, _SCOPE_SIGNAL * (version >= _STOPS_SIGNALS))
    ruleset: int = _libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)

    def allow(path: Path, rights: int) -> None:
        with suppress(OSError):  # it is not there
            opened = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            rule = struct.pack("=Qi", rights if path.is_dir() else rights & on_files, opened)
            _libc.syscall(_ADD_RULE, ruleset, 1, rule, 0)
            os.close(opened)

    # Landlock can only allow, so all that lies beside the guarded folders is allowed.
    above = {parent for path in (*private, *modules) for parent in path.parents}
    guarded = {*above, *private, *modules}
    for entry in (entry for folder in above for entry in _entries(folder)):
        if entry not in guarded and not entry.is_symlink():
            allow(entry, everything)
    for path in modules:
        allow(path, _READ)
        if path / "site-packages" not in _module_folders():  # then a test may install a package
            allow(path / "site-packages", everything)
    return ruleset


def _module_folders() -> list[Path]:
    return [Path(entry).resolve() for entry in sys.path]


def _is_sealed(path: Path) -> bool:
    """Whether it is read-only all the way up to a mount in /tmp, which cannot be moved aside either."""
    if Path("/tmp") not in path.parents or not os.path.ismount(Path(*path.parts[:3])):
        return False
    return all(os.statvfs(each).f_flag & os.ST_RDONLY for each in (path, *path.parents)[:-2] if each.exists())


def _outermost(paths: Sequence[Path], apart_from: Sequence[Path]) -> list[Path]:
    """A folder that holds one of `apart_from` is left out too, as a right to it would reach that one."""
    kept = [path for path in paths if not any(path.is_relative_to(it) or path in it.parents for it in apart_from)]
    return [path for path in kept if not any(other in path.parents for other in kept)]


def _entries(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield from folder.iterdir()


def end_descendants() -> None:
    """Orphans become this process's children, so killing those until none is left reaches them all."""
    while children := [int(entry.name) for entry in Path("/proc").glob("[0-9]*") if _parent(entry) == os.getpid()]:
        for child in children:
            with suppress(OSError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def _parent(process: Path) -> int | None:
    with suppress(OSError, IndexError):
        return int((process / "stat").read_bytes().rpartition(b")")[2].split()[1])
    return None
