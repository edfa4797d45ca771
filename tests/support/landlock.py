"""A kernel without Landlock, for one process and all that it starts."""

import ctypes
import errno
import struct

import pytest

_CREATE_RULESET = 444
VERSION = ctypes.CDLL(None).syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)
stops_signals = pytest.mark.skipif(VERSION < 6, reason="it needs the Landlock of Linux 6.12")
# The same filter, as a container engine takes it.
PROFILE = {
    "defaultAction": "SCMP_ACT_ALLOW",
    "syscalls": [{"names": ["landlock_create_ruleset"], "action": "SCMP_ACT_ERRNO", "errnoRet": errno.ENOSYS}],
}


def remove_landlock():
    """For `preexec_fn`. A seccomp filter answers its system call as such a kernel does."""
    load_number, jump_if_equal, give = 0x20, 0x15, 0x06
    steps = [(load_number, 0, 0, 0), (jump_if_equal, 0, 1, _CREATE_RULESET)]
    steps += [(give, 0, 0, 0x50000 | errno.ENOSYS), (give, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc, no_new_privileges, seccomp, by_filter = ctypes.CDLL(None), 38, 22, 2
    assert libc.prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert libc.prctl(seccomp, by_filter, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
