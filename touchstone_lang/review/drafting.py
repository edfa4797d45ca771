"""Compiles a correction and grades the trials that it reaches, with nothing written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from touchstone_lang.errors import UserError
from touchstone_lang.project import SpecError
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.wording import counted
from touchstone_lang.review.compiling import Compiler, Part, first_mistake, plan_of
from touchstone_lang.review.correction import Correction
from touchstone_lang.review.edits import ChangedMeanwhile, Edit
from touchstone_lang.review.flags import without_idle_flags
from touchstone_lang.review.history import History
from touchstone_lang.review.reach import Reach
from touchstone_lang.review.regraded import Key, Move, Regraded, moves
from touchstone_lang.review.regrading import Purse, regrade
from touchstone_lang.review.rewriting import rewrite
from touchstone_lang.review.sites import Site
from touchstone_lang.review.snapshot import Snapshot
from touchstone_lang.review.splices import Splices
from touchstone_lang.scrub import REDACTED
from touchstone_lang.store.reviews import Change

FREE_CALLS = 50  # a draft that would ask judges more often than this waits for a yes
_JUDGE_ERRORS = 0.1  # the share of a judge's new verdicts that may be unreadable


class Costly(UserError):
    def __init__(self, calls: int) -> None:
        super().__init__(f"to see what that changes I need about {calls:,} calls to the judge")


@dataclass(frozen=True, eq=False)
class Draft:
    correction: Correction
    words: str
    title: str  # the same for the list of changes, where "this case" would mean nothing
    notes: list[str]  # what else a reviewer should know, such as how far it reaches
    wider: str  # the cases that "always" means for it
    edits: list[Edit]
    base: Snapshot
    graded: Regraded
    moves: list[Move]
    mark: str  # for one case: the text that it writes to make the exception
    replaced: list[Change]  # the one-case changes that it takes out


def make_draft(
    base: Snapshot,
    compiler: Compiler,
    history: History,
    correction: Correction,
    key: Key,
    purse: Purse,
    consented: bool,
) -> Draft:
    site = base.site(key)
    rewritten = rewrite(correction, site)
    edits = _edits(base, rewritten.files)
    if not edits:
        raise UserError("the spec already says that")
    _check_no_credential(edits, base.clean)
    unsaved = {each.path: (each.after or b"").decode("utf-8-sig") for each in edits}
    part = _part(site, correction.always, rewritten.reach)
    try:
        plan = plan_of(compiler.part(base.compilation, unsaved, part, correction.action.endswith("instruction")))
    except SpecError as error:
        raise _unfit(error, correction) from None
    graded = regrade(base.original, plan, base.graded, None, part.covers)
    if graded.unasked:
        if graded.unasked > FREE_CALLS and not consented:
            raise Costly(graded.unasked)
        graded = regrade(base.original, plan, graded, purse, part.covers)
    moved = moves(base.graded, graded)
    _check_grading(moved, graded)
    if not correction.always and (other := next((each for each in moved if each.before.case != key[1]), None)):
        message = f"I cannot keep that to this case: it would also change {other.before.case}"
        raise UserError(message, "give the rows an id column, or say “always”")
    replaced, kept = history.touched_by(edits)
    notes = [*rewritten.notes, *_listed("This replaces", replaced), *_listed("This keeps", kept * correction.always)]
    words, wider, mark = rewritten.words, rewritten.wider, rewritten.mark
    title = words if correction.always else words.replace("this case", key[1], 1)
    return Draft(correction, words, title, notes, wider, edits, base, graded, moved, mark, replaced)


def _edits(base: Snapshot, files: Mapping[Path, Splices]) -> list[Edit]:
    for path in files:
        base.check_own(path)
    modules = base.compilation.root.world.modules.values()
    try:
        saved = {each.path: each.path.read_bytes() for each in modules if base.owns(each.path)}
    except OSError:
        raise ChangedMeanwhile(next(iter(files))) from None
    for path in saved:
        base.check_unchanged(path)
    edited = saved | {path: splices.applied_to(saved[path]) for path, splices in files.items()}
    tidied = without_idle_flags(saved, edited)
    return [Edit(path, saved[path], tidied[path]) for path in {**files, **saved} if tidied[path] != saved[path]]


def _check_no_credential(edits: Sequence[Edit], clean: Cleaner) -> None:
    """The read-back would hide it, and the spec is a file that gets committed."""
    for edit in edits:
        come, gone = (b"\n".join(lines).decode() for lines in (edit.added, edit.removed))
        hidden = [clean(text).count(REDACTED) - text.count(REDACTED) for text in (come, gone)]
        if hidden[0] > hidden[1]:
            message = f"that would write what looks like a key or a password into {edit.path.name}"
            raise UserError(message, "name only how it starts, or make that change in an editor")


def _listed(opening: str, changes: Sequence[Change]) -> list[str]:
    words = " ".join(each.words for each in changes)
    return [f"{opening} {counted(len(changes), 'earlier correction')}: {words}"] if changes else []


def _part(site: Site, always: bool, reach: Reach | None) -> Part:
    if always:
        return Part(reach.places if reach else site.declaration.suite_places)
    places = {site.declaration.declared.id: site.declaration.place}
    # Rows that ask the same are numbered in their ids, so none can be compiled without those before it.
    return Part(places, (site.case.id, guard) if (guard := site.guard) and "~" not in site.case.id else None)


def _check_grading(moved: Sequence[Move], graded: Regraded) -> None:
    broken = [each.after for each in moved if each.after and each.after.outcome == "error"]
    if broken and len(broken) > _JUDGE_ERRORS * graded.calls:
        reason = graded.detail(broken[0][:3]).grade.get("reason", "")
        raise UserError(f"that would leave {counted(len(broken), 'trial')} without a grade: {reason}")


def _unfit(error: SpecError, correction: Correction) -> UserError:
    mistake = first_mistake(error)
    if mistake.code == "nothing-to-grade":
        return UserError("that would leave a case with nothing to check", "replace the check instead")
    if correction.action.endswith("instruction") and mistake.code == "missing-recording":
        message = "these answers are recordings, and none answers the new instruction"
        return UserError(message, "that needs a live model")
    return UserError(f"that would not compile: {mistake.message}", mistake.hint)
