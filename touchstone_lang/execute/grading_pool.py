"""Processes for grading that is slow, or that runs the user's code: they use every core, and can be stopped."""

import math
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from touchstone_lang.errors import UserError
from touchstone_lang.execute import watchdog
from touchstone_lang.execute.grading_process import MARK, Reply, Setup
from touchstone_lang.execute.replay import Work
from touchstone_lang.grading.faults import GradingError
from touchstone_lang.plan.case import Grading

PYTHON_TIMEOUT = "TOUCHSTONE_PYTHON_TIMEOUT"
_PYTHON_SECONDS = 60.0
_MOST_FOR_WAITING = 32  # processes, when the user's function mostly waits
# Lines that have run out of time this often, and never finished, get only a share of the limit until they do.
_HOPELESS, _SHARE_IF_HOPELESS = 4, 0.05
_SECONDS_TO_EXIT = 1.0
# Not `multiprocessing`, which would run the caller's main script again in each process.
_START = "import sys; sys.path[:] = sys.argv[1:]; from touchstone_lang.execute.grading_process import serve; serve()"


class _Process:
    def __init__(self) -> None:
        # In a session of its own, Ctrl-C does not reach it, and what it starts can be ended with it.
        self.popen = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *map(str, sys.path)],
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


class GradingPool:
    """Its methods block, and may be called from any thread. A process is started only when none is free."""

    def __init__(self, root: Path, gradings: Mapping[str, Grading]) -> None:
        self._setup = Setup(root, watchdog.LIMIT, _python_seconds())
        self._gradings = gradings
        self._cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.most = max(self._cores, _MOST_FOR_WAITING)
        self.threads = ThreadPoolExecutor(self.most, "touchstone-pool")
        self._idle: list[_Process] = []
        self._busy: set[_Process] = set()
        self._freed = threading.Condition()
        self._worked = self._waited = 0.0
        self._timeouts: Counter[str] = Counter()
        self._answered: set[str] = set()
        self._is_closed = False

    def close(self) -> None:
        with self._freed:
            self._is_closed = True
            idle, self._idle = self._idle, []
            for process in self._busy:
                process.kill()  # the thread that waits for it clears it away
            self._freed.notify_all()
        for process in idle:
            process.hang_up()
        for process in idle:
            process.end()
        self.threads.shutdown(cancel_futures=True)

    def grade(self, work: Work) -> Reply:
        """Raises `GradingError` if the process ends before it replies."""
        subject = work.grading
        process = self._take()
        share = _SHARE_IF_HOPELESS if self._timeouts[subject] >= _HOPELESS and subject not in self._answered else 1.0
        reply: Reply | None = None
        try:
            lines = None
            if subject not in process.gradings:
                lines = self._gradings[subject].tree, self._gradings[subject].reads
            process.send((work, lines, share))
            process.gradings.add(subject)
            if process.replies.read(1) == MARK:
                with suppress(EOFError, pickle.UnpicklingError):
                    reply = pickle.load(process.replies)
            if reply is None:
                raise self._lost(subject, process, share)
            return reply
        except RecursionError:
            raise GradingError("the answer is nested too deeply to grade") from None
        finally:
            self._give_back(subject, process, reply)

    def _take(self) -> _Process:
        with self._freed:
            self._freed.wait_for(lambda: self._is_closed or len(self._busy) < self._width())
            if self._is_closed:
                raise CancelledError
            if self._idle:
                process = self._idle.pop()
            else:
                try:
                    process = _Process()
                except OSError as error:
                    hint = "run it again when the machine is less busy: the answers are stored"
                    raise UserError(f"cannot start a process to grade in: {error}", hint) from None
                process.send(self._setup)
            self._busy.add(process)
            return process

    def _give_back(self, subject: str, process: _Process, reply: Reply | None) -> None:
        with self._freed:
            self._busy.remove(process)
            is_kept = reply is not None and not self._is_closed
            if is_kept:
                self._idle.append(process)
            if reply is not None:
                self._worked = 0.9 * self._worked + reply.worked * (not reply.waited)
                self._waited = 0.9 * self._waited + reply.waited
                if reply.overran:
                    self._timeouts[subject] += 1
                else:
                    self._answered.add(subject)
            self._freed.notify(max(1, self._width() - len(self._busy)))
        if not is_kept and not process.replies.closed:
            process.end()

    def _width(self) -> int:
        """Enough to keep every core busy."""
        return min(self.most, int(self._cores * (1 + self._waited / max(self._worked, 1e-3))))

    def _lost(self, subject: str, process: _Process, share: float) -> Exception:
        last_words, code = process.end(), process.popen.returncode
        if self._is_closed:
            return CancelledError()
        if not last_words and code != -signal.SIGPROF:
            how = f"with exit code {code}" if code >= 0 else f"by signal {-code} ({signal.strsignal(-code)})"
            return GradingError(f"the process that was grading this trial was ended {how}")
        with self._freed:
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
