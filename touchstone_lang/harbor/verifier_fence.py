"""Keeps the commands that a verifier runs away from its expected values, its reward file and its process.

It travels with the grading package, so it keeps to the same rules: Python 3.9 and the standard library.
"""

from __future__ import annotations

import ctypes
import os
import signal
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 4, 36, 38
# Landlock's system calls have these numbers on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ON_FILES = 0b110  # writing and reading
_ON_FOLDERS = 0b1_1111_1111_0000  # removing and making every kind of entry
_REFER, _TRUNCATE, _SCOPE_SIGNAL = 1 << 13, 1 << 14, 2


def fence(private: Sequence[Path]) -> Callable[[], None] | None:
    """What a command must call before it starts. None where the kernel has no Landlock, which came with Linux 5.13."""
    libc = ctypes.CDLL(None, use_errno=True)
    libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    version = libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)
    if version < 1:
        return None
    on_files = _ON_FILES | _TRUNCATE * (version >= 3)
    everything = on_files | _ON_FOLDERS | _REFER * (version >= 2)
    handled = struct.pack("QQQ", everything, 0, _SCOPE_SIGNAL * (version >= 6))
    ruleset = libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    # Landlock can only allow, so all that lies beside the private folders is allowed.
    above = {parent for path in private for parent in path.resolve().parents}
    closed = above | {path.resolve() for path in private}
    for entry in (entry for folder in above for entry in folder.iterdir()):
        if entry not in closed and not entry.is_symlink():
            opened = os.open(entry, os.O_PATH)
            libc.syscall(
                _ADD_RULE, ruleset, 1, struct.pack("=Qi", everything if entry.is_dir() else on_files, opened), 0
            )
            os.close(opened)

    def confine() -> None:
        if libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or libc.syscall(_RESTRICT_SELF, ruleset, 0):
            raise OSError(ctypes.get_errno(), "Landlock refused")

    return confine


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
