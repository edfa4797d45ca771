"""An experiment on methods that improve a harness."""

from typing import Any, Literal

from touchstone_lang.plan.base import Frozen
from touchstone_lang.plan.environment import FileSet
from touchstone_lang.plan.model import Model

Mode = Literal["stepped", "trajectory"]
Builtin = Literal["search", "rewrite"]

CONTROL = "control"  # the name of the method that changes nothing
IN_HARNESS = "{harness}/"  # how a word of a command begins that names a file of the harness being improved


class Method(Frozen):
    """A program that proposes changes to a harness. Its limits hold for one base in one mode."""

    name: str
    command: tuple[str, ...] = ()
    builtin: Builtin | Literal["noop"] | None = None
    folder: FileSet | None = None
    options: dict[str, Any] = {}
    models: tuple[Model, ...] = ()
    modes: tuple[Mode, ...] = ()  # empty for the experiment's
    acceptance: tuple[str, ...] = ()  # globs of the harness's files that hold its acceptance rule
    budget: float | None = None  # dollars, for its own model calls
    max_calls: int = 200
    max_scorings: int = 50
    timeout: float = 600.0  # for one call, less the time that its scorings take

    def identity(self) -> object:
        """All of it that can change what it proposes."""
        settings = self.model_dump(mode="json", exclude_defaults=True, exclude={"name", "folder", "models", "modes"})
        return [settings, self.folder and self.folder.content(), [model.identity() for model in self.models]]


class Experiment(Frozen):
    name: str
    bases: tuple[str, ...] = ()  # candidates, by name
    methods: dict[str, Method] = {}
    practice: tuple[str, ...] = ()  # case ids
    holdout: tuple[str, ...] = ()
    holdout_share: float | None = None  # if the hold-out is a share of the cases, and not whole suites
    modes: tuple[Mode, ...] = ("stepped",)
    rounds: int = 5
    control_rounds: int = 3
