"""Process 1 of a sandbox: starts commands for the host and reports how they ended.

It is run from source by a bare interpreter. When the host's end of the control socket closes it exits, and the kernel
then ends every process in the sandbox. Nothing inside can signal or trace it.

Every trial waits for it to start, so it uses the C modules behind `socket` and `signal`: those two, with what they
import, take as long as the interpreter.
"""

import _socket
import ctypes
import marshal
import os
import resource
import select
import struct
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
else:
    import _signal as signal

_PR_SET_DUMPABLE, _PR_SET_NO_NEW_PRIVS = 4, 38
_CLONE_NEWNS, _MS_NOSUID_NODEV, _MS_BIND_REC = 0x20000, 0x6, 0x5000
_CAPABILITY_VERSION, _CAP_WAKE_ALARM = 0x20080522, 35
_LIBC = ctypes.CDLL(None, use_errno=True)

_DESCRIPTORS = struct.Struct("7i")  # of one request

type _Start = Callable[[int, list[int]], int]


class Supervisor:
    def __init__(self, control: _socket.socket) -> None:
        self._control = control
        self._poll = select.poll()
        self._handlers: dict[int, Callable[[int], None]] = {}
        self._running: dict[int, int] = {}  # the channel to the host, by process id

    def serve(self, storage: str, *private: str) -> None:
        _LIBC.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
        self._starts: list[_Start] = [_start]
        roots = []
        if private:
            try:
                start, root = _apart(private, storage)
                self._starts.append(start)
                roots.append(root)
            except OSError:  # a security module may forbid it, and the host sees that from the missing root
                pass
            _keep_capabilities(0)
        woken, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        self._watch(woken, self._reap)
        self._watch(self._control.fileno(), self._accept)
        roots.insert(0, os.open("/", os.O_RDONLY | os.O_DIRECTORY))
        sent = [_socket.socket().detach(), *roots]  # the socket stays in this network, whoever holds it
        self._control.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack(f"{len(sent)}i", *sent))])
        for descriptor in sent:
            os.close(descriptor)
        while True:
            for descriptor, _ in self._poll.poll():
                self._handlers[descriptor](descriptor)

    def _accept(self, _: int) -> None:
        message, attached = self._control.recvmsg(1, _socket.CMSG_LEN(_DESCRIPTORS.size))[:2]
        if not message:
            os._exit(0)
        descriptors = _DESCRIPTORS.unpack(attached[0][2])
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        channel, stdout, stderr, request, *streams = descriptors
        pid = self._starts[message[0]](request, streams)
        self._running[pid] = channel
        self._watch(channel, lambda _: self._release(pid, (stdout, stderr), channel))
        for descriptor in (request, *streams):
            os.close(descriptor)

    def _reap(self, woken: int) -> None:
        os.read(woken, 4096)
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            if pid in self._running:
                code = os.waitstatus_to_exitcode(status)
                try:
                    os.write(self._running.pop(pid), bytes([code if code >= 0 else 128 - code]))
                except OSError:
                    continue

    def _release(self, pid: int, outlets: tuple[int, int], channel: int) -> None:
        """The host has stopped listening to a command. What it left running must not die of a broken pipe."""
        self._forget(channel)
        if self._running.pop(pid, None) is not None:
            # The process first: if it has no group of its own yet, it has no children either.
            for kill in (os.kill, os.killpg):
                try:
                    kill(pid, signal.SIGKILL)
                except ProcessLookupError:
                    continue
        for outlet in outlets:
            self._watch(outlet, self._drain)

    def _drain(self, outlet: int) -> None:
        try:
            if not os.read(outlet, 1 << 16):
                self._forget(outlet)
        except BlockingIOError:
            pass

    def _watch(self, descriptor: int, handler: "Callable[[int], None]") -> None:
        self._handlers[descriptor] = handler
        self._poll.register(descriptor, select.POLLIN)

    def _forget(self, descriptor: int) -> None:
        self._poll.unregister(descriptor)
        del self._handlers[descriptor]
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
    Supervisor(_socket.socket(fileno=0)).serve(*sys.argv[1:])
