"""How far a judge can be trusted: the result of its audit. Reports read these as `Decision.judges`."""

from dataclasses import dataclass
from typing import Literal

from touchstone_lang.decide.interval import Interval

# "measured" has labels but no bar to reach. "incomplete" lacks the verdicts that would decide it.
Standing = Literal["passed", "measured", "unaudited", "incomplete", "failed"]
BEST_TO_WORST: tuple[Standing, ...] = ("passed", "measured", "unaudited", "incomplete", "failed")


@dataclass(frozen=True, slots=True)
class Figure:
    value: float | None
    interval: Interval | None = None
    undefined: str = ""  # why there is no value


@dataclass(frozen=True, slots=True)
class Agreement:
    """Verdicts against labels on one criterion, over the rows that have both."""

    criterion: str  # "" for a judge with a rubric alone
    labels: int
    accuracy: Figure
    kappa: Figure
    weighted_kappa: Figure | None  # quadratic; only on a scale, where alpha is ordinal too
    alpha: Figure
    classes: tuple[str, ...]
    confusion: tuple[tuple[int, ...], ...]  # a row for each label and a column for each verdict, as in `classes`


@dataclass(frozen=True, slots=True)
class AuditCheck:
    label: str
    verdict: Literal["pass", "fail", "inconclusive"]
    reason: str


@dataclass(frozen=True, slots=True)
class Disagreement:
    row: int
    criterion: str
    label: str
    verdict: str
    reason: str  # the judge's
    prompt: str
    output: str


@dataclass(frozen=True, slots=True)
class PositionBias:
    consistency: Figure  # how often the verdict stayed when the answers changed places
    accuracy: float  # over both orders
    prefers_first: Figure | None  # 0.5 is no bias; None when the verdicts do not say which answer came first


@dataclass(frozen=True, slots=True)
class CorrectedRate:
    """The share of a candidate's judged answers that the labellers would pass."""

    candidate: str | None  # None for all the candidates together
    judged: float  # the share that the judge passed
    corrected: Figure
    labels: int


@dataclass(frozen=True, slots=True)
class Trust:
    judge: str
    standing: Standing
    summary: str  # in plain words; it follows the judge's name, as in "failed its audit: ..."
    models: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()  # those that it grades
    gold: str | None = None  # the gold file
    rows: int = 0
    unreadable: int = 0  # rows on which the judge answered but gave no verdict
    unreached: int = 0  # rows that it could not be asked about
    criteria: tuple[Agreement, ...] = ()  # the weakest first
    checks: tuple[AuditCheck, ...] = ()
    disagreements: tuple[Disagreement, ...] = ()  # the worst first; at most 20
    position: PositionBias | None = None
    length: Figure | None = None  # how much more than the labels it favours longer answers; 0 is no bias
    split: float | None = None  # the share of rows on which a jury disagreed
    corrected: tuple[CorrectedRate, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def agreement(self) -> Agreement | None:
        return self.criteria[0] if self.criteria else None

    @property
    def blocks(self) -> bool:
        """Whether a gate that rests on this judge cannot pass."""
        return self.standing in ("failed", "incomplete")


@dataclass(frozen=True, slots=True)
class SuiteTrust:
    suite: str
    standing: Standing  # that of its least trusted judge
    judges: tuple[str, ...]
    summary: str  # it follows the suite's name


_OF_A_SUITE = {
    "passed": "is graded by audited judges",
    "measured": "rests on {}, whose audit sets no bar",
    "unaudited": "rests on {}, unaudited: nobody has checked its scores",
    "incomplete": "rests on {}, whose audit is incomplete: do not rely on its scores yet",
    "failed": "rests on {}, which failed the audit: do not rely on its scores",
}


def trust_by_suite(judges: tuple[Trust, ...]) -> list[SuiteTrust]:
    """One for each suite that uses a judge."""
    suites = []
    for suite in dict.fromkeys(suite for each in judges for suite in each.suites):
        own = [each for each in judges if suite in each.suites]
        worst = max((each.standing for each in own), key=BEST_TO_WORST.index)
        weakest = " and ".join(each.judge for each in own if each.standing == worst)
        suites.append(SuiteTrust(suite, worst, tuple(each.judge for each in own), _OF_A_SUITE[worst].format(weakest)))
    return suites
