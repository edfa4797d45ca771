"""One call of a method, in a sandbox of its own.

The sandbox has no network, no variable of the host's and none of its files but the system's: only copies of the
method, the base, the incumbent and the method's notes. Its event loop runs only while we wait for the method, so a
scoring, which has a loop of its own, takes place on the same thread and off the method's clock.
"""

import asyncio
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path, PurePosixPath
from time import monotonic
from typing import Any

from touchstone_lang.harbor.file_sets import Program
from touchstone_lang.improve.method_gateway import MethodFunds, MethodGateway, Scoring, answer, refusal
from touchstone_lang.improve.protocol import WORKSPACE, State, StepLost, read_state
from touchstone_lang.improve.trees import Trees
from touchstone_lang.plan.experiment import Method
from touchstone_lang.report.wording import seconds
from touchstone_lang.sandbox.box import SandboxBox
from touchstone_lang.sandbox.layout import Layout
from touchstone_lang.sandbox.session import Completed, SandboxLost, Session

OWN_FOLDER = "/tmp/method"
_CHECKOUT = "/tmp/touchstone/checkout"
_CHECK_OUT = 'set -o pipefail; rm -rf "$3"; mkdir -p "$3" && git -C "$1" archive --end-of-options "$2" | tar -x -C "$3"'
_SHOWN = 600


class OverLimit(Exception):
    """Names the limit that a scoring would pass."""


class MethodCall:
    def __init__(self, method: Method, runner: asyncio.Runner, session: Session, gateway: MethodGateway) -> None:
        self._method, self._runner, self._session = method, runner, session
        self.gateway = gateway
        self.seconds = 0.0
        self.log = ""

    def place(self, files: Mapping[str, bytes], folder: str) -> None:
        self._session.files.make_folder(folder)
        for path, content in files.items():
            self._session.files.write(f"{folder}/{path}", content, executable=isinstance(content, Program))

    def run(self, command: Sequence[str], request: dict[str, Any], score: Callable[[State], dict[str, Any]]) -> str:
        """What it printed. `score` answers its requests, and refuses one with `StepLost` or `OverLimit`."""
        gateway, loop, limit = self.gateway, self._runner.get_loop(), self._method.timeout
        variables = {"OPENAI_BASE_URL": gateway.url, "OPENAI_API_KEY": gateway.key, "PYTHONDONTWRITEBYTECODE": "1"}
        variables["PYTHONPATH"] = f"{OWN_FOLDER}:{self._session.layout.variables()['PYTHONPATH']}"
        given = json.dumps({**request, "gateway": gateway.url})
        running = loop.create_task(self._session.run(command, stdin=given, env=variables))
        try:
            while (scoring := self._runner.run(self._next(running, limit - self.seconds))) is not None:
                try:
                    response = answer(score(read_state(scoring.body)))
                except StepLost as error:
                    response = refusal(400, str(error))
                except OverLimit as error:
                    response = gateway.spent(str(error))
                if not scoring.answer.done():
                    scoring.answer.set_result(response)
            if gateway.trouble.done():
                raise gateway.trouble.result()
            if not running.done():
                raise StepLost(f"it did not finish within {seconds(limit)}")
            done = running.result()
        except SandboxLost as error:
            raise StepLost(str(error)) from None
        finally:
            running.cancel()
            self._runner.run(asyncio.wait([running]))
        self.log = done.stderr
        if not done.ok:
            raise StepLost(f"it exited with {done.exit_code}: {_last_words(done)}")
        return done.stdout

    async def _next(self, running: "asyncio.Task[Completed]", left: float) -> Scoring | None:
        """None once the method has ended, or must be."""
        started, asked = monotonic(), asyncio.ensure_future(self.gateway.scorings.get())
        awaited: list[asyncio.Future[Any]] = [running, asked, self.gateway.trouble]
        try:
            await asyncio.wait(awaited, timeout=max(left, 0), return_when=asyncio.FIRST_COMPLETED)
        finally:
            asked.cancel()
            self.seconds += monotonic() - started
        is_over = running.done() or self.gateway.trouble.done() or left <= 0
        return asked.result() if asked.done() and not is_over else None

    def take(self, path: str, trees: Trees, commit: str | None = None) -> str:
        """Keep a folder of the workspace as a tree. No link is followed on the way there, or out of it."""
        inside = PurePosixPath(os.path.normpath(PurePosixPath(WORKSPACE, path)))
        if not inside.is_relative_to(WORKSPACE) or not path.isprintable():
            raise StepLost(f"the path {path[:200]!r} is outside its workspace")
        source = str(inside) if commit is None else self._check_out(str(inside), commit)
        with trees.scratch() as scratch:
            try:
                self._session.files.get_folder(source, Path(scratch))
            except FileNotFoundError:
                raise StepLost(f"there is no folder {path[:200]!r} in its workspace") from None
            except NotADirectoryError:
                raise StepLost(f"{path[:200]!r} is a link or a file, and not a folder in its workspace") from None
            except OSError as error:
                raise StepLost(f"the folder {path[:200]!r} cannot be read: {error.strerror}") from None
            return trees.take(Path(scratch))

    def _check_out(self, repository: str, commit: str) -> str:
        """Inside the sandbox, since a repository's settings can run programs."""
        command = ["bash", "-c", _CHECK_OUT, "-", repository, commit, _CHECKOUT]
        try:
            done = self._runner.run(self._session.run(command, timeout=60))
        except SandboxLost as error:
            raise StepLost(str(error)) from None
        if not done.ok:
            first = done.stderr.strip().partition("\n")[0][:_SHOWN]
            raise StepLost(f"the commit {commit[:80]!r} cannot be read: {first}")
        return _CHECKOUT


@contextmanager
def open_call(method: Method, funds: MethodFunds, hidden: tuple[Path, ...]) -> Iterator[MethodCall]:
    stack = AsyncExitStack()

    async def start() -> tuple[Session, MethodGateway]:
        session = await stack.enter_async_context(Session(Layout(workdir=WORKSPACE, packages=True, hidden=hidden)))
        gateway = MethodGateway(method, funds)
        await stack.enter_async_context(gateway.clients)
        await stack.enter_async_context(gateway.serving(SandboxBox(session)))
        return session, gateway

    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        try:
            yield MethodCall(method, runner, *runner.run(start()))
        finally:
            runner.run(stack.aclose())


def _last_words(done: Completed) -> str:
    return (done.stderr.strip() or done.stdout.strip() or "it printed nothing").splitlines()[-1][-_SHOWN:]
