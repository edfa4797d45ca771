"""Refuses a schema that is malformed, misspelt or beyond the validator."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Callable

from ..faults import Lack
from ..regexes import compiled
from ..values import Value, described, kind_of
from .formats import FORMATS

TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")

_ONE_SCHEMA = ("additionalProperties", "additionalItems", "propertyNames", "contains", "not", "if", "then", "else")
_SCHEMA_LIST = ("allOf", "anyOf", "oneOf", "prefixItems")
_SCHEMA_MAP = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies")
_COUNTS = [bound + what for bound in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")]
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_NOTES = ("$schema", "$id", "$comment", "title", "description", "default", "examples", "deprecated", "readOnly")
_MORE_NOTES = ("writeOnly", "contentEncoding", "contentMediaType", "discriminator", "example", "const")
_UNSUPPORTED = ("unevaluatedProperties", "unevaluatedItems", "$anchor", "$dynamicRef", "$dynamicAnchor")


def _is_number(value: Value) -> bool:
    return kind_of(value) == "number"


def _is_names(value: Value) -> bool:
    return type(value) is list and all(type(name) is str for name in value)


def _is_schema(value: Value) -> bool:
    return type(value) in (dict, bool)


def _is_filled_list(value: Value) -> bool:
    return type(value) is list and bool(value)


_TAKES: dict[str, tuple[str, Callable[[Value], bool]]] = {
    **dict.fromkeys((*_NOTES, *_MORE_NOTES), ("anything", lambda value: True)),
    **dict.fromkeys(_ONE_SCHEMA, ("a schema", _is_schema)),
    **dict.fromkeys(_SCHEMA_LIST, ("a list of schemas", _is_filled_list)),
    **dict.fromkeys((*_SCHEMA_MAP, "dependencies"), ("a map", lambda value: type(value) is dict)),
    **dict.fromkeys(_COUNTS, ("a whole number", lambda value: _is_number(value) and value >= 0 and value % 1 == 0)),
    **dict.fromkeys(_BOUNDS, ("a number", _is_number)),
    **dict.fromkeys(("pattern", "format", "$ref"), ("a string", lambda value: type(value) is str)),
    "type": ("a type or a list of types", lambda value: type(value) is str or (_is_names(value) and bool(value))),
    "items": ("a schema", lambda value: _is_schema(value) or type(value) is list),
    "enum": ("a list of values", _is_filled_list),
    "multipleOf": ("a number above 0", lambda value: _is_number(value) and value > 0),
    "uniqueItems": ("true or false", lambda value: type(value) is bool),
    "required": ("a list of keys", _is_names),
    "dependentRequired": (
        "a map of lists of keys",
        lambda value: type(value) is dict and all(map(_is_names, value.values())),
    ),
}


def check(root: Value) -> None:
    pending, seen = [("#", root)], {}
    while pending:
        place, schema = pending.pop()
        if not _is_schema(schema):
            raise Lack(f"a schema is a map, not {described(schema)}{_at(place)}")
        if type(schema) is bool or id(schema) in seen:
            continue
        seen[id(schema)] = schema
        try:
            for keyword, argument in schema.items():
                _check_keyword(keyword, argument, schema is root)
            if "$ref" in schema:
                pending.append((schema["$ref"], resolve(root, schema["$ref"])))
        except Lack as lack:
            raise Lack(f"{lack}{_at(place)}") from None
        pending.extend((f"{place}/{step}", child) for _, step, child in _children(schema))
    grounded: set[int] = set()
    for schema in seen.values():
        if "$ref" in schema:
            _check_progress(root, schema, (), grounded)


def resolve(root: Value, reference: str) -> Value:
    if reference != "#" and not reference.startswith("#/"):
        raise Lack(f"`$ref` can only point within the schema, as `#/$defs/name` does, not to `{reference}`")
    if "%" in reference:
        from urllib.parse import unquote

        reference = unquote(reference)
    target = root
    for escaped in reference.split("/")[1:]:
        step = escaped.replace("~1", "/").replace("~0", "~")
        if type(target) is dict and step in target:
            target = target[step]
        elif type(target) is list and step.isdecimal() and int(step) < len(target):
            target = target[int(step)]
        else:
            raise Lack(f"`{reference}` is not in the schema")
    return target


def _at(place: str) -> str:
    return "" if place == "#" else f" (at {place[2:]})"


def _check_keyword(keyword: str, argument: Value, at_root: bool) -> None:
    if keyword.startswith("x-"):
        return
    if keyword == "nullable":
        raise Lack('`nullable` is not JSON Schema; list the types, as in `type: ["string", "null"]`')
    if keyword in _UNSUPPORTED or (keyword == "$id" and not at_root):
        raise Lack(f"the schema keyword `{keyword}` is not supported here")
    _check_word(keyword, list(_TAKES), "schema keyword")
    wanted, fits = _TAKES[keyword]
    if not fits(argument):
        raise Lack(f"`{keyword}` takes {wanted}, not {described(argument)}")
    if keyword == "type":
        for name in [argument] if type(argument) is str else argument:
            _check_word(name, list(TYPES), "schema type")
    elif keyword == "format":
        _check_word(argument, list(FORMATS), "format that can be checked")
    elif keyword in ("pattern", "patternProperties"):
        for pattern in [argument] if keyword == "pattern" else argument:
            compiled(pattern)


def _check_word(word: str, known: list[str], what: str) -> None:
    if word in known:
        return
    from difflib import get_close_matches

    near = get_close_matches(word, known, n=1, cutoff=0.66)
    if near:
        raise Lack(f"`{word}` is not a {what}; did you mean `{near[0]}`?")
    advice = "an object's keys go under `properties`" if "properties" in known else f"use one of {', '.join(known)}"
    raise Lack(f"`{word}` is not a {what}; {advice}")


def _children(schema: dict[str, Value]) -> Iterator[tuple[str, str, Value]]:
    """Each schema within this one, with its keyword and its place."""
    for keyword, argument in schema.items():
        if keyword in (*_SCHEMA_LIST, "items") and type(argument) is list:
            yield from ((keyword, f"{keyword}/{index}", child) for index, child in enumerate(argument))
        elif keyword in (*_ONE_SCHEMA, "items"):
            yield keyword, keyword, argument
        elif keyword in (*_SCHEMA_MAP, "dependencies"):
            for key, child in argument.items():
                if not (keyword == "dependencies" and _is_names(child)):
                    yield keyword, f"{keyword}/{key}", child


def _check_progress(root: Value, schema: Value, trail: tuple[int, ...], grounded: set[int]) -> None:
    """A `$ref` may lead back to itself only by way of a smaller value."""
    if type(schema) is bool or id(schema) in grounded:
        return
    if id(schema) in trail:
        raise Lack("a `$ref` in the schema leads back to itself for ever")
    following = [child for keyword, _, child in _children(schema) if keyword in _SAME_VALUE]
    if "$ref" in schema:
        following.append(resolve(root, schema["$ref"]))
    for child in following:
        _check_progress(root, child, (*trail, id(schema)), grounded)
    grounded.add(id(schema))
