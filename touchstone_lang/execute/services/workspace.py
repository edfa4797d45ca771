"""`workspace.*`: a kept workspace, restored only when a line needs it."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import AsyncExitStack, ExitStack, suppress
from pathlib import Path
from typing import Any

from touchstone_lang.errors import UserError
from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.services import BaseService
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.execute.workspaces import EMPTY, Workspace, Workspaces, environment_of
from touchstone_lang.grading.desk import Ran
from touchstone_lang.grading.faults import GradingError
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.models.exchange import CallError
from touchstone_lang.plan.environment import Environment
from touchstone_lang.sandbox.box import Box
from touchstone_lang.sandbox.session import SandboxLost


class Service(BaseService):
    def __init__(self, workshop: Workshop) -> None:
        super().__init__(workshop)
        self._workspaces = Workspaces.of(workshop)
        self._thread = threading.local()

    def prepare(self) -> None:
        from touchstone_lang.execute.jobs import selection

        plan = self.workshop.plan
        ids = selection(plan, self.workshop.settings.only)[1]
        used = {
            (variation.name, case.environment)
            for variation, case in plan.all_cases()
            if "workspace" in plan.gradings[case.grading].reads and (ids is None or case.id in ids)
        }
        for variation, name in used:
            self._workspaces.prepare(EMPTY if name is None else plan.variations[variation].environments[name])

    def bind(self, job: Job, attempt: Attempt) -> Callable[..., Any]:
        environment = environment_of(self.workshop, job)
        self._thread.grading = grading = _Grading(self.workshop, self._workspaces, environment)
        final: Any = attempt.get("workspace")
        return lambda snapshot: grading.desk(snapshot or final)

    def release(self, job: Job) -> None:
        if grading := vars(self._thread).pop("grading", None):
            grading.close()


class _Grading:
    """The desks of one trial. A task on the run's loop owns their boxes, so that Ctrl-C closes them too."""

    def __init__(self, workshop: Workshop, workspaces: Workspaces, environment: Environment) -> None:
        self.workspaces, self.environment = workspaces, environment
        self.folders = ExitStack()
        self._workshop = workshop
        self._desks: dict[str | None, _Desk] = {}
        self._boxes = AsyncExitStack()
        self._graded = asyncio.Event()
        self._owner: Future[None] | None = None

    def desk(self, snapshot: str | None) -> "_Desk":
        return self._desks.setdefault(snapshot, _Desk(self, snapshot))

    def wait[T](self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return self._workshop.wait(work)
        except (CallError, SandboxLost, UserError, OSError) as error:
            raise GradingError(str(error)) from None

    def box(self, snapshot: str | None) -> Box:
        if self._owner is None:
            assert self._workshop.loop is not None
            self._owner = asyncio.run_coroutine_threadsafe(self._own(), self._workshop.loop)
            self.wait(self._boxes.enter_async_context(self.workspaces.graders))
        return self.wait(self._boxes.enter_async_context(self.workspaces.restored(self.environment, snapshot)))

    async def _own(self) -> None:
        async with self._boxes:
            await self._graded.wait()

    def close(self) -> None:
        self.folders.close()
        if self._owner is not None and not self._owner.done():
            assert self._workshop.loop is not None
            with suppress(CancelledError, RuntimeError):  # the run was interrupted, and its loop may have closed
                self._workshop.loop.call_soon_threadsafe(self._graded.set)
                self._owner.result()


class _Desk:
    """With no snapshot, as for a recorded answer, the workspace is as its environment sets it up."""

    def __init__(self, grading: _Grading, snapshot: str | None) -> None:
        self._grading, self._snapshot = grading, snapshot
        self._snapshots = grading.workspaces.snapshots
        self._box: Box | None = None
        self._folders: dict[str, Path] = {}

    def before(self) -> Path:
        return self._folder(earlier=True)

    def left(self) -> Path:
        return self._folder(earlier=False)

    def run(self, command: str, stdin: str, timeout: float, env: dict[str, str]) -> Ran:
        done = self._grading.wait(self._opened().run(command, stdin=stdin, timeout=timeout, env=env))
        return Ran(done.exit_code, done.stdout, done.stderr, done.timed_out)

    def read(self, path: str, limit: int) -> bytes | None:
        async def read(box: Box) -> bytes | None:
            with suppress(OSError):
                return await box.read(path, limit)
            return None

        return self._grading.wait(read(self._opened()))

    def _opened(self) -> Box:
        self._box = self._box or self._grading.box(self._snapshot)
        return self._box

    def _folder(self, *, earlier: bool) -> Path:
        name = self._snapshot = self._snapshot or self._grading.wait(self._untouched())
        try:
            name = (earlier and self._snapshots.before(name)) or name
            if name not in self._folders:
                scratch = self._grading.folders.enter_context(self._snapshots.scratch())
                self._folders[name] = self._snapshots.lay_out(name, Path(scratch))
        except (UserError, OSError) as error:
            raise GradingError(str(error)) from None
        return self._folders[name]

    async def _untouched(self) -> str:
        async with self._grading.workspaces.started(self._grading.environment) as box:
            return await Workspace(box, self._snapshots).save()
