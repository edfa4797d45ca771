"""`workspace.*`: a kept workspace, restored only when a line needs it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

from touchstone_lang.errors import UserError
from touchstone_lang.execute.jobs import Job, key_of
from touchstone_lang.execute.services import BaseService, Serve
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.execute.workspaces import EMPTY, Workspaces, environment_of
from touchstone_lang.grading.desk import Ran
from touchstone_lang.grading.faults import GradingError
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harbor.file_sets import read_sets, write_files
from touchstone_lang.harbor.variables import secrets_in
from touchstone_lang.models.exchange import CallError
from touchstone_lang.plan.environment import Environment
from touchstone_lang.plan.selection import selection
from touchstone_lang.sandbox.box import Box
from touchstone_lang.sandbox.session import SandboxLost
from touchstone_lang.store import answers

_MAX_STORED = 1 << 20

_Step = Callable[[Box], Awaitable[list[Any]]]  # its result starts with 0 if it succeeded


class Service(BaseService):
    def prepare(self) -> None:
        plan = self.workshop.plan
        ids = selection(plan, self.workshop.settings.only)[1]
        used = {
            (variation.name, case.environment)
            for variation, case in plan.all_cases()
            if "workspace" in plan.gradings[case.grading].reads and (ids is None or case.id in ids)
        }
        for variation, name in used:
            environment = EMPTY if name is None else plan.variations[variation].environments[name]
            Workspaces.of(self.workshop).prepare(environment)

    def bind(self, job: Job, attempt: Attempt, stack: AsyncExitStack) -> Serve:
        return _Desks(self.workshop, environment_of(self.workshop, job), attempt.get("workspace"), stack).serve


class _Desks:
    """Those of one trial: one for each turn whose lines read the workspace."""

    def __init__(self, workshop: Workshop, environment: Environment, final: str | None, stack: AsyncExitStack) -> None:
        self.workshop, self.environment, self.stack = workshop, environment, stack
        self.workspaces, self.secrets = Workspaces.of(workshop), secrets_in(environment.env)
        self._final = final
        self._desks: dict[str | None, _Desk] = {}
        self._has_room = False

    async def serve(self, snapshot: str | None, method: str, *arguments: Any) -> Any:
        """`method` is one of `grading.desk.Desk`."""
        snapshot = snapshot or self._final
        if snapshot not in self._desks:
            self._desks[snapshot] = _Desk(self, snapshot)
        try:
            return await getattr(self._desks[snapshot], method)(*arguments)
        except (CallError, SandboxLost, UserError, OSError) as error:
            raise GradingError(str(error)) from None

    async def box(self, snapshot: str | None) -> Box:
        if not self._has_room:
            await self.stack.enter_async_context(self.workspaces.graders)
            self._has_room = True
        return await self.stack.enter_async_context(self.workspaces.restored(self.environment, snapshot))


class _Desk:
    """With no snapshot, as for a recorded answer, the workspace is as its environment sets it up.

    A command that succeeded is stored under all that led to it, so a repeated run starts no box. One that failed is
    run again, since the cause may have been a busy machine or a missing package.
    """

    def __init__(self, desks: _Desks, snapshot: str | None) -> None:
        self._desks, self._snapshot = desks, snapshot
        self._snapshots, environment = desks.workspaces.snapshots, desks.environment
        self._box: Box | None = None
        self._folders: dict[str, Path] = {}
        self._skipped: list[_Step] = []
        hidden = [each.content() for each in environment.hidden]
        self._key = key_of("workspace", desks.workspaces.on, environment.given(), hidden, snapshot)

    async def before(self) -> Path:
        return await self._folder(self._snapshot and self._snapshots.before(self._snapshot))

    async def left(self) -> Path:
        return await self._folder(self._snapshot)

    async def hidden(self) -> Path:
        desks = self._desks
        files = await asyncio.to_thread(read_sets, desks.environment.hidden, desks.workspaces.root)
        return await asyncio.to_thread(write_files, files, Path(desks.stack.enter_context(self._snapshots.scratch())))

    async def run(self, command: str, stdin: str, timeout: float, env: dict[str, str]) -> Ran:
        async def run(box: Box) -> list[Any]:
            done = await box.run(command, stdin=stdin, timeout=timeout, env=env)
            return [done.exit_code, *map(self._desks.secrets.scrub, (done.stdout, done.stderr)), done.timed_out]

        return Ran(*await self._step([command, stdin, timeout, env], run))

    async def read(self, path: str, limit: int) -> bytes | None:
        async def read(box: Box) -> list[Any]:
            with suppress(OSError):
                return [0, (await box.read(path, limit)).decode("latin-1")]
            return [1]

        failed, *text = await self._step([path, limit], read)
        return None if failed else str(*text).encode("latin-1")

    async def _step(self, what: list[Any], step: _Step) -> list[Any]:
        workshop = self._desks.workshop
        key = self._key = key_of(self._key.hex(), what)
        if self._box is None:
            if not workshop.settings.fresh and (stored := answers.find(workshop.database, [key]).get(key)):
                self._skipped.append(step)
                return list(stored.value())
            self._box = await self._desks.box(self._snapshot)
        while self._skipped:
            await self._skipped.pop(0)(self._box)
        result = await step(self._box)
        if result[0] == 0 and sum(map(len, map(str, result))) < _MAX_STORED:
            await workshop.ledger.keep(key, result)
        return result

    async def _folder(self, snapshot: str | None) -> Path:
        name = snapshot or await self._desks.workspaces.untouched(self._desks.environment)
        if name not in self._folders:
            scratch = self._desks.stack.enter_context(self._snapshots.scratch())
            self._folders[name] = await asyncio.to_thread(self._snapshots.lay_out, name, Path(scratch))
        return self._folders[name]
