"""Stops grading that will not end, such as a regular expression that backtracks without bound."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from touchstone_lang.grading.faults import GradingError

LIMIT: float = 10  # seconds of CPU for one trial's lines
_TICK = 0.05


class Evicted(BaseException):
    """This grading is too slow to hold the run's thread any longer."""


class Watchdog:
    """Grading sets `ticks` to 0 when it starts and to None when it ends, which costs no system call."""

    def __init__(self, *, evicts: bool = False, on_tick: Callable[[], None] = lambda: None) -> None:
        self.ticks: int | None = None
        self.limit = LIMIT
        self._is_on = False
        self.has_fired = False
        self._evicts, self._on_tick = evicts, on_tick

    @property
    def guards_this_thread(self) -> bool:
        return self._is_on and _takes_signals()

    def _tick(self, _: int, frame: FrameType | None) -> None:
        if self.ticks is None or _is_importing(frame):
            return
        self.ticks += 1
        self._on_tick()
        if self._evicts and self.ticks > 1:
            self.ticks = 0  # not None: inside a finalizer the exception is ignored, and must be raised again
            raise Evicted
        if not self._evicts and self.ticks * _TICK > self.limit:
            self.ticks, self.has_fired = None, True
            raise GradingError(overtime(self.limit))

    @contextmanager
    def watching(self) -> Iterator[None]:
        if self._is_on or not _takes_signals():
            yield
            return
        earlier = signal.signal(signal.SIGVTALRM, self._tick)
        timer = signal.setitimer(signal.ITIMER_VIRTUAL, _TICK, _TICK)
        self._is_on = True
        try:
            yield
        finally:
            self._is_on = False
            signal.setitimer(signal.ITIMER_VIRTUAL, *timer)
            signal.signal(signal.SIGVTALRM, earlier)


def overtime(limit: float) -> str:
    return f"grading took more than {limit:g} s; a regular expression may be backtracking"


def _takes_signals() -> bool:
    return threading.current_thread() is threading.main_thread()


def _is_importing(frame: FrameType | None) -> bool:
    """A built-in imports its library on first use. Breaking that off would leave the library half loaded."""
    while frame is not None and not frame.f_code.co_filename.endswith("/grading/grade.py"):
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False
