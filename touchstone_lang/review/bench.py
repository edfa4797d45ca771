"""The spec and the run under review. Corrections are drafted, applied and undone here, one at a time."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from touchstone_lang.bundled import STDLIB
from touchstone_lang.errors import UserError
from touchstone_lang.plan.plan import Plan
from touchstone_lang.project import SpecError, compile_file
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.wording import counted
from touchstone_lang.results.run import Calls
from touchstone_lang.review import edits
from touchstone_lang.review.correction import Correction
from touchstone_lang.review.edits import ChangedMeanwhile, Edit
from touchstone_lang.review.regrading import Key, Move, Purse, Regraded, Regrader, moves
from touchstone_lang.review.rewriting import rewrite
from touchstone_lang.review.sites import Site, Sites, Written
from touchstone_lang.review.threads import SharedDatabase, Turns
from touchstone_lang.semantics.compiler import Compilation
from touchstone_lang.semantics.files import Files
from touchstone_lang.semantics.session import Options
from touchstone_lang.store import runs
from touchstone_lang.store.reviews import Change, Reviews

FREE_CALLS = 50  # a draft that would ask judges more often than this waits for a yes
_JUDGE_ERRORS = 0.1  # the share of a judge's new verdicts that may be unreadable


class Costly(UserError):
    def __init__(self, calls: int) -> None:
        super().__init__(f"to see what that changes I need about {calls:,} calls to the judge")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The spec as it was compiled, and the run as that spec grades it. Readers hold one and need no lock."""

    compilation: Compilation
    stamps: dict[Path, object]
    regrader: Regrader
    graded: Regraded
    offered: tuple[str, ...]  # the runs that this one was chosen from, the newest last

    @cached_property
    def clean(self) -> Cleaner:
        return Cleaner(self.graded.run.plan)

    @cached_property
    def _sites(self) -> Sites:
        return Sites(self.compilation)

    @property
    def unrun(self) -> int:
        """The stored trials that need a new run."""
        return len(self.regrader.stored.trials) - len(self.graded.run.trials)

    def owns(self, path: Path) -> bool:
        return path in self.stamps and not path.is_relative_to(STDLIB)

    def site(self, key: Key) -> Site:
        if key not in self.graded.results:
            raise UserError("this trial's case has changed, so it needs a new run")
        return self._sites.of(self.graded.positions.case(*key[:2]))


@dataclass(frozen=True, eq=False)
class Draft:
    correction: Correction
    words: str
    edit: Edit
    base: Snapshot
    plan: Plan
    graded: Regraded
    moves: list[Move]


