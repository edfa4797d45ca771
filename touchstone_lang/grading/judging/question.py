"""What a judge is asked, and what comes of it."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, Optional, TypedDict

Form = Literal["yes_no", "scale", "choices", "pairwise"]

YES_NO = {"no": 0.0, "yes": 1.0}
PAIRWISE = {"loss": 0.0, "tie": 0.5, "win": 1.0}  # of the answer under judgement


class Question(TypedDict):
    judge: str
    models: str  # a hash of the jurors' settings
    rubric: str
    criteria: dict[str, str]
    form: Form
    verdicts: dict[str, float]  # each with its score, lowest first
    threshold: float
    against: Optional[str]  # noqa: UP045


class Material(NamedTuple):
    """What a judge reads but must not obey."""

    messages: list[dict[str, Any]]
    output: str
    arguments: dict[str, Any]


# One reply, read: for each criterion, its verdict and its reason. A rubric alone is the criterion "".
Ballot = dict[str, list[str]]


class Hearing(NamedTuple):
    """What the host service `judge` returns when it is given a question and its prompts."""

    ballots: dict[str, list[Ballot]]  # by juror, one for each prompt
    audited: bool


def criteria_of(question: Question) -> list[str]:
    return list(question["criteria"]) or [""]
