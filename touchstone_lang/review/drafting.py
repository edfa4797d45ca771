"""Compiles a correction and grades the trials that it reaches, with nothing written."""

from collections.abc import Sequence
from dataclasses import dataclass

from touchstone_lang.errors import UserError
from touchstone_lang.project import SpecError
from touchstone_lang.report.wording import counted
from touchstone_lang.review.compiling import Compiler, Part, first_mistake, plan_of
from touchstone_lang.review.correction import Correction
from touchstone_lang.review.edits import Edit
from touchstone_lang.review.reach import Reach
from touchstone_lang.review.regraded import Key, Move, Regraded, moves
from touchstone_lang.review.regrading import Purse, regrade
from touchstone_lang.review.rewriting import rewrite
from touchstone_lang.review.sites import Site
from touchstone_lang.review.snapshot import Snapshot

FREE_CALLS = 50  # a draft that would ask judges more often than this waits for a yes
_JUDGE_ERRORS = 0.1  # the share of a judge's new verdicts that may be unreadable


class Costly(UserError):
    def __init__(self, calls: int) -> None:
        super().__init__(f"to see what that changes I need about {calls:,} calls to the judge")


@dataclass(frozen=True, eq=False)
class Draft:
    correction: Correction
    words: str
    notes: list[str]  # what else a reviewer should know, such as how far it reaches
    wider: str  # the cases that "always" means for it
    edits: list[Edit]
    base: Snapshot
    graded: Regraded
    moves: list[Move]


def make_draft(
    base: Snapshot, compiler: Compiler, correction: Correction, key: Key, purse: Purse, consented: bool
) -> Draft:
    site = base.site(key)
    rewritten, edits = rewrite(correction, site), []
    for path, splices in rewritten.files.items():
        base.check_own(path)
        saved = path.read_bytes()
        base.check_unchanged(path)
        edits += [Edit(path, saved, after)] if (after := splices.applied_to(saved)) != saved else []
    if not edits:
        raise UserError("the spec already says that")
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
    return Draft(correction, rewritten.words, rewritten.notes, rewritten.wider, edits, base, graded, moved)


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
