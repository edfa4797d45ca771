"""The table of built-in functions. The checker, the evaluator, the editor and the reference page all read it.

A built-in's annotations are its signature in the language, and its docstring is its documentation. The checker
guarantees the annotated types, so a built-in need not test them. The annotations that it understands are `str`,
`float`, `int`, `bool`, `Value`, `list[...]`, `dict[str, ...]`, `X | None`, `Literal` strings, a `TypedDict`, the units
below and any refinement. A first parameter named `trial` receives the `Trial` and is not written in a spec.
"""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, TypeVar

Share = float  # from 0 to 1; compares with both 0.8 and 80%
Duration = float
Money = float
Size = float

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Builtin(NamedTuple):
    name: str
    function: Callable[..., Any]
    reads: frozenset[str]  # the parts of the trial and the host services that it uses
    attribute: bool  # written without parentheses, like `output`
    packages: tuple[str, ...]  # what a verifier must install to run it
    internal: bool  # only the compiler writes calls of it

    @property
    def takes_trial(self) -> bool:
        code = self.function.__code__
        return code.co_argcount > 0 and code.co_varnames[0] == "trial"


class Refinement(NamedTuple):
    base: str  # the annotation that it narrows
    check: Callable[[Any], object]  # raises Lack


BUILTINS: dict[str, Builtin] = {}
REFINEMENTS: dict[str, Refinement] = {}


def builtin(
    name: str = "",
    *,
    reads: tuple[str, ...] = (),
    attribute: bool = False,
    packages: tuple[str, ...] = (),
    internal: bool = False,
) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        key = name or function.__name__
        BUILTINS[key] = Builtin(key, function, frozenset(reads), attribute, packages, internal)
        return function

    return register


def refinement(alias: str, base: str) -> Callable[[_Function], _Function]:
    """Give the type alias `alias` a check. It runs when compiling on every argument that is known by then."""

    def register(check: _Function) -> _Function:
        REFINEMENTS[alias] = Refinement(base, check)
        return check

    return register
