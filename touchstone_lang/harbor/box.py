"""Any of Harbor's environments as a `Box`."""

import asyncio
import errno
import shlex
import tempfile
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path, PurePosixPath
from secrets import token_hex
from time import monotonic

from harbor.environments.base import BaseEnvironment
from harbor.environments.factory import EnvironmentFactory
from harbor.models.task.config import EnvironmentConfig as TaskEnvironment
from harbor.models.trial.config import EnvironmentConfig
from harbor.models.trial.paths import TrialPaths

from touchstone_lang.harbor.environment import Sandbox
from touchstone_lang.harbor.environment_files import SETUP_SECONDS, environment_files, environment_table
from touchstone_lang.harbor.file_sets import write_files
from touchstone_lang.harbor.sites import Site
from touchstone_lang.plan.base import digest
from touchstone_lang.plan.environment import Environment
from touchstone_lang.sandbox.box import MAX_READ, Box
from touchstone_lang.sandbox.links import relink
from touchstone_lang.sandbox.session import TIMED_OUT, Completed, SandboxLost
from touchstone_lang.scrub import scrub_secrets

_MARK = "@touchstone"
_INLINE = 48_000  # bytes that fit in a command line once encoded
_OUTPUT_LIMIT = 1 << 20  # bytes of a stream or a file that come back as a command's output
_GRACE = 60  # seconds for the engine, beyond the command's own limit
# Engines mix the two streams, hold all of them in memory and leave a command running when their client gives up.
_WRAPPER = """mkdir -p {workdir} {own} && cd {workdir} || exit
touch {own}/in {own}/out {own}/err; {feed}
(while sleep 1; do find {own}/out {own}/err -size +64M -exec truncate -s 0 {{}} + || break; done) >/dev/null 2>&1 &
timeout -k 1 {timeout} bash -c {command} <{own}/in >>{own}/out 2>>{own}/err
code=$?; kill $!; echo; echo {mark} $code
for name in out err; do
  file={own}/$name; size=$(wc -c <$file); echo -n "{mark} $size "
  if [ $size -le {limit} ]; then cat $file; else head -c {half} $file; echo; echo "[$((size - {limit})) bytes left out]"
  tail -c {half} $file; fi | base64 | tr -d '\\n'; echo
done; rm -rf {own}"""


