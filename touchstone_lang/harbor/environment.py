"""The built-in sandbox as a Harbor environment: `harbor run -e touchstone_lang.harbor:Sandbox`."""

import asyncio
import shutil
import tomllib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, override

from harbor.environments.base import BaseEnvironment, ExecResult, SandboxBuildFailedError
from harbor.environments.capabilities import EnvironmentCapabilities
from harbor.environments.options import EnvironmentOptions
from harbor.models.task.config import NetworkMode
from pydantic import Field

from touchstone_lang.errors import UserError
from touchstone_lang.harbor.environment_files import FILES, RECIPE, SETUP
from touchstone_lang.harbor.trial_folder import OVERSIZE
from touchstone_lang.harbor.verifier_files import PACKAGES_ONLY
from touchstone_lang.sandbox.box import SandboxBox
from touchstone_lang.sandbox.files import Files, TooLarge
from touchstone_lang.sandbox.layout import Layout, bubblewrap
from touchstone_lang.sandbox.session import SandboxLost, Session

_LOGS = ("/logs/agent", "/logs/verifier", "/logs/artifacts")
_PRIVATE = ("/logs/verifier", "/tests")


class SandboxOptions(EnvironmentOptions):
    network: bool = Field(default=False, description="Share the host's network, unless the task forbids a network.")
    agent_network: bool = Field(default=False, description="Share it with the agent, and not with the verifier.")
    packages: bool = Field(default=False, description="Lend the Python packages that Harbor itself can import.")


class RuntimeRequestError(RuntimeError):
    """Harbor's error policy goes by class name. Under this one a trial is an error, whatever its reward."""


