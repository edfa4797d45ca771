"""What Harbor's own agents can do, as data: importing their classes takes seconds. A test holds it to Harbor."""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

FORMAT = 1
TABLE = Path(__file__).with_suffix(".json")
SCRIPTS = ("oracle", "nop")  # they use no model
# The option of each agent that takes a system prompt.
SYSTEM_OPTIONS = {"claude-code": "append_system_prompt", "fabric": "fabric_system_instruction"}


class StockAgent(NamedTuple):
    abilities: list[str] | None = None  # None where they are not known, as for a class of the user's
    options: dict[str, Any] | None = None  # a JSON Schema

    def lacks(self, ability: str) -> bool:
        return self.abilities is not None and ability not in self.abilities

    def takes(self, option: str) -> bool:
        return self.options is not None and option in self.options["properties"]

    @property
    def is_installed(self) -> bool:
        """It installs itself in the environment, where others run beside Harbor."""
        return "installed" in (self.abilities or ())


@cache
def stock_agents() -> dict[str, StockAgent]:
    return {name: StockAgent(**entry) for name, entry in json.loads(TABLE.read_bytes())["agents"].items()}


def stock_agent(name: str) -> StockAgent:
    return stock_agents().get(name, StockAgent())
