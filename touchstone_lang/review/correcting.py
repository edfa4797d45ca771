"""What the room does when a reviewer asks for a change: it drafts it, reads it back, makes it and undoes it."""

from touchstone_lang.errors import UserError
from touchstone_lang.review.commands import Command
from touchstone_lang.review.correction import Correction
from touchstone_lang.review.dialogue import TRY, Dialogue
from touchstone_lang.review.drafting import Costly
from touchstone_lang.review.edits import ChangedMeanwhile
from touchstone_lang.review.read_back import draft_document, what_moves
from touchstone_lang.review.rewriting import NeedsAlways, subject
from touchstone_lang.review.room import sentence
from touchstone_lang.review.run_advice import unrecorded
from touchstone_lang.review.sites import CheckGone
from touchstone_lang.store.reviews import Change


def on_correct(talk: Dialogue, command: Command) -> None:
    if command.correction is None:
        raise UserError("I need to know what to change")
    talk.drop_draft()
    talk.meant = subject(command.correction, talk.room.bench.snapshot.site(talk.key))
    _propose(talk, command.correction)


def on_always(talk: Dialogue, _: Command) -> None:
    _propose(talk, _pending(talk).model_copy(update={"always": True}))


def on_only_here(talk: Dialogue, _: Command) -> None:
    _propose(talk, _pending(talk).model_copy(update={"always": False}))


def _pending(talk: Dialogue) -> Correction:
    if talk.correction is None:
        raise UserError("there is no change on the table", TRY)
    return talk.correction


def _propose(talk: Dialogue, correction: Correction, consented: bool = False, again: bool = False) -> None:
    talk.drop_draft()
    talk.said = [each for each in talk.said if each != "What should change?"]
    talk.aloud = list(talk.said)
    talk.correction = correction
    try:
        talk.draft = talk.room.bench.draft(correction, talk.key, consented, talk.meant)
    except CheckGone:
        talk.drop_draft()
        raise
    except NeedsAlways as error:
        talk.stage = "scope"
        talk.tell(sentence(error.message), "Shall I draft it for them all?")
    except Costly as error:
        talk.stage = "cost"
        talk.tell(sentence(error.message), "Shall I make them?")
    else:
        talk.stage = "draft"
        if again:
            talk.tell("Here it is again.")
        read_back(talk)


def read_back(talk: Dialogue) -> None:
    assert talk.draft is not None
    draft = draft_document(talk.draft, talk.key, talk.room.table().verdicts.by_trial)
    talk.aloud += [draft["words"], draft["effect"], *draft["notes"], *draft["cautions"]]
    talk.tell("Shall I make this change?")


def on_apply(talk: Dialogue, _: Command) -> None:
    correction, draft, before = _pending(talk), talk.draft, talk.detail()
    if talk.stage == "cost":
        return _propose(talk, correction, consented=True)
    if draft is None:
        raise UserError("there is no change on the table", TRY)
    talk.drop_draft()
    try:
        talk.made.add(talk.room.bench.apply(draft, talk.name))
    except ChangedMeanwhile:
        is_same_run = talk.room.bench.snapshot.original is draft.base.original
        news = "The spec changed" if is_same_run else "A new run came in"
        talk.tell(f"{news} after I read that back, so I wrote nothing.")
        return _propose(talk, correction, again=True)
    now = draft.graded.results.get(before.result[:3])
    reviewed = before.result[:3] in talk.room.table().verdicts.by_trial
    if now and now.outcome not in (before.result.outcome, "error") and not reviewed:
        talk.record(before, now.outcome)  # changing its grade is a way of disagreeing with it
    talk.stage = "corrected"
    talk.tell("Done.", what_moves(draft.moves, done=True))
    if not talk.knows_to_run and (advice := unrecorded(talk.room.bench.snapshot)):
        talk.aloud.append(advice)  # the page has it in writing
        talk.knows_to_run = True
    return talk.tell("Ready for the next one?")


def on_cancel(talk: Dialogue, _: Command) -> None:
    talk.drop_draft()
    talk.tell("Nothing was changed.")


def _to_undo(talk: Dialogue, command: Command) -> Change:
    """The one that is named, or else the speaker's own last, or else anyone's."""
    changes = [each for each in talk.room.bench.reviews.changes() if not (each.undone or each.is_replaced)]
    if command.change:
        changes = [each for each in changes if each.id == command.change]
    if not changes:
        raise UserError("there is nothing to undo")
    return next((each for each in changes if each.id in talk.made), changes[0])


def on_undo(talk: Dialogue, command: Command) -> None:
    (on_confirm_undo if _to_undo(talk, command).id in talk.made else on_offer_undo)(talk, command)


def on_offer_undo(talk: Dialogue, command: Command) -> None:
    change = _to_undo(talk, command)
    talk.drop_draft()
    talk.undoing, talk.stage = (change.id, talk.stage), "undoing"
    whose = "You made this change" if change.id in talk.made else f"{change.reviewer} made this change earlier"
    talk.tell(f"{whose}: {change.words}", "Shall I undo it?")


def on_confirm_undo(talk: Dialogue, command: Command) -> None:
    change = _to_undo(talk, command)
    talk.drop_draft()
    moves = talk.room.bench.undo(change)
    talk.labels = {}
    talk.stage = "correcting" if talk.stage == "corrected" else talk.stage
    talk.tell(f"Undone: {change.words}", what_moves(moves, done=True))
