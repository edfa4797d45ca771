"""Process 1 of a sandbox: starts commands for the host and reports how they ended.

It is run from source by a bare interpreter. When the host's end of the control socket closes it exits, and the kernel
then ends every process in the sandbox. Nothing inside can signal it.
"""

import marshal
import os
import resource
import select
import signal
import socket


def serve(control: socket.socket) -> None:
    woken, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    root = os.open("/", os.O_RDONLY | os.O_DIRECTORY)
    socket.send_fds(control, [b"."], [root])
    os.close(root)
    running: dict[int, socket.socket] = {}
    while True:
        ready = select.select([control, woken, *running.values()], [], [])[0]
        for pid in [pid for pid, channel in running.items() if channel in ready]:  # the host has stopped waiting
            running.pop(pid).close()
            _end(pid)
        if woken in ready:
            os.read(woken, 4096)
            _reap(running)
        if control in ready:
            message, descriptors, _, _ = socket.recv_fds(control, 1, 5)
            if not message:
                return
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            channel, request, *streams = descriptors
            running[_start(request, streams)] = socket.socket(fileno=channel)
            for descriptor in (request, *streams):
                os.close(descriptor)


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


def _reap(running: dict[int, socket.socket]) -> None:
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return
        if not pid:
            return
        if pid in running:
            code = os.waitstatus_to_exitcode(status)
            with running.pop(pid) as channel:
                try:
                    channel.send(bytes([code if code >= 0 else 128 - code]))
                except OSError:
                    continue


def _end(pid: int) -> None:
    # The process first: if it has no group of its own yet, it has no children either.
    for kill in (os.kill, os.killpg):
        try:
            kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            continue


if __name__ == "__main__":
    serve(socket.socket(fileno=0))
