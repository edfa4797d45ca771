"""The whole compiled spec."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field, InstanceOf

from touchstone_lang.errors import UserError
from touchstone_lang.plan.base import Frozen, canonical
from touchstone_lang.plan.case import Case, Grading
from touchstone_lang.plan.conversation import Responder, Tool
from touchstone_lang.plan.environment import Environment
from touchstone_lang.plan.experiment import Experiment
from touchstone_lang.plan.gate import Gate
from touchstone_lang.plan.harness import Harness
from touchstone_lang.plan.judge import Judge
from touchstone_lang.plan.model import Model, Recording
from touchstone_lang.plan.sharing import restore_shared, without_shared
from touchstone_lang.plan.spec_test import SpecTest
from touchstone_lang.plan.training import Training

FORMAT = 1
_CASES_A_PIECE = 50


class Variation(Frozen):
    """The cases under one choice for each varied parameter."""

    name: str  # "style: terse", or "" when nothing is varied
    choices: dict[str, str] = {}
    cases: list[Case]
    environments: dict[str, Environment] = {}
    tools: dict[str, Tool] = {}


class Candidate(Frozen):
    name: str
    model: Model
    harness: Harness | None = None  # None for a plain request, or our own tool loop
    variation: str = ""
    recordings: dict[str, list[Recording]] | None = None  # by case id, in trial order

    @property
    def todo(self) -> str | None:
        return self.model.todo

    def is_called(self, name: str) -> bool:
        """A model's name stands for each of its candidates."""
        return name in (self.name, self.model.name)

    def identity(self) -> list[Any]:
        """All about a live candidate that can change its answers."""
        return [self.model.identity(), *([self.harness.identity()] if self.harness else [])]


class Flags(Frozen):
    """The `--set`, `--model` and `--trials` that a spec was compiled with."""

    set: dict[str, str] = {}
    models: tuple[str, ...] = ()
    trials: int | None = None

    def as_typed(self) -> str:
        import shlex

        from touchstone_lang.scrub import scrub_secrets

        words = [word for name, value in self.set.items() for word in ("--set", f"{name}={value}")]
        words += (word for model in self.models for word in ("--model", model))
        return scrub_secrets(shlex.join([*words, *(("--trials", str(self.trials)) if self.trials else ())]))


@dataclass(frozen=True)
class Reading:
    """What the compiler read, and from when. Two plans are equal whatever their readings."""

    paths: frozenset[Path] = field(default=frozenset(), compare=False)
    began: float = field(default=0.0, compare=False)


class Plan(Frozen):
    """Equal sources give equal bytes: it holds no time, absolute path, line number or secret."""

    format: int = FORMAT
    name: str
    matrix: str | None = None
    trials: int = 1
    variations: dict[str, Variation]
    candidates: list[Candidate]
    gradings: dict[str, Grading]
    gates: dict[str, Gate] = {}
    gates_left_out: dict[str, str] = {}  # by `--model`, each with the candidate that it was written for
    judges: dict[str, Judge] = {}
    responders: dict[str, Responder] = {}
    tests: dict[str, SpecTest] = {}
    trainings: dict[str, Training] = {}
    experiments: dict[str, Experiment] = {}
    flags: Flags | None = Field(default=None, exclude=True)  # a run records them; the JSON has only their effects
    reading: InstanceOf[Reading] = Field(default=Reading(), exclude=True)

    def input_of(self, variation: Variation, case: Case) -> list[Any]:
        """All that reaches a candidate in one case, and nothing about grading."""
        given: list[Any] = [case.messages]
        if case.environment is not None:
            given.append(variation.environments[case.environment].given())
        if case.conversation is not None:
            given.append(case.conversation.given(variation.tools, self.responders))
        return given

    def cases_of(self, candidate: Candidate) -> list[Case]:
        return self.variations[candidate.variation].cases

    def judges_of(self, case: Case) -> tuple[str, ...]:
        judges = self.gradings[case.grading].judges
        return tuple(each for each in judges if each not in case.idle_judges) if case.idle_judges else judges

    def choices_of(self, candidate: Candidate) -> dict[str, str]:
        """What follows the model in the candidate's name."""
        harness = {"harness": candidate.harness.name} if candidate.harness and candidate.model.id else {}
        return harness | self.variations[candidate.variation].choices

    def all_tools(self) -> list[Tool]:
        return [tool for variation in self.variations.values() for tool in variation.tools.values()]

    def all_cases(self) -> Iterator[tuple[Variation, Case]]:
        return ((variation, case) for variation in self.variations.values() for case in variation.cases)

    def without_recordings(self) -> "Plan":
        """As a run keeps it: the recorded answers that it used are in the store, like any others."""
        candidates = [
            each.model_copy(update={"recordings": {}}) if each.recordings else each for each in self.candidates
        ]
        return self.model_copy(update={"candidates": candidates})

    def to_json(self) -> bytes:
        return b"".join(self.json_pieces())

    def json_pieces(self) -> Iterator[bytes]:
        """With long prompts the whole can be as large as all else in memory."""
        plan, shared = without_shared(self, {name: each.cases for name, each in self.variations.items()})
        yield b'{"format":%d,' % self.format + (b'"shared":%s,' % canonical(shared) if shared else b"")
        yield _json(plan, "format", "variations")[1:-1] + b',"variations":{'
        for index, (name, variation) in enumerate(plan.variations.items()):
            yield b'%s%s:%s,"cases":[' % (b"," * bool(index), canonical(name), _json(variation, "cases")[:-1])
            for start in range(0, len(variation.cases), _CASES_A_PIECE):
                some = Variation.model_construct(name="", cases=variation.cases[start : start + _CASES_A_PIECE])
                yield b"," * bool(start) + _json(some, "name").removeprefix(b'{"cases":[')[:-2]
            yield b"]}"
        yield b"}}"

    @classmethod
    def from_json(cls, text: bytes | str) -> "Plan":
        from pydantic_core import from_json

        fields: dict[str, Any] = from_json(text)
        if fields.get("format", 0) > FORMAT:
            raise UserError(
                f"this plan has format {fields['format']}, and this version of Touchstone reads up to {FORMAT}",
                "upgrade touchstone-lang",
            )
        restore_shared(fields)
        return cls.model_validate(fields)


def _json(part: Frozen, *without: str) -> bytes:
    return part.__pydantic_serializer__.to_json(part, exclude_defaults=True, exclude={*without})
