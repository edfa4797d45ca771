"""Tells a run that is going from one that was killed, by a lock that the system drops with its process.

A process id would not do: in a container, the next run often has the same one.
"""

import fcntl
from pathlib import Path
from typing import IO


class Presence:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[str, IO[bytes]] = {}

    def enter(self, run: str) -> None:
        self._held[run] = file = self._path(run).open("wb")
        fcntl.flock(file, fcntl.LOCK_EX)

    def leave(self, run: str) -> None:
        self._path(run).unlink(missing_ok=True)
        if run in self._held:
            self._held.pop(run).close()

    def leave_all(self) -> None:
        while self._held:
            self._held.popitem()[1].close()

    def is_going(self, run: str) -> bool:
        try:
            with self._path(run).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError | PermissionError)  # the latter is another user's run
        except ValueError:  # a damaged id
            return False
        return False

    def _path(self, run: str) -> Path:
        return self._folder / f"running-{Path(str(run)).name}"
