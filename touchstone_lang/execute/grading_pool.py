"""Processes for grading that is slow, or that runs the user's code: they use every core, and can be stopped."""

import math
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from collections import Counter, deque
from collections.abc import Mapping
from concurrent.futures import CancelledError, Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, cast

from touchstone_lang.errors import UserError
from touchstone_lang.execute import watchdog
from touchstone_lang.execute.grading_process import MARK, Reply, Setup
from touchstone_lang.execute.replay import Work
from touchstone_lang.grading.faults import GradingError
from touchstone_lang.grading.neighbours import own_import_path
from touchstone_lang.plan.case import Grading

PYTHON_TIMEOUT = "TOUCHSTONE_PYTHON_TIMEOUT"
_PYTHON_SECONDS = 60.0
_MOST_FOR_WAITING = 32  # processes, when the user's function mostly waits
# Lines that have run out of time this often, and never finished, get only a share of the limit until they do.
_HOPELESS, _SHARE_IF_HOPELESS = 4, 0.05
_SECONDS_TO_EXIT = 1.0
_SECONDS_A_TRIP, _MOST_A_TRIP = 0.01, 32  # quick work travels together, since the trip costs more than it does
# Not `multiprocessing`, which would run the caller's main script again in each process.
# With no `__file__`, python-dotenv would take the process for a shell, and not look beside the user's code.
_START = """import sys
sys.path[:] = sys.argv[1:]
from touchstone_lang.execute.grading_process import __file__, serve
serve()"""


class _Process:
    def __init__(self, root: Path) -> None:
        # In a session of its own, Ctrl-C does not reach it, and what it starts can be ended with it.
        self.popen = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *map(os.path.abspath, own_import_path())],
            cwd=root,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert self.popen.stdin is not None and self.popen.stdout is not None
        self.requests, self.replies = self.popen.stdin, self.popen.stdout
        self.gradings: set[str] = set()

    def send(self, message: object) -> None:
        with suppress(BrokenPipeError):  # the reply says why
            self.requests.write(pickle.dumps(message))
            self.requests.flush()

    def receive(self) -> Reply | None:
        if self.replies.read(1) == MARK:
            with suppress(EOFError, pickle.UnpicklingError):
                return cast(Reply, pickle.load(self.replies))
        return None

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.popen.pid, signal.SIGKILL)

    def hang_up(self) -> None:
        with suppress(BrokenPipeError):
            self.requests.close()

    def end(self) -> str:
        """What it wrote last."""
        self.hang_up()
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(_SECONDS_TO_EXIT)
        self.kill()
        self.popen.wait()
        with self.replies:
            os.set_blocking(self.replies.fileno(), False)
            return (self.replies.read() or b"").decode(errors="replace")


class _Task(NamedTuple):
    work: Work
    reply: Future[Reply]


