"""What the room does when a reviewer moves through the trials, and gives a verdict on one."""

from touchstone_lang.decide.wording import percent
from touchstone_lang.errors import UserError
from touchstone_lang.report.wording import counted
from touchstone_lang.review import narration
from touchstone_lang.review.commands import Command
from touchstone_lang.review.correcting import read_back
from touchstone_lang.review.dialogue import TRY, Dialogue
from touchstone_lang.review.labelling import label_lone_judge
from touchstone_lang.review.queue import Pick
from touchstone_lang.review.run_advice import coverage
from touchstone_lang.review.verdicts import answer_hash


def on_start(talk: Dialogue, command: Command) -> None:
    if talk.stage != "lobby":
        return on_repeat(talk, command)
    snapshot = talk.room.table().snapshot
    talk.aloud += filter(None, (narration.opening_speech(narration.opening(snapshot)), coverage(snapshot)))
    return on_next(talk, command)


def on_next(talk: Dialogue, _: Command) -> None:
    snapshot, _verdicts, queue = talk.room.table()
    with talk.room.lock:
        pick = queue.next(snapshot.graded, talk.seat, {each.key for each in talk.walked}, talk.only)
    talk.walked += [pick] if pick else []
    _show(talk, pick)


def on_back(talk: Dialogue, _: Command) -> None:
    at = talk.walked.index(talk.pick) if talk.pick in talk.walked else len(talk.walked)
    results = talk.room.table().snapshot.graded.results
    earlier = [each for each in talk.walked[:at] if each.key in results]
    if not earlier:
        raise UserError("this is the first trial")
    _show(talk, earlier[-1])


def on_focus(talk: Dialogue, command: Command) -> None:
    talk.only = command.reason
    on_next(talk, command)


def _show(talk: Dialogue, pick: Pick | None) -> None:
    talk.drop_draft()
    talk.pick, talk.labels, talk.stage = pick, {}, "verdict" if pick else "done"
    if pick is None:
        talk.tell("There are no more of that kind." if talk.only else "That was the last trial.")
        talk.only = None
    else:
        talk.answer = answer_hash(talk.detail())
        _read_out(talk)


def _read_out(talk: Dialogue) -> None:
    snapshot = talk.room.table().snapshot
    talk.aloud.append(narration.trial_speech(narration.trial_document(snapshot, talk.key), snapshot.clean))
    talk.quotes = True
    talk.tell(f"This one {narration.graded_as(talk.detail().result)}. Do you agree?")


def on_agree(talk: Dialogue, command: Command) -> None:
    _on_verdict(talk, command, talk.detail().result.outcome)


def on_disagree(talk: Dialogue, command: Command) -> None:
    _on_verdict(talk, command, "failed" if talk.detail().result.outcome == "passed" else "passed")


def on_should_pass(talk: Dialogue, command: Command) -> None:
    _on_verdict(talk, command, "passed")


def on_should_fail(talk: Dialogue, command: Command) -> None:
    _on_verdict(talk, command, "failed")


def _on_verdict(talk: Dialogue, command: Command, wanted: str) -> None:
    detail = talk.detail()
    if detail.result.outcome == "error":
        raise UserError("this trial has no grade to agree with")
    talk.drop_draft()
    talk.record(detail, wanted)
    if not (talk.in_doubt or talk.is_early):
        label_lone_judge(talk, detail, wanted)
    if wanted != detail.result.outcome:
        talk.stage = "correcting"
        talk.tell(f"Noted: it should have {wanted}.", "What should change?")
    elif not talk.has_more:
        on_next(talk, command)


def on_repeat(talk: Dialogue, _: Command) -> None:
    if talk.draft:
        read_back(talk)
    elif talk.is_at_hand() and talk.stage == "verdict":
        _read_out(talk)
    else:
        on_help(talk, _)


def on_trust(talk: Dialogue, _: Command) -> None:
    snapshot, verdicts, _queue = talk.room.table()
    with talk.room.lock:
        trust = verdicts.trust(snapshot.graded)
    talk.tell(f"Reviewers agreed with {trust.overall.agreed:,} of {counted(trust.overall.reviewed, 'trial')}.")
    if trust.sample.interval:
        low, high = map(percent, trust.sample.interval)
        talk.tell(f"Going by the {trust.sample.reviewed:,} drawn at random, trust is between {low} and {high}.")
    else:
        talk.tell("None was drawn at random, so trust is not known yet.")


def on_help(talk: Dialogue, _: Command) -> None:
    talk.tell(f"Tell me what should change, or move on to the next trial. {TRY}")


def on_quiet(talk: Dialogue, _: Command) -> None:
    talk.said.append("I am listening.")