class Bench:
    def __init__(
        self,
        spec: Path,
        options: Options | None = None,
        run: str | None = None,
        budget: float | None = None,
        turns: Turns | None = None,
    ) -> None:
        """`run` is a run's id; by default the bench follows the latest, and prefers a complete one."""
        if not SharedDatabase.exists(spec.parent):
            raise UserError(f"there is no run of {spec.name} to review yet", "`touchstone run` makes one")
        self.spec, self.database, self.reviews = spec, SharedDatabase(spec.parent), Reviews(spec)
        self._options, self._run, self._turns = options or Options(), run, turns or Turns()
        self.purse = Purse(Calls(), budget)
        self._files = Files()
        self._failed: tuple[dict[Path, object], tuple[str, ...]] | None = None
        self.problem: UserError | None = None  # why the snapshot is behind the files or the store
        self.snapshot = self._turns.take(lambda: self._opened(None))

    def refresh(self) -> Snapshot:
        """Follow what an editor saved and what was run since."""
        if self._is_behind():
            self._turns.take(self._catch_up)
        return self.snapshot

    def draft(self, correction: Correction, key: Key, consented: bool = False, meant: Written | None = None) -> Draft:
        """Compile and grade a correction without writing it. `meant` is its check, whatever number that has now."""
        return self._turns.take(lambda: self._draft(correction, key, consented, meant))

    def apply(self, draft: Draft, reviewer: str) -> None:
        """Write exactly the draft's bytes."""

        def work() -> None:
            if self._current() is not draft.base:
                raise ChangedMeanwhile(draft.edit.path)
            self._commit([draft.edit], self._recorder(draft.words, reviewer, [draft.edit]), draft)

        self._turns.take(work)

    def change(self, make: Callable[[Snapshot], Sequence[Edit]], words: str, reviewer: str) -> None:
        """Write edits that change no grade, such as a gold label."""

        def work() -> None:
            base = self._current()
            if changes := make(base):
                for edit in (each for each in changes if each.before is not None):
                    _check_own(edit.path, base)
                    if _stamp(edit.path) != base.stamps[edit.path]:
                        raise ChangedMeanwhile(edit.path)
                self._commit(changes, self._recorder(words, reviewer, changes))

        self._turns.take(work)

    def undo(self, change: Change) -> list[Move]:
        def work() -> list[Move]:
            if change not in self.reviews.changes() or change.undone:
                raise UserError("that change has already been undone")
            before = self._current()
            made = [Edit(self._path(name), old, new) for name, old, new in self.reviews.files_of(change.id)]
            for edit in made:
                _check_own(edit.path, before)
            self._commit([edits.reverse(each) for each in reversed(made)], lambda: self.reviews.mark_undone(change.id))
            return moves(before.graded, self.snapshot.graded)

        return self._turns.take(work)

    def _draft(self, correction: Correction, key: Key, consented: bool, meant: Written | None) -> Draft:
        base = self._current()
        if meant:
            correction = correction.model_copy(update={"line": base.site(key).number_of(meant)})
        path, splices, words = rewrite(correction, base.site(key))
        _check_own(path, base)
        saved = path.read_bytes()
        if _stamp(path) != base.stamps[path]:
            raise ChangedMeanwhile(path)
        edit = Edit(path, saved, splices.applied_to(saved))
        if edit.after == saved:
            raise UserError("the spec already says that")
        self._files.unsaved = {path: (edit.after or b"").decode("utf-8-sig")}
        try:
            _, plan = self._compiled(base.regrader)
        except SpecError as error:
            raise _unfit(error, correction) from None
        finally:
            self._files.unsaved = {}
        graded = base.regrader.regrade(plan, base.graded)
        if graded.unasked:
            if graded.unasked > FREE_CALLS and not consented:
                raise Costly(graded.unasked)
            graded = base.regrader.regrade(plan, graded, self.purse)
        moved = moves(base.graded, graded)
        _check_grading(moved, graded)
        if not correction.always and (other := next((each for each in moved if each.before.case != key[1]), None)):
            message = f"I cannot keep that to this case: it would also change {other.before.case}"
            raise UserError(message, "give the rows an id column, or say “always”")
        return Draft(correction, words, edit, base, plan, graded, moved)

    def _commit(self, changes: Sequence[Edit], record: Callable[[], None], draft: Draft | None = None) -> None:
        """The files are put back unless they compile, grade and are on record."""
        before = self.snapshot
        edits.write(changes)
        try:
            compilation, plan = self._compiled(before.regrader)
            if draft and plan.to_json() != draft.plan.to_json():
                raise UserError("the spec no longer means what I read back")
            graded = draft.graded if draft else before.regrader.regrade(plan, before.graded)
            if plan.judges and graded.unasked <= FREE_CALLS:  # this brings the audits up to date
                graded = before.regrader.regrade(plan, graded, self.purse)
            after = Snapshot(compilation, _stamps(compilation), before.regrader, graded, before.offered)
            record()
        except BaseException as error:
            edits.write([edits.reverse(each) for each in reversed(changes)])
            if isinstance(error, UserError):
                cause = _first_mistake(error) if isinstance(error, SpecError) else error.message
                raise UserError(f"that broke the grading, so I rolled it back: {cause}", error.hint) from None
            raise
        self.snapshot = after

    def _recorder(self, words: str, reviewer: str, changes: Sequence[Edit]) -> Callable[[], None]:
        run = self.snapshot.regrader.stored.id
        files = [(os.path.relpath(each.path, self.spec.parent), each.before, each.after) for each in changes]
        return lambda: self.reviews.add_change(words, reviewer, run, files)

    def _path(self, name: str) -> Path:
        return Path(os.path.normpath(self.spec.parent / name))

    def _current(self) -> Snapshot:
        self._catch_up()
        if self.problem:
            raise self.problem
        return self.snapshot

    def _is_behind(self) -> bool:
        stamps, offered = self._failed or (self.snapshot.stamps, self.snapshot.offered)
        return any(_stamp(path) != stamp for path, stamp in stamps.items()) or _ids(self._entries()) != offered

    def _catch_up(self) -> None:
        if not self._is_behind():
            return
        seen = {path: _stamp(path) for path in self.snapshot.stamps}, _ids(self._entries())
        try:
            self.snapshot, self.problem, self._failed = self._opened(self.snapshot), None, None
        except SpecError as error:
            message = f"the spec was changed and now has a mistake: {_first_mistake(error)}"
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
            snapshot = self._snapshot_of(entry, earlier, _ids(entries))
            if snapshot.graded.run.trials:
                return snapshot
        if not self.reviews.changes():
            hint = "run it again, or give the --set, --model and --matrix that the run had"
            raise UserError(f"run {entry.id} asked other questions or other models than the spec does now", hint)
        return snapshot

    def _snapshot_of(self, entry: runs.RunEntry, earlier: Snapshot | None, offered: tuple[str, ...]) -> Snapshot:
        if earlier and earlier.regrader.entry.id == entry.id:
            regrader, reusable = earlier.regrader, earlier.graded
        else:
            regrader, reusable = Regrader(runs.load(self.database, entry), entry, self.spec.parent, self.database), None
        compilation, plan = self._compiled(regrader)
        stamps = _stamps(compilation)
        return Snapshot(compilation, stamps, regrader, regrader.regrade(plan, reusable), offered)

    def _compiled(self, regrader: Regrader) -> tuple[Compilation, Plan]:
        stored = regrader.stored.plan
        options = replace(self._options, matrix=self._options.matrix or stored.matrix, trials=stored.trials)
        compilation = compile_file(self.spec, options, self._files)
        if not options.models and (models := _given_models(stored, compilation)):
            compilation = compile_file(self.spec, replace(options, models=models), self._files)
        if compilation.plan is None:
            raise SpecError(compilation.diagnostics)
        return compilation, compilation.plan


