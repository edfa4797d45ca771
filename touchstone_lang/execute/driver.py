"""Runs the lanes on one event loop."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import uvloop

from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.lane import open_lane
from touchstone_lang.execute.workshop import GRADED_AT_ONCE, Workshop
from touchstone_lang.grading.trace import Attempt

# Harbor keeps the loop busy, which would be measured as the latency of any call in flight.
_LAST_LANE = "agents"


class Evidence(Protocol):
    async def gather(self, workshop: Workshop) -> None:
        """Whatever must be asked before the lanes start."""


class Driver:
    def __init__(self, workshop: Workshop) -> None:
        self._workshop = workshop
        self._runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
        self._task: asyncio.Task[None] | None = None
        self._cancelled = False

    def complete(
        self,
        jobs_by_lane: dict[str, list[Job]],
        to_grade: list[Job],
        evidence: Evidence,
        on_prepared: Callable[[], None] | None = None,
    ) -> None:
        """Raises what halted the run, or `KeyboardInterrupt`."""
        workshop = self._workshop
        for name, jobs in jobs_by_lane.items():
            open_lane(name).prepare(workshop, jobs)
        unpaid = {job.case.grading: job for jobs in jobs_by_lane.values() for job in jobs if job.stored is None}
        for name in {name for job in unpaid.values() for name in workshop.services_of(job)}:
            workshop.service(name).prepare()
        if unpaid:
            workshop.graders.prepare()
        if on_prepared is not None:
            on_prepared()
        try:
            with workshop.watchdog.watching(), workshop.ledger.room_reserved():
                self._runner.run(self._work(jobs_by_lane, to_grade, evidence))
        except asyncio.CancelledError:
            raise KeyboardInterrupt from None
        except BaseExceptionGroup as group:
            raise _first(group) from None
        if halt := workshop.ledger.trouble or workshop.halt:
            raise halt

    async def _work(self, jobs_by_lane: dict[str, list[Job]], to_grade: list[Job], evidence: Evidence) -> None:
        self._task = asyncio.current_task()
        if self._cancelled:
            raise asyncio.CancelledError
        await evidence.gather(self._workshop)
        async with self._workshop.clearing_backlog():
            async with asyncio.TaskGroup() as group:
                for name in jobs_by_lane.keys() - {_LAST_LANE}:
                    group.create_task(open_lane(name).run(self._workshop, jobs_by_lane[name]))
                group.create_task(self._workshop.each(to_grade, min(GRADED_AT_ONCE, len(to_grade)), _never))
            if _LAST_LANE in jobs_by_lane:
                await open_lane(_LAST_LANE).run(self._workshop, jobs_by_lane[_LAST_LANE])

    def cancel(self) -> None:
        self._cancelled = True
        if self._task is not None:
            with suppress(RuntimeError):  # the loop has closed
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def close(self) -> None:
        self._workshop.graders.close()
        with self._runner:
            self._runner.run(self._settle("clients" in vars(self._workshop)))

    async def _settle(self, has_clients: bool) -> None:
        """Calls that grading was waiting for must end before their connections do."""
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        try:
            self._workshop.ledger.flush()
        finally:
            if has_clients:
                await self._workshop.clients.__aexit__()


async def _never(job: Job) -> Attempt:
    raise AssertionError(f"the attempt at {job.case.id} is stored")


def _first(group: BaseExceptionGroup[BaseException]) -> BaseException:
    first = group.exceptions[0]
    return _first(first) if isinstance(first, BaseExceptionGroup) else first
