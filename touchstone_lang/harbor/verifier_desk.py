"""The workspace as a Harbor verifier has it.

It travels with the grading package, so it keeps to the same rules: Python 3.9 and the standard library.
"""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from ..grading.desk import Ran
from ..grading.faults import GradingError

if TYPE_CHECKING:
    from .verifier_bench import Bench

BEFORE = "/var/tmp/touchstone-before"
LINKS = "/var/tmp/touchstone-links"  # the absolute ones that set-up made, which no copy of a workspace has
HIDDEN = "hidden"


class Desks:
    def __init__(self, workdir: Path, tests: Path, logs: Path, secrets: Collection[str]) -> None:
        self.workdir, self._tests, self._logs, self._secrets = workdir, tests, logs, secrets
        self.hidden = tests / HIDDEN
        self.bench: Bench | None = None  # made by the first command
        workdir.mkdir(parents=True, exist_ok=True)

    def desk(self, kept: str | None) -> _Desk:
        """`kept` is the folder with an earlier turn's workspace."""
        return _Desk(self, Path(kept) if kept else None)

    def opened(self) -> Bench:
        from .verifier_bench import Bench

        if self.bench is None:
            self.bench = Bench(
                self.workdir, Path(BEFORE), Path(LINKS), self.hidden, self._tests, self._logs, self._secrets
            )
        return self.bench

    def close(self) -> None:
        if self.bench is not None:
            self.bench.close()


class _Desk:
    def __init__(self, desks: Desks, kept: Path | None) -> None:
        self._desks, self._kept = desks, kept

    def before(self) -> Path:
        return self._desks.bench.before if self._desks.bench else Path(BEFORE)

    def left(self) -> Path:
        return self._kept or (self._desks.bench.left if self._desks.bench else self._desks.workdir)

    def hidden(self) -> Path:
        return self._desks.hidden

    def run(self, command: str, stdin: str, timeout: float, env: dict[str, str]) -> Ran:
        try:
            bench = self._desks.opened()
            bench.fill(self.left())
            return bench.run(command, stdin, timeout, env)
        except OSError as error:
            raise GradingError(f"the command could not be started: {error}") from None

    def read(self, path: str, limit: int) -> bytes | None:
        file = self._desks.workdir / path
        is_plain = not file.is_symlink() and file.is_file() and file.stat().st_size <= limit
        return file.read_bytes() if is_plain else None
