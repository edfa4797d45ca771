"""Chooses where each trial is graded: on the run's own thread while that is quick, and otherwise in the pool."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, cast

from touchstone_lang.execute.replay import Need, Work, replay
from touchstone_lang.execute.watchdog import Evicted, Watchdog
from touchstone_lang.grading.faults import GradingError
from touchstone_lang.grading.frame import Trial
from touchstone_lang.grading.grade import Grade, Grader, ungraded
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harnesses.listener import Listener
from touchstone_lang.plan.case import Case, Grading

if TYPE_CHECKING:
    from touchstone_lang.execute.grading_pool import GradingPool
    from touchstone_lang.execute.grading_process import Reply

_QUICK = 0.001  # seconds; a few times what a trip to the pool costs
_PATIENCE = 0.1  # seconds past that, over all its trials, after which a grading moves; about what a process costs
_NO_HOST: dict[str, Any] = {}


class Graders:
    def __init__(self, gradings: Mapping[str, Grading], root: Path, opened: Listener | None = None) -> None:
        self._gradings, self._root, self._opened = gradings, root, opened
        self.watchdog = Watchdog(evicts=True)
        self._prepared: dict[str, Grader] = {}
        self._debts: dict[str, float] = {}
        self._slow: set[str] = set()

    @cached_property
    def pool(self) -> "GradingPool":
        from touchstone_lang.execute.grading_pool import GradingPool

        if self._opened:
            self._opened.note_sources({path for each in self._gradings.values() for path in each.sources})
        return GradingPool(self._root, self._gradings)

    def prepare(self) -> None:
        """Raise `UserError` for a setting that would stop the pool, before anything is paid for."""
        if any(each.python for each in self._gradings.values()):
            _ = self.pool

    def close(self) -> None:
        if pool := vars(self).pop("pool", None):
            pool.close()

    @contextmanager
    def at_work(self) -> Iterator["Graders"]:
        """Outside this block, and off the main thread, every trial goes to the pool."""
        try:
            with self.watchdog.watching():
                yield self
        finally:
            self.close()

    def _of(self, key: str) -> Grader:
        if key not in self._prepared:
            self._prepared[key] = Grader(self._gradings[key].tree, self._gradings[key].reads)
        return self._prepared[key]

    def quickly(self, case: Case, attempt: Attempt) -> Grade | None:
        """The grade of lines that need no service, or None if they belong in the pool."""
        return self._here(case.grading, Grader.grade, Trial(attempt, case.messages, _NO_HOST), case.values)

    def grade(self, case: Case, attempt: Attempt) -> Grade:
        """The grade of lines that need no service. It blocks, on any thread."""
        work = Work(case.grading, attempt, case.messages, case.values, (), [])
        return self.quickly(case, attempt) or cast(Grade, self._in_pool(work))

    def advance(self, work: Work) -> Grade | Need:
        """Grade as far as the replies in `work` allow. It blocks, on any thread."""
        return self._replayed_here(work) or self._in_pool(work)

    async def step(self, work: Work) -> Grade | Need:
        """`advance`, without holding the loop."""
        import asyncio

        if result := self._replayed_here(work):
            return result
        try:
            return self._taken(work, await asyncio.wrap_future(self.pool.submit(work)))
        except GradingError as error:
            return ungraded(str(error))

    def _replayed_here(self, work: Work) -> Grade | Need | None:
        return None if "python" in work.services else self._here(work.grading, replay, work)

    def _in_pool(self, work: Work) -> Grade | Need:
        try:
            return self._taken(work, self.pool.submit(work).result())
        except GradingError as error:
            return ungraded(str(error))

    def _taken(self, work: Work, reply: "Reply") -> Grade | Need:
        self._charge(work.grading, reply.worked)
        if self._opened:
            for path, how in reply.touched:
                self._opened.note(path, how)
        return reply.value

    def _here[T](self, key: str, grade: Callable[..., T], *arguments: object) -> T | None:
        watchdog = self.watchdog
        if not watchdog.guards_this_thread or key in self._slow:  # where nothing could interrupt it, no grading is safe
            return None
        grader, started = self._of(key), perf_counter()
        try:
            watchdog.ticks = 0
            result = grade(grader, *arguments)
            watchdog.ticks = None
        except Evicted:
            self._charge(key, 2 * _PATIENCE)
            return None
        finally:
            watchdog.ticks = None
        if (took := perf_counter() - started) > _QUICK or key in self._debts:
            self._charge(key, took)
        return result

    def _charge(self, key: str, took: float) -> None:
        """Quick trials pay the debt off, so one odd answer or a pause of the machine moves nothing for good."""
        debt = self._debts[key] = min(self._debts.get(key, 0.0) + took - _QUICK, 2 * _PATIENCE)
        if debt > _PATIENCE:
            self._slow.add(key)
        elif debt <= 0:
            self._debts.pop(key, None)
            self._slow.discard(key)
