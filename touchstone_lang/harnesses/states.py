"""A case's initial state, and the copy that one trial's tools change."""

import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import orjson

from touchstone_lang.data.load import load
from touchstone_lang.errors import UserError
from touchstone_lang.grading.changes import changes_between, with_changes
from touchstone_lang.grading.trace import Change
from touchstone_lang.grading.values import Value
from touchstone_lang.models.exchange import CallError
from touchstone_lang.plan.base import digest
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.conversation import Loaded


class States:
    """Reads each data file once, for every case that starts from it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: dict[tuple[str, str], Value] = {}
        self._lock = threading.Lock()

    def initial(self, case: Case) -> Value:
        """Shared between trials, so it must not be changed."""
        state = case.conversation and case.conversation.state
        if not state:
            return {}
        parts: list[Change] = [{"path": [*part.at], "before": None, "after": self._read(part)} for part in state.loaded]
        return with_changes(state.value, parts)

    def _read(self, part: Loaded) -> Value:
        with self._lock:
            if (part.file, part.digest) not in self._files:
                value, _ = load(self._root / part.file)
                if digest(value) != part.digest:
                    raise UserError(f"{part.file} has changed since the spec was compiled", "run the command again")
                self._files[part.file, part.digest] = value
        value = self._files[part.file, part.digest]
        return value if part.key is None else value[part.key]


class TrialState:
    """Copied when a tool first asks to change it."""

    def __init__(self, initial: Value) -> None:
        self._initial = self._marked = initial
        self._own: Value = None
        self._kept: dict[object, Any] = {}

    @property
    def current(self) -> Value:
        """For reading only."""
        return self._initial if self._own is None else self._own

    def writable(self) -> Value:
        if self._own is None:
            self._own = _copy(self._initial)
        return self._own

    def kept[T](self, make: Callable[[Any], T], argument: object) -> T:
        """What a tool holds for this trial that is not JSON, such as a database. It is made once."""
        found: T = self._kept[make] if make in self._kept else self._kept.setdefault(make, make(argument))
        return found

    def mark(self) -> list[Change]:
        """What changed since the last mark."""
        if self._own is None:
            return []
        try:
            before, self._marked = self._marked, _copy(self._own)
        except (TypeError, ValueError) as error:
            raise CallError(f"a tool left something in the state that is not JSON: {error}") from None
        return changes_between(before, self._marked)

    def overall(self) -> list[Change]:
        """What changed from the start to the last mark."""
        return changes_between(self._initial, self._marked)


def _copy(value: Value) -> Value:
    try:
        return orjson.loads(orjson.dumps(value))
    except orjson.JSONEncodeError:  # integers past 64 bits, or keys that are numbers
        return json.loads(json.dumps(value))
