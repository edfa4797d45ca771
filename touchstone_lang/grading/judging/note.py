"""What a judge leaves in a grading line's `notes`, for reports and the review room."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Literal, TypedDict, cast

from ..scoring import LineResult


class Vote(TypedDict):
    model: str
    verdict: str
    reason: str
    swapped: bool  # of a pair: the answer under judgement was shown second


class Finding(TypedDict):
    criterion: str  # "" for a judge with a rubric alone
    verdict: str  # yes or no, a point on the scale, a choice, or win, tie or loss; a gold file takes it as a label
    score: float
    reason: str
    split: bool  # the jurors, or the two orders, disagreed
    votes: list[Vote]  # empty when there was only one


class JudgeNote(TypedDict):
    """One call of a judge. Reasons and arguments are untrusted text."""

    kind: Literal["judge"]
    text: str  # the verdicts and reasons in words, one to a line
    judge: str  # a key of `Plan.judges`
    audited: bool  # it has an `audit` block; whether it passed is in `Decision.judges`
    score: float
    passed: bool
    findings: list[Finding]
    arguments: dict[str, Any]  # with the case's messages and the output, all that a gold row needs


def judge_notes(lines: Iterable[LineResult]) -> Iterator[JudgeNote]:
    """The verdicts in a trial's lines, and in those of the graders that they called."""
    for line in lines:
        yield from (cast(JudgeNote, note) for note in line.get("notes", ()) if note.get("kind") == "judge")
        yield from judge_notes(line.get("lines", ()))
