"""Finds where a value breaks a schema that `check` has accepted."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from itertools import islice

from ..identity import identity
from ..regexes import compiled
from ..values import Value, described, equal, preview
from .check import resolve
from .formats import FORMATS

MAX_ERRORS = 20

_Error = tuple[str, str]  # the path within the value, and what is wrong there
_Errors = Iterator[_Error]

_TYPE_NAMES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
_BOUNDS = (
    ("minimum", operator.ge, "at least"),
    ("maximum", operator.le, "at most"),
    ("exclusiveMinimum", operator.gt, "above"),
    ("exclusiveMaximum", operator.lt, "below"),
)


def errors(value: Value, schema: Value, limit: int = MAX_ERRORS) -> list[str]:
    found = islice(_Validation(schema).errors(value, schema), limit)
    return [f"{path.removeprefix('.')}: {problem}" if path else problem for path, problem in found]


class _Validation:
    def __init__(self, root: Value) -> None:
        self._root = root
        # Without this, alternatives that refer to themselves take exponential time on a nested value.
        self._referred: dict[tuple[str, int], list[_Error]] = {}

    def errors(self, value: Value, schema: Value) -> _Errors:
        if type(schema) is bool:
            if not schema:
                yield "", "this is not allowed"
            return
        if "type" in schema:
            names = [schema["type"]] if type(schema["type"]) is str else schema["type"]
            name = _TYPE_NAMES.get(type(value), "number")
            if name not in names and not (name == "number" and "integer" in names and value % 1 == 0):
                yield "", f"expected {' or '.join(names)}, found {described(value)}"
                return
        if "const" in schema and not equal(value, schema["const"]):
            yield "", f"expected {preview(schema['const'], 60)}, found {described(value)}"
        if "enum" in schema and not any(equal(value, allowed) for allowed in schema["enum"]):
            yield "", f"expected one of {preview(schema['enum'], 100)}, found {described(value)}"
        if type(value) is dict:
            yield from self._map_errors(value, schema)
        elif type(value) is list:
            yield from self._list_errors(value, schema)
        elif type(value) is str:
            yield from _text_errors(value, schema)
        elif type(value) in (int, float):
            yield from _number_errors(value, schema)
        yield from self._combined_errors(value, schema)

    def _fits(self, value: Value, schema: Value) -> bool:
        return next(self.errors(value, schema), None) is None

    def _within(self, step: str, value: Value, schema: Value) -> _Errors:
        for path, problem in self.errors(value, schema):
            yield step + path, problem

    def _combined_errors(self, value: Value, schema: Value) -> _Errors:
        if "$ref" in schema:
            key = (schema["$ref"], id(value))
            if key not in self._referred:
                self._referred[key] = list(islice(self.errors(value, resolve(self._root, key[0])), MAX_ERRORS))
            yield from self._referred[key]
        for part in schema.get("allOf", ()):
            yield from self.errors(value, part)
        if "anyOf" in schema and not any(self._fits(value, part) for part in schema["anyOf"]):
            yield "", f"{described(value)} fits none of the schemas in `anyOf`"
        if "oneOf" in schema and (fitting := sum(self._fits(value, part) for part in schema["oneOf"])) != 1:
            yield "", f"{described(value)} fits {fitting} of the schemas in `oneOf`, not exactly one"
        if "not" in schema and self._fits(value, schema["not"]):
            yield "", f"{described(value)} fits the schema in `not`"
        if "if" in schema:
            yield from self.errors(value, schema.get("then" if self._fits(value, schema["if"]) else "else", True))

    def _map_errors(self, value: dict[str, Value], schema: Value) -> _Errors:
        yield from _missing(value, schema.get("required", ()))
        yield from _size_errors(len(value), schema, "Properties", "keys")
        named, patterned = schema.get("properties", {}), schema.get("patternProperties", {})
        for key, item in value.items():
            parts = [part for pattern, part in patterned.items() if compiled(pattern).search(key)]
            if key in named:
                parts.append(named[key])
            for part in parts or [schema.get("additionalProperties", True)]:
                yield from self._within(f".{key}", item, part)
            if "propertyNames" in schema and not self._fits(key, schema["propertyNames"]):
                yield "", f"the key {preview(key, 60)} does not fit `propertyNames`"
        for keyword in ("dependentRequired", "dependentSchemas", "dependencies"):
            for key, needed in schema.get(keyword, {}).items():
                if key in value:
                    yield from _missing(value, needed) if type(needed) is list else self.errors(value, needed)

    def _list_errors(self, value: list[Value], schema: Value) -> _Errors:
        yield from _size_errors(len(value), schema, "Items", "items")
        leading, rest = schema.get("prefixItems", ()), schema.get("items", True)
        if type(rest) is list:
            leading, rest = rest, schema.get("additionalItems", True)
        for index, item in enumerate(value):
            yield from self._within(f"[{index}]", item, leading[index] if index < len(leading) else rest)
        if schema.get("uniqueItems") and len(set(map(identity, value))) < len(value):
            yield "", "an item appears twice"
        if "contains" in schema:
            fitting = sum(self._fits(item, schema["contains"]) for item in value)
            yield from _size_errors(fitting, {"minContains": 1, **schema}, "Contains", "items that fit `contains`")


def _missing(value: dict[str, Value], keys: list[str]) -> _Errors:
    return (("", f"the key `{key}` is missing") for key in keys if key not in value)


def _size_errors(size: int, schema: Value, keyword: str, noun: str) -> _Errors:
    if size < (least := schema.get("min" + keyword, 0)):
        yield "", f"expected at least {preview(least)} {noun}, found {size}"
    if size > (most := schema.get("max" + keyword, size)):
        yield "", f"expected at most {preview(most)} {noun}, found {size}"


def _text_errors(value: str, schema: Value) -> _Errors:
    yield from _size_errors(len(value), schema, "Length", "characters")
    if "pattern" in schema and not compiled(schema["pattern"]).search(value):
        yield "", f"{preview(value, 60)} does not match `{schema['pattern']}`"
    if "format" in schema and not FORMATS[schema["format"]](value):
        yield "", f"{preview(value, 60)} is not a valid {schema['format']}"


def _number_errors(value: float, schema: Value) -> _Errors:
    for keyword, holds, relation in _BOUNDS:
        if keyword in schema and not holds(value, schema[keyword]):
            yield "", f"expected a number {relation} {preview(schema[keyword])}, found {preview(value, 60)}"
    if "multipleOf" in schema:
        from fractions import Fraction

        # As the decimals that were written, so that 19.99 is a multiple of 0.01.
        if Fraction(repr(value)) % Fraction(repr(schema["multipleOf"])):
            yield "", f"{preview(value, 60)} is not a multiple of {preview(schema['multipleOf'])}"
