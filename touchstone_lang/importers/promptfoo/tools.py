"""A provider's `tools` as `tool` blocks. promptfoo never runs a call, so each gives a fixed result."""

from typing import Any

from touchstone_lang.importers.promptfoo.draft import Block, Statement
from touchstone_lang.importers.promptfoo.gaps import Place, Untranslatable, excerpt
from touchstone_lang.importers.promptfoo.variables import Names
from touchstone_lang.syntax.writing import literal

_RESULT = "Done. Call no more tools."
_NO_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": False}


def functions(given: Any) -> list[dict[str, Any]]:
    """The name, description and parameters of each tool in OpenAI's form."""
    found = []
    for tool in given if isinstance(given, list) else [given]:
        function = tool.get("function") if isinstance(tool, dict) else None
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            raise Untranslatable("only tools of the form `{ type: function, function: { name: ... } }` are read")
        for key in sorted(function.keys() - {"name", "description", "parameters"}):
            if function[key]:
                raise Untranslatable(f"a tool's {excerpt(key)} has no equivalent")
        found.append(function)
    if "{{" in str(found):
        raise Untranslatable("it is a template; write the value itself")
    return found


def tool_block(function: dict[str, Any], names: Names, place: Place) -> tuple[str, Block]:
    name = names.new(function["name"])
    settings = {
        "name": function["name"] if name != function["name"] else None,
        "description": function.get("description"),
        "schema": function.get("parameters") or _NO_ARGUMENTS,
        "returns": _RESULT,
    }
    body = [Statement(f"{key} =", literal(value), place) for key, value in settings.items() if value]
    return name, Block(f"tool {name}", [*body])
