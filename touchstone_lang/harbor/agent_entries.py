"""A candidate whose harness is one of Harbor's agents, as the settings of a job. It does not import Harbor."""

import json
from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple, Self

from touchstone_lang.harbor.environment_files import by_reference
from touchstone_lang.harbor.verifier import KINDS_VARIABLE
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.conversation import Tool
from touchstone_lang.plan.harness import Harness
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.stock_agents import SYSTEM_OPTIONS, stock_agent

# Harbor blanks a key's value wherever it occurs in a trial's files, so a stand-in must occur nowhere else.
_NO_KEY = "touchstone-no-key-needed-7f3a9c"
# These speak their maker's format to any server, and so take its name for the model as it is.
_OWN_FORMAT = {"claude-code": "ANTHROPIC_API_KEY", "gemini-cli": "GEMINI_API_KEY"}


class Terms(NamedTuple):
    """What Harbor takes in a job and not in a task, though it depends on the case."""

    system: str | None = None
    timeout: float | None = None  # in place of the task's own

    @classmethod
    def of(cls, harness: Harness, case: Case) -> Self:
        if harness.timeout == Harness.model_fields["timeout"].default:
            return cls(case.system)
        return cls(case.system, min(harness.timeout, (case.conversation and case.conversation.limits.time) or inf))


def agent_settings(
    harness: Harness, model: Model, terms: Terms, skills: Sequence[str], *, in_sandbox: bool = False
) -> dict[str, Any]:
    """`agents`, with whatever else of a job is about the agent. `skills` has the path of each skill's folder."""
    name, system = str(harness.agent), terms.system
    agent, options = stock_agent(name), {}
    entry: dict[str, Any] = {"name": name, "env": by_reference(harness.env)}
    settings: dict[str, Any] = {"agents": [entry]}
    if model.id is not None:
        entry["model_name"] = model.id if name in _OWN_FORMAT or not model.endpoint else f"openai/{model.id}"
        options = {key: getattr(model, key) for key in ("temperature", "max_tokens") if agent.takes(key)}
    if model.endpoint:
        entry["base_url"] = model.endpoint.removesuffix("/v1") if name == "claude-code" else model.endpoint
    if model.api_key:
        entry["model_api_key_name"] = model.api_key.env
    elif model.endpoint:  # or else the provider's key would be sent to it
        entry["env"] = {_OWN_FORMAT.get(name, "OPENAI_API_KEY"): _NO_KEY} | entry["env"]
    if in_sandbox and agent.takes("record_terminal_session"):
        options["record_terminal_session"] = False  # it would install the recorder
    options |= harness.options
    if system and name in SYSTEM_OPTIONS:
        options[SYSTEM_OPTIONS[name]] = "\n\n".join(filter(None, (options.get(SYSTEM_OPTIONS[name]), system)))
    elif system:
        settings["extra_instructions"] = [system]
    entry["override_timeout_sec"] = terms.timeout
    if harness.tool_kinds:
        settings["verifier"] = {"env": {KINDS_VARIABLE: json.dumps(harness.tool_kinds)}}
    entry["kwargs"] = {key: value for key, value in options.items() if value is not None}
    entry |= {"skills": list(skills), "mcp_servers": [*map(_server, harness.mcp)]}
    return settings | {"agents": [{key: value for key, value in entry.items() if value}]}


def _server(tool: Tool) -> dict[str, Any]:
    assert tool.mcp is not None
    if tool.mcp.url:
        headers = by_reference(tool.mcp.headers)
        return {"name": tool.name, "transport": "streamable-http", "url": tool.mcp.url, "headers": headers}
    return {"name": tool.name, "transport": "stdio", "command": tool.mcp.command[0], "args": [*tool.mcp.command[1:]]}
