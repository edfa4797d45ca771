"""What grading can reach outside the evaluator. A built-in that reads NAME gets the `Service` of the module NAME.

A service's functions run in a thread of their own and may block; `Workshop.wait` runs a coroutine from there.
"""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from touchstone_lang.grading.trace import Attempt

if TYPE_CHECKING:
    from touchstone_lang.execute.jobs import Job
    from touchstone_lang.execute.workshop import Workshop

NAMES = frozenset(module.name for module in pkgutil.iter_modules(__path__))


class BaseService(ABC):
    """One for each run that needs it."""

    def __init__(self, workshop: "Workshop") -> None:
        self.workshop = workshop

    def prepare(self) -> None:  # noqa: B027  (optional)
        """Called before a candidate is paid for. Raises `UserError` if its answers could not be graded."""

    @abstractmethod
    def bind(self, job: "Job", attempt: Attempt) -> Callable[..., Any]:
        """The function that the built-ins get from `trial.reach(NAME)`."""

    def release(self, job: "Job") -> None:  # noqa: B027  (optional)
        """Called, in the grading thread, when that trial has been graded."""


def open_service(name: str, workshop: "Workshop") -> BaseService:
    service: BaseService = importlib.import_module(f"{__name__}.{name}").Service(workshop)
    return service
