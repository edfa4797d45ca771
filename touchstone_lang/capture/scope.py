"""What the running code is inside of: an episode, a pause, a tool, a model call. It follows threads and tasks."""

import functools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType, TracebackType
from typing import Any, NamedTuple, Self, cast

from touchstone_lang.capture import taps
from touchstone_lang.capture.exchange import Place
from touchstone_lang.capture.recorder import Shielded, describe, new_id, recorder
from touchstone_lang.results.episode import read_outcome
from touchstone_lang.results.recording import EpisodeEvent


class Scope(NamedTuple):
    episode: "episode | None" = None
    paused: bool = False
    tool: str | None = None
    http: list[Callable[[], dict[str, Any]]] | None = None  # the running tool's requests
    arguments: object = None  # and what it was given
    responses: list[Any] | None = None  # set during a model call, so that the layers below it record nothing
    last_call: str | None = None

    @property
    def recording(self) -> bool:
        return recorder.on and not self.paused

    def place(self) -> Place:
        return Place(new_id(), time.time(), self.episode.id if self.episode else None, self.last_call, self.tool)


_NOWHERE = Scope()
_scope: ContextVar[Scope] = ContextVar("touchstone_scope", default=_NOWHERE)


def current() -> Scope:
    scope = _scope.get()
    # A worker that happened to start inside an episode goes on to do other work after it.
    while scope.episode and not scope.episode.open:
        scope = scope._replace(episode=scope.episode.outer)
    return scope


def change(**fields: Any) -> None:
    """Set by value, not by token: a block inside a generator may end in another context than it began in."""
    _scope.set(current()._replace(**fields))


class within:
    """A block with some fields changed. It runs for every chunk of some streams, so it is not a generator."""

    def __init__(self, **fields: Any) -> None:
        self._fields = fields

    def __enter__(self) -> None:
        self._before = current()
        self._inside = self._before._replace(**self._fields)
        _scope.set(self._inside)

    def __exit__(self, *error: object) -> None:
        if _scope.get() is self._inside:
            _scope.set(self._before)
        else:
            change(**{name: getattr(self._before, name) for name in self._fields})


@contextmanager
def paused() -> Iterator[None]:
    """Record nothing in this block, nor in the threads and tasks that it starts, and swap no model there."""
    with within(paused=True):
        yield


class episode:
    """Gather the calls of a `with` or `async with` block. Blocks that give the same `id` make one episode."""

    def __init__(self, name: str = "", *, id: str | None = None) -> None:
        self.name = str(name)
        self.id = new_id() if id is None else str(id)
        self.open = False
        self.outer: episode | None = None
        self._tool: str | None = None
        self._recorded = True

    def outcome(self, value: bool | float | str, score: float | None = None) -> None:
        """Say how it went, in the block or after it: True, False, "success", "failure", or a reward from 0 to 1."""
        with Shielded("an outcome was not recorded"):
            outcome, reward = read_outcome(value)
            self._note(outcome=outcome, score=reward if score is None else float(score))

    def __enter__(self) -> Self:
        scope = current()
        if scope.episode is not self:
            self.outer = scope.episode
        self._recorded, self.open = not scope.paused, True
        change(episode=self, last_call=None, tool=None)
        self._tool = scope.tool
        self._note(name=self.name)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.open = False
        change(episode=self.outer, last_call=None, tool=self._tool)
        taps.write_unfinished(self.id)
        if isinstance(error, Exception):
            self._note(error=describe(error), crashed=True)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.__exit__(kind, error, traceback)

    def _note(self, **notes: object) -> None:
        if recorder.on and self._recorded:
            now = time.time()
            event = {"kind": "episode", "id": new_id(), "started": now, "written": now, "episode": self.id, **notes}
            recorder.add(cast(EpisodeEvent, event))


def follow_threads(module: ModuleType) -> None:
    """Tasks inherit context variables and threads do not. Only our own scope is handed on, never the app's."""
    start = module.Thread.start

    @functools.wraps(start)
    def inheriting(thread: Any) -> Any:
        if (scope := current()) != _NOWHERE and "run" not in vars(thread):

            def run() -> None:
                del thread.run
                _run_in(scope, thread.run)

            thread.run = run
        return start(thread)

    module.Thread.start = inheriting


def follow_pools(module: ModuleType) -> None:
    submit = module.ThreadPoolExecutor.submit

    @functools.wraps(submit)
    def inheriting(pool: object, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return submit(pool, functools.partial(_run_in, current(), job), *args, **kwargs)

    module.ThreadPoolExecutor.submit = inheriting


def _run_in(scope: Scope, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    _scope.set(scope)
    return job(*args, **kwargs)
