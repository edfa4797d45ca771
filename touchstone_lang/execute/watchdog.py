"""Stops grading that will not end, such as a regular expression that backtracks without bound."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from touchstone_lang.grading.faults import GradingError

LIMIT = 10  # seconds of CPU for one trial's lines


class Watchdog:
    """Grading sets `ticks` to 0 when it starts and to None when it ends, which costs no system call."""

    def __init__(self) -> None:
        self.ticks: int | None = None

    def _tick(self, *_: object) -> None:
        if self.ticks is not None:
            self.ticks += 1
            if self.ticks > LIMIT:
                self.ticks = None
                raise GradingError(f"grading took more than {LIMIT} s; a regular expression may be backtracking")

    @contextmanager
    def watching(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():  # only it can take signals
            yield
            return
        earlier = signal.signal(signal.SIGVTALRM, self._tick)
        timer = signal.setitimer(signal.ITIMER_VIRTUAL, 1, 1)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, *timer)
            signal.signal(signal.SIGVTALRM, earlier)
