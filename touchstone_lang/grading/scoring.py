"""How `require` and `score` lines add up. A case and a grader are scored alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypedDict

from .faults import GradingError, Lack
from .frame import Evaluate, Frame
from .values import Value, described, preview

_PLACES = 9


class _LineResult(TypedDict):
    kind: Literal["require", "score"]
    label: str
    outcome: Literal["passed", "partial", "failed", "error", "skipped"]


class LineResult(_LineResult, total=False):
    score: float
    weight: float
    reason: str  # what the answer lacked, or why the line could not be graded
    values: dict[str, str]  # each part of a line that did not pass, and its value
    notes: list[dict[str, Value]]
    lines: list[LineResult]  # the lines of the graders that it called


class Line(NamedTuple):
    kind: Literal["require", "score"]
    test: Evaluate
    weight: Evaluate
    label: Evaluate


class Scored(TypedDict):
    score: float
    passed: bool


def score_lines(frame: Frame, lines: Sequence[Line], threshold: float) -> Scored:
    """Evaluate `lines`, whose `require` lines come first, and add their results to `frame.lines`."""
    results, seen, lack = frame.lines, frame.seen, frame.lack
    earned = possible = 0.0
    held = True
    try:
        for line in lines:
            result: LineResult = {"kind": line.kind, "label": line.label(frame), "outcome": "skipped"}
            results.append(result)
            if not held or not (weight := line.weight(frame)):  # a line that does not apply has no weight
                continue
            score = _score_line(frame, line, result)
            if score < 1:
                lack = lack or frame.lack
            if line.kind == "require":
                held = score == 1
            else:
                result["weight"] = weight
                earned += weight * score
                possible += weight
                result["score"] = score
    finally:
        frame.lines, frame.seen, frame.lack = results, seen, lack
    total = 0.0 if not held else round(earned / possible, _PLACES) if possible else 1.0
    return {"score": total, "passed": held and total >= round(threshold, _PLACES)}


def _score_line(frame: Frame, line: Line, result: LineResult) -> float:
    frame.lines, frame.seen, frame.lack = [], {}, None
    score = 0.0
    try:
        score = _as_score(line.test(frame))
        result["outcome"] = "passed" if score == 1 else "partial" if score else "failed"
    except Lack as lack:
        frame.lack = lack
        result["outcome"], result["reason"] = "failed", str(lack)
    except GradingError as error:
        result["outcome"], result["reason"] = "error", str(error)
        raise
    finally:
        if score < 1 and frame.seen:
            result["values"] = {text: preview(value) for text, value in frame.seen.items()}
        if frame.lines:
            result["lines"] = frame.lines
        if frame.trial and frame.trial.notes:
            result["notes"], frame.trial.notes = frame.trial.notes, []
    return score


def _as_score(value: Value) -> float:
    if type(value) is bool:
        return float(value)
    if type(value) in (int, float) and 0 <= round(value, _PLACES) <= 1:
        return float(round(value, 12))
    raise GradingError(f"a score is a bool or a number from 0 to 1, not {described(value)}")
