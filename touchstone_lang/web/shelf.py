"""The runs that the pages show, read once and kept while they stay the same."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from touchstone_lang.decide.decision import Decision
from touchstone_lang.errors import UserError
from touchstone_lang.execute.conclude import conclude
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.html.cases import Cases
from touchstone_lang.report.html.overview import Overview, overview
from touchstone_lang.results.run import Run
from touchstone_lang.review.regraded import Regraded
from touchstone_lang.review.threads import SharedDatabase
from touchstone_lang.store import runs
from touchstone_lang.web.listing import Listing
from touchstone_lang.web.training import Preview, preview

_KEPT = 3
_KEPT_TRIALS = 50_000  # besides those of the run on show
_IDLE = 4  # a run in progress is read again after this many times what reading it took, and a second at least


class Shown:
    def __init__(self, run: Run, decision: Decision, spec: Path, graded: Regraded | None = None) -> None:
        """`graded` is given for a run that the review room has."""
        self.run, self.decision, self.spec, self.graded = run, decision, spec, graded
        self.corrected = graded is not None and graded.differs
        self.clean = Cleaner(run.plan)
        self._listing: Listing | None = None
        self._lock = threading.Lock()

    def succeed(self, earlier: "Shown") -> None:
        """Take over its listing, if this is the same run after a correction."""
        if self.graded and earlier.graded and self.graded.original is earlier.graded.original:
            with earlier._lock:
                self._listing, earlier._listing = earlier._listing, None

    def listing(self) -> Listing:
        with self._lock:
            if self._listing is None:
                self._listing = Listing(Cases(self.run, self.decision), self.graded)
            elif self.graded and self.graded is not self._listing.graded:
                self._listing.follow(Cases(self.run, self.decision), self.graded)
            return self._listing

    @cached_property
    def view(self) -> Overview:
        return overview(self.run, self.decision)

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
    def __init__(self, spec: Path, reviewed: Callable[[str], Regraded | None]) -> None:
        """`reviewed` gives a run as the review room grades it, if the room has it."""
        self.spec, self._reviewed = spec, reviewed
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
            if kept is None or kept[0] != stamp:
                self._make_room()
                shown = self._read(entry)
                if kept:
                    shown.succeed(kept[1])
                kept = stamp, shown
            self._kept[entry.id] = kept
            return kept[1]

    def prepare(self, run: str) -> None:
        """In the background, so that the pages are ready by the time that someone turns to them."""

        def work() -> None:
            with suppress(UserError):  # its page says why
                if (shown := self.shown(run)) and shown.run.status != "running":
                    shown.listing().read_texts()

        threading.Thread(target=work, daemon=True).start()

    def _make_room(self) -> None:
        """Those that the review room has take none."""
        own = [run for run, (_, shown) in self._kept.items() if shown.graded is None or not self._reviewed(run)]
        while len(own) >= _KEPT or sum(len(self._kept[run][1].run.trials) for run in own) > _KEPT_TRIALS:
            del self._kept[own.pop(0)]

    def _stamp(self, entry: runs.RunEntry) -> object:
        if entry.status != "running":
            graded = self._reviewed(entry.id)
            return entry.id, entry.status, graded and graded.serial
        if time.monotonic() - self._tick[1] >= self._pause:
            self._tick = self._tick[0] + 1, time.monotonic()
        return entry.id, self._tick[0]

    def _read(self, entry: runs.RunEntry) -> Shown:
        if entry.status != "running" and (graded := self._reviewed(entry.id)):
            return Shown(graded.run, graded.decision, self.spec, graded)
        assert self._database is not None
        started = time.monotonic()
        run = runs.load(self._database, entry)
        shown = Shown(run, conclude(run, self.spec.parent, self._database), self.spec)
        self._pause = max(1.0, _IDLE * (time.monotonic() - started))
        return shown
