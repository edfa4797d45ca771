"""What an experiment writes down."""

from typing import Any, Literal, Self

from pydantic import BaseModel

from touchstone_lang.improve.figures import Figures
from touchstone_lang.plan.base import Frozen, digest
from touchstone_lang.plan.experiment import CONTROL, Mode
from touchstone_lang.syntax.writing import identifier

FORMAT = 1
Status = Literal["base", "accepted", "rejected", "unchanged", "lost"]


class Cost(Frozen):
    """What a method has used. A tree counts once for each method that asks for it, whether or not it was stored."""

    usd: float | None = 0.0  # its model calls and its practice trials; None once a price is unknown
    trials: int = 0  # on practice cases
    scorings: int = 0  # that it asked for itself
    calls: int = 0  # to its own models
    calls_usd: float = 0.0  # those of known price
    seconds: float = 0.0  # of its own running

    def plus(self, other: "Cost") -> Self:
        sums = {
            name: None if None in (a, b) else round(a + b, 12) for (name, a), (_, b) in zip(self, other, strict=True)
        }
        return self.model_copy(update=sums)


class Proposal(Frozen):
    """A state that a method has named and that is not scored yet, or the reason why there is none."""

    tree: str | None = None
    problem: str = ""
    label: str = ""
    accept: bool | None = None
    claimed: dict[str, Any] = {}
    cost: Cost | None = None  # as it stood when the method had this tree scored, in the course of a trajectory


class Step(Frozen):
    round: int
    status: Status
    reason: str = ""  # why it was lost
    label: str = ""
    tree: str | None = None
    parent: str | None = None
    editable_surface_touched: list[str] = []  # since the parent
    acceptance_rule_edited: bool = False
    acceptance_rule_files: list[str] = []
    practice: Figures | None = None
    cost: Cost = Cost()
    claimed: dict[str, Any] = {}  # the method's word, which no figure rests on


class Arm(BaseModel):
    """One method on one base in one mode. Nothing here comes from the hold-out."""

    format: int = FORMAT
    method: str
    base: str
    mode: Mode
    steps: list[Step] = []
    pending: list[Proposal] = []
    cost: Cost = Cost()
    scored: list[str] = []  # the trees that `cost` includes
    notes: str | None = None
    ended: str = ""  # why the method is not called again, whatever `rounds` is
    chosen: int | None = None  # the round that the method itself nominated

    @property
    def name(self) -> str:
        """Fit for a file, on a system that ignores letter case too."""
        return "-".join((*map(identifier, (self.method, self.base)), self.mode, digest([self.method, self.base], 6)))

    @property
    def is_control(self) -> bool:
        return self.method == CONTROL

    @property
    def incumbent(self) -> Step:
        return next(step for step in reversed(self.steps) if step.status in ("base", "accepted"))

    @property
    def nominee(self) -> Step:
        """The method's own choice, or else the earliest of its accepted steps that did best in practice."""
        if self.chosen is not None and self.steps[self.chosen].practice is not None:
            return self.steps[self.chosen]
        kept = (step for step in self.steps if step.status in ("base", "accepted"))
        return max(kept, key=lambda step: step.practice.floor if step.practice else 0)


class Point(Step):
    """A line of curve.jsonl."""

    format: int = FORMAT
    experiment: str
    method: str
    base: str
    mode: Mode
    nominated: bool
    score: float | None  # on the hold-out
    holdout: Figures | None
    gap: float | None  # how much more it gained in practice than on the hold-out

    @property
    def place(self) -> tuple[str, str, Mode, int]:
        return self.method, self.base, self.mode, self.round

    def fields(self) -> dict[str, Any]:
        """With those that say which point it is first."""
        first = ("format", "experiment", "method", "base", "mode", "round", "status", "score")
        return dict.fromkeys(first) | self.model_dump(mode="json")
