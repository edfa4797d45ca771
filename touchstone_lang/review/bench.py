"""Where corrections are drafted, written and undone, one at a time."""

from collections.abc import Callable, Sequence
from pathlib import Path

from touchstone_lang.errors import UserError
from touchstone_lang.project import SpecError
from touchstone_lang.results.run import Calls
from touchstone_lang.review import drafting, edits
from touchstone_lang.review.compiling import first_mistake, plan_of
from touchstone_lang.review.correction import Correction
from touchstone_lang.review.drafting import Draft
from touchstone_lang.review.edits import ChangedMeanwhile, Edit
from touchstone_lang.review.following import Follower
from touchstone_lang.review.history import History
from touchstone_lang.review.journal import Entry, Journal, Note
from touchstone_lang.review.regraded import Key, Move, moves
from touchstone_lang.review.regrading import Purse, regrade
from touchstone_lang.review.sites import Written
from touchstone_lang.review.snapshot import Snapshot, stamps_of
from touchstone_lang.review.threads import Turns
from touchstone_lang.semantics.session import Options
from touchstone_lang.store.reviews import Change


class Bench(Follower):
    def __init__(
        self,
        spec: Path,
        options: Options | None = None,
        run: str | None = None,
        budget: float | None = None,
        turns: Turns | None = None,
    ) -> None:
        self._journal = Journal(spec)
        self._journal.recover()
        super().__init__(spec, options or Options(), run)
        self._turns, self.purse = turns or Turns(), Purse(Calls(), budget)
        self._history = History(self.reviews, spec.parent)

    def refresh(self) -> Snapshot:
        """Follow what an editor saved and what was run since."""
        if self.is_behind():
            self._turns.take(self.catch_up)
        return self.snapshot

    def draft(self, correction: Correction, key: Key, consented: bool = False, meant: Written | None = None) -> Draft:
        """`meant` is the check that the correction is about, whatever number that has now."""

        def work() -> Draft:
            base = self.current()
            fitted = correction.model_copy(update={"line": base.site(key).number_of(meant)}) if meant else correction
            return drafting.make_draft(base, self.compiler, self._history, fitted, key, self.purse, consented)

        return self._turns.take(work)

    def apply(self, draft: Draft, reviewer: str) -> int:
        """Write exactly the draft's bytes. It returns the change's id."""

        run, replaces = draft.base.original.run.id, [each.id for each in draft.replaced]
        entry = Entry(words=draft.title, reviewer=reviewer, run=run, mark=draft.mark, replaces=replaces)

        def work() -> int:
            if self.current() is not draft.base:
                raise ChangedMeanwhile(draft.edits[0].path)
            return self._commit(draft.edits, entry, draft)

        return self._turns.take(work)

    def change(self, make: Callable[[Snapshot], Sequence[Edit]], words: str, reviewer: str) -> int | None:
        """Write edits that change no grade, such as a gold label."""

        def work() -> int | None:
            base = self.current()
            if not (changes := make(base)):
                return None
            for edit in (each for each in changes if each.before is not None):
                base.check_unchanged(edit.path)
            return self._commit(changes, Entry(words=words, reviewer=reviewer, run=base.original.run.id))

        return self._turns.take(work)

    def undo(self, change: Change) -> list[Move]:
        def work() -> list[Move]:
            if change not in self.reviews.changes() or change.undone:
                raise UserError("that change has already been undone")
            before = self.current()
            self._commit(self._history.reversal(change, before.check_own), Entry(undoes=change.id))
            return moves(before.graded, self.snapshot.graded)

        return self._turns.take(work)

    def _commit(self, changes: Sequence[Edit], entry: Entry, draft: Draft | None = None) -> int:
        with self._journal.making(changes, entry, self.reviews) as note:
            return self._write(changes, note, draft)

    def _write(self, changes: Sequence[Edit], note: Note, draft: Draft | None) -> int:
        """The files are put back unless the whole spec compiles, grades as the draft said and is on record."""
        before, original = self.snapshot, self.snapshot.original
        edits.write(changes)
        try:
            compilation = self.compiler.whole(original.run.plan)
            plan, stamps = plan_of(compilation), stamps_of(compilation)
            graded = regrade(original, plan, draft.graded if draft else before.graded)
            if plan.judges and graded.unasked <= drafting.FREE_CALLS:  # this brings the audits up to date
                graded = regrade(original, plan, graded, self.purse)
            if draft and (unforeseen := moves(draft.graded, graded)):
                raise UserError(f"it also changed {unforeseen[0].before.case}, which I had not read back")
            recorded = note.enter(self.reviews)
        except BaseException as error:
            edits.write([edits.reverse(each) for each in reversed(changes)])
            if isinstance(error, UserError):
                cause = first_mistake(error).message if isinstance(error, SpecError) else error.message
                raise UserError(f"that broke the grading, so I rolled it back: {cause}", error.hint) from None
            raise
        self.snapshot = Snapshot.of(compilation, stamps, graded, before.offered, before.passed_over)
        return recorded
