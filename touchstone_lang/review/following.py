"""Chooses the run to review, and keeps up with what an editor saves and what is run."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from touchstone_lang.errors import UserError
from touchstone_lang.project import SpecError
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.review.compiling import Compiler, first_mistake, plan_of
from touchstone_lang.review.regraded import Original
from touchstone_lang.review.regrading import regrade
from touchstone_lang.review.snapshot import Snapshot, Stamps, stamp, stamps_of
from touchstone_lang.review.threads import SharedDatabase
from touchstone_lang.semantics.session import Options
from touchstone_lang.store import runs
from touchstone_lang.store.reviews import Reviews


class Follower:
    def __init__(self, spec: Path, options: Options, run: str | None) -> None:
        """`run` is a run's id; by default it follows the latest, and prefers a complete one."""
        if not SharedDatabase.exists(spec.parent):
            raise UserError(f"there is no run of {spec.name} to review yet", "`touchstone run` makes one")
        self.spec, self.database, self.reviews = spec, SharedDatabase(spec.parent), Reviews(spec)
        self.compiler, self._run = Compiler(spec, options), run
        self._failed: tuple[Stamps, tuple[str, ...]] | None = None
        self.problem: UserError | None = None  # why the snapshot is behind the files or the store
        self.snapshot = self._opened(None)

    def current(self) -> Snapshot:
        self.catch_up()
        if self.problem:
            raise self.problem
        return self.snapshot

    def is_behind(self) -> bool:
        stamps, offered = self._failed or (self.snapshot.stamps, self.snapshot.offered)
        return any(stamp(path) != known for path, known in stamps.items()) or _ids(self._entries()) != offered

    def catch_up(self) -> None:
        if not self.is_behind():
            return
        seen = {path: stamp(path) for path in self.snapshot.stamps}, _ids(self._entries())
        try:
            self.snapshot, self.problem, self._failed = self._opened(self.snapshot), None, None
        except SpecError as error:
            mistake = first_mistake(error)
            message = f"the spec was changed and now has a mistake at {mistake.span}: {mistake.message}"
            self.problem, self._failed = UserError(message, "corrections must wait until that is fixed"), seen
        except UserError as error:
            self.problem, self._failed = error, seen

    def _entries(self) -> list[runs.RunEntry]:
        """The runs to choose from, best first: the latest that is complete, that has grades, and of all."""
        if self._run is not None:
            return [runs.find(self.database, self._run, self.spec.name)]
        entries: list[runs.RunEntry] = []
        for each in (each for each in runs.entries(self.database, self.spec.name) if each.status != "running"):
            is_best = _has_grades(each) and _is_complete(each)
            if is_best or not entries or (_has_grades(each) and not _has_grades(entries[0])):
                entries.insert(0, each)
            if is_best:
                break
        if not entries:
            raise UserError(f"there is no finished run of {self.spec.name} to review", "`touchstone run` makes one")
        return entries

    def _why_empty(self, entry: runs.RunEntry) -> str:
        run = runs.stream(self.database, entry)
        first = next(run.details(islice(run.trials, 1)), None)
        cause = first and Cleaner(run.plan).line(first.grade.get("reason", ""), 200).rstrip(".")
        why = f"every trial ended in an error, such as “{cause}”" if first else "it has no trials"
        return f"run {entry.id} has nothing to review: {why}"

    def _opened(self, earlier: Snapshot | None) -> Snapshot:
        entries = self._entries()
        passed_over = "" if _has_grades(entries[-1]) else self._why_empty(entries[-1])
        if not _has_grades(entries[0]):
            other = next(filter(_has_grades, runs.entries(self.database, self.spec.name)), None)
            hint = f"--run {other.id} reviews the latest run that has" if other else "mend that, and run it again"
            raise UserError(passed_over, hint)
        for entry in filter(_has_grades, entries):
            reusable = earlier.graded if earlier and earlier.original.entry.id == entry.id else None
            original = reusable.original if reusable else Original(self.database, entry, self.spec.parent)
            compilation = self.compiler.whole(original.run.plan)
            stamps = stamps_of(compilation)
            graded = regrade(original, plan_of(compilation), reusable)
            snapshot = Snapshot.of(compilation, stamps, graded, _ids(entries), passed_over)
            if graded.run.trials:
                return snapshot
        if not self.reviews.changes():
            hint = "run it again, or give the --set, --model and --matrix that the run had"
            raise UserError(f"run {entry.id} asked other questions or other models than the spec does now", hint)
        return snapshot


def _has_grades(entry: runs.RunEntry) -> bool:
    """A run that was killed has no totals, and may have."""
    totals = entry.facts.get("outcomes")
    return totals is None or any(each["passed"] or each["failed"] for each in totals.values())


def _is_complete(entry: runs.RunEntry) -> bool:
    return entry.status == "finished" and not entry.facts["only"]


def _ids(entries: Sequence[runs.RunEntry]) -> tuple[str, ...]:
    return tuple(each.id for each in entries)
