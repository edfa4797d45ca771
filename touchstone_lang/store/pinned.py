"""Pinned baselines on disk: JSON with a line for each case, so that a diff shows which cases changed."""

from pathlib import Path
from typing import Annotated, Any, Self

import orjson
from pydantic import Field, NonNegativeInt, ValidationError, model_validator

from touchstone_lang.decide.pinned import Pinned
from touchstone_lang.decide.side import Side
from touchstone_lang.decide.tally import Results, Tally
from touchstone_lang.errors import UserError
from touchstone_lang.plan.base import Frozen
from touchstone_lang.plan.case import Case

FORMAT = 1

_KIND = "touchstone-baseline"
_PIN_AGAIN = "restore it from version control, or pin it again with `touchstone baseline`"

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _PinnedCase(Frozen):
    passed: NonNegativeInt = 0
    failed: NonNegativeInt = 0
    errors: NonNegativeInt = 0
    score: Annotated[float, Field(ge=0, le=1)] | None = None  # the mean; left out when it equals the pass rate
    grading: str = ""
    suite: str | None = None  # left out when the id starts with it
    tags: tuple[str, ...] = ()
    group: str | None = None

    @model_validator(mode="after")
    def _has_trials(self) -> Self:
        if not self.passed + self.failed + self.errors:
            raise ValueError("it has no trial")
        return self

    def tally(self) -> Tally:
        graded = self.passed + self.failed
        return self.passed, graded, self.errors, float(self.passed) if self.score is None else self.score * graded


class _PinnedCandidate(Frozen):
    model: str | None = None
    usage: dict[str, dict[str, _Amount]] = {}
    cases: dict[str, _PinnedCase]


class _PinnedFile(Frozen):
    kind: str
    format: int
    spec: str
    run: str
    candidates: dict[str, _PinnedCandidate]


def write_pinned(pinned: Pinned, path: Path) -> None:
    """Replaces an earlier pinned file in one step, and refuses to replace anything else."""
    scratch = path.parent / f".{path.name}.writing"
    try:
        if path.exists() and path.stat().st_size and _KIND.encode() not in path.read_bytes():
            raise UserError(f"{path} exists and is not a pinned baseline", "choose another file, or delete that one")
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.write_bytes(_encoded(_document(pinned), 0).encode() + b"\n")
        scratch.replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


def read_pinned(path: Path) -> Pinned:
    try:
        document = orjson.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise UserError(f"{path} is not a pinned baseline: it is not valid JSON ({error})", _PIN_AGAIN) from None
    if not isinstance(document, dict) or document.get("kind") != _KIND:
        raise UserError(f"{path} is not a pinned baseline", "write one with `touchstone baseline SPEC -o FILE`")
    if isinstance(document.get("format"), int) and document["format"] > FORMAT:
        raise UserError(
            f"{path} has format {document['format']}, and this version of Touchstone reads up to {FORMAT}",
            "upgrade touchstone-lang",
        )
    try:
        file = _PinnedFile.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(
            f"{path} is damaged at {' > '.join(map(str, first['loc']))}: {first['msg']}", _PIN_AGAIN
        ) from None
    return Pinned(file.run, file.spec, {name: _side(name, each) for name, each in file.candidates.items()})


def _side(name: str, candidate: _PinnedCandidate) -> Side:
    cases = [
        Case(
            id=id,
            suite=each.suite or _suite_in(id),
            messages=[],
            grading=each.grading,
            tags=each.tags,
            group=each.group,
        )
        for id, each in candidate.cases.items()
    ]
    tallies = {id: each.tally() for id, each in candidate.cases.items()}
    groups = {case.id: case.group for case in cases if case.group is not None}
    return Side(Results(name, [], tallies, groups), cases, candidate.model, pinned_usage=candidate.usage)


def _document(pinned: Pinned) -> dict[str, Any]:
    candidates = {
        name: {
            "model": side.model,
            "usage": {
                suite: {key: float(f"{figure:.9g}") for key, figure in usage.items()}
                for suite, usage in side.pinned_usage.items()
                if usage
            },
            "cases": {
                case.id: _case(case, side.results.tallies[case.id]) for case in sorted(side.cases, key=lambda c: c.id)
            },
        }
        for name, side in pinned.candidates.items()
    }
    return {"kind": _KIND, "format": FORMAT, "spec": pinned.spec, "run": pinned.run, "candidates": candidates}


def _case(case: Case, tally: Tally) -> dict[str, Any]:
    passed, graded, errors, score = tally
    fields: dict[str, Any] = {"passed": passed, "failed": graded - passed}
    if score != passed:
        fields["score"] = round(score / graded, 12)
    suite = case.suite if case.suite != _suite_in(case.id) else None
    optional = {"errors": errors, "grading": case.grading, "suite": suite, "tags": case.tags}
    group = {} if case.group is None else {"group": case.group}
    return fields | {key: value for key, value in optional.items() if value} | group


def _suite_in(case: str) -> str:
    return case.partition("/")[0]


def _encoded(value: Any, depth: int) -> str:
    """Indented down to a case or a suite's usage, each of which takes one line."""
    if depth == 4 or not isinstance(value, dict) or not value:
        return orjson.dumps(value).decode()
    indent = "  " * depth
    entries = (f"{indent}  {orjson.dumps(key).decode()}: {_encoded(item, depth + 1)}" for key, item in value.items())
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"
