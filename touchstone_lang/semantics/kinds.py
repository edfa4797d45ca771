"""The table of block kinds. The checker, the editor and the reference page all read it.

A new kind of block is a module in `blocks/` that calls `register`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from touchstone_lang.plan.plan import Plan
from touchstone_lang.semantics.scope import Scope, Symbol, World
from touchstone_lang.semantics.terms import Term
from touchstone_lang.semantics.types import Type
from touchstone_lang.syntax import tree


@dataclass(frozen=True)
class Key:
    """A setting."""

    type: Type
    doc: str
    required: bool = False
    convert: Callable[[Any], Any] | None = None  # from the language's value to the plan's; may raise Lack
    assists: bool = False  # the models named here judge or respond, so they are not candidates by default
    given: bool = False  # of a case: it reaches the candidate


@dataclass(frozen=True)
class Kind:
    name: str
    doc: str
    keys: dict[str, Key] = field(default_factory=dict)
    statements: tuple[str, ...] = ()  # the keywords that may begin a statement inside, such as "let" and "require"
    children: tuple[str, ...] = ()  # the kinds of block that may stand inside
    top_level: bool = True
    title: Literal["name", "string", "none"] = "name"
    parameters: bool = False
    loop: bool = False
    # Whether expressions can name it. Other kinds each have names of their own.
    referable: bool = True
    # The value of its name. It is called once for each variation, and may raise `Mistake`.
    lower: Callable[[Symbol], Any] | None = None
    # Lowers `name(arguments)`.
    call: Callable[[Symbol, tree.Call, Scope], Term] | None = None
    # For blocks that are about the whole plan, such as gates: called in place of `lower`. None leaves the block out.
    conclude: Callable[[Symbol, Plan], Any] | None = None
    # The field of `Plan` or `Variation` that holds its values by name. One in `Plan` must not depend on a `vary`.
    plan_field: str | None = None
    variation_field: str | None = None
    # Settings that it adds to cases and suites, each kept in the `Case` field of the same name.
    case_keys: dict[str, Key] = field(default_factory=dict)
    # Checks on the finished plan, whether or not the spec has such a block. It is given the first variation's world.
    verify: Callable[[Plan, World], None] | None = None

    @property
    def described(self) -> str:
        return Type(self.name).described


KINDS: dict[str, Kind] = {}


def register(kind: Kind) -> Kind:
    KINDS[kind.name] = kind
    _case_keys.cache_clear()
    return kind


def keys_of(kind: Kind) -> dict[str, Key]:
    return _case_keys() if kind.name in ("case", "suite") else kind.keys


@cache
def _case_keys() -> dict[str, Key]:
    return KINDS["case"].keys | {name: key for other in KINDS.values() for name, key in other.case_keys.items()}
