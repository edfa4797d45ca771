"""Pinned baselines on disk: JSON with a line for each case, so that a diff shows which cases changed."""

from pathlib import Path
from typing import Annotated, Any, NotRequired, TypedDict

import orjson
from pydantic import ConfigDict, Field, NonNegativeInt, ValidationError, with_config

from touchstone_lang.data.documents import parse_json
from touchstone_lang.data.files import DataError, read_text
from touchstone_lang.decide.pinned import Pinned
from touchstone_lang.decide.side import PinnedCase, Side
from touchstone_lang.decide.tally import Results, Tally
from touchstone_lang.errors import UserError
from touchstone_lang.plan.base import Frozen
from touchstone_lang.plan.model import Price

FORMAT = 1

_KIND = "touchstone-baseline"
_PIN_AGAIN = "restore it from version control, or pin it again with `touchstone baseline`"

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@with_config(ConfigDict(extra="forbid"))
class _Line(TypedDict):
    passed: NonNegativeInt
    failed: NonNegativeInt
    errors: NotRequired[NonNegativeInt]
    score: NotRequired[Annotated[float, Field(ge=0, le=1)]]  # the mean; left out when it equals the pass rate
    grading: NotRequired[str]
    suite: NotRequired[str]  # left out when the id starts with it
    tags: NotRequired[tuple[str, ...]]
    group: NotRequired[str]


class _PinnedCandidate(Frozen):
    model: str | None = None
    price: Price | None = None
    graded_with: dict[str, str | None] = {}
    usage: dict[str, dict[str, _Amount]] = {}
    cases: dict[str, _Line]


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
        scratch.write_bytes(text_of(pinned).encode())
        scratch.replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}", "name another place with -o") from None


def text_of(pinned: Pinned) -> str:
    return _encoded(_document(pinned), 0) + "\n"


def read_pinned(path: Path, text: str | None = None) -> Pinned:
    """With `text`, the file itself is not read."""
    try:
        document = parse_json(read_text(path) if text is None else text)
    except DataError as error:
        place = f"{path}:{error.line}" if error.line else path
        raise UserError(f"{place}: {error.problem}", error.hint or _PIN_AGAIN) from None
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
    return Pinned(file.run, file.spec, {name: _side(name, each, path) for name, each in file.candidates.items()})


def _side(name: str, candidate: _PinnedCandidate, path: Path) -> Side:
    tallies: dict[str, Tally] = {}
    cases: dict[str, PinnedCase] = {}
    for id_, line in candidate.cases.items():
        passed, graded, errors = line["passed"], line["passed"] + line["failed"], line.get("errors", 0)
        if not graded + errors:
            raise UserError(f"{path} is damaged: the case {id_} has no trial", _PIN_AGAIN)
        tallies[id_] = passed, graded, errors, line["score"] * graded if "score" in line else float(passed)
        cases[id_] = PinnedCase(line.get("suite") or _suite_in(id_), line.get("grading", ""), line.get("tags", ()))
    groups = {id_: line["group"] for id_, line in candidate.cases.items() if "group" in line}
    return Side(
        Results(name, [], tallies, groups),
        candidate.model,
        candidate.graded_with,
        pinned_cases=cases,
        pinned_usage=candidate.usage,
        price=candidate.price,
    )


def _document(pinned: Pinned) -> dict[str, Any]:
    candidates = {
        name: {
            "model": side.model,
            **({"price": side.price.model_dump(exclude_none=True)} if side.price else {}),
            **({"graded_with": dict(sorted(side.graded_with.items()))} if side.graded_with else {}),
            "usage": {
                suite: {key: float(f"{figure:.9g}") for key, figure in usage.items()}
                for suite, usage in side.pinned_usage.items()
                if usage
            },
            "cases": {id_: _line(id_, side) for id_ in sorted(side.pinned_cases)},
        }
        for name, side in pinned.candidates.items()
    }
    return {"kind": _KIND, "format": FORMAT, "spec": pinned.spec, "run": pinned.run, "candidates": candidates}


def _line(id_: str, side: Side) -> dict[str, Any]:
    passed, graded, errors, score = side.results.tallies[id_]
    suite, grading, tags = side.pinned_cases[id_]
    line = {
        "passed": passed,
        "failed": graded - passed,
        "errors": errors or None,
        "score": None if score == passed else round(score / graded, 12),
        "grading": grading or None,
        "suite": None if suite == _suite_in(id_) else suite,
        "tags": tags or None,
        "group": side.results.groups.get(id_),
    }
    return {key: value for key, value in line.items() if value is not None}


def _suite_in(case: str) -> str:
    return case.partition("/")[0]


def _encoded(value: Any, depth: int) -> str:
    """Indented down to a case or a suite's usage, each of which takes one line."""
    if depth == 4 or not isinstance(value, dict) or not value:
        return orjson.dumps(value).decode()
    indent = "  " * depth
    entries = (f"{indent}  {orjson.dumps(key).decode()}: {_encoded(item, depth + 1)}" for key, item in value.items())
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"
