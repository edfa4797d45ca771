"""Gives a trial its workspace, keeps what the agent leaves there, and restores it for grading."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from pathlib import Path, PurePosixPath
from weakref import WeakKeyDictionary

from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.harbor.environment_files import SETUP_SECONDS
from touchstone_lang.harbor.file_sets import read_sets, write_files
from touchstone_lang.harbor.sites import Site, site_of
from touchstone_lang.harbor.variables import masks_of, resolved, secrets_in
from touchstone_lang.harnesses.loop import WorkspaceTooLarge
from touchstone_lang.models.exchange import CallError
from touchstone_lang.plan.base import Secret, digest
from touchstone_lang.plan.environment import Environment, FileSet
from touchstone_lang.sandbox.box import Box, SandboxBox, ScrubbedBox
from touchstone_lang.sandbox.files import TooLarge
from touchstone_lang.sandbox.layout import Layout
from touchstone_lang.sandbox.masks import Masks
from touchstone_lang.sandbox.session import SandboxLost, Session
from touchstone_lang.sandbox.snapshots import Snapshots

EMPTY = Environment(name="")
# Absolute links, such as a virtual environment's, are never kept. So those that set-up has made stay.
_CLEAR = r"find . -mindepth 1 \( -type f -o -type l ! -lname '/*' -o -type d -empty \) -delete"
# A name that ends in a slash is to be a folder, and a real one may stay.
_MAKE_WAY = """while IFS= read -rd '' path; do
[[ $path = */ && -d $path && ! -L ${path%/} ]] || rm -rf -- "${path%/}"; done"""
# The environment of someone else's Harbor task, which Harbor has started and will grade. It is not kept.
LENT: ContextVar[Box | None] = ContextVar("lent", default=None)
_OF_RUN: "WeakKeyDictionary[Workshop, Workspaces]" = WeakKeyDictionary()


class Workspace:
    """One trial's. `box` runs commands, and reads and writes files."""

    def __init__(self, box: Box, snapshots: Snapshots | None) -> None:
        self.box = box
        self.before: str | None = None
        self._snapshots = snapshots

    async def save(self) -> str:
        """Keep it as it is now. The result goes in the attempt, under `workspace`."""
        if self._snapshots is None:
            return ""
        with self._snapshots.scratch() as scratch:
            try:
                with suppress(FileNotFoundError, NotADirectoryError):  # the agent removed it, which leaves nothing
                    await self.box.get(self.box.workdir, Path(scratch))
                return await asyncio.to_thread(self._snapshots.keep, Path(scratch), self.before)
            except OSError as error:
                kind = WorkspaceTooLarge if isinstance(error, TooLarge) else CallError
                raise kind(f"the workspace could not be kept: {error}") from None


