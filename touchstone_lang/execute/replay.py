"""Grades without ever waiting for a service.

At the first call whose reply it lacks, grading stops and says what it needs. It starts again once that reply has been
added. So lines that call a judge can be interrupted, or sent to another process, as any others can.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from touchstone_lang.grading.faults import Fault
from touchstone_lang.grading.frame import Trial
from touchstone_lang.grading.grade import Grade, Grader
from touchstone_lang.grading.trace import Attempt

# Their replies are plain values. A workspace's is a live sandbox, which stays with the thread that opened it.
SERVICES = frozenset({"embed", "judge", "python", "state"})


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


def replay(grader: Grader, work: Work, python: Callable[..., Any] | None = None) -> Grade | Need:
    """`python` answers that service on the spot."""
    replies, used = list(work.replies), 0
    constants: dict[str, Any] = {}

    def call(service: str, *arguments: Any) -> Any:
        nonlocal used
        if service in constants:
            return constants[service]
        if used == len(replies):
            if service != "python" or python is None:
                raise _Stopped(service, arguments)
            replies.append(python(*arguments))
        reply, used = replies[used], used + 1
        if isinstance(reply, Fault):
            raise reply
        if not arguments:
            constants[service] = reply
        return reply

    host = {service: partial(call, service) for service in work.services}
    try:
        return grader.grade(Trial(work.attempt, work.messages, host), work.values)
    except _Stopped as stopped:
        return Need(stopped.args[0], stopped.args[1], replies)
