"""One sandbox, from its start to its end."""

import asyncio
import ctypes
import marshal
import os
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO, Self

from touchstone_lang.errors import UserError
from touchstone_lang.sandbox.files import Files
from touchstone_lang.sandbox.layout import Layout
from touchstone_lang.sandbox.output import Capture
from touchstone_lang.sandbox.python import interpreter

OUTPUT_LIMIT = 4 << 20
TIMED_OUT = 124
_GRACE = 5.0
_CLOSE_ON_EXEC = 1


class SandboxLost(Exception):
    """The sandbox ended under a command. That says nothing about the command, so it is never a score."""


@dataclass(frozen=True, slots=True)
class Completed:
    exit_code: int  # 128 plus the number of the signal that ended it, as in a shell
    stdout: str
    stderr: str
    timed_out: bool = False
    truncated: bool = False  # the middle of a stream was dropped

    @property
    def ok(self) -> bool:
        return self.exit_code == 0


class Session:
    """Files and background processes last from one command to the next.

    A session belongs to no event loop, so blocking code can drive it with `asyncio.run`. It ends with the thread that
    started it, however that ends.
    """

    def __init__(self, layout: Layout | None = None) -> None:
        self.layout = layout or Layout()
        self.files = Files(-1)
        self.private_files: Files | None = None  # with `layout.private`, where the system allows it
        self._process: subprocess.Popen[bytes] | None = None
        self._door: socket.socket | None = None

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def start(self) -> None:
        line = [*self.layout.command(), str(interpreter()), "-I", "-S", "-c", _supervisor()]
        line += [str(self.layout.storage), *self.layout.private]
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, _memory_file() as complaints:
            # Its own session keeps Ctrl-C from reaching it before the host has had its say.
            self._process = subprocess.Popen(
                line,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=complaints,
                env={},
                start_new_session=True,
            )
            theirs.close()
            try:
                await _readable(self._control.fileno())
                _, descriptors, _, _ = socket.recv_fds(self._control, 1, 3)
                if not descriptors:
                    raise _refusal(os.pread(complaints.fileno(), 2000, 0).decode(errors="replace").strip())
                for descriptor in descriptors:
                    os.set_inheritable(descriptor, False)
                self._door, self.files = socket.socket(fileno=descriptors[0]), Files(descriptors[1])
                self.private_files = next(map(Files, descriptors[2:]), None)
                for path, content in self.layout.own_files().items():
                    self.files.write(path, content)
                for path, content in self.layout.own_programs().items():
                    self.files.write(path, content, executable=True)
            except BaseException:
                await self.close()
                raise

    async def run(
        self,
        command: str | Sequence[str],
        *,
        stdin: str | bytes = b"",
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        output_limit: int = OUTPUT_LIMIT,
        private: bool = False,
    ) -> Completed:
        """Run a bash command line, or a program with its arguments. A timeout or a cancellation kills its group."""
        if self._process is None:
            raise SandboxLost("the sandbox is not running")
        arguments = ["bash", "-c", command] if isinstance(command, str) else list(command)
        folder = str(Path(self.layout.workdir, cwd or ""))
        request = (arguments, folder, {**self.layout.variables(), **(env or {})}, self.layout.memory)
        with ExitStack() as stack:
            stdout, stderr = (stack.enter_context(Capture(output_limit)) for _ in range(2))
            channel, theirs = socket.socketpair()
            stack.enter_context(channel)
            with theirs, ExitStack() as inputs:
                given = (marshal.dumps(request), stdin.encode() if isinstance(stdin, str) else stdin)
                sent = [theirs.fileno(), stdout.outlet, stderr.outlet]
                sent += [*(_in_memory(inputs, content) for content in given), stdout.inlet, stderr.inlet]
                try:
                    socket.send_fds(self._control, [bytes([private])], sent)
                except OSError:
                    raise SandboxLost("the sandbox has ended") from None
            try:
                await asyncio.wait_for(_readable(channel.fileno()), timeout)
            except TimeoutError:
                code, timed_out = TIMED_OUT, True
            else:
                if not (status := channel.recv(1)):
                    raise SandboxLost("the sandbox ended while a command was running")
                code, timed_out = status[0], False
            return Completed(code, stdout.text(), stderr.text(), timed_out, stdout.truncated or stderr.truncated)

    def listen(self) -> socket.socket:
        """A socket on the sandbox's own loopback for the host to serve, once. It needs no network."""
        door, self._door = self._door, None
        if door is None:
            raise SandboxLost("the sandbox is not running, or is served already")
        door.bind(("127.0.0.1", 0))
        door.listen()
        return door

    async def close(self) -> None:
        """End every process in the sandbox and discard its files."""
        process, self._process = self._process, None
        if process is None:
            return
        self._control.close()
        self.files.close()
        if self.private_files is not None:
            self.private_files.close()
        if self._door is not None:
            self._door.close()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_GRACE):
                    while process.poll() is None:
                        await asyncio.sleep(0.002)
        finally:
            process.kill()
            process.wait()


async def check_sandbox() -> None:
    """Raise a `UserError` with the remedy if sandboxes cannot start on this machine."""
    async with Session():
        pass


async def _readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)


def _memory_file() -> BinaryIO:
    """Through libc, since the Pythons of conda and others built for old systems lack `os.memfd_create`."""
    descriptor = _libc().memfd_create(b"touchstone", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return os.fdopen(descriptor, "w+b")


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _in_memory(stack: ExitStack, content: bytes) -> int:
    file = stack.enter_context(_memory_file())
    file.write(content)
    file.flush()
    file.seek(0)
    return file.fileno()


@cache
def _supervisor() -> str:
    return files(__package__).joinpath("supervisor.py").read_text()


def _refusal(complaint: str) -> UserError:
    hint = "or run the tasks on containers, with `--on docker` or `--on podman` (`-e` under `harbor run`)"
    if any(sign in complaint for sign in ("namespace", "uid map", "not permitted", "RTM_NEWADDR")):
        hint = (
            "it needs user namespaces. On Ubuntu 24.04 and later run `sudo sysctl "
            "kernel.apparmor_restrict_unprivileged_userns=0`; elsewhere `sudo sysctl user.max_user_namespaces=15000 "
            f"kernel.unprivileged_userns_clone=1`; inside Docker, start the container with `--privileged`; {hint}"
        )
    else:
        hint = f"check that `bwrap --ro-bind / / true` works, {hint}"
    return UserError(f"the sandbox could not start: {complaint or 'bubblewrap gave no reason'}", hint)
