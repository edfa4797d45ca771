"""Grades without ever waiting for a service.

At the first call whose reply it lacks, grading stops and says what it needs. It starts again once that reply has been
added. So lines that call a judge or run a command can be interrupted, or sent to another process, as any others can.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from touchstone_lang.grading.desk import Ran
from touchstone_lang.grading.faults import Fault
from touchstone_lang.grading.frame import Trial
from touchstone_lang.grading.grade import Grade, Grader
from touchstone_lang.grading.trace import Attempt


class Work(NamedTuple):
    grading: str  # a key of `Plan.gradings`
    attempt: Attempt
    messages: Sequence[Mapping[str, Any]]
    values: Sequence[Any]
    services: Sequence[str]
    replies: list[Any]  # to the calls so far, in order; a `Fault` is raised again


class Need(NamedTuple):
    service: str
    arguments: tuple[Any, ...]
    replies: list[Any]  # those before it


class _Stopped(BaseException):
    pass


class _Desk:
    """A `grading.desk.Desk` whose every method is a call to the `workspace` service."""

    def __init__(self, call: Callable[..., Any], snapshot: str | None) -> None:
        ask = partial(call, snapshot)
        self.before: Callable[[], Path] = cache(partial(ask, "before"))
        self.left: Callable[[], Path] = cache(partial(ask, "left"))
        self.hidden: Callable[[], Path] = cache(partial(ask, "hidden"))
        self.run: Callable[..., Ran] = partial(ask, "run")
        self.read: Callable[..., bytes | None] = partial(ask, "read")


def replay(grader: Grader, work: Work, python: Callable[..., Any] | None = None) -> Grade | Need:
    """`python` answers that service on the spot."""
    replies, used = list(work.replies), 0

    def call(service: str, *arguments: Any) -> Any:
        nonlocal used
        if used == len(replies):
            if service != "python" or python is None:
                raise _Stopped(service, arguments)
            replies.append(python(*arguments))
        reply, used = replies[used], used + 1
        if isinstance(reply, Fault):
            raise reply
        return reply

    host: dict[str, Callable[..., Any]] = {service: partial(call, service) for service in work.services}
    if "state" in host:
        host["state"] = cache(host["state"])
    if "workspace" in host:
        host["workspace"] = cache(partial(_Desk, host["workspace"]))
    try:
        return grader.grade(Trial(work.attempt, work.messages, host), work.values)
    except _Stopped as stopped:
        return Need(stopped.args[0], stopped.args[1], replies)
