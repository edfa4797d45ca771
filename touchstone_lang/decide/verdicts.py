"""What a gate and each of its lines came to."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from touchstone_lang.decide.interval import Interval
from touchstone_lang.plan.gate import GateLine

Verdict = Literal["pass", "fail", "inconclusive", "skipped"]

# Why a line is inconclusive.
Cause = Literal["noise", "errors", "audit", "baseline", "unknown"]


@dataclass(frozen=True, slots=True)
class Check:
    """One line of a gate. Its figures are over graded trials; its verdict also allows for the errors."""

    line: GateLine
    verdict: Verdict
    reason: str
    cause: Cause | None = None
    figure: float | None = None  # candidate minus baseline for a comparison, else the candidate's own
    interval: Interval | None = None  # always the plain 95% one
    limit: float | None = None  # what the figure was held against
    cases: int = 0
    cases_needed: int | None = None  # in all, and in groups where cases declare them
    within_noise: bool = False  # a plain bound lies inside the interval
    failing: tuple[str, ...] = ()  # the cases that had to pass and did not

    @property
    def label(self) -> str:
        return self.line.label


class Flip(NamedTuple):
    """A case whose pass rate, or score if the gate compares scores, differs from the baseline's."""

    case: str
    baseline: float
    candidate: float


@dataclass(frozen=True, slots=True)
class GateResult:
    name: str
    candidate: str
    baseline: str | None
    verdict: Verdict
    reason: str
    checks: tuple[Check, ...] = ()
    pinned: str | None = None  # the file that the baseline came from
    worse: tuple[Flip, ...] = ()  # the largest change first
    better: tuple[Flip, ...] = ()
    added: tuple[str, ...] = ()  # cases that the baseline lacks
    vanished: tuple[str, ...] = ()  # the baseline's cases that the candidate lacks
    stopped_after: int | None = None  # the cases or groups that it was decided on, if the run stopped early

    @property
    def comparison(self) -> Check | None:
        """The first comparison, whose figures are the gate's own."""
        return next((check for check in self.checks if check.line.compares), None)

    @property
    def difference(self) -> float | None:
        return self.comparison.figure if self.comparison else None

    @property
    def interval(self) -> Interval | None:
        return self.comparison.interval if self.comparison else None

    @property
    def cases_needed(self) -> int | None:
        needs = [check.cases_needed for check in self.checks if check.cases_needed]
        return max(needs) if needs and self.verdict == "inconclusive" else None

    @property
    def undecided_by_errors(self) -> bool:
        return self.verdict == "inconclusive" and any(check.cause == "errors" for check in self.checks)
