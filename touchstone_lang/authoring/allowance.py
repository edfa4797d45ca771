"""What a command may spend without having been told to: dollars where prices are known, calls where they are not."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from touchstone_lang.errors import UserError
from touchstone_lang.execute.settings import Settings
from touchstone_lang.results.run import Calls

if TYPE_CHECKING:
    from touchstone_lang.models.clients import Clients


@dataclass(frozen=True)
class Allowance:
    dollars: float
    calls: int  # to models whose price is unknown, other than those on this machine; none with $0

    def clients(self, calls: Calls) -> "Clients":
        from touchstone_lang.authoring.capped_clients import CappedClients

        return CappedClients(calls, self.dollars, self.calls if self.dollars else 0)

    def settings(self, only: tuple[str, ...] = ()) -> Settings:
        return Settings(only=only, any_age=True, budget=self.dollars, clients=self.clients)


def with_max_calls(settings: Settings, max_calls: int | None) -> Settings:
    """Lets a run with a budget make that many calls to hosted models whose price is unknown."""
    if max_calls is None:
        return settings
    if settings.budget is None:
        raise UserError("a limit on calls caps only the models whose price is unknown", "give a budget for the others")
    return replace(settings, clients=Allowance(settings.budget, max_calls).clients)
