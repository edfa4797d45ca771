"""Where one reviewer stands with the room: the trial on show, what was last asked, and what was said."""

from typing import Literal

from touchstone_lang.results.run import TrialDetail
from touchstone_lang.review.correction import Correction
from touchstone_lang.review.drafting import Draft
from touchstone_lang.review.queue import Pick, Reason
from touchstone_lang.review.regraded import Key
from touchstone_lang.review.room import Room
from touchstone_lang.review.sites import Written
from touchstone_lang.review.verdicts import answer_hash

Stage = Literal["lobby", "verdict", "correcting", "scope", "cost", "draft", "corrected", "undoing", "done"]

TRY = "Try “it must mention Paris”, “remove check 2” or “set the pass mark to 50 percent”."


class Dialogue:
    def __init__(self, room: Room, seat: str, name: str = "") -> None:
        self.room, self.seat, self.name = room, seat, name
        self.stage: Stage = "lobby"
        self.said: list[str] = []  # shown and spoken
        self.aloud: list[str] = []  # all that is spoken, which may quote the trial
        self.quotes = False  # whether it does
        self.in_doubt = False  # whether the words in hand may be an answer's, as the room read it out
        self.is_early = False  # whether they were begun before the room's last reply
        self.pick: Pick | None = None
        self.answer = ""  # a hash of what the pick showed
        self.walked: list[Pick] = []
        self.only: Reason | None = None
        self.correction: Correction | None = None
        self.meant: Written | None = None  # the check that it is about, whose number may change
        self.draft: Draft | None = None
        self.undoing: tuple[int, Stage] | None = None  # the change that waits for a yes, and the stage to return to
        self.made: set[int] = set()  # the changes of this sitting; a name proves nothing
        self.has_more = False  # whether the sentence in hand goes on to a request about this trial
        self.labels: dict[int, str] = {}
        self.knows_to_run = False  # whether they have been told that reports wait for a new run

    @property
    def key(self) -> Key:
        assert self.pick is not None
        return self.pick.key

    @property
    def is_sampled(self) -> bool:
        return self.pick is not None and self.pick.reason == "sample"

    def is_at_hand(self) -> bool:
        """Whether the trial on show is still the one that the reviewer saw."""
        results = self.room.table().snapshot.graded.results
        return self.pick is not None and self.key in results and answer_hash(self.detail()) == self.answer

    def detail(self) -> TrialDetail:
        return self.room.bench.snapshot.graded.detail(self.key)

    def record(self, detail: TrialDetail, wanted: str) -> None:
        verdicts = self.room.table().verdicts
        with self.room.lock:
            verdicts.record(detail, wanted, self.name, self.is_sampled)

    def drop_draft(self) -> None:
        self.draft = self.correction = None
        if self.stage in ("draft", "scope", "cost"):
            reviewed = self.pick is not None and self.key in self.room.table().verdicts.by_trial
            self.stage = "correcting" if reviewed else "verdict"

    def tell(self, *sentences: str) -> None:
        self.said += sentences
        self.aloud += sentences
