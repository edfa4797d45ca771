"""State"""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Literal, TypedDict

from ..changes import with_changes
from ..faults import GradingError
from ..frame import Trial
from ..table import builtin
from ..trace import Change
from ..values import Value

_CHANGES = ("changes", "trace")
_STATE = ("state", *_CHANGES)


class StateChange(TypedDict):
    path: str
    kind: Literal["added", "removed", "replaced"]
    before: Value
    after: Value


def _changes(trial: Trial) -> list[Change]:
    if "changes" not in trial.attempt:
        raise GradingError("the harness did not record what happened to the state")
    return trial.attempt["changes"]


@builtin(reads=_STATE, attribute=True)
def state(trial: Trial) -> dict[str, Value]:
    """The trial's state as its tools left it."""
    final: dict[str, Value] = with_changes(initial_state(trial), _changes(trial))
    return final


@builtin(reads=_STATE, attribute=True)
def initial_state(trial: Trial) -> dict[str, Value]:
    """The state before the first tool call."""
    first: dict[str, Value] = with_changes(trial.reach("state")(), trial.earlier)
    return first


@builtin(reads=_CHANGES, attribute=True)
def changes(trial: Trial) -> list[StateChange]:
    """Each difference from the initial state: its `path`, such as `orders.1182.status`, `kind`, `before`, `after`."""
    return [
        {
            "path": ".".join(map(str, change["path"])),
            "kind": "added" if "before" not in change else "removed" if "after" not in change else "replaced",
            "before": change.get("before"),
            "after": change.get("after"),
        }
        for change in _changes(trial)
    ]


@builtin(reads=_CHANGES)
def changed(trial: Trial, path: str) -> bool:
    """Whether anything changed at or under a path, such as `"orders.1182"`. A `*` stands for any one key."""
    parts = path.split(".")
    return any(_is_under(change, parts) or _replaces(change, parts) for change in _changes(trial))


@builtin(reads=_CHANGES)
def changed_only(trial: Trial, paths: list[str]) -> bool:
    """Whether every change lies at or under one of these paths. With `[]`, whether nothing changed."""
    allowed = [path.split(".") for path in paths]
    return all(any(_is_under(change, parts) for parts in allowed) for change in _changes(trial))


def _parts(change: Change) -> list[str]:
    # A key may hold dots, as an email address does, and is then matched piece by piece.
    return [piece for key in change["path"] for piece in str(key).split(".")]


def _agree(own: list[str], parts: list[str]) -> bool:
    return all(key == part or fnmatchcase(key, part) for key, part in zip(own, parts))


def _is_under(change: Change, parts: list[str]) -> bool:
    own = _parts(change)
    return len(own) >= len(parts) and _agree(own, parts)


def _replaces(change: Change, parts: list[str]) -> bool:
    """Whether the change is to something that holds the path, such as a whole order that was removed."""
    own = _parts(change)
    rest = parts[len(own) :]
    return _agree(own, parts) and (_has(change.get("before"), rest) or _has(change.get("after"), rest))


def _has(value: Value, parts: list[str]) -> bool:
    if not parts:
        return True
    entries = value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()
    for key, item in entries:
        pieces = str(key).split(".")
        if _agree(pieces, parts) and _has(item, parts[len(pieces) :]):
            return True
    return False
