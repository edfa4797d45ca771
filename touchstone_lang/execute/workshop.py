"""What every lane and service of one run shares: the store, the models, grading, and the results so far."""

from collections.abc import Awaitable, Callable, Coroutine, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from touchstone_lang.errors import UserError
from touchstone_lang.execute import services
from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.ledger import Ledger
from touchstone_lang.execute.settings import Settings
from touchstone_lang.execute.watchdog import Watchdog
from touchstone_lang.grading.frame import Trial
from touchstone_lang.grading.grade import Grade, Grader, ungraded
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.models.exchange import BudgetSpent, CallError
from touchstone_lang.plan.plan import Plan
from touchstone_lang.results.run import Calls, TrialResult
from touchstone_lang.store import answers
from touchstone_lang.store.database import Database

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from touchstone_lang.models.clients import Clients

GRADING_THREADS = 64
_NO_HOST: dict[str, Any] = {}


class Workshop:
    def __init__(self, plan: Plan, root: Path, database: Database, ledger: Ledger, settings: Settings) -> None:
        self.plan = plan
        self.root = root  # the spec's folder, which the plan's paths are relative to
        self.database = database
        self.ledger = ledger
        self.settings = settings
        self.calls = Calls()
        self.results: dict[int, TrialResult] = {}
        self.on_trial: Callable[[TrialResult], None] | None = None
        self.halt: Exception | None = None  # why no further trial is started
        self.watchdog = Watchdog()
        self.loop: asyncio.AbstractEventLoop | None = None
        self._graders: dict[str, Grader] = {}
        self._services: dict[str, services.BaseService] = {}
        self._needs = {key: sorted(services.NAMES & {*each.reads}) for key, each in plan.gradings.items()}
        self._in_flight: dict[bytes, asyncio.Future[Any]] = {}

    @cached_property
    def clients(self) -> "Clients":
        from touchstone_lang.models.clients import Clients

        make = self.settings.clients
        return make(self.calls) if make else Clients(self.calls, self.settings.budget)

    @cached_property
    def threads(self) -> "ThreadPoolExecutor":
        from concurrent.futures import ThreadPoolExecutor

        return ThreadPoolExecutor(GRADING_THREADS, "touchstone")

    def service(self, name: str) -> services.BaseService:
        if name not in self._services:
            self._services[name] = services.open_service(name, self)
        return self._services[name]

    def services_of(self, job: Job) -> list[str]:
        return self._needs[job.case.grading]

    async def each(self, jobs: Iterable[Job], width: int, attempt: Callable[[Job], Awaitable[Attempt]]) -> None:
        """Attempt, store, grade and record `jobs`, at most `width` at a time. `attempt` may raise `CallError`."""
        import asyncio

        waiting = iter(jobs)

        async def work() -> None:
            for job in waiting:
                if self.halt is not None:
                    return
                try:
                    id_, made = await self.obtain(job, attempt)
                    self.record(job, id_, made, await self.graded(job, made) if self.services_of(job) else None)
                except CallError as error:
                    self.record(job, None, None, ungraded(str(error)))
                except (UserError, BudgetSpent) as error:
                    # The other workers finish the calls that they have already paid for.
                    self.halt = self.halt or error

        async with asyncio.TaskGroup() as group:
            for _ in range(width):
                group.create_task(work())

    async def obtain(self, job: Job, attempt: Callable[[Job], Awaitable[Attempt]]) -> tuple[int, Attempt]:
        """The job's stored attempt or else a new one, which is on disk before this returns."""
        if job.stored is not None:
            return job.stored, answers.read(self.database, job.stored)
        made = await attempt(job)
        return await self.ledger.keep(job.key, made), made

    async def remember[T](self, key: bytes, make: Callable[[], Awaitable[T]], *, fresh: bool = False) -> T:
        """The JSON value stored under `key`, or else what `make` gives, stored. Nothing is stored if it raises."""
        import asyncio

        if not fresh and (stored := answers.find(self.database, [key]).get(key)):
            self.calls.cached += 1
            return cast(T, stored.value())

        async def make_and_keep() -> T:
            try:
                made = await make()
                await self.ledger.keep(key, made)
                return made
            finally:
                del self._in_flight[key]

        if key in self._in_flight:
            self.calls.cached += 1
        else:
            self._in_flight[key] = asyncio.ensure_future(make_and_keep())
        return cast(T, await self._in_flight[key])

    def wait[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        """From a grading thread: run `coroutine` on the run's loop."""
        import asyncio

        assert self.loop is not None
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def _grader(self, job: Job) -> Grader:
        key = job.case.grading
        if key not in self._graders:
            self._graders[key] = Grader(self.plan.gradings[key].tree, self.plan.gradings[key].reads)
        return self._graders[key]

    async def graded(self, job: Job, attempt: Attempt) -> Grade:
        """Grade in a thread, where lines may wait for judges, commands and the user's code."""
        grader, used = self._grader(job), {name: self.service(name) for name in self.services_of(job)}

        def grade() -> Grade:
            try:
                host = {name: service.bind(job, attempt) for name, service in used.items()}
                return grader.grade(Trial(attempt, job.case.messages, host), job.case.values)
            finally:
                for service in used.values():
                    service.release(job)

        assert self.loop is not None
        return await self.loop.run_in_executor(self.threads, grade)

    def record(self, job: Job, id_: int | None, attempt: Attempt | None, grade: Grade | None = None) -> None:
        """Finish a trial. With no `grade` it is graded here and now, so its lines must need no service."""
        candidate, case = job.candidate.name, job.case
        if attempt is None:
            assert grade is not None
            result = TrialResult(candidate, case.id, job.number, grade["outcome"], grade.get("score"))
        else:
            if grade is None:
                self.watchdog.ticks = 0
                grade = self._grader(job).grade(Trial(attempt, case.messages, _NO_HOST), case.values)
                self.watchdog.ticks = None
            result = TrialResult(
                candidate,
                case.id,
                job.number,
                grade["outcome"],
                grade.get("score"),
                attempt.get("cost"),
                attempt.get("latency"),
                attempt.get("input_tokens"),
                attempt.get("output_tokens"),
                attempt["stop"],
            )
        self.results[job.position] = result
        self.ledger.add(job.position, result, id_, grade)
        if self.on_trial is not None:
            self.on_trial(result)
