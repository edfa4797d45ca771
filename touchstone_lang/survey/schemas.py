"""A tool's JSON Schema, worked out from its calls when none was recorded."""

from typing import Any

from touchstone_lang.grading.values import Value
from touchstone_lang.survey.calls import Call

_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
_MOST_FIELDS = 40  # a map with more keys than this is keyed by data


def inferred_schema(calls: list[Call]) -> dict[str, Any]:
    """Every recorded call fits it."""
    return _schema([call.args for call in calls])


def _schema(values: list[Value]) -> dict[str, Any]:
    kinds = sorted({_TYPES.get(type(value), "null") for value in values})
    if not kinds:
        return {}
    schema: dict[str, Any] = {"type": kinds[0] if len(kinds) == 1 else kinds}
    if "array" in kinds:
        schema["items"] = _schema([item for value in values if isinstance(value, list) for item in value])
    if maps := [value for value in values if isinstance(value, dict)]:
        fields: dict[str, list[Value]] = {}
        for each in maps:
            for name, item in each.items():
                fields.setdefault(name, []).append(item)
        if len(fields) <= _MOST_FIELDS:
            schema["properties"] = {name: _schema(items) for name, items in fields.items()}
            schema["required"] = [name for name, items in fields.items() if len(items) == len(maps)]
    return schema
