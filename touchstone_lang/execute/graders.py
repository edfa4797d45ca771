"""Chooses where each trial is graded: on the run's own thread while that is quick, and otherwise in the pool."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

from touchstone_lang.execute.replay import Need, Work, replay
from touchstone_lang.execute.watchdog import Evicted, Watchdog
from touchstone_lang.grading.faults import GradingError
from touchstone_lang.grading.frame import Trial
from touchstone_lang.grading.grade import Grade, Grader, ungraded
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Plan

if TYPE_CHECKING:
    from touchstone_lang.execute.grading_pool import GradingPool

_QUICK = 0.001  # seconds; a few times what a trip to the pool costs
_PATIENCE = 0.1  # seconds past that, over all its trials, after which a grading moves; about what a process costs
_NO_HOST: dict[str, Any] = {}


class Graders:
    def __init__(self, plan: Plan, root: Path) -> None:
        self._plan, self._root = plan, root
        self.watchdog = Watchdog(evicts=True)
        self._prepared: dict[str, Grader] = {}
        self._debts: dict[str, float] = {}
        self._slow: set[str] = set()

    @cached_property
    def pool(self) -> "GradingPool":
        from touchstone_lang.execute.grading_pool import GradingPool

        return GradingPool(self._root, self._plan.gradings)

    def prepare(self) -> None:
        """Raise `UserError` for a setting that would stop the pool, before anything is paid for."""
        if any(each.python for each in self._plan.gradings.values()):
            _ = self.pool

    def close(self) -> None:
        if "pool" in vars(self):
            self.pool.close()

    def of(self, key: str) -> Grader:
        if key not in self._prepared:
            self._prepared[key] = Grader(self._plan.gradings[key].tree, self._plan.gradings[key].reads)
        return self._prepared[key]

    def quickly(self, case: Case, attempt: Attempt) -> Grade | None:
        """The grade of lines that need no service, or None if they belong in the pool."""
        return self._here(case.grading, Grader.grade, Trial(attempt, case.messages, _NO_HOST), case.values)

    async def step(self, work: Work) -> Grade | Need:
        """Grade as far as the replies in `work` allow."""
        import asyncio

        result = None if "python" in work.services else self._here(work.grading, replay, work)
        if result is None:
            try:
                reply = await asyncio.wrap_future(self.pool.threads.submit(self.pool.grade, work))
            except GradingError as error:
                return ungraded(str(error))
            self._charge(work.grading, reply.worked)
            result = reply.value
        return result

    def _here[T](self, key: str, grade: Callable[..., T], *arguments: object) -> T | None:
        watchdog = self.watchdog
        if not watchdog.is_on or key in self._slow:  # where nothing could interrupt it, no grading is safe
            return None
        grader, started = self.of(key), perf_counter()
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
            del self._debts[key]
            self._slow.discard(key)
