"""Names, and where each can be seen."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from touchstone_lang.semantics.session import Abandoned, Session
from touchstone_lang.semantics.terms import Term, broken
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Source, Span

MAX_DEFINITION_DEPTH = 100


@dataclass(eq=False)
class World:
    """A spec and its imports under one choice of parameter values."""

    session: Session
    varied: dict[str, Term]
    modules: dict[Path, "Module"] = field(default_factory=dict)
    active: list["Symbol"] = field(default_factory=list)  # the definitions being worked out, outermost first
    answers: dict[str, tuple[list[Any], Span]] = field(default_factory=dict)  # each recorded model's rows

    def blocks(self, kind: str) -> Iterator["Symbol"]:
        for module in self.modules.values():
            yield from module.blocks.get(kind, {}).values()

    def block(self, kind: str, qualified: str) -> "Symbol | None":
        for module in self.modules.values():
            if qualified.startswith(module.prefix) and (
                symbol := module.blocks.get(kind, {}).get(qualified.removeprefix(module.prefix))
            ):
                return symbol
        return None


@dataclass(eq=False)
class Module:
    world: World
    path: Path
    source: Source
    file: tree.File
    prefix: str  # what its blocks' names start with in the plan, such as "ours."
    blocks: dict[str, dict[str, "Symbol"]] = field(default_factory=dict)  # by kind, then name
    scope: "Scope" = field(init=False)

    def is_damaged(self, node: tree.Node) -> bool:
        """Whether part of `node` did not parse, so that what it seems to lack may be there."""
        return bool(self.file.skipped) and any(node.start <= gap.start < node.end for gap in self.file.skipped)


@dataclass(eq=False, slots=True)
class Symbol:
    """A declared name. Its value is worked out on first use, so declarations may come in any order."""

    name: str
    kind: str  # let, param, variable, parameter, import, or a kind of block
    span: Span
    scope: "Scope"
    define: Callable[["Symbol"], Term] | None = None
    node: Any = None  # its declaration
    module: Module | None = None  # of an import that was found
    resolved: Term | None = None

    @property
    def qualified(self) -> str:
        return self.scope.module.prefix + self.name

    @property
    def doc(self) -> str:
        """The comment lines right above the declaration."""
        text, lines = self.span.source.text, []
        end = text.rfind("\n", 0, self.span.start)
        while end > 0 and (line := text[(start := text.rfind("\n", 0, end)) + 1 : end].strip()).startswith("#"):
            lines.append(line.removeprefix("#").strip())
            end = start
        return "\n".join(reversed(lines))

    def term(self) -> Term:
        if self.resolved is None:
            assert self.define is not None
            self.enter(self.span)
            result = broken(self.span)
            try:
                with self.scope.session.recovering():
                    result = self.define(self)
            finally:
                self.scope.module.world.active.pop()
            self.resolved = result
        return self.resolved

    def value(self) -> Any:
        """What a block lowered to."""
        if self.term().is_broken:
            raise Abandoned
        return self.term().data

    def enter(self, span: Span) -> None:
        """Mark this definition as being worked out; the caller pops it from the world's `active`."""
        active = self.scope.module.world.active
        if self in active:
            chain = " -> ".join(symbol.name for symbol in [*active[active.index(self) :], self])
            hint = "write one of these without the name that follows it; the language has no recursion"
            raise Mistake("cycle", f"`{self.name}` depends on itself: {chain}", span, hint)
        if len(active) >= MAX_DEFINITION_DEPTH:
            message = f"definitions depend on each other more than {MAX_DEFINITION_DEPTH} deep"
            raise Mistake(
                "limit", message, span, "merge some of them; at the top of a file, declare each above its first use"
            )
        active.append(self)


class Scope:
    __slots__ = ("module", "names", "parent", "session", "source", "variables")

    def __init__(self, module: Module, parent: "Scope | None" = None, source: Source | None = None) -> None:
        self.module = module
        self.session = module.world.session
        self.parent = parent
        self.source: Source = source or (parent.source if parent else module.source)  # a template file has its own
        self.names: dict[str, Symbol] = {}
        self.variables: tuple[str, ...] = ()  # those of `names` that a `for` binds

    def child(self, node: tree.Node | None = None) -> "Scope":
        scope = Scope(self.module, self)
        if node is not None and self.session.options.index:
            self.session.scopes.append((self.span(node), scope))
        return scope

    def span(self, node: tree.Node) -> Span:
        return tuple.__new__(Span, (self.source, node.start, node.end))  # `Span(...)` costs twice as much

    def path(self, written: str) -> Path:
        return Path(os.path.normpath(self.module.path.parent / written))

    def find(self, name: str) -> Symbol | None:
        scope: Scope | None = self
        while scope is not None:
            if name in scope.names:
                return scope.names[name]
            scope = scope.parent
        return None

    def loop_variables(self) -> Iterator[str]:
        scope = self
        while scope.parent is not None:  # a file has none
            yield from scope.variables
            scope = scope.parent

    def visible(self) -> dict[str, Symbol]:
        return (self.parent.visible() if self.parent else {}) | self.names

    def bind(self, name: tree.Name, kind: str, value: Term) -> Symbol:
        symbol = self.names[name.text] = Symbol(name.text, kind, self.span(name), self, resolved=value)
        if kind == "variable":
            self.variables += (name.text,)
        return symbol


def declare(names: dict[str, Symbol], symbol: Symbol) -> None:
    if earlier := names.get(symbol.name):
        message = f"`{symbol.name}` is declared twice"
        symbol.scope.session.error("duplicate-name", message, symbol.span, "rename one", (earlier.span, "first here"))
    else:
        names[symbol.name] = symbol
