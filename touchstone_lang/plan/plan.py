"""The whole compiled spec."""

from collections.abc import Iterator
from typing import Any

from touchstone_lang.errors import UserError
from touchstone_lang.plan.base import Frozen
from touchstone_lang.plan.case import Case, Grading
from touchstone_lang.plan.model import Model, Recording

FORMAT = 1


class Variation(Frozen):
    """The cases under one choice for each varied parameter."""

    name: str  # "style: terse", or "" when nothing is varied
    choices: dict[str, str] = {}
    cases: list[Case]


class Candidate(Frozen):
    name: str
    model: Model
    variation: str = ""
    recordings: dict[str, list[Recording]] | None = None  # by case id, in trial order


class Plan(Frozen):
    """Equal sources give equal bytes: it holds no time, absolute path, line number or secret."""

    format: int = FORMAT
    name: str
    matrix: str | None = None
    trials: int = 1
    variations: dict[str, Variation]
    candidates: list[Candidate]
    gradings: dict[str, Grading]

    def cases_of(self, candidate: Candidate) -> list[Case]:
        return self.variations[candidate.variation].cases

    def all_cases(self) -> Iterator[tuple[Variation, Case]]:
        return ((variation, case) for variation in self.variations.values() for case in variation.cases)

    def to_json(self, indent: int | None = None) -> bytes:
        body = self.__pydantic_serializer__.to_json(self, exclude_defaults=True, exclude={"format"}, indent=indent)
        return b'{"format":%d,' % self.format + body[1:]

    @classmethod
    def from_json(cls, text: bytes | str) -> "Plan":
        from pydantic_core import from_json

        fields: dict[str, Any] = from_json(text)
        if fields.get("format", 0) > FORMAT:
            raise UserError(
                f"this plan has format {fields['format']}, and this version of Touchstone reads up to {FORMAT}",
                "upgrade touchstone-lang",
            )
        return cls.model_validate(fields)
