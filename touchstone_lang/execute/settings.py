"""How a plan is to be run. None of this changes what is asked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from touchstone_lang.errors import UserError

if TYPE_CHECKING:
    from touchstone_lang.models.clients import Clients
    from touchstone_lang.results.run import Calls


def refusing(calls: "Calls") -> "Clients":
    """For `Settings.clients`. Work that asks for none imports none."""
    from touchstone_lang.models.refusing import Refusing

    return Refusing(calls)


@dataclass(frozen=True)
class Settings:
    only: tuple[str, ...] = ()
    fresh: bool = False  # ask the candidates again, whatever is stored
    any_age: bool = False  # reuse a gate's candidate's answers past its `max_age`, as watching and reviewing do
    offline: bool = False  # ask no candidate: only grade what is stored
    budget: float | None = None  # dollars
    max_calls: int | None = None  # under a budget, to hosted models whose price is unknown
    clients: "Callable[[Calls], Clients] | None" = None  # in place of those that `budget` gives
    via: str | None = None  # "harbor" runs every trial under Harbor
    on: str | None = None  # where environments run; by default the sandbox, or an engine for those with an image
    width: int | None = None  # how many agents' environments run at once

    def __post_init__(self) -> None:
        if self.max_calls is not None and self.budget is None:
            hint = "give a budget for the others, as in `--budget 1 --max-calls 100`"
            raise UserError("a limit on calls caps only the models whose price is unknown", hint)
