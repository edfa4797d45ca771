"""What passes between Touchstone and a method. docs/improve.md describes it."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import orjson
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from touchstone_lang.grading.scoring import LineResult
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.experiment import Mode
from touchstone_lang.results.run import TrialDetail

FORMAT = 1
WORKSPACE = "/app"
HARNESS, BASE, NOTES = (f"{WORKSPACE}/{name}" for name in ("harness", "base", "notes"))
MAX_STATES = 100
MAX_REPLY = 1 << 20


class StepLost(Exception):
    """The method's own doing. It costs the method one step, and the experiment goes on."""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class State(_Strict):
    """A harness that a method names: a folder, a commit of the repository there, or a tree scored earlier."""

    path: str = HARNESS
    commit: str | None = None
    tree: str | None = None
    label: str = ""
    accept: bool | None = None
    claimed: dict[str, Any] = {}


_Named = Annotated[State, BeforeValidator(lambda value: {"path": value} if isinstance(value, str) else value)]


class SteppedReply(_Strict):
    format: Literal[1]
    candidate: _Named | None = None
    stop: bool = False


class TrajectoryReply(_Strict):
    format: Literal[1]
    states: list[_Named] = Field(max_length=MAX_STATES)
    nominated: int | None = Field(default=None, ge=0)  # a round: 0 is the base, and 1 the first state


def read_reply(printed: str, mode: Mode) -> SteppedReply | TrajectoryReply:
    reply: SteppedReply | TrajectoryReply
    if mode == "stepped":
        return _read(SteppedReply, printed, "its reply")
    reply = _read(TrajectoryReply, printed, "its reply")
    if (reply.nominated or 0) > len(reply.states):
        raise StepLost(f"it nominated state {reply.nominated} of {len(reply.states)}")
    return reply


def read_state(body: str | bytes) -> State:
    return _read(State, body, "the request")


def _read[T: BaseModel](shape: type[T], text: str | bytes, what: str) -> T:
    if len(text) > MAX_REPLY:
        raise StepLost(f"{what} is larger than {MAX_REPLY >> 20} MB")
    try:
        value = orjson.loads(text)
        orjson.dumps([[[[value]]]])  # what it claims has to fit inside the files that we write
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        value = None
    if not isinstance(value, dict):
        found = f"begins {text.strip()[:80]!r}" if text.strip() else "is empty"
        raise StepLost(f"{what} is not one JSON object: it {found}")
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("states",) and first["type"] == "extra_forbidden":
            raise StepLost(f"{what} has `states`, which only the `trajectory` mode takes") from None
        field = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden" and field in State.model_fields:
            example = f'{{"path": ..., "{field}": ...}}'
            raise StepLost(f"{what} has `{field}`, which goes in the state that it is about: {example}") from None
        raise StepLost(f"{what} is not valid: `{field}`: {first['msg']}") from None


def shown_trial(case: Case, detail: TrialDetail) -> dict[str, Any]:
    """A practice trial as a method sees it. The text of grading lines, their values and judges' notes stay behind."""
    result, attempt, grade = detail
    is_graders = attempt is not None and result.outcome == "error"
    return {
        "case": case.id,
        "trial": result.number,
        "messages": case.messages,
        "solution": case.solution,
        "output": attempt and attempt["output"],
        "opening": attempt and attempt.get("opening"),
        "steps": attempt and attempt.get("steps"),
        "outcome": result.outcome,
        "score": result.score,
        "reasons": ["the answer could not be graded"]
        if is_graders
        else [*filter(None, [grade.get("reason")]), *_reasons(grade["lines"])],
    }


def _reasons(lines: list[LineResult]) -> Iterator[str]:
    for line in lines:
        if line["outcome"] in ("failed", "partial"):
            yield from [line["reason"]] if "reason" in line else _reasons(line.get("lines", []))
