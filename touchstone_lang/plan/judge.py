"""A judge: a model that grades by a rubric, and the labels that it is audited against."""

from collections.abc import Iterator
from typing import Any, Literal

from touchstone_lang.grading.judging.question import Form, Question
from touchstone_lang.plan.base import Frozen, digest
from touchstone_lang.plan.case import Message
from touchstone_lang.plan.model import Model

AuditFigure = Literal["accuracy", "kappa", "weighted_kappa", "alpha", "consistency", "labels"]


class GoldRow(Frozen):
    """An answer, and the verdicts that a judge should give it."""

    row: int  # its line in the gold file or, where that has no lines, its position from 1
    messages: list[Message]
    output: str
    labels: dict[str, str]  # by criterion; "" is that of a judge with a rubric alone
    arguments: dict[str, Any] = {}
    wording: dict[str, Any] = {}  # the `rubric` and `criteria` that these arguments give, where they read any
    candidate: str | None = None  # whose answer it was


class AuditLine(Frozen):
    label: str
    figure: AuditFigure
    limit: float
    low: bool = False  # it bounds the low end of the figure's interval
    strict: bool = False  # `>` in place of `>=`


class Audit(Frozen):
    gold: tuple[GoldRow, ...]
    path: str | None = None  # of the gold file, relative to the spec's folder; None if the rows are not from one file
    lines: tuple[AuditLine, ...] = ()
    random_sample: bool = False  # the rows were drawn at random from the answers that the judge grades


class Judge(Frozen):
    name: str
    models: tuple[Model, ...] = ()  # several for a jury; none for a ready judge that has not been given one
    rubric: str = ""  # as it is written, when it reads a parameter
    criteria: dict[str, str] = {}
    form: Form = "yes_no"
    verdicts: dict[str, float] = {"no": 0.0, "yes": 1.0}  # each with its score, lowest first
    threshold: float | None = None
    parameters: tuple[str, ...] = ()
    against: str | None = None  # the parameter that holds the other answer of a pair
    audit: Audit | None = None

    def question(self) -> Question:
        """All that decides a verdict, and nothing else. It is part of the grading, and so of that grading's hash."""
        return {
            "judge": self.name,
            "models": digest([model.identity() for model in self.models]),
            "rubric": self.rubric,
            "criteria": self.criteria,
            "form": self.form,
            "verdicts": self.verdicts,
            "threshold": 1.0 if self.threshold is None else self.threshold,
            "against": self.against,
        }


def embedders_in(tree: list[Any]) -> Iterator[Model]:
    """The models that a grading embeds with. Each is the last argument of its call, as a constant."""
    form, data, *children = tree
    if form == "call" and data[0] == "embedding_similarity":
        yield Model.model_validate(children[-1][1])
    for child in children:
        yield from embedders_in(child)
