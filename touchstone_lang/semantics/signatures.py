"""The signatures of functions, read from their Python annotations."""

import inspect
import json
import typing
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union

from touchstone_lang.grading import builtins as _builtins  # noqa: F401  (fills the table)
from touchstone_lang.grading.table import BUILTINS, REFINEMENTS
from touchstone_lang.semantics import types
from touchstone_lang.semantics.terms import NEEDS
from touchstone_lang.semantics.types import ANY, Type

# Annotations that mean more than their Python alias does. A kind of block may add its own.
ALIASES: dict[str, Type] = {
    "Share": types.SHARE,
    "Duration": types.DURATION,
    "Money": types.MONEY,
    "Size": types.SIZE,
    "Secret": types.SECRET,
}
COMPILE_TIME: dict[str, Callable[..., Any]] = {}
_PLAIN = {str: types.STRING, float: types.NUMBER, int: types.WHOLE, bool: types.BOOL, NoneType: types.NULL}
_BASES = {"str": types.STRING, "float": types.NUMBER, "list": types.LIST, "dict": types.MAP}


def compile_time[F: Callable[..., Any]](function: F) -> F:
    """Declare a function that runs only while compiling. Its first parameter, `place`, says where it was called."""
    COMPILE_TIME[function.__name__.rstrip("_")] = function
    return function


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    default: str | None = None  # as source
    form: Literal["either", "positional", "named", "rest", "named rest"] = "either"

    def __str__(self) -> str:
        dots = "..." if self.form.endswith("rest") else ""
        return f"{dots}{self.name}: {self.type}" + (f" = {self.default}" if self.default is not None else "")


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: tuple[Parameter, ...]
    returns: Type
    doc: str = ""
    reads: tuple[str, ...] = ()
    attribute: bool = False

    @cached_property
    def in_order(self) -> list[Parameter]:
        return [each for each in self.parameters if each.form in ("either", "positional", "rest")]

    @cached_property
    def by_name(self) -> dict[str, Parameter]:
        return {each.name: each for each in self.parameters if each.form in ("either", "named")}

    @cached_property
    def needed(self) -> list[str]:
        return [each.name for each in self.parameters if each.default is None and not each.form.endswith("rest")]

    def __str__(self) -> str:
        if self.attribute:
            return f"{self.name}: {self.returns}"
        return f"{self.name}({', '.join(map(str, self.parameters))}) -> {self.returns}"


def public_names() -> list[str]:
    """Every built-in that a spec may write."""
    return [*COMPILE_TIME, *(name for name, entry in BUILTINS.items() if not entry.internal)]


def function_names() -> list[str]:
    return [name for name in public_names() if name in COMPILE_TIME or not BUILTINS[name].attribute]


_FORMS: dict[Any, Any] = {
    inspect.Parameter.POSITIONAL_OR_KEYWORD: "either",
    inspect.Parameter.POSITIONAL_ONLY: "positional",
    inspect.Parameter.KEYWORD_ONLY: "named",
    inspect.Parameter.VAR_POSITIONAL: "rest",
    inspect.Parameter.VAR_KEYWORD: "named rest",
}


@cache
def signature_of(name: str) -> Signature:
    entry = BUILTINS.get(name)
    function = entry.function if entry else COMPILE_TIME[name]
    markers = {alias: Annotated[Any, alias] for alias in (*REFINEMENTS, *ALIASES)}
    hints = typing.get_type_hints(function, localns=markers, include_extras=True)
    declared = list(inspect.signature(function).parameters.values())
    parameters = tuple(
        Parameter(
            each.name,
            _type(hints[each.name], markers),
            None if each.default is each.empty else json.dumps(each.default),
            _FORMS[each.kind],
        )
        for each in declared[entry is None or entry.takes_trial :]
    )
    reads = (*sorted(entry.reads), *(f"{NEEDS}package:{package}" for package in entry.packages)) if entry else ()
    returns = _type(hints["return"], markers)
    return Signature(name, parameters, returns, inspect.getdoc(function) or "", reads, bool(entry and entry.attribute))


def _type(hint: Any, markers: dict[str, Any]) -> Type:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        alias = arguments[1]
        return ALIASES.get(alias) or types.refined(_BASES.get(REFINEMENTS[alias].base, ANY), alias)
    if origin is Literal:
        return types.word(*arguments)
    if origin in (Union, UnionType):
        return types.either(*(_type(argument, markers) for argument in arguments))
    if origin in (list, dict):
        return Type("list" if origin is list else "map", _type(arguments[-1], markers))
    if isinstance(hint, TypeVar):
        return Type("variable")
    if typing.is_typeddict(hint):
        fields = typing.get_type_hints(hint, localns=markers, include_extras=True)
        return Type("map", fields={key: as_result(_type(field, markers)) for key, field in fields.items()})
    if isinstance(hint, type) and hint not in _PLAIN and hint is not Any:
        return Type({"dict": "map"}.get(hint.__name__, hint.__name__.lower()))
    return _PLAIN.get(hint, ANY)


def as_result(type_: Type) -> Type:
    """A value that may be of several types is checked where it is used."""
    return types.common(type_.options) if type_.kind == "either" else type_