class Workspaces:
    """`Workspaces.of(workshop)` is shared by the lanes and the grading of one run."""

    def __init__(self, root: Path, home: Path, on: str | None, width: int | None, masks: Masks) -> None:
        self.root, self.home, self.on, self._width = root, home, on, width
        self.snapshots = Snapshots(home / "workspaces", masks)
        # More graders than processors would turn a busy machine into timeouts, and those into failures.
        self.graders = asyncio.Semaphore(width if on and width else os.cpu_count() or 1)
        self._untouched: dict[str, asyncio.Future[str]] = {}
        self._agents: dict[Site, asyncio.Semaphore] = {}

    @staticmethod
    def of(workshop: Workshop) -> "Workspaces":
        if workshop not in _OF_RUN:
            settings = workshop.settings
            _OF_RUN[workshop] = Workspaces(
                workshop.root,
                workshop.database.folder,
                settings.on or os.environ.get("TOUCHSTONE_ON") or None,
                settings.width,
                masks_of(workshop.plan),
            )
        return _OF_RUN[workshop]

    def site(self, environment: Environment, *, installs: bool = False) -> Site:
        """`installs` says that the agent installs itself, which it cannot do in the sandbox's read-only system."""
        return site_of(self.on, environment.needs_container or installs)

    def width(self, site: Site) -> int:
        return self._width or (max(8, 2 * (os.cpu_count() or 1)) if site.is_sandbox else 4)

    def prepare(self, environment: Environment, *, installs: bool = False) -> None:
        """Raises `UserError` for whatever would stop every trial in it, such as a missing engine."""
        self.site(environment, installs=installs).check(environment)
        resolved(environment.env, f"environment `{environment.name}`")
        read_sets((*environment.files, *environment.hidden), self.root)

    @asynccontextmanager
    async def open(self, environment: Environment, *, network: bool = False) -> AsyncIterator[Workspace]:
        """Set up for an agent. A box that will not start, or that is lost, raises `CallError`."""
        if (lent := LENT.get()) is not None:
            yield Workspace(lent, None)
            return
        site = self.site(environment)
        room = self._agents.setdefault(site, asyncio.Semaphore(self.width(site)))
        async with room, self.started(environment, network=network) as box:
            workspace = Workspace(box, self.snapshots)
            if environment is not EMPTY:
                workspace.before = await workspace.save()
            yield workspace

    async def untouched(self, environment: Environment) -> str:
        """The snapshot of a workspace that has only been set up."""

        async def make() -> str:
            async with self.started(environment) as box:
                return await Workspace(box, self.snapshots).save()

        if (key := digest(environment.given())) not in self._untouched:
            self._untouched[key] = asyncio.ensure_future(make())
        return await self._untouched[key]

    @asynccontextmanager
    async def restored(self, environment: Environment, snapshot: str | None) -> AsyncIterator[Box]:
        """A fresh box with what the agent left, and the hidden files over it. Nothing else of the agent's is there."""
        if snapshot is not None and self.site(environment).is_sandbox:  # or a full workspace would not fit
            storage = (environment.storage or Layout().storage) + self.snapshots.size(snapshot)
            environment = environment.model_copy(update={"storage": storage})
        async with self.started(environment) as box:
            if snapshot is not None:
                await self.restore(box, snapshot)
            if environment.hidden and not isinstance(box, SandboxBox):  # an engine would copy through a link
                await box.run(_MAKE_WAY, stdin=_names(read_sets(environment.hidden, self.root)))
            await self.place(box, environment.hidden, ".")
            yield box

    @asynccontextmanager
    async def started(self, environment: Environment, *, network: bool = False) -> AsyncIterator[Box]:
        site = self.site(environment)
        try:
            if site.is_sandbox:
                async with Session(self._layout(environment, network)) as session:
                    box = SandboxBox(session, resolved(environment.env, f"environment `{environment.name}`"))
                    await self.place(box, environment.files, ".")
                    await _set_up(box, environment)
                    yield box
            else:
                from touchstone_lang.harbor.box import harbor_box

                async with harbor_box(environment, site, self.root) as container:
                    yield container
        except SandboxLost as error:
            raise CallError(str(error)) from None

    async def restore(self, box: Box, snapshot: str) -> None:
        await box.run(_CLEAR)
        await self.put(box, snapshot, ".")

    async def put(self, box: Box, snapshot: str, path: str) -> None:
        with self.snapshots.scratch() as scratch:
            folder = await asyncio.to_thread(self.snapshots.lay_out, snapshot, Path(scratch), for_commands=True)
            await box.put(folder, path)

    async def place(self, box: Box, sets: tuple[FileSet, ...], path: str) -> None:
        if sets:
            with self.snapshots.scratch() as scratch:
                files = await asyncio.to_thread(read_sets, sets, self.root)
                try:
                    await box.put(await asyncio.to_thread(write_files, files, Path(scratch)), path)
                except OSError as error:
                    raise CallError(f"files could not be put in the environment: {error}") from None

    def _layout(self, environment: Environment, network: bool) -> Layout:
        return Layout(
            workdir=environment.workdir,
            network=environment.network is True or network,
            packages=True,
            hidden=(self.root,),
            storage=environment.storage or Layout().storage,
            memory=environment.memory,
        )


def environment_of(workshop: Workshop, job: Job) -> Environment:
    name = job.case.environment
    return EMPTY if name is None else workshop.plan.variations[job.candidate.variation].environments[name]


def prepare_workspaces(workshop: Workshop, jobs: list[Job]) -> None:
    for environment in {id(each): each for each in (environment_of(workshop, job) for job in jobs)}.values():
        Workspaces.of(workshop).prepare(environment)


@asynccontextmanager
async def open_workspace(workshop: Workshop, job: Job) -> AsyncIterator[Workspace]:
    environment = environment_of(workshop, job)
    async with Workspaces.of(workshop).open(environment) as workspace:
        if any(isinstance(value, Secret) for value in environment.env.values()):
            workspace.box = ScrubbedBox(workspace.box, secrets_in(environment.env).scrub)
        yield workspace


def _names(paths: Iterable[str]) -> str:
    """Each path and the folders above it, outermost first."""
    files = {*map(PurePosixPath, paths)}
    folders = {f"./{folder}/\0" for file in files for folder in file.parents[:-1]}
    return "".join(sorted({*folders, *(f"./{file}\0" for file in files)}))


async def _set_up(box: Box, environment: Environment) -> None:
    for command in environment.setup:
        done = await box.run(command, timeout=SETUP_SECONDS)
        if not done.ok:
            printed = secrets_in(environment.env).scrub_message(done.stdout + done.stderr).strip()[-1000:]
            offline = "" if environment.network else "\nThe sandbox has a network only with `network = true`."
            raise CallError(f"the set-up command `{command}` exited with {done.exit_code}: {printed}{offline}")
