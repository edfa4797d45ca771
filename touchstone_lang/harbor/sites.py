"""Where environments run: the one setting `--on`."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from touchstone_lang.errors import UserError
from touchstone_lang.plan.environment import Environment
from touchstone_lang.scrub import scrub_secrets
from touchstone_lang.spelling import suggest

SANDBOX = "touchstone_lang.harbor:Sandbox"
_ENGINES = ("docker", "podman")
_PATIENCE = 15  # seconds for an engine to answer
_OR_SANDBOX = "or pass `--on sandbox` to use this machine's own programs in place of the image"


class Site(NamedTuple):
    name: str  # sandbox, or one of Harbor's environments: its type or its `module:Class`
    host: str | None = None  # an engine's `ssh://` address
    options: tuple[tuple[str, str], ...] = ()

    @property
    def is_sandbox(self) -> bool:
        return self.name == "sandbox"

    def config(self) -> dict[str, Any]:
        """A job file's `environment`."""
        name = SANDBOX if self.is_sandbox else self.name
        config: dict[str, Any] = {"import_path" if ":" in name else "type": name}
        if self.name == "podman":  # its Compose would remove the base image too; Docker's removes only what it built
            config["delete"] = False
        if self.options:
            import yaml

            config["kwargs"] = {key: yaml.safe_load(value) for key, value in self.options}
        return config

    def check(self, environment: Environment) -> None:
        """Raises `UserError`, with the remedy, unless this environment can start here."""
        if self.is_sandbox:
            lacking = {
                "a Dockerfile": environment.dockerfile,
                "a compose file": environment.compose,
                "a list of hosts": isinstance(environment.network, tuple),
                "GPUs": environment.gpus,
            }
            for what in filter(lacking.get, lacking):
                message = f"environment `{environment.name}` has {what}, which the built-in sandbox cannot provide"
                raise UserError(message, "pass `--on docker`, `--on podman` or another of Harbor's environments")
        if self.host:  # Harbor runs the engine's own client, which reads these
            os.environ["DOCKER_HOST" if self.name == "docker" else "CONTAINER_HOST"] = self.host
        _check(self, os.environ.get("PATH"))


def site_of(written: str | None, needs_container: bool = False) -> Site:
    """`NAME`, `NAME?option=value&...`, `ssh://HOST` for Docker, or `podman+ssh://HOST/SOCKET`."""
    if written is None:
        if not needs_container:
            return Site("sandbox")
        return _local_engine(os.environ.get("PATH"))
    if remote := re.fullmatch(r"(?:(docker|podman)\+)?(ssh://\w[^\s?]*)", written):
        return Site(remote[1] or "docker", remote[2])
    name, _, options = written.partition("?")
    if name not in ("sandbox", *_ENGINES) and not re.fullmatch(r"[\w.]+:\w+", name):
        from harbor.models.environment_type import EnvironmentType

        if name not in (known := ["sandbox", *(each.value for each in EnvironmentType)]):
            raise UserError(f"--on: there is no `{name}`", suggest(name, known, "places"))
    return Site(name, None, tuple(parse_qsl(options)))


def stay_local() -> None:
    """Before Harbor is put to work."""
    os.environ["HARBOR_TELEMETRY"] = "0"
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"


@cache
def _local_engine(path: str | None) -> Site:
    """The first that answers: a machine often has Docker's client and no Docker."""
    installed = [Site(engine) for engine in _ENGINES if shutil.which(engine)]
    if not installed:
        raise UserError(
            "this needs a container, and neither Docker nor Podman is on PATH", f"install one, {_OR_SANDBOX}"
        )
    for site in installed if len(installed) > 1 else ():
        with suppress(UserError):
            _check(site, path)
            return site
    return installed[0]


@cache
def _check(site: Site, path: str | None) -> None:
    if site.is_sandbox:
        import asyncio

        from touchstone_lang.sandbox.session import check_sandbox

        with ThreadPoolExecutor(1) as apart:  # the caller may have a loop running
            apart.submit(asyncio.run, check_sandbox()).result()
        return
    stay_local()
    if site.name in _ENGINES:
        _check_engine(site)
    from harbor.environments.factory import EnvironmentFactory
    from harbor.models.trial.config import EnvironmentConfig

    config = EnvironmentConfig.model_validate(site.config())
    try:
        EnvironmentFactory.run_preflight(config.type, config.import_path, config.kwargs)
    except (SystemExit, ImportError, ValueError, RuntimeError) as error:
        raise UserError(f"environments cannot run on {site.name}: {scrub_secrets(str(error))}") from None


def _check_engine(site: Site) -> None:
    if shutil.which(site.name) is None:
        raise UserError(f"`{site.name}` is not on PATH", f"install it, {_OR_SANDBOX}")
    where = f"{site.name} at {site.host}" if site.host else site.name
    hint = "check that `ssh` reaches it with no password, and that its engine runs" if site.host else "start it"
    try:
        done = _ask(site.name, "info")
    except subprocess.TimeoutExpired:
        raise UserError(f"{where} gave no answer in {_PATIENCE} s", f"{hint}, {_OR_SANDBOX}") from None
    if done.returncode:
        reason = scrub_secrets(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        raise UserError(f"{where} cannot be reached: {reason}", f"{hint}, {_OR_SANDBOX}")
    if not _has_compose(site.name):  # Harbor needs it for every environment, and does not check
        remedy = "Docker's Compose plug-in" if site.name == "docker" else "`podman-compose`, and put it on PATH"
        raise UserError(
            f"Harbor runs containers with `{site.name} compose`, which is missing", f"install {remedy}, {_OR_SANDBOX}"
        )


def _has_compose(engine: str) -> bool:
    if engine == "podman" and shutil.which("podman-compose"):
        return True
    try:
        _ask(engine, "compose", "version").check_returncode()
    except subprocess.SubprocessError:
        return False
    return True


def _ask(*line: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE, check=False)
