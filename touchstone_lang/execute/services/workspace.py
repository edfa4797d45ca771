"""`workspace.*`: a kept workspace, restored only when a line needs it."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import AsyncExitStack, ExitStack, suppress
from pathlib import Path
from typing import Any

from touchstone_lang.errors import UserError
from touchstone_lang.execute.jobs import Job, key_of, selection
from touchstone_lang.execute.services import BaseService
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.execute.workspaces import EMPTY, Workspaces, environment_of, secrets_in
from touchstone_lang.grading.desk import Ran
from touchstone_lang.grading.faults import GradingError
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.models.exchange import CallError
from touchstone_lang.plan.environment import Environment
from touchstone_lang.sandbox.box import Box
from touchstone_lang.sandbox.session import SandboxLost
from touchstone_lang.store import answers
from touchstone_lang.store.answers import Stored

_MAX_STORED = 1 << 20


class Service(BaseService):
    def __init__(self, workshop: Workshop) -> None:
        super().__init__(workshop)
        self._workspaces = Workspaces.of(workshop)
        self._thread = threading.local()

    def prepare(self) -> None:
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
        final = attempt.get("workspace")
        return lambda snapshot: grading.desk(snapshot or final)

    def release(self, job: Job) -> None:
        if grading := vars(self._thread).pop("grading", None):
            grading.close()


class _Grading:
    """The desks of one trial. A task on the run's loop owns their boxes, so that Ctrl-C closes them too."""

    def __init__(self, workshop: Workshop, workspaces: Workspaces, environment: Environment) -> None:
        self.workspaces, self.environment = workspaces, environment
        self.folders, self.secrets = ExitStack(), secrets_in(environment.env)
        self.workshop = workshop
        self._desks: dict[str | None, _Desk] = {}
        self._boxes = AsyncExitStack()
        self._graded = asyncio.Event()
        self._owner: Future[None] | None = None

    def desk(self, snapshot: str | None) -> "_Desk":
        return self._desks.setdefault(snapshot, _Desk(self, snapshot))

    def wait[T](self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return self.workshop.wait(work)
        except (CallError, SandboxLost, UserError, OSError) as error:
            raise GradingError(str(error)) from None

    def box(self, snapshot: str | None) -> Box:
        if self._owner is None:
            assert self.workshop.loop is not None
            self._owner = asyncio.run_coroutine_threadsafe(self._own(), self.workshop.loop)
            self.wait(self._boxes.enter_async_context(self.workspaces.graders))
        return self.wait(self._boxes.enter_async_context(self.workspaces.restored(self.environment, snapshot)))

    async def _own(self) -> None:
        async with self._boxes:
            await self._graded.wait()

    def close(self) -> None:
        self.folders.close()
        if self._owner is not None and not self._owner.done():
            assert self.workshop.loop is not None
            with suppress(CancelledError, RuntimeError):  # the run was interrupted, and its loop may have closed
                self.workshop.loop.call_soon_threadsafe(self._graded.set)
                self._owner.result()


class _Desk:
    """With no snapshot, as for a recorded answer, the workspace is as its environment sets it up.

    A command that succeeded is stored under all that led to it, so a repeated run starts no box. One that failed is
    run again, since the cause may have been a busy machine or a missing package.
    """

    def __init__(self, grading: _Grading, snapshot: str | None) -> None:
        self._grading, self._snapshot = grading, snapshot
        self._snapshots, environment = grading.workspaces.snapshots, grading.environment
        self._box: Box | None = None
        self._folders: dict[str, Path] = {}
        self._skipped: list[Callable[[Box], Coroutine[Any, Any, Any]]] = []
        hidden = [each.content() for each in environment.hidden]
        self._key = key_of("workspace", grading.workspaces.on, environment.given(), hidden, snapshot)

    def before(self) -> Path:
        return self._folder(earlier=True)

    def left(self) -> Path:
        return self._folder(earlier=False)

    def run(self, command: str, stdin: str, timeout: float, env: dict[str, str]) -> Ran:
        async def run(box: Box) -> list[Any]:
            done = await box.run(command, stdin=stdin, timeout=timeout, env=env)
            return [done.exit_code, *map(self._grading.secrets.scrub, (done.stdout, done.stderr)), done.timed_out]

        return Ran(*self._step([command, stdin, timeout, env], run))

    def read(self, path: str, limit: int) -> bytes | None:
        async def read(box: Box) -> list[Any]:
            with suppress(OSError):
                return [0, (await box.read(path, limit)).decode("latin-1")]
            return [1]

        failed, *text = self._step([path, limit], read)
        return None if failed else str(*text).encode("latin-1")

    def _step(self, what: list[Any], step: Callable[[Box], Coroutine[Any, Any, list[Any]]]) -> list[Any]:
        """A step's result starts with 0 if it succeeded."""
        grading, workshop = self._grading, self._grading.workshop
        key = self._key = key_of(self._key.hex(), what)

        async def recall() -> Stored | None:
            return answers.find(workshop.database, [key]).get(key)

        async def take(box: Box) -> list[Any]:
            while self._skipped:
                await self._skipped.pop(0)(box)
            result = await step(box)
            if result[0] == 0 and sum(map(len, map(str, result))) < _MAX_STORED:
                await workshop.ledger.keep(key, result)
            return result

        if self._box is None and not workshop.settings.fresh and (stored := grading.wait(recall())):
            self._skipped.append(step)
            return list(stored.value())
        self._box = self._box or grading.box(self._snapshot)
        return grading.wait(take(self._box))

    def _folder(self, *, earlier: bool) -> Path:
        try:
            name = self._snapshots.before(self._snapshot) if earlier and self._snapshot else self._snapshot
            name = name or self._grading.wait(self._grading.workspaces.untouched(self._grading.environment))
            if name not in self._folders:
                scratch = self._grading.folders.enter_context(self._snapshots.scratch())
                self._folders[name] = self._snapshots.lay_out(name, Path(scratch))
        except (UserError, OSError) as error:
            raise GradingError(str(error)) from None
        return self._folders[name]
