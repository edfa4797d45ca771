"""One reviewer's turns. Buttons, typed words and speech all arrive here, and leave as commands."""

import threading
from collections.abc import Callable, Sequence

from touchstone_lang.errors import UserError
from touchstone_lang.review import correcting, labelling, narration, walking
from touchstone_lang.review.commands import Command, Verb, read
from touchstone_lang.review.dialogue import TRY, Dialogue, Stage
from touchstone_lang.review.narration import Document
from touchstone_lang.review.queue import TITLES
from touchstone_lang.review.read_back import draft_document
from touchstone_lang.review.requirements import Unclear
from touchstone_lang.review.room import Room, sentence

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
Handler = Callable[[Dialogue, Command], None]
_AT_ANY_TIME: dict[Verb, Handler] = {
    "start": walking.on_start,
    "next": walking.on_next,
    "back": walking.on_back,
    "focus": walking.on_focus,
    "repeat": walking.on_repeat,
    "trust": walking.on_trust,
    "help": walking.on_help,
    "quiet": walking.on_quiet,
    "undo": correcting.on_undo,
    "offer_undo": correcting.on_offer_undo,
    "cancel": correcting.on_cancel,
}
_ON_A_TRIAL: dict[Verb, Handler] = {
    "agree": walking.on_agree,
    "disagree": walking.on_disagree,
    "should_pass": walking.on_should_pass,
    "should_fail": walking.on_should_fail,
    "label": labelling.on_label,
    "correct": correcting.on_correct,
    "always": correcting.on_always,
    "only_here": correcting.on_only_here,
    "apply": correcting.on_apply,
}
_WRITING = ("apply", "undo", "label")
# These mean the same whatever the room has replied meanwhile.
_NEEDING_NO_QUESTION = ("should_pass", "should_fail", "correct", "always", "only_here", "cancel", "quiet")


class Conversation(Dialogue):
    def __init__(self, room: Room, seat: str, name: str = "") -> None:
        super().__init__(room, seat, name)
        self.lock = threading.RLock()
        self.turn = 0
        self.heard = ""
        self.speech = ""
        self.trouble = False
        self._spoken_since = 0  # the turn since which there has been only speech, and one trial
        self._asked_at = 0  # the turn that put the question which is now waiting

    def say(self, words: str, over: bool = False) -> None:
        """`over` means heard while the room was speaking. If it was reading an answer, they may be that answer's."""
        with self.lock:
            self.in_doubt = over and self.quotes
            try:
                self._take_turn(words, None)
            finally:
                self.in_doubt = False

    def hear(self, words: str, turn: int, over: bool) -> None:
        """Speech that began during `turn`. People go on talking while their last words are still being transcribed."""
        with self.lock:
            since, asked_at, pick = self._spoken_since, self._asked_at, self.pick
            if not since <= turn <= self.turn:
                return
            self.is_early, question = turn < asked_at, (self.stage, self.draft)
            try:
                self.say(words, over)
            finally:
                self.is_early = False
            if self.pick is pick:
                self._spoken_since = since
                if turn < asked_at and question == (self.stage, self.draft):  # it was only asked again
                    self._asked_at = asked_at

    def do(self, *commands: Command) -> None:
        self._take_turn("", commands)

    def document(self) -> Document:
        with self.lock:
            snapshot, verdicts, _ = self.room.table()
            pick = self.pick if self.is_at_hand() else None
            trial = pick and narration.trial_document(snapshot, pick.key)
            if pick and trial:
                verdict = verdicts.by_trial.get(pick.key)
                trial |= {"reason": TITLES[pick.reason], "wanted": verdict and verdict.wanted, "labels": self.labels}
            return {
                "turn": self.turn,
                "stage": self.stage,
                "heard": snapshot.clean(self.heard),
                "said": snapshot.clean(" ".join(self.said)),
                "trouble": self.trouble,
                "opening": narration.opening(snapshot) if self.stage in ("lobby", "done") else None,
                "trial": trial,
                "draft": self.draft and pick and draft_document(self.draft, pick.key, verdicts.by_trial),
                "only": self.only,
                "room": self.room.document(),
            }

    def _take_turn(self, words: str, commands: Sequence[Command] | None) -> None:
        with self.lock:
            self.heard, self.said, self.aloud, self.quotes, self.trouble = words, [], [], False, False
            try:
                commands = self._understood(words) if commands is None else commands
                for left, command in zip(reversed(range(len(commands))), commands, strict=True):
                    self.has_more = left > 0
                    # The yes of "yes, but ..." can be a verdict. It confirms nothing, and no leaves no trial.
                    if not (left and command.verb in ("yes", "no") and self.stage != "verdict"):
                        self._obey(command)
            except UserError as error:
                self.trouble = True
                self.quotes = self.draft is None  # why a draft was refused may quote an answer
                self.tell(sentence(error.message, error.hint))
            finally:
                self.turn = self._spoken_since = self._asked_at = self.turn + 1
                self.speech = self.room.bench.snapshot.clean(" ".join(self.aloud))

    def _understood(self, words: str) -> Sequence[Command]:
        doubt = UserError("I did not follow that", "I am waiting for your answer" if self.draft else TRY)
        try:
            commands = read(words)
        except Unclear as question:
            commands, doubt = None, question
        assistant = self.room.assistant
        if commands is None and assistant and self.pick and self.is_at_hand():
            site = self.room.bench.snapshot.site(self.key)
            commands = assistant.read(words, site, self.detail().result.outcome)
        if commands is None:
            raise doubt
        return commands

    def _obey(self, command: Command) -> None:
        verb = _ANSWERS[self.stage][command.verb == "no"] if command.verb in ("yes", "no") else command.verb
        if self.is_early and command.verb not in _NEEDING_NO_QUESTION:
            self.tell("You spoke before I had answered, so here it is again.")
            verb = "repeat"
        if self.in_doubt and verb in _WRITING:
            raise UserError("I was talking, so please say that again")
        if self.undoing:
            (change, self.stage), self.undoing = self.undoing, None
            if verb in ("undo", "apply") and command.change in (None, change):
                return correcting.on_confirm_undo(self, Command(verb="undo", change=change))
        if verb in _ON_A_TRIAL and not self.is_at_hand():
            self.drop_draft()
            if self.stage in ("lobby", "done"):
                raise UserError("there is no trial on the table")
            self.tell("That trial has changed since, so I have left it.")
            verb = "next"
        return (_AT_ANY_TIME | _ON_A_TRIAL)[verb](self, command)
