"""`harness`: what turns a model into an agent."""

import re
from pathlib import PurePosixPath
from typing import Any, get_args

from touchstone_lang.data.folders import files_in
from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.trace import ToolKind
from touchstone_lang.plan.conversation import Tool
from touchstone_lang.plan.environment import FileSet
from touchstone_lang.plan.harness import Harness
from touchstone_lang.plan.stock_agents import SCRIPTS, stock_agent, stock_agents
from touchstone_lang.semantics import harness_code, harness_fit, types
from touchstone_lang.semantics.blocks.environment import checked_variables
from touchstone_lang.semantics.blocks.model import CREDENTIALS, refuse_secrets_in_maps
from touchstone_lang.semantics.body import Body, read_body
from touchstone_lang.semantics.bounds import TEXT, TIME_LIMIT
from touchstone_lang.semantics.file_sets import FILES, FOLDER, as_sets, folder_set
from touchstone_lang.semantics.kinds import Key, Kind, register
from touchstone_lang.semantics.scope import Scope, Symbol
from touchstone_lang.semantics.types import BOOL, MAP, STRING, Type
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax.diagnostic import Mistake

_WHAT_RUNS = ("agent", "command", "python", "plugin")
_FOR_PROCESSES = ("folder", "direct", "traces")


def _servers(tools: list[Tool]) -> tuple[Tool, ...]:
    for tool in tools:
        if tool.mcp is None:
            raise Lack(f"the tool `{tool.key}` has no `mcp` server")
    return tuple(tools)


KEYS = {
    "agent": Key(TEXT, "One of Harbor's agents, such as `claude-code`, or the `module:Class` of your own."),
    "command": Key(
        types.either(TEXT, types.list_of(STRING)),
        "A program. It reads the prompt on standard input or as the word `{prompt}`, and prints its answer.",
    ),
    "python": Key(TEXT, 'A function or a class, as `"package.module:name"` or `"file.py:name"`.'),
    "plugin": Key(TEXT, "The name of an installed plug-in."),
    "folder": Key(FOLDER, "The harness's own files. By default, the code that it names and imports."),
    "options": Key(MAP, "Settings for the harness. Those of Harbor's agents are checked."),
    "env": Key(CREDENTIALS, "Environment variables. A value may be a secret.", convert=checked_variables),
    "skills": Key(FILES, "Skills, each a folder with a SKILL.md, or a folder of them.", convert=as_sets),
    "commands": Key(FILES, "Slash commands: NAME.md replaces a prompt that begins with `/NAME`.", convert=as_sets),
    "mcp": Key(types.list_of(Type("tool")), "`tool` blocks whose MCP servers every case gets.", convert=_servers),
    "tool_kinds": Key(
        types.map_of(types.word(*get_args(ToolKind))), "What its tools do, by name or by a pattern such as `db_*`."
    ),
    "needs_model": Key(BOOL, "`false` makes it a candidate by itself, crossed with no model."),
    "direct": Key(BOOL, "`true` gives it a network and the model's real address and key, and not the gateway."),
    "traces": Key(BOOL, "`false` says that it gives no trace, so that a line which reads one is a compile error."),
    "timeout": Key(TIME_LIMIT, "How long it may work on one prompt before the trial fails. 1h by default."),
}


def _lower(symbol: Symbol) -> Harness:
    scope = symbol.scope
    body = read_body(symbol.node, scope)
    values = body.values(scope)
    refuse_secrets_in_maps(body, values, "env", "options")
    chosen = [key for key in _WHAT_RUNS if key in values]
    if len(chosen) > 1:
        message = f"a harness has `{chosen[0]}` or `{chosen[1]}`, not both"
        raise Mistake("conflicting-keys", message, body.span(chosen[1]), "remove one")
    kind = chosen[0] if chosen else None
    unused = {
        None: (*_FOR_PROCESSES, "options", "env", "needs_model", "tool_kinds", "timeout"),
        "agent": _FOR_PROCESSES,
    }
    for key in (key for key in unused.get(kind, ()) if key in values):
        whose = "Harbor's agents" if kind else "Touchstone's own loop, which runs when no program is named"
        raise Mistake("conflicting-keys", f"`{key}` has no effect on {whose}", body.span(key), "remove it")
    if "skills" in values:
        values["skills"] = tuple(skill for each in values["skills"] for skill in _skills(each, body, scope))
    if kind == "agent":
        values = _agent(values, body) | values
    elif kind == "command":
        values |= harness_code.command_harness(values[kind], values.get("folder"), body.span(kind), scope)
    elif kind == "python":
        values |= harness_code.python_harness(values[kind], values.get("folder"), body.span(kind), scope)
    elif kind == "plugin":
        values |= harness_code.plugin_harness(values.pop(kind), body.span(kind), scope)
    return Harness(name=symbol.qualified, **values)


