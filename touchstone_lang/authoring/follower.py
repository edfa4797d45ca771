"""Notices, from a thread of its own, when any of a set of files is no longer as it was read."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

Stamp = tuple[int, int, int, int] | None  # None for a file that is not there
_SETTLE_MS = 25  # an editor's save is several operations, which must count as one
_LONGEST_BURST_MS = 500
_POLL_MS = 1000  # network and container mounts send no events


def stamp_of(path: Path) -> Stamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


class Follower:
    """Events only say when to look. What counts is a file's stamp, so a save by rename is like any other."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._stamps: dict[Path, Stamp] = {}
        self._lock = threading.Lock()
        self._folders: set[Path] = set()
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []

    def snapshot(self) -> dict[Path, Stamp]:
        """Taken before the files are read. Nothing is reported until `follow` is called again."""
        with self._lock:
            known, self._stamps = self._stamps, {}
        return {path: stamp_of(path) for path in known}

    def follow(self, paths: Iterable[Path], before: dict[Path, Stamp], since_ns: int) -> None:
        """A path that is not in `before` counts as changed if it was written after `since_ns`, when reading began."""
        stamps = {}
        for path in paths:
            stamp = before[path] if path in before else stamp_of(path)
            written_meanwhile = path not in before and stamp is not None and stamp[0] >= since_ns
            stamps[path] = None if written_meanwhile else stamp
        with self._lock:
            self._stamps = stamps
        self._listen({_nearest_folder(each) for path in stamps for each in (path, Path(os.path.realpath(path)))})
        self._look()

    def follow_too(self, paths: Iterable[Path]) -> None:
        """From now on."""
        with self._lock:
            stamps = {path: stamp_of(path) for path in paths} | self._stamps
        self.follow(stamps, stamps, 0)

    @contextmanager
    def ignoring(self, paths: Iterable[Path]) -> Iterator[list[Path]]:
        """What happens to them in the block is never reported. Afterwards the list has those that it changed."""
        with self._lock:
            before = {path: self._stamps.pop(path) for path in paths if path in self._stamps}
        changed: list[Path] = []
        try:
            yield changed
        finally:
            after = {path: stamp_of(path) for path in before}
            changed += (path for path in before if after[path] != before[path])
            with self._lock:
                self._stamps |= after

    def changed(self) -> list[Path]:
        return sorted(path for path, stamp in self._stamps.items() if stamp_of(path) != stamp)

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _look(self) -> None:
        with self._lock:
            if self.changed():
                self._on_change()

    def _listen(self, folders: set[Path]) -> None:
        if folders != self._folders:
            self._stop.set()
            self._folders, self._stop = folders, threading.Event()
            thread = threading.Thread(target=self._wait, args=(folders, self._stop), daemon=True)
            self._threads = [*(each for each in self._threads if each.is_alive()), thread]
            thread.start()

    def _wait(self, folders: set[Path], stop: threading.Event) -> None:
        from watchfiles import watch

        while not stop.is_set():
            try:
                for _ in watch(
                    *folders,
                    watch_filter=None,
                    debounce=_LONGEST_BURST_MS,
                    step=_SETTLE_MS,
                    stop_event=stop,
                    rust_timeout=_POLL_MS,
                    yield_on_timeout=True,
                    recursive=False,
                ):
                    self._look()
            except (OSError, RuntimeError):  # a folder has gone, or the system has no watches left
                self._look()
                stop.wait(_POLL_MS / 1000)


def _nearest_folder(path: Path) -> Path:
    return next(folder for folder in path.parents if os.path.isdir(folder))  # noqa: PTH112  (False for an overlong name)
