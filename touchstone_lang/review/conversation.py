"""One reviewer's walk through the trials. Buttons, typed words and speech all arrive here as commands."""

import threading
from collections.abc import Sequence
from typing import Literal

from touchstone_lang.decide.wording import percent
from touchstone_lang.errors import UserError
from touchstone_lang.grading.judging.spelling import verdict_named
from touchstone_lang.report.wording import counted
from touchstone_lang.results.run import TrialDetail
from touchstone_lang.review import narration
from touchstone_lang.review.bench import Costly, Draft
from touchstone_lang.review.commands import Command, Verb, read
from touchstone_lang.review.correction import Correction
from touchstone_lang.review.edits import ChangedMeanwhile
from touchstone_lang.review.gold import label_edits
from touchstone_lang.review.narration import Document
from touchstone_lang.review.queue import TITLES, Pick, Reason
from touchstone_lang.review.rewriting import NeedsAlways, subject
from touchstone_lang.review.room import Room, sentence
from touchstone_lang.review.sites import CheckGone, Written
from touchstone_lang.review.verdicts import answer_hash
from touchstone_lang.store.reviews import Change

Stage = Literal["lobby", "verdict", "correcting", "scope", "cost", "draft", "corrected", "undoing", "done"]

# What a bare yes and a bare no mean, given what was last asked.
_ANSWERS: dict[Stage, tuple[Verb, Verb]] = {
    "lobby": ("start", "quiet"),
    "verdict": ("agree", "disagree"),
    "correcting": ("repeat", "next"),
    "scope": ("always", "cancel"),
    "cost": ("apply", "cancel"),
    "draft": ("apply", "cancel"),
    "corrected": ("next", "quiet"),
    "undoing": ("undo", "cancel"),
    "done": ("next", "quiet"),
}
_WITHOUT_A_TRIAL = (
    "start",
    "next",
    "back",
    "undo",
    "offer_undo",
    "cancel",
    "focus",
    "repeat",
    "trust",
    "help",
    "quiet",
)
_WRITING = ("apply", "undo", "label")
_TRY = "Try “it must mention Paris”, “remove check 2” or “set the pass mark to 50 percent”."