def _skills(files: FileSet, body: Body, scope: Scope) -> list[FileSet]:
    """One set for each skill, `at` its name."""
    span, session = body.span("skills"), scope.session
    folder = None if files.folder is None else session.spec.parent / files.folder
    paths = [PurePosixPath(path) for path in (files_in(folder) if folder else files.texts)]
    names = sorted(path.parts[0] for path in paths if path.parts[1:] == ("SKILL.md",))
    if folder and PurePosixPath("SKILL.md") in paths:
        return [files.model_copy(update={"at": folder.resolve().name})]
    if not names:
        raise Mistake("bad-value", "no skill is here", span, "a skill is a local folder with a SKILL.md in it")
    if folder:
        return [folder_set(folder / name, span, session).model_copy(update={"at": name}) for name in names]
    texts = [(path.partition("/"), text) for path, text in files.texts.items()]
    return [FileSet(at=name, texts={rest: text for (top, _, rest), text in texts if top == name}) for name in names]


def _agent(values: dict[str, Any], body: Body) -> dict[str, Any]:
    name = values["agent"]
    if name not in stock_agents() and not re.fullmatch(r"[\w.]+:[\w.@-]+", name):
        hint = suggest(name, stock_agents(), "agents") + "; any other program can be a `command`"
        raise Mistake("unknown-name", f"Harbor has no agent `{name}`", body.span("agent"), hint)
    agent = stock_agent(name)
    for key, ability in (("skills", "skills"), ("mcp", "mcp_servers")):
        if values.get(key) and agent.lacks(ability):
            able = ", ".join(each for each, entry in stock_agents().items() if ability in (entry.abilities or ()))
            raise Mistake("unsupported", f"{name} cannot be given `{key}`", body.span(key), f"these can: {able}")
    for tool in values.get("mcp", ()):
        if tool.mcp.env:
            hint = "move them to the harness's `env`, which the agent passes on"
            raise Mistake("unsupported", f"Harbor cannot set the `env` of `{tool.key}`", body.span("mcp"), hint)
    if values.get("options") and (agent.options or name in SCRIPTS):
        _check_options(name, values["options"], agent.options or {"properties": {}}, body)
    return {"needs_model": name not in SCRIPTS, "traces": not agent.lacks("atif")}


def _check_options(name: str, options: dict[str, Any], schema: dict[str, Any], body: Body) -> None:
    from touchstone_lang.grading.json_schema.validate import errors

    known = [key for key, rule in schema["properties"].items() if rule.get("type") != "null"]
    for key in options:
        if key not in known:
            hint = suggest(key, known, "options") if known else "remove `options`"
            raise Mistake("unknown-key", f"{name} has no option `{key}`", body.span("options"), hint)
        # Harbor wraps most rules in "this or null", which says less about a wrong value than the rule itself.
        rule = schema["properties"][key]
        choices = [each for each in rule.get("anyOf", ()) if each != {"type": "null"}]
        rule = choices[0] if len(choices) == 1 and options[key] is not None else rule
        for problem in errors(options[key], {**rule, "$defs": schema.get("$defs", {})}):
            hint = f"`harbor agent schema {name}` describes its options"
            raise Mistake("bad-value", f"the option `{key}`: {problem}", body.span("options"), hint)


register(
    Kind(
        "harness",
        "What turns a model into an agent: one of Harbor's agents, your program or Python, or Touchstone's loop.",
        KEYS,
        lower=_lower,
        verify=harness_fit.verify,
    )
)
