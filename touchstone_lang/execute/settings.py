"""How a plan is to be run. None of this changes what is asked."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    only: tuple[str, ...] = ()
    fresh: bool = False  # ask the candidates again, whatever is stored
    any_age: bool = False  # reuse a gate's candidate's answers past its `max_age`, as watching and reviewing do
    offline: bool = False  # ask no candidate: only grade what is stored
    budget: float | None = None  # dollars
    via: str | None = None  # "harbor" runs every trial under Harbor
    on: str | None = None  # where environments run; by default the sandbox, or an engine for those with an image
    width: int | None = None  # how many agents' environments run at once
