"""A place where untrusted commands run. The built-in sandbox is one, and so is any of Harbor's environments."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Protocol

from touchstone_lang.sandbox.links import relink
from touchstone_lang.sandbox.session import Completed, Session

MAX_READ = 16 << 20
_RELINK_SECONDS = 60


class Box(Protocol):
    """Paths are absolute, or relative to `workdir`. A file that cannot be reached raises `OSError`."""

    workdir: str

    async def run(
        self, command: str, *, stdin: str = "", timeout: float | None = None, env: Mapping[str, str] | None = None
    ) -> Completed:
        """A bash command line, in `workdir`. Raises `SandboxLost` if the box has ended."""

    async def read(self, path: str, limit: int = MAX_READ) -> bytes: ...

    async def write(self, path: str, content: bytes) -> None:
        """Makes the folders above it."""

    async def put(self, source: Path, path: str) -> None:
        """Copy a folder's content in, over what is there."""

    async def get(self, path: str, target: Path) -> None:
        """Copy a folder's content out."""


class SandboxBox:
    def __init__(self, session: Session, variables: Mapping[str, str] | None = None) -> None:
        self.session = session
        self.workdir = session.layout.workdir
        self._variables = variables or {}

    async def run(
        self, command: str, *, stdin: str = "", timeout: float | None = None, env: Mapping[str, str] | None = None
    ) -> Completed:
        self.session.files.make_folder(self.workdir)  # an earlier command may have removed it
        given = stdin.encode(errors="replace")
        return await self.session.run(command, stdin=given, timeout=timeout, env={**self._variables, **(env or {})})

    async def read(self, path: str, limit: int = MAX_READ) -> bytes:
        return self.session.files.read(self._inside(path), limit)

    async def write(self, path: str, content: bytes) -> None:
        self.session.files.write(self._inside(path), content)

    async def put(self, source: Path, path: str) -> None:
        await asyncio.to_thread(self.session.files.put_folder, source, self._inside(path))

    async def get(self, path: str, target: Path) -> None:
        await self.session.run(relink(self._inside(path)), cwd="/", timeout=_RELINK_SECONDS)
        await asyncio.to_thread(self.session.files.get_folder, self._inside(path), target)

    def _inside(self, path: str) -> str:
        return str(PurePosixPath(self.workdir, path))


class ScrubbedBox:
    """For a box that holds secrets, whose output goes to a model and into a trace."""

    def __init__(self, box: Box, scrub: Callable[[str], str]) -> None:
        self._box, self._scrub, self.workdir = box, scrub, box.workdir

    async def run(
        self, command: str, *, stdin: str = "", timeout: float | None = None, env: Mapping[str, str] | None = None
    ) -> Completed:
        done = await self._box.run(command, stdin=stdin, timeout=timeout, env=env)
        return replace(done, stdout=self._scrub(done.stdout), stderr=self._scrub(done.stderr))

    async def read(self, path: str, limit: int = MAX_READ) -> bytes:
        return self._scrub((await self._box.read(path, limit)).decode("latin-1")).encode("latin-1")

    async def write(self, path: str, content: bytes) -> None:
        await self._box.write(path, content)

    async def put(self, source: Path, path: str) -> None:
        await self._box.put(source, path)

    async def get(self, path: str, target: Path) -> None:
        await self._box.get(path, target)
