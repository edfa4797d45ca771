"""Chooses the run to review, and keeps up with what an editor saves and what is run."""

from collections.abc import Sequence
from pathlib import Path

from touchstone_lang.errors import UserError
from touchstone_lang.project import SpecError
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
            message = f"the spec was changed and now has a mistake: {first_mistake(error).message}"
            self.problem, self._failed = UserError(message, "corrections must wait until that is fixed"), seen
        except UserError as error:
            self.problem, self._failed = error, seen

    def _entries(self) -> list[runs.RunEntry]:
        """The runs to review, best first: the latest complete one, and the latest if that is only a fragment."""
        if self._run is not None:
            return [runs.find(self.database, self._run, self.spec.name)]
        ended = (each for each in runs.entries(self.database, self.spec.name) if each.status != "running")
        if (latest := next(ended, None)) is None:
            raise UserError(f"there is no finished run of {self.spec.name} to review", "`touchstone run` makes one")
        complete = None if _is_complete(latest) else next(filter(_is_complete, ended), None)
        return [complete, latest] if complete else [latest]

    def _opened(self, earlier: Snapshot | None) -> Snapshot:
        entries = self._entries()
        for entry in entries:
            reusable = earlier.graded if earlier and earlier.original.entry.id == entry.id else None
            original = reusable.original if reusable else Original(self.database, entry, self.spec.parent)
            compilation = self.compiler.whole(original.run.plan)
            stamps = stamps_of(compilation)
            graded = regrade(original, plan_of(compilation), reusable)
            snapshot = Snapshot.of(compilation, stamps, graded, _ids(entries))
            if graded.run.trials:
                return snapshot
        if not self.reviews.changes():
            hint = "run it again, or give the --set, --model and --matrix that the run had"
            raise UserError(f"run {entry.id} asked other questions or other models than the spec does now", hint)
        return snapshot


def _is_complete(entry: runs.RunEntry) -> bool:
    return entry.status == "finished" and not entry.facts["only"]


def _ids(entries: Sequence[runs.RunEntry]) -> tuple[str, ...]:
    return tuple(each.id for each in entries)
