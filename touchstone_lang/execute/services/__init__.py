"""What grading can reach outside the evaluator. A built-in that reads NAME gets the `Service` of the module NAME.

Grading never waits for a service: see `replay`. So a service takes plain values, gives plain values, and raises a
`Fault` for what it cannot do.
"""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

from touchstone_lang.grading.trace import Attempt

if TYPE_CHECKING:
    from touchstone_lang.execute.jobs import Job
    from touchstone_lang.execute.workshop import Workshop

NAMES = frozenset(module.name for module in pkgutil.iter_modules(__path__))

Serve = Callable[..., Awaitable[Any]]


class BaseService:
    """One for each run that needs it."""

    def __init__(self, workshop: "Workshop") -> None:
        self.workshop = workshop

    def prepare(self) -> None:
        """Called before a candidate is paid for. Raises `UserError` if its answers could not be graded."""

    def bind(self, job: "Job", attempt: Attempt, stack: AsyncExitStack) -> Serve:
        """What answers one trial's calls. `stack` is closed when that trial has been graded."""
        raise TypeError(f"{type(self).__module__} is answered where its lines are graded")


def open_service(name: str, workshop: "Workshop") -> BaseService:
    service: BaseService = importlib.import_module(f"{__name__}.{name}").Service(workshop)
    return service
