"""What an expression can see while it is evaluated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Callable

from .faults import GradingError, Lack
from .trace import Attempt, Change
from .values import Value

if TYPE_CHECKING:
    from .scoring import LineResult

Host = Mapping[str, Callable[..., Any]]


class Trial:
    """The trial being graded, as built-in functions see it.

    `host` holds whatever reaches outside the evaluator (user functions, judges, commands), by name.
    """

    __slots__ = ("attempt", "earlier", "host", "messages", "notes")

    def __init__(self, attempt: Attempt, messages: Sequence[Mapping[str, Any]], host: Host) -> None:
        self.attempt = attempt
        self.messages = messages
        self.host = host
        self.earlier: list[Change] = []  # when this is one turn, what the turns before it did to the state
        # Evidence that is kept with the current line whether or not it passes, such as a judge's reasons.
        self.notes: list[dict[str, Value]] = []

    def reach(self, service: str) -> Callable[..., Any]:
        if service not in self.host:
            raise GradingError(f"`{service}` is not available where this trial is graded")
        return self.host[service]


class Frame:
    __slots__ = ("lack", "lines", "memo", "names", "seen", "slots", "trial")

    def __init__(self, trial: Trial | None = None, slots: Sequence[Value] = ()) -> None:
        self.trial = trial
        self.slots = slots  # the case's own values
        self.names: dict[str, Value] = {}  # loop variables
        self.memo: dict[object, Value] = {}  # `let` values, computed on first use
        self.seen: dict[str, Value] = {}  # the parts of the current line, to explain a failure
        self.lines: list[LineResult] = []  # the lines of the graders that the current line called
        self.lack: Lack | None = None  # why one of those graders could not read the answer


Evaluate = Callable[[Frame], Value]
