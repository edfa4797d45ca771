"""Runs a verifier's commands in the workspace's own folder, where the agent's code meets the hidden files.

It travels with the grading package, so it keeps to the same rules: Python 3.9 and the standard library.
"""

from __future__ import annotations

import os
import selectors
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path

from ..grading.desk import Ran
from .verifier_fence import Fence, end_descendants, private_folder

_HALF = 2 << 20  # bytes kept from each end of a stream


class Bench:
    """`left` and `before` are copies from before any command ran, kept where no command can reach them."""

    def __init__(
        self, workdir: Path, before: Path, links: Path, hidden: Path, tests: Path, logs: Path, secrets: Collection[str]
    ) -> None:
        self._workdir, self._hidden = workdir, hidden
        self._started: list[object] = []  # kept, since a server in the background would die of a closed pipe
        self._filled_from: Path | None = None
        with ExitStack() as stack:
            copies = Path(tempfile.mkdtemp(dir=private_folder(logs)))
            stack.callback(_remove, copies)
            self._fence = Fence([tests, logs], workdir)
            stack.callback(self._fence.close)
            self.left, self.before, self._links = copies / "left", copies / "before", copies / "links"
            for source, copy in ((workdir, self.left), (before, self.before), (links, self._links)):
                if source.is_dir():
                    shutil.copytree(source, copy, symlinks=True)
            self.close = stack.pop_all().close
        self._variables = {name: value for name, value in os.environ.items() if name not in secrets}

    def fill(self, source: Path) -> None:
        """There is one folder to run commands in, so it is filled afresh when a line is about another turn."""
        if source != self._filled_from:
            self._filled_from = source
            end_descendants()  # one could plant a link while this process, which nothing confines, is copying
            for entry in self._workdir.iterdir():  # the fence knows the folder itself, so that stays
                _remove(entry)
            for layer in (self._links, source, self._hidden):
                _overlay(layer, self._workdir)
            self._fence.hand_over(self._workdir)

    def run(self, command: str, stdin: str, timeout: float, env: dict[str, str]) -> Ran:
        with tempfile.TemporaryFile() as given:
            given.write(stdin.encode(errors="replace"))
            given.seek(0)
            process = subprocess.Popen(
                ["bash", "-c", command],
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self._workdir,
                env={**self._variables, **self._fence.variables, **env},
                start_new_session=True,
                preexec_fn=self._fence.enter,
            )
        self._started.append(process)
        return _watched(process, timeout)


def _overlay(source: Path, target: Path) -> None:
    """Whatever has a file's name goes first, so that nothing is written through a link."""
    for entry in source.iterdir() if source.is_dir() else ():
        place, is_folder = target / entry.name, entry.is_dir() and not entry.is_symlink()
        if not is_folder or place.is_symlink() or not place.is_dir():
            _remove(place)
        if is_folder:
            place.mkdir(exist_ok=True)
            _overlay(entry, place)
        else:
            shutil.copy2(entry, place, follow_symlinks=False)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _watched(process: subprocess.Popen[bytes], timeout: float) -> Ran:
    """It does not wait for what the command leaves running in the background."""
    assert process.stdout is not None and process.stderr is not None
    streams = {pipe.fileno(): bytearray() for pipe in (process.stdout, process.stderr)}
    deadline, ended = time.monotonic() + timeout, False
    with selectors.DefaultSelector() as selector:
        for descriptor in streams:
            selector.register(descriptor, selectors.EVENT_READ)
        while not ended and time.monotonic() < deadline:
            ended = process.poll() is not None
            for key, _ in selector.select(0 if ended else 0.05 if selector.get_map() else 0.002):
                if chunk := os.read(key.fd, 1 << 20):
                    streams[key.fd] += chunk
                    del streams[key.fd][_HALF:-_HALF]
                else:
                    selector.unregister(key.fd)
    if not ended:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    code = process.wait()
    stdout, stderr = (stream.decode(errors="replace") for stream in streams.values())
    return Ran(124 if not ended else code if code >= 0 else 128 - code, stdout, stderr, not ended)