def _is_complete(entry: runs.RunEntry) -> bool:
    return entry.status == "finished" and not entry.facts["only"]


def _ids(entries: Sequence[runs.RunEntry]) -> tuple[str, ...]:
    return tuple(each.id for each in entries)


def _given_models(plan: Plan, compilation: Compilation) -> tuple[str, ...]:
    """What a run's `--model` options were, if one named a model that the spec does not declare."""
    declared = {each.qualified for each in compilation.root.world.blocks("model")}
    models = {each.model.name: each.model for each in plan.candidates}
    undeclared = {
        name: f"{model.id}@{model.endpoint}" if model.endpoint else name
        for name, model in models.items()
        if name not in declared and name.removesuffix("@") == model.id
    }
    return tuple(undeclared.get(name, name) for name in models) if undeclared else ()


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _stamps(compilation: Compilation) -> dict[Path, object]:
    """A spec that was saved while it was being compiled gets a stamp that nothing matches."""
    stamps = {path: _stamp(path) for path in compilation.session.read}
    for module in compilation.root.world.modules.values():
        if compilation.session.files.source(module.path).text != module.source.text:
            stamps[module.path] = object()
    return stamps


def _check_own(path: Path, snapshot: Snapshot) -> None:
    if not snapshot.owns(path):
        raise UserError(f"{path.name} is not one of this spec's own files, so I will not change it")


def _check_grading(moved: Sequence[Move], graded: Regraded) -> None:
    broken = [each.after for each in moved if each.after and each.after.outcome == "error"]
    if broken and len(broken) > _JUDGE_ERRORS * graded.calls:
        reason = graded.detail(broken[0][:3]).grade.get("reason", "")
        raise UserError(f"that would leave {counted(len(broken), 'trial')} without a grade: {reason}")


def _first_mistake(error: SpecError) -> str:
    return next(each.message for each in error.diagnostics if each.level == "error")


def _unfit(error: SpecError, correction: Correction) -> UserError:
    mistake = next(each for each in error.diagnostics if each.level == "error")
    if mistake.code == "nothing-to-grade":
        return UserError("that would leave a case with nothing to check", "replace the check instead")
    if correction.action.endswith("instruction") and mistake.code == "missing-recording":
        return UserError(
            "these answers are recordings, and none answers the new instruction", "that needs a live model"
        )
    return UserError(f"that would not compile: {mistake.message}", mistake.hint)
