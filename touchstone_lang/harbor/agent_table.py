"""Makes plan/stock_agents.json from the installed Harbor: `python -m touchstone_lang.harbor.agent_table`."""

import json
import os
from typing import Any

from touchstone_lang.plan.stock_agents import FORMAT, TABLE

_PROSE = ("description", "title", "default", "examples")


def from_harbor() -> dict[str, Any]:
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    from harbor.agents.factory import AgentFactory
    from harbor.agents.installed.base import BaseInstalledAgent
    from harbor.models.agent.name import AgentName

    agents: dict[str, Any] = {}
    for name in AgentFactory.registered_names():
        try:
            agent = AgentFactory.get_agent_class(AgentName(name))
        except ImportError:  # it needs one of Harbor's extras
            agents[name] = {}
            continue
        abilities = [
            each for each in ("atif", "base_url", "mcp_servers", "skills") if getattr(agent.capabilities, each)
        ]
        agents[name] = {
            "abilities": abilities + ["installed"] * issubclass(agent, BaseInstalledAgent),
            "options": _rules(agent.options_schema()) if agent.options_model else None,
        }
    return {"format": FORMAT, "agents": agents}


def _rules(schema: Any, *, names: bool = False) -> Any:
    """`names` says that the keys are options, which may be called anything."""
    if isinstance(schema, list):
        return [_rules(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = (key for key in schema if names or key not in _PROSE)
    return {key: _rules(schema[key], names=not names and key in ("properties", "$defs")) for key in kept}


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in from_harbor()["agents"].items())
    TABLE.write_text(f'{{"format": {FORMAT}, "agents": {{\n' + ",\n".join(lines) + "\n}}\n")