class Conversation:
    def __init__(self, room: Room, seat: str, name: str = "") -> None:
        self.room, self.seat, self.name = room, seat, name
        self.lock = threading.RLock()
        self.turn = 0
        self.stage: Stage = "lobby"
        self.heard = ""
        self.said: list[str] = []  # shown and spoken
        self.speech = ""  # all that is spoken, which may quote the trial
        self.quotes = False  # whether it does
        self.trouble = False
        self._in_doubt = False
        self._aloud: list[str] = []
        self._pick: Pick | None = None
        self._answer = ""  # a hash of what the pick showed
        self._walked: list[Pick] = []
        self._only: Reason | None = None
        self._correction: Correction | None = None
        self._meant: Written | None = None  # the check that it is about, whose number may change
        self._draft: Draft | None = None
        self._undoing: tuple[int, Stage] | None = None  # the change that waits for a yes, and the stage to return to
        self._labels: dict[int, str] = {}

    def say(self, words: str, over: bool = False) -> None:
        """`over` means heard while the room was speaking. If it was reading an answer, they may be that answer's."""
        with self.lock:
            self._in_doubt = over and self.quotes
            try:
                self._take_turn(words, None)
            finally:
                self._in_doubt = False

    def do(self, *commands: Command) -> None:
        self._take_turn("", commands)

    def document(self) -> Document:
        with self.lock:
            snapshot, verdicts, _ = self.room.table()
            pick = self._pick if self._is_at_hand() else None
            trial = pick and narration.trial_document(snapshot, pick.key)
            if pick and trial:
                verdict = verdicts.by_trial.get(pick.key)
                trial |= {"reason": TITLES[pick.reason], "wanted": verdict and verdict.wanted, "labels": self._labels}
            return {
                "turn": self.turn,
                "stage": self.stage,
                "heard": snapshot.clean(self.heard),
                "said": snapshot.clean(" ".join(self.said)),
                "trouble": self.trouble,
                "opening": narration.opening(snapshot) if self.stage in ("lobby", "done") else None,
                "trial": trial,
                "draft": self._draft and pick and narration.draft_document(self._draft, pick.key, verdicts.by_trial),
                "only": self._only,
                "room": self.room.document(),
            }

    def _take_turn(self, words: str, commands: Sequence[Command] | None) -> None:
        with self.lock:
            self.heard, self.said, self._aloud, self.quotes, self.trouble = words, [], [], False, False
            try:
                for command in self._understood(words) if commands is None else commands:
                    self._obey(command)
            except UserError as error:
                self.trouble = True
                self.quotes = self._draft is None  # why a draft was refused may quote an answer
                self._tell(sentence(error.message, error.hint))
            finally:
                self.turn += 1
                self.speech = self.room.bench.snapshot.clean(" ".join(self._aloud))

    def _understood(self, words: str) -> Sequence[Command]:
        commands, assistant = read(words), self.room.assistant
        if commands is None and assistant and self._pick and self._is_at_hand():
            site = self.room.bench.snapshot.site(self._pick.key)
            commands = assistant.read(words, site, self._detail().result.outcome)
        if commands is None:
            raise UserError("I did not follow that", "I am waiting for your answer" if self._draft else _TRY)
        return commands

    def _obey(self, command: Command) -> None:
        verb = _ANSWERS[self.stage][command.verb == "no"] if command.verb in ("yes", "no") else command.verb
        if self._in_doubt and verb in _WRITING:
            raise UserError("I was talking, so please say that again")
        if self._undoing:
            (change, self.stage), self._undoing = self._undoing, None
            if verb in ("undo", "apply"):
                verb, command = "undo", Command(verb="undo", change=command.change or change)
        if verb not in _WITHOUT_A_TRIAL and not self._is_at_hand():
            self._drop_draft()
            if self.stage in ("lobby", "done"):
                raise UserError("there is no trial on the table")
            self._tell("That trial has changed since, so I have left it.")
            verb = "next"
        getattr(self, f"_on_{verb}")(command)

    def _on_start(self, command: Command) -> None:
        if self.stage != "lobby":
            return self._on_repeat(command)
        snapshot = self.room.table().snapshot
        self._aloud += filter(
            None, (narration.opening_speech(narration.opening(snapshot)), narration.coverage(snapshot))
        )
        return self._on_next(command)

    def _on_next(self, _: Command) -> None:
        snapshot, _verdicts, queue = self.room.table()
        with self.room.lock:
            pick = queue.next(snapshot.graded, self.seat, {each.key for each in self._walked}, self._only)
        self._walked += [pick] if pick else []
        self._show(pick)

    def _on_back(self, _: Command) -> None:
        at = self._walked.index(self._pick) if self._pick in self._walked else len(self._walked)
        results = self.room.table().snapshot.graded.results
        earlier = [each for each in self._walked[:at] if each.key in results]
        if not earlier:
            raise UserError("this is the first trial")
        self._show(earlier[-1])

    def _on_focus(self, command: Command) -> None:
        self._only = command.reason
        self._on_next(command)

    def _show(self, pick: Pick | None) -> None:
        self._drop_draft()
        self._pick, self._labels, self.stage = pick, {}, "verdict" if pick else "done"
        if pick is None:
            self._tell("There are no more of that kind." if self._only else "That was the last trial.")
            self._only = None
        else:
            self._answer = answer_hash(self._detail())
            self._read_out()

    def _read_out(self) -> None:
        assert self._pick is not None
        snapshot = self.room.table().snapshot
        self._aloud.append(narration.trial_speech(narration.trial_document(snapshot, self._pick.key), snapshot.clean))
        self.quotes = True
        self._tell(f"This one {narration.graded_as(self._detail().result)}. Do you agree?")

    def _on_agree(self, command: Command) -> None:
        self._on_verdict(command, self._detail().result.outcome)

    def _on_disagree(self, command: Command) -> None:
        self._on_verdict(command, "failed" if self._detail().result.outcome == "passed" else "passed")

    def _on_should_pass(self, command: Command) -> None:
        self._on_verdict(command, "passed")

    def _on_should_fail(self, command: Command) -> None:
        self._on_verdict(command, "failed")

    def _on_verdict(self, command: Command, wanted: str) -> None:
        detail = self._detail()
        if detail.result.outcome == "error":
            raise UserError("this trial has no grade to agree with")
        self._drop_draft()
        self._record(detail, wanted)
        if not self._in_doubt:
            self._label_lone_judge(detail, wanted)
        if wanted == detail.result.outcome:
            self._on_next(command)
        else:
            self.stage = "correcting"
            self._tell(f"Noted: it should have {wanted}.", "What should change?")

    def _record(self, detail: TrialDetail, wanted: str) -> None:
        verdicts = self.room.table().verdicts
        with self.room.lock:
            verdicts.record(detail, wanted, self.name, self._pick is not None and self._pick.reason == "sample")

    def _label_lone_judge(self, detail: TrialDetail, wanted: str) -> None:
        """Where one audited yes-or-no judge is all the grading, a verdict on the trial is a label for the judge."""
        assert self._pick is not None
        snapshot, findings = self.room.bench.snapshot, narration.findings_of(detail.grade["lines"])
        if len(findings) != 1 or len(snapshot.site(self._pick.key).lines) != 1:
            return
        judge, site = snapshot.graded.run.plan.judges[findings[0][0]["judge"]], snapshot.site(self._pick.key)
        fair = judge.audit and judge.audit.path and (self._pick.reason == "sample" or not judge.audit.random_sample)
        if fair and judge.form == "yes_no" and site.judge_of(site.lines[0].test):
            try:
                self._on_label(Command(verb="label", verdict="right" if wanted == detail.result.outcome else "wrong"))
            except UserError as error:
                self._tell(sentence(error.message))

    def _on_label(self, command: Command) -> None:
        assert self._pick is not None
        key, findings = self._pick.key, narration.findings_of(self._detail().grade["lines"])
        number = command.finding or (len(findings) == 1)
        if not 0 < number <= len(findings):
            hint = "say which, as in “judge 2 is wrong”" if findings else ""
            raise UserError("there are several verdicts" if findings else "no judge graded this trial", hint)
        note, finding = findings[number - 1]
        judge = self.room.bench.snapshot.graded.run.plan.judges[note["judge"]]
        others = [each for each in judge.verdicts if each != finding["verdict"]]
        relative = {"right": finding["verdict"], "wrong": others[0] if len(others) == 1 else None}
        label = verdict_named(command.verdict, judge.verdicts) or relative.get(command.verdict)
        if label is None:
            raise UserError("what should it have said?", f"say “the judge should say” one of: {', '.join(others)}")
        if judge.audit and judge.audit.random_sample and self._pick.reason != "sample":
            raise UserError(f"the gold file of {judge.name} is a random sample, and this trial was not drawn at random")
        words = f"Label {key[1]} as “{label}” for the judge {judge.name}."
        self.room.bench.change(lambda now: label_edits(now, key, note, finding["criterion"], label), words, self.name)
        self._labels[int(number)] = label
        trust = next(each for each in self.room.bench.snapshot.graded.decision.judges if each.judge == judge.name)
        kappa = trust.agreement and trust.agreement.kappa.value
        figure = "" if kappa is None else f", and its kappa is {kappa:.2f}"
        self._tell(f"The judge {judge.name} now has {counted(trust.rows, 'label')}{figure}.")

    def _on_correct(self, command: Command) -> None:
        if command.correction is None:
            raise UserError("I need to know what to change")
        assert self._pick is not None
        self._drop_draft()
        self._meant = subject(command.correction, self.room.bench.snapshot.site(self._pick.key))
        self._propose(command.correction)

    def _on_always(self, _: Command) -> None:
        self._propose(self._pending().model_copy(update={"always": True}))

    def _on_only_here(self, _: Command) -> None:
        self._propose(self._pending().model_copy(update={"always": False}))

    def _pending(self) -> Correction:
        if self._correction is None:
            raise UserError("there is no change on the table", _TRY)
        return self._correction

    def _propose(self, correction: Correction, consented: bool = False, again: bool = False) -> None:
        assert self._pick is not None
        self._drop_draft()
        self.said = [each for each in self.said if each != "What should change?"]
        self._aloud = list(self.said)
        self._correction = correction
        try:
            self._draft = self.room.bench.draft(correction, self._pick.key, consented, self._meant)
        except CheckGone:
            self._drop_draft()
            raise
        except NeedsAlways as error:
            self.stage = "scope"
            self._tell(sentence(error.message), "Shall I draft it for them all?")
        except Costly as error:
            self.stage = "cost"
            self._tell(sentence(error.message), "Shall I make them?")
        else:
            self.stage = "draft"
            if again:
                self._tell("Here it is again.")
            self._read_back()

    def _read_back(self) -> None:
        assert self._draft is not None and self._pick is not None
        draft = narration.draft_document(self._draft, self._pick.key, self.room.table().verdicts.by_trial)
        self._aloud += [draft["words"], draft["effect"], *draft["cautions"]]
        self._tell("Shall I make this change?")

    def _on_apply(self, _: Command) -> None:
        correction, draft, before = self._pending(), self._draft, self._detail()
        if self.stage == "cost":
            return self._propose(correction, consented=True)
        if draft is None:
            raise UserError("there is no change on the table", _TRY)
        self._drop_draft()
        try:
            self.room.bench.apply(draft, self.name)
        except ChangedMeanwhile:
            self._tell("The spec changed after I read that back, so I wrote nothing.")
            return self._propose(correction, again=True)
        now = draft.graded.results.get(before.result[:3])
        reviewed = before.result[:3] in self.room.table().verdicts.by_trial
        if now and now.outcome not in (before.result.outcome, "error") and not reviewed:
            self._record(before, now.outcome)  # changing its grade is a way of disagreeing with it
        self.stage = "corrected"
        return self._tell("Done.", narration.what_moves(draft.moves, done=True), "Ready for the next one?")

    def _on_cancel(self, _: Command) -> None:
        self._drop_draft()
        self._tell("Nothing was changed.")

    def _drop_draft(self) -> None:
        self._draft = self._correction = None
        if self.stage in ("draft", "scope", "cost"):
            reviewed = self._pick is not None and self._pick.key in self.room.table().verdicts.by_trial
            self.stage = "correcting" if reviewed else "verdict"

    def _to_undo(self, command: Command) -> Change:
        changes = [each for each in self.room.bench.reviews.changes() if not each.undone]
        # A bare "undo" takes back the speaker's own last change, never a colleague's.
        wanted = (each.id == command.change if command.change else each.reviewer == self.name for each in changes)
        change = next((each for each, fits in zip(changes, wanted, strict=True) if fits), None)
        if change is None:
            raise UserError("there is nothing to undo")
        return change

    def _on_offer_undo(self, command: Command) -> None:
        change = self._to_undo(command)
        self._drop_draft()
        self._undoing, self.stage = (change.id, self.stage), "undoing"
        self._tell(sentence(f"The last change was: {change.words}"), "Shall I undo it?")

    def _on_undo(self, command: Command) -> None:
        change = self._to_undo(command)
        self._drop_draft()
        moves = self.room.bench.undo(change)
        self._labels = {}
        self.stage = "correcting" if self.stage == "corrected" else self.stage
        self._tell("Undone.", narration.what_moves(moves, done=True))

    def _on_repeat(self, _: Command) -> None:
        if self._draft:
            self._read_back()
        elif self._is_at_hand() and self.stage == "verdict":
            self._read_out()
        else:
            self._on_help(_)

    def _on_trust(self, _: Command) -> None:
        snapshot, verdicts, _queue = self.room.table()
        with self.room.lock:
            trust = verdicts.trust(snapshot.graded)
        self._tell(f"Reviewers agreed with {trust.overall.agreed:,} of {counted(trust.overall.reviewed, 'trial')}.")
        if trust.sample.interval:
            low, high = map(percent, trust.sample.interval)
            self._tell(f"Going by the {trust.sample.reviewed:,} drawn at random, trust is between {low} and {high}.")

    def _on_help(self, _: Command) -> None:
        self._tell(f"Tell me what should change, or move on to the next trial. {_TRY}")

    def _on_quiet(self, _: Command) -> None:
        self.said.append("I am listening.")

    def _is_at_hand(self) -> bool:
        """Whether the trial on show is still the one that the reviewer saw."""
        results = self.room.table().snapshot.graded.results
        return self._pick is not None and self._pick.key in results and answer_hash(self._detail()) == self._answer

    def _detail(self) -> TrialDetail:
        assert self._pick is not None
        return self.room.bench.snapshot.graded.detail(self._pick.key)

    def _tell(self, *sentences: str) -> None:
        self.said += sentences
        self._aloud += sentences
