"""Process 1 of a sandbox: starts commands for the host and reports how they ended.

It is run from source by a bare interpreter. When the host's end of the control socket closes it exits, and the kernel
then ends every process in the sandbox. Nothing inside can signal or trace it.
"""

import ctypes
import marshal
import os
import resource
import selectors
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

_PR_SET_DUMPABLE, _PR_SET_NO_NEW_PRIVS = 4, 38
_CLONE_NEWNS, _MS_NOSUID_NODEV, _MS_BIND_REC = 0x20000, 0x6, 0x5000
_CAPABILITY_VERSION, _CAP_WAKE_ALARM = 0x20080522, 35
_LIBC = ctypes.CDLL(None, use_errno=True)

_Start = Callable[[int, list[int]], int]


class Supervisor:
    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._selector = selectors.PollSelector()
        self._running: dict[int, int] = {}  # the channel to the host, by process id

    def serve(self, storage: str, *private: str) -> None:
        _LIBC.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
        self._starts: list[_Start] = [_start]
        roots = []
        if private:
            with suppress(OSError):  # a security module may forbid it, and the host sees that from the missing root
                start, root = _apart(private, storage)
                self._starts.append(start)
                roots.append(root)
            _keep_capabilities(0)
        woken, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        self._selector.register(woken, selectors.EVENT_READ, self._reap)
        self._selector.register(self._control, selectors.EVENT_READ, self._accept)
        roots.insert(0, os.open("/", os.O_RDONLY | os.O_DIRECTORY))
        with socket.socket() as door:  # it stays in this network, whoever holds it
            socket.send_fds(self._control, [b"."], [door.fileno(), *roots])
        for root in roots:
            os.close(root)
        while True:
            for key, _ in self._selector.select():
                key.data(key.fd)

    def _accept(self, _: int) -> None:
        message, descriptors = socket.recv_fds(self._control, 1, 7)[:2]
        if not message:
            os._exit(0)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        channel, stdout, stderr, request, *streams = descriptors
        pid = self._starts[message[0]](request, streams)
        self._running[pid] = channel
        self._selector.register(channel, selectors.EVENT_READ, partial(self._release, pid, (stdout, stderr)))
        for descriptor in (request, *streams):
            os.close(descriptor)

    def _reap(self, woken: int) -> None:
        os.read(woken, 4096)
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] in self._running:
                    code = os.waitstatus_to_exitcode(ended[1])
                    with suppress(OSError):
                        os.write(self._running.pop(ended[0]), bytes([code if code >= 0 else 128 - code]))

    def _release(self, pid: int, outlets: tuple[int, int], channel: int) -> None:
        """The host has stopped listening to a command. What it left running must not die of a broken pipe."""
        self._forget(channel)
        if self._running.pop(pid, None) is not None:
            # The process first: if it has no group of its own yet, it has no children either.
            for kill in (os.kill, os.killpg):
                with suppress(ProcessLookupError):
                    kill(pid, signal.SIGKILL)
        for outlet in outlets:
            self._selector.register(outlet, selectors.EVENT_READ, self._drain)

    def _drain(self, outlet: int) -> None:
        with suppress(BlockingIOError):
            if not os.read(outlet, 1 << 16):
                self._forget(outlet)

    def _forget(self, descriptor: int) -> None:
        self._selector.unregister(descriptor)
        os.close(descriptor)


def _apart(folders: tuple[str, ...], storage: str) -> tuple[_Start, int]:
    """A way to start commands that have their own `folders` and share all else, and the root as they see it.

    Mounts and capabilities belong to a thread, so those commands are forked from a second one. They keep a capability
    that is of no use in a sandbox: a process that lacks it can neither trace them nor reach their files through /proc.
    """
    from concurrent.futures import ThreadPoolExecutor

    def set_up() -> int:
        _checked(_LIBC.unshare(_CLONE_NEWNS))
        for folder in folders:
            options = f"size={storage},mode=755".encode()
            _checked(_LIBC.mount(b"tmpfs", folder.encode(), b"tmpfs", _MS_NOSUID_NODEV, options))
        _keep_capabilities(1 << _CAP_WAKE_ALARM)
        return os.open("/", os.O_RDONLY | os.O_DIRECTORY)

    _checked(_LIBC.unshare(_CLONE_NEWNS))
    for folder in folders:
        os.makedirs(folder, exist_ok=True)  # noqa: PTH103
        path = b""
        for name in folder.encode().split(b"/")[1:]:  # a mount point cannot be renamed or removed
            path += b"/" + name
            _checked(_LIBC.mount(path, path, None, _MS_BIND_REC, None))
    thread = ThreadPoolExecutor(1)
    try:
        root = thread.submit(set_up).result()
    except OSError:
        thread.shutdown()
        raise
    return lambda request, streams: thread.submit(_start, request, streams).result(), root


def _keep_capabilities(mask: int) -> None:
    low, high = mask & 0xFFFFFFFF, mask >> 32
    _checked(_LIBC.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))  # or root would get the others back from `exec`
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)(low, low, 0, high, high, 0)
    _checked(_LIBC.capset(header, sets))


def _checked(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _start(request: int, streams: list[int]) -> int:
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        for number, descriptor in enumerate(streams):
            os.dup2(descriptor, number)
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        arguments, folder, variables, memory = marshal.loads(os.read(request, os.fstat(request).st_size))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if memory:
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        os.chdir(folder)
        os.execvpe(arguments[0], arguments, variables)
    except (OSError, ValueError) as error:
        os.write(2, f"cannot start the command: {error}\n".encode())
    finally:
        os._exit(127)


if __name__ == "__main__":
    Supervisor(socket.socket(fileno=0)).serve(*sys.argv[1:])
