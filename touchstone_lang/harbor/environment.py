"""The built-in sandbox as a Harbor environment: `harbor run -e touchstone_lang.harbor:Sandbox`."""

import asyncio
from pathlib import Path
from typing import Any, ClassVar, override

from harbor.environments.base import BaseEnvironment, ExecResult, SandboxBuildFailedError
from harbor.environments.capabilities import EnvironmentCapabilities
from harbor.environments.options import EnvironmentOptions
from harbor.models.task.config import NetworkMode
from pydantic import Field

from touchstone_lang.errors import UserError
from touchstone_lang.harbor.verifier_files import PACKAGES_ONLY
from touchstone_lang.sandbox.layout import Layout, bubblewrap
from touchstone_lang.sandbox.session import SandboxLost, Session

_LOGS = ("/logs/agent", "/logs/verifier", "/logs/artifacts")


class SandboxOptions(EnvironmentOptions):
    network: bool = Field(default=False, description="Share the host's network, unless the task forbids a network.")
    packages: bool = Field(default=False, description="Lend the Python packages that Harbor itself can import.")


class RuntimeRequestError(RuntimeError):
    """Harbor's error policy goes by class name. Under this one a trial is an error, whatever its reward."""


class Sandbox(BaseEnvironment):
    """Runs on the host's own programs, so it ignores `docker_image`, and has one user."""

    options_model: ClassVar[type[EnvironmentOptions] | None] = SandboxOptions
    options: SandboxOptions
    _session: Session | None = None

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
        if self._enable_environment_dir_upload:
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
            done = await self._running.run(command, cwd=cwd, env=self._merge_env(env), timeout=timeout_sec)
        except SandboxLost as error:
            raise RuntimeRequestError(str(error)) from None
        if done.timed_out:
            raise RuntimeError(f"Command timed out after {timeout_sec} seconds")
        return ExecResult(stdout=done.stdout, stderr=done.stderr, return_code=done.exit_code)

    @override
    async def is_dir(self, path: str, user: str | int | None = None) -> bool:
        return self._running.files.is_folder(self._inside(path))

    @override
    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        await asyncio.to_thread(self._running.files.put_file, Path(source_path), self._inside(target_path))

    @override
    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        await asyncio.to_thread(self._running.files.put_folder, Path(source_dir), self._inside(target_dir))

    @override
    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        await asyncio.to_thread(self._running.files.get_file, self._inside(source_path), Path(target_path))

    @override
    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        await asyncio.to_thread(self._running.files.get_folder, self._inside(source_dir), Path(target_dir))

    @property
    def _running(self) -> Session:
        if self._session is None:
            raise RuntimeRequestError("the sandbox has not started")
        return self._session

    def _inside(self, path: str) -> str:
        return str(Path(self._running.layout.workdir, path))

    def _layout(self) -> Layout:
        config = self.task_env_config
        # Harbor's default is a public network. Here the task or the job has to ask for one.
        asked = self.options.network or "network_mode" in config.model_fields_set
        return Layout(
            workdir=config.workdir or Layout().workdir,
            network=asked and self.network_policy.network_mode == NetworkMode.PUBLIC,
            packages=self._needs_packages() or self.options.packages,
            hidden=(self.environment_dir.parent.parent, self.trial_paths.trial_dir.parent),
            storage=config.storage_mb << 20 if config.storage_mb else Layout().storage,
        )

    def _needs_packages(self) -> bool:
        dockerfile, compose = (self.environment_dir / name for name in ("Dockerfile", "docker-compose.yaml"))
        if dockerfile.exists() and dockerfile.read_bytes().startswith(PACKAGES_ONLY.encode()):
            return True
        for file in (dockerfile, compose):
            if file.exists():
                raise SandboxBuildFailedError(
                    f"the built-in sandbox cannot build {file}: use `-e docker` or `-e podman`"
                )
        return False