class HarborBox:
    def __init__(self, environment: BaseEnvironment, workdir: str) -> None:
        self._environment = environment
        self.workdir = workdir

    async def run(
        self, command: str, *, stdin: str = "", timeout: float | None = None, env: Mapping[str, str] | None = None
    ) -> Completed:
        own, given = f"/tmp/.touchstone-{token_hex(8)}", stdin.encode(errors="replace")
        if len(given) > _INLINE:
            await self.write(f"{own}/in", given)
        script = _WRAPPER.format(
            workdir=shlex.quote(self.workdir),
            own=own,
            feed=f"echo {b64encode(given).decode()} | base64 -d >{own}/in" if 0 < len(given) <= _INLINE else ":",
            timeout=timeout or 0,
            command=shlex.quote(command),
            mark=_MARK,
            limit=_OUTPUT_LIMIT,
            half=_OUTPUT_LIMIT // 2,
        )
        started = monotonic()
        (code,), *streams = await self._reported(script, 3, env, timeout and int(timeout) + _GRACE)
        stdout, stderr = (b64decode("".join(stream[1:])).decode(errors="replace") for stream in streams)
        timed_out = timeout is not None and int(code) in (TIMED_OUT, 137) and monotonic() - started >= timeout
        truncated = any(int(stream[0]) > _OUTPUT_LIMIT for stream in streams)
        return Completed(TIMED_OUT if timed_out else int(code), stdout, stderr, timed_out, truncated)

    async def read(self, path: str, limit: int = MAX_READ) -> bytes:
        file = shlex.quote(self._inside(path))
        small = f"[ $size -gt {_OUTPUT_LIMIT} ] || base64 <{file} | tr -d '\\n'"
        script = f'[ -f {file} ] && [ ! -L {file} ] && size=$(wc -c <{file}) || size=none; echo -n "{_MARK} $size "'
        ((size, *content),) = await self._reported(f"{script}; [ $size = none ] || {small}", 1)
        if size == "none":
            raise FileNotFoundError(errno.ENOENT, "no such regular file", path)
        if int(size) > limit:
            raise OSError(errno.EFBIG, f"larger than {limit:,} bytes", path)
        if int(size) <= _OUTPUT_LIMIT:
            return b64decode("".join(content))
        with tempfile.TemporaryDirectory() as scratch:
            await _copied(self._environment.download_file(self._inside(path), copy := Path(scratch, "file")))
            if copy.is_symlink() or not copy.is_file():  # it was swapped in the meantime
                raise FileNotFoundError(errno.ENOENT, "no such regular file", path)
            return copy.read_bytes()

    async def write(self, path: str, content: bytes) -> None:
        inside = PurePosixPath(self._inside(path))
        file, inline = shlex.quote(str(inside)), b64encode(content if len(content) <= _INLINE else b"").decode()
        script = f"mkdir -p {shlex.quote(str(inside.parent))} && echo '{inline}' | base64 -d >{file}; echo {_MARK} $?"
        if await self._reported(script, 1) != [["0"]]:
            raise OSError(errno.EACCES, "cannot be written", path)
        if len(content) > _INLINE:
            with tempfile.TemporaryDirectory() as scratch:
                source = write_files({"file": content}, Path(scratch)) / "file"
                await _copied(self._environment.upload_file(source, str(inside)))

    async def put(self, source: Path, path: str) -> None:
        await self._reported(f"mkdir -p {shlex.quote(self._inside(path))}; echo {_MARK} $?", 1)
        await _copied(self._environment.upload_dir(source, self._inside(path)))

    async def get(self, path: str, target: Path) -> None:
        inside = self._inside(path)
        await self._reported(f"{relink(inside)}; mkdir -p {shlex.quote(inside)}; echo {_MARK} $?", 1)
        await _copied(self._environment.download_dir(inside, target))

    async def _reported(
        self, script: str, count: int, env: Mapping[str, str] | None = None, timeout: float | None = _GRACE
    ) -> list[list[str]]:
        """The words of the `count` lines that `script` marks, apart from whatever the engine's client prints."""
        try:
            done = await self._environment.exec(script, "/", dict(env or {}), int(timeout) if timeout else None)
        except Exception as error:
            raise SandboxLost(f"the environment failed: {_reason(error)}") from None
        lines = [line.split()[1:] for line in (done.stdout or "").splitlines() if line.startswith(f"{_MARK} ")]
        if len(lines) != count:
            raise SandboxLost(f"the environment failed: {_reason(done.stderr or done.stdout)}")
        return lines

    def _inside(self, path: str) -> str:
        return str(PurePosixPath(self.workdir, path))


async def box_of(environment: BaseEnvironment) -> Box:
    """In the task's own working folder."""
    if isinstance(environment, Sandbox):
        return environment.box
    workdir = environment.task_env_config.workdir or ((await environment.exec("pwd")).stdout or "/").split()[-1]
    return HarborBox(environment, workdir)


@asynccontextmanager
async def harbor_box(environment: Environment, site: Site, root: Path) -> AsyncIterator[Box]:
    """Started from the same files as a compiled task's environment, so that the two share an image."""
    name = f"touchstone-{digest(environment.given(), 12)}"
    with tempfile.TemporaryDirectory(prefix="touchstone-") as scratch:
        config, paths = TaskEnvironment(**environment_table(environment)), TrialPaths(trial_dir=Path(scratch, "trial"))
        paths.mkdir()  # type: ignore[no-untyped-call]
        started = None
        try:
            try:
                started = EnvironmentFactory.create_environment_from_config(
                    EnvironmentConfig.model_validate(site.config()),
                    write_files(environment_files(environment, root), Path(scratch, "environment")),
                    name,
                    f"{name}__{token_hex(4)}__env",
                    paths,
                    config,
                    network_policy=config.resolve_baseline(),
                )
                await asyncio.wait_for(started.start(force_build=False), SETUP_SECONDS)
            except Exception as error:
                raise SandboxLost(f"the environment could not start on {site.name}: {_reason(error)}") from None
            yield HarborBox(started, environment.workdir)
        finally:
            if started is not None:
                await _to_the_end(started.stop(delete=site.config().get("delete", True)))


async def _to_the_end(stopping: Awaitable[None]) -> None:
    """Ctrl-C in the middle of a teardown would leave a container running."""
    task, interrupted = asyncio.ensure_future(stopping), False
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            interrupted = True
    with suppress(Exception):
        task.result()
    if interrupted:
        raise asyncio.CancelledError


async def _copied(copying: Awaitable[None]) -> None:
    try:
        await copying
    except RuntimeError as error:
        raise OSError(errno.EIO, _reason(error)) from None


def _reason(cause: object) -> str:
    return scrub_secrets(str(cause) or type(cause).__name__).strip()[-1000:]