class Sandbox(BaseEnvironment):
    """Runs on the host's own programs, so it ignores `docker_image`, and has one user."""

    options_model: ClassVar[type[EnvironmentOptions] | None] = SandboxOptions
    options: SandboxOptions
    _session: Session | None = None
    _is_private = False

    @staticmethod
    @override
    def type() -> str:
        return "touchstone-sandbox"

    @property
    @override
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(disable_internet=True)

    @classmethod
    @override
    def preflight(cls, kwargs: dict[str, Any] | None = None) -> None:
        cls.parse_options(kwargs)
        try:
            bubblewrap()
        except UserError as error:
            raise SystemExit(f"{error.message}: {error.hint}") from None

    @override
    def _validate_definition(self) -> None:
        """Nothing is refused here, since that would abort the other tasks of the job too."""

    @override
    async def start(self, force_build: bool) -> None:
        self._session = session = Session(self._layout())
        try:
            await session.start()
        except UserError as error:
            raise SandboxBuildFailedError(f"{error.message}: {error.hint}") from None
        for folder in _LOGS:
            session.files.make_folder(folder)
        if self._dockerfile.startswith(RECIPE):
            await self._follow_recipe()
        elif self._enable_environment_dir_upload:
            await self._upload_environment_dir_after_start()
        else:  # a verifier whose image would hold its tests
            await self.upload_dir(self.environment_dir, "/tests")

    @override
    async def stop(self, delete: bool) -> None:
        if self._session is not None:
            await self._session.close()

    @override
    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        try:
            self._running.files.make_folder(self._running.layout.workdir)  # the agent may have removed it
            done = await self._running.run(
                command, cwd=cwd, env=self._merge_env(env), timeout=timeout_sec, private=self._is_private
            )
        except SandboxLost as error:
            raise RuntimeRequestError(str(error)) from None
        if done.timed_out:
            raise RuntimeError(f"Command timed out after {timeout_sec} seconds")
        return ExecResult(stdout=done.stdout, stderr=done.stderr, return_code=done.exit_code)

    @override
    async def is_dir(self, path: str, user: str | int | None = None) -> bool:
        return self._files.is_folder(self._inside(path))

    @override
    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        await asyncio.to_thread(self._files.put_file, Path(source_path), self._inside(target_path))

    @override
    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        await asyncio.to_thread(self._files.put_folder, Path(source_dir), self._inside(target_dir))

    @override
    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        await asyncio.to_thread(self._files.get_file, self._inside(source_path), Path(target_path))

    @override
    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        try:
            await asyncio.to_thread(self._files.get_folder, self._inside(source_dir), Path(target_dir))
        except TooLarge as error:
            layout = self._running.layout
            if self._inside(source_dir) == layout.workdir and not layout.private:  # a part must not pass for the whole
                await asyncio.to_thread(shutil.rmtree, target_dir, ignore_errors=True)
                (self.trial_paths.trial_dir / OVERSIZE).write_text(f"{error.strerror}\n")
            raise

    @property
    def has_private_folders(self) -> bool:
        return self._running.private_files is not None

    @asynccontextmanager
    async def in_private(self) -> AsyncIterator[None]:
        """Commands and copies in the block have a /logs/verifier and a /tests that no other process can reach."""
        self._is_private = True
        try:
            await self.empty_dirs(_PRIVATE, chmod=False)  # of an earlier step's files
            yield
        finally:
            self._is_private = False

    @property
    def _files(self) -> Files:
        return (self._is_private and self._running.private_files) or self._running.files

    @property
    def _running(self) -> Session:
        if self._session is None:
            raise RuntimeRequestError("the sandbox has not started")
        return self._session

    def _inside(self, path: str) -> str:
        return str(Path(self._running.layout.workdir, path))

    @property
    def box(self) -> SandboxBox:
        return SandboxBox(self._running, self._merge_env(None))

    def _layout(self) -> Layout:
        config, file = self.task_env_config, self.environment_dir.parent / "task.toml"
        # Harbor's default is a public network, and it fills that in. Here the task or the job has to ask for one.
        written = tomllib.loads(file.read_text()) if file.is_file() else {}
        ours = written.get("metadata", {}).get("touchstone", {})
        is_verifier = "__verifier" in self.session_id
        own = written.get("verifier", {}).get("environment") if is_verifier else None
        asked = self.options.network or "network_mode" in (own or written.get("environment", {}))
        is_public = self.network_policy.network_mode == NetworkMode.PUBLIC
        return Layout(
            workdir=config.workdir or Layout().workdir,
            network=(asked and is_public)
            or ("verifier_network" in ours if is_verifier else self.options.agent_network),
            packages=self._dockerfile.startswith(PACKAGES_ONLY) or "packages" in ours or self.options.packages,
            hidden=(self.environment_dir.parent.parent, self.trial_paths.trial_dir.parent),
            private=() if ours or is_verifier else _PRIVATE,  # our own verifiers have another sandbox
            storage=config.storage_mb << 20 if config.storage_mb else Layout().storage,
            memory=config.memory_mb << 20 if ours and config.memory_mb else None,
        )

    @cached_property
    def _dockerfile(self) -> str:
        """Empty, or one of the two kinds that Touchstone writes."""
        dockerfile, compose = (self.environment_dir / name for name in ("Dockerfile", "docker-compose.yaml"))
        text = dockerfile.read_text(errors="replace") if dockerfile.exists() else ""
        if compose.exists() or (dockerfile.exists() and not text.startswith((PACKAGES_ONLY, RECIPE))):
            file = compose if compose.exists() else dockerfile
            raise SandboxBuildFailedError(f"the built-in sandbox cannot build {file}: use `-e docker` or `-e podman`")
        return text

    async def _follow_recipe(self) -> None:
        if (self.environment_dir / FILES).is_dir():
            await self.upload_dir(self.environment_dir / FILES, ".")
        if (self.environment_dir / SETUP).is_file():
            done = await self.exec((self.environment_dir / SETUP).read_text())
            if done.return_code:
                printed = f"{done.stdout}{done.stderr}".strip()[-1000:]
                raise SandboxBuildFailedError(f"the set-up exited with {done.return_code}: {printed}")
