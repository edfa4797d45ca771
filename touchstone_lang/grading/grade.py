"""Grades one trial. The interpreter and every Harbor verifier come through here."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Literal, TypedDict

from .evaluator import Tree, prepare
from .faults import GradingError
from .frame import Frame, Trial
from .scoring import LineResult
from .trace import STOP_REASONS
from .values import Value

Outcome = Literal["passed", "failed", "error"]


class _Grade(TypedDict):
    outcome: Outcome
    lines: list[LineResult]


class Grade(_Grade, total=False):
    score: float  # absent for an error
    reason: str  # why the trial is an error, or why it failed before any line was read


def ungraded(reason: str) -> Grade:
    return {"outcome": "error", "lines": [], "reason": reason}


class Grader:
    """A case's grading lines, prepared once and applied to any number of trials."""

    def __init__(self, tree: Tree, reads: Collection[str]) -> None:
        self._evaluate = prepare(tree)
        self._reads_output = "output" in reads

    def grade(self, trial: Trial, values: Sequence[Value]) -> Grade:
        attempt = trial.attempt
        if attempt["stop"] != "done":
            return {"outcome": "failed", "score": 0.0, "lines": [], "reason": STOP_REASONS[attempt["stop"]]}
        if self._reads_output and not attempt["output"].strip():
            return {"outcome": "failed", "score": 0.0, "lines": [], "reason": "the answer is empty"}
        frame = Frame(trial, values)
        lines = frame.lines
        try:
            scored = self._evaluate(frame)
        except GradingError as error:
            return {"outcome": "error", "lines": lines, "reason": str(error)}
        except (ArithmeticError, LookupError, TypeError, ValueError, MemoryError) as error:
            return {"outcome": "error", "lines": lines, "reason": f"a built-in function failed: {error!r}"}
        except RecursionError:
            return {"outcome": "error", "lines": lines, "reason": "the answer is nested too deeply to grade"}
        return {"outcome": "passed" if scored["passed"] else "failed", "score": scored["score"], "lines": lines}
