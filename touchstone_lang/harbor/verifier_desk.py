"""The workspace inside a Harbor verifier, where the agent's code runs beside the code that grades it.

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
from contextlib import suppress
from pathlib import Path

from ..grading.desk import Ran
from ..grading.faults import GradingError
from .verifier_fence import end_descendants, fence

BEFORE = "/var/tmp/touchstone-before"
HIDDEN = "hidden"
_HALF = 2 << 20  # bytes kept from each end of a stream


class Desks:
    """There is one folder to run commands in, so a desk fills it afresh when another has used it."""

    def __init__(self, workdir: Path, tests: Path, logs: Path, secrets: Collection[str]) -> None:
        self.workdir, self.hidden = workdir, tests / HIDDEN
        self.variables = {name: value for name, value in os.environ.items() if name not in secrets}
        self.started: list[object] = []  # kept, since a server in the background would die of a closed pipe
        self.in_use: _Desk | None = None
        self._desks: dict[str | None, _Desk] = {}
        workdir.mkdir(parents=True, exist_ok=True)
        self._final = Path(tempfile.mkdtemp(), "left")
        shutil.copytree(workdir, self._final, symlinks=True)
        self.confine = fence([tests, logs])

    def desk(self, kept: str | None) -> _Desk:
        """`kept` is the folder with an earlier turn's workspace."""
        return self._desks.setdefault(kept, _Desk(self, Path(kept) if kept else self._final))

    def close(self) -> None:
        end_descendants()


class _Desk:
    def __init__(self, desks: Desks, left: Path) -> None:
        self._desks, self._left = desks, left

    def before(self) -> Path:
        return Path(BEFORE)

    def left(self) -> Path:
        return self._left

    def run(self, command: str, stdin: str, timeout: float, env: dict[str, str]) -> Ran:
        desks = self._desks
        try:
            if desks.in_use is not self:
                desks.in_use = self
                for entry in desks.workdir.iterdir():  # the fence knows the folder itself, so that stays
                    _remove(entry)
                shutil.copytree(self._left, desks.workdir, symlinks=True, dirs_exist_ok=True)
                _overlay(desks.hidden, desks.workdir)
            desks.workdir.mkdir(exist_ok=True)
            with tempfile.TemporaryFile() as given:
                given.write(stdin.encode(errors="replace"))
                given.seek(0)
                process = subprocess.Popen(
                    ["bash", "-c", command],
                    stdin=given,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=desks.workdir,
                    env={**desks.variables, **env},
                    start_new_session=True,
                    preexec_fn=desks.confine,
                )
        except (OSError, subprocess.SubprocessError) as error:
            raise GradingError(f"the command could not be started: {error}") from None
        desks.started.append(process)
        return _watched(process, timeout)

    def read(self, path: str, limit: int) -> bytes | None:
        file = self._desks.workdir / path
        is_plain = not file.is_symlink() and file.is_file() and file.stat().st_size <= limit
        return file.read_bytes() if is_plain else None


def _overlay(source: Path, target: Path) -> None:
    """Whatever the agent put under a hidden file's name goes first, so that nothing is written through a link."""
    for entry in source.iterdir() if source.is_dir() else ():
        place = target / entry.name
        if not entry.is_dir() or place.is_symlink() or not place.is_dir():
            _remove(place)
        if entry.is_dir():
            place.mkdir(exist_ok=True)
            _overlay(entry, place)
        else:
            shutil.copy(entry, place)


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
