"""The runs that the pages show, read once and kept while they stay the same."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path

import orjson

from touchstone_lang.decide.decision import Decision
from touchstone_lang.errors import UserError
from touchstone_lang.execute.conclude import conclude
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.html.cases import Cases
from touchstone_lang.report.html.overview import Overview, overview
from touchstone_lang.results.run import Run
from touchstone_lang.review.regrading import Regraded
from touchstone_lang.review.threads import SharedDatabase
from touchstone_lang.store import runs
from touchstone_lang.web.training import Preview, preview

_KEPT = 3
_IDLE = 4  # a run in progress is read again after this many times what reading it took, and a second at least


class Shown:
    def __init__(self, run: Run, decision: Decision, spec: Path, corrected: bool = False) -> None:
        self.run, self.decision, self.spec, self.corrected = run, decision, spec, corrected
        self.clean = Cleaner(run.plan)

    @cached_property
    def view(self) -> Overview:
        return overview(self.run, self.decision)

    @cached_property
    def cases(self) -> Cases:
        return Cases(self.run, self.decision)

    @cached_property
    def index(self) -> bytes:
        return orjson.dumps(self.cases.index())

    @cached_property
    def training(self) -> Future[Preview]:
        """It reads every transcript, so the page does not wait for it."""
        result: Future[Preview] = Future()

        def work() -> None:
            try:
                result.set_result(preview(self.run, self.decision, self.spec))
            except Exception as error:
                result.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return result


class Shelf:
    def __init__(self, spec: Path, corrected: Callable[[str], Regraded | None]) -> None:
        """`corrected` gives a run as the review room grades it, where that differs from what is stored."""
        self.spec, self._corrected = spec, corrected
        self._database: SharedDatabase | None = None
        self._kept: dict[str, tuple[object, Shown]] = {}
        self._lock = threading.Lock()
        self._pause = 1.0
        self._tick = (0, 0.0)

    def entries(self) -> list[runs.RunEntry]:
        """Newest first. The app may be started before the first run."""
        if self._database is None and SharedDatabase.exists(self.spec.parent):
            self._database = SharedDatabase(self.spec.parent)
        return list(runs.entries(self._database, self.spec.name)) if self._database else []

    def pulse(self) -> str:
        """It changes whenever a page might."""
        entries = self.entries()
        return f"{len(entries)} {self._stamp(entries[0])}" if entries else ""

    def shown(self, run: str | None = None) -> Shown | None:
        """By default the latest."""
        entries = self.entries()
        entry = next((each for each in entries if not run or each.id == run), None)
        if entry is None:
            if run:
                raise UserError(f"there is no run `{run}`", "it may have been pruned")
            return None
        with self._lock:
            stamp, kept = self._stamp(entry), self._kept.pop(entry.id, None)
            self._kept[entry.id] = kept if kept and kept[0] == stamp else (stamp, self._read(entry))
            self._kept = dict(list(self._kept.items())[-_KEPT:])
            return self._kept[entry.id][1]

    def _stamp(self, entry: runs.RunEntry) -> object:
        if entry.status != "running":
            corrected = self._corrected(entry.id)
            return entry.id, entry.status, corrected and corrected.serial
        if time.monotonic() - self._tick[1] >= self._pause:
            self._tick = self._tick[0] + 1, time.monotonic()
        return entry.id, self._tick[0]

    def _read(self, entry: runs.RunEntry) -> Shown:
        if corrected := self._corrected(entry.id):
            return Shown(corrected.run, corrected.decision, self.spec, corrected=True)
        assert self._database is not None
        started = time.monotonic()
        run = runs.load(self._database, entry)
        shown = Shown(run, conclude(run, self.spec.parent, self._database), self.spec)
        self._pause = max(1.0, _IDLE * (time.monotonic() - started))
        return shown