class GradingPool:
    """Its methods may be called from any thread. A process is started only when none is free."""

    def __init__(self, root: Path, gradings: Mapping[str, Grading]) -> None:
        self._setup = Setup(root, watchdog.LIMIT, _python_seconds())
        self._gradings = gradings
        self._cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._most = max(self._cores, _MOST_FOR_WAITING)
        self._threads = ThreadPoolExecutor(self._most, "touchstone-pool")
        self._lock = threading.Lock()
        self._queue: deque[_Task] = deque()
        self._serving = 0  # threads that take from the queue
        self._idle: list[_Process] = []
        self._busy: set[_Process] = set()
        self._worked = self._waited = 0.0
        self._timeouts: Counter[str] = Counter()
        self._took: dict[str, float] = {}  # recent seconds for one trial, by each grading that has finished one
        self._is_closed = False

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            idle, self._idle = self._idle, []
            for process in self._busy:
                process.kill()  # the thread that waits for it clears it away
        for process in idle:
            process.hang_up()
        for process in idle:
            process.end()
        self._threads.shutdown()
        for task in self._queue:
            task.reply.cancel()

    def submit(self, work: Work) -> Future[Reply]:
        """It raises `GradingError` if the process ends before it replies."""
        with self._lock:
            if self._is_closed:
                raise CancelledError
            self._queue.append(task := _Task(work, Future()))
            self._add_threads()
        return task.reply

    def _add_threads(self) -> None:
        for _ in range(min(self._width() - self._serving, len(self._queue))):
            self._serving += 1
            self._threads.submit(self._serve)

    def _serve(self) -> None:
        while trip := self._next_trip():
            try:
                self._make_trip(trip)
            except BaseException as error:
                with suppress(InvalidStateError):
                    trip.popleft().reply.set_exception(error)
            with self._lock:
                self._queue.extendleft(reversed(trip))

    def _next_trip(self) -> deque[_Task]:
        trip, seconds = deque[_Task](), 0.0
        with self._lock:
            if not self._is_closed and self._serving <= self._width():
                while self._queue and len(trip) < _MOST_A_TRIP:
                    seconds += self._took.get(self._queue[0].work.grading, math.inf)
                    if trip and seconds > _SECONDS_A_TRIP:
                        break
                    trip.append(self._queue.popleft())
            self._serving -= not trip
        return trip

    def _make_trip(self, trip: deque[_Task]) -> None:
        """Takes out each that gets its reply. If it raises, that is for the first of the rest."""
        process, requests, shares = self._take(), list[bytes](), list[float]()
        try:
            for work, _ in trip:
                is_hopeless = self._timeouts[work.grading] >= _HOPELESS and work.grading not in self._took
                shares.append(_SHARE_IF_HOPELESS if is_hopeless else 1.0)
                grading = self._gradings[work.grading]
                lines = None if work.grading in process.gradings else (grading.tree, grading.reads)
                try:
                    requests.append(pickle.dumps((work, lines, shares[-1])))
                except RecursionError:
                    if requests:
                        break
                    raise GradingError("the answer is nested too deeply to grade") from None
                process.gradings.add(work.grading)
            process.send(requests)
            for share in shares[: len(requests)]:
                if (reply := process.receive()) is None:
                    raise self._lost(trip[0].work.grading, process, share)
                self._learn(trip[0].work.grading, reply)
                with suppress(InvalidStateError):  # it was cancelled
                    trip.popleft().reply.set_result(reply)
        except BaseException:
            self._give_back(process, is_sound=False)
            raise
        self._give_back(process, is_sound=True)

    def _take(self) -> _Process:
        with self._lock:
            if self._is_closed:
                raise CancelledError
            if self._idle:
                process = self._idle.pop()
            else:
                try:
                    process = _Process(self._setup.root)
                except OSError as error:
                    hint = "run it again when the machine is less busy: the answers are stored"
                    raise UserError(f"cannot start a process to grade in: {error}", hint) from None
                process.send(self._setup)
            self._busy.add(process)
            return process

    def _learn(self, subject: str, reply: Reply) -> None:
        with self._lock:
            self._worked = 0.9 * self._worked + reply.worked * (not reply.waited)
            self._waited = 0.9 * self._waited + reply.waited
            if reply.overran:
                self._timeouts[subject] += 1
            else:
                took = reply.worked + reply.waited
                self._took[subject] = 0.5 * self._took.get(subject, took) + 0.5 * took

    def _give_back(self, process: _Process, *, is_sound: bool) -> None:
        with self._lock:
            if not self._is_closed:
                self._add_threads()
            self._busy.remove(process)
            if is_kept := is_sound and not self._is_closed:
                self._idle.append(process)
        if not is_kept and not process.replies.closed:
            process.end()

    def _width(self) -> int:
        """Enough to keep every core busy."""
        return min(self._most, int(self._cores * (1 + self._waited / max(self._worked, 1e-3))))

    def _lost(self, subject: str, process: _Process, share: float) -> Exception:
        last_words, code = process.end(), process.popen.returncode
        if self._is_closed:
            return CancelledError()
        if not last_words and code != -signal.SIGPROF:
            how = f"with exit code {code}" if code >= 0 else f"by signal {-code} ({signal.strsignal(-code)})"
            return GradingError(f"the process that was grading this trial was ended {how}")
        with self._lock:
            self._timeouts[subject] += 1
        if not last_words:
            return GradingError(watchdog.overtime(self._setup.limit * share))
        frames = re.findall(r'File "(.+)", line (\d+) in (\S+)', last_words)
        own = [each for each in frames if Path(each[0]).is_relative_to(self._setup.root.resolve())]
        place = "; it was at {}:{} in {}".format(*own[0]) if own else ""
        limit = f"{self._setup.python_limit * share:g} s" + ", as earlier calls hung" * (share < 1)
        return GradingError(f"python(...) did not return within {limit}{place}; {PYTHON_TIMEOUT} sets that limit")


def _python_seconds() -> float:
    text = os.environ.get(PYTHON_TIMEOUT) or str(_PYTHON_SECONDS)
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return min(float(text), 1e8)  # the timer takes no more
    raise UserError(f"{PYTHON_TIMEOUT} is `{text}`, which is not a number of seconds", "set it like 300, or unset it")
