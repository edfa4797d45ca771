"""Which cases a shared grader or judge has a say in."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.decide.wording import counted, listed
from touchstone_lang.semantics.blocks.case import MAIN
from touchstone_lang.semantics.compiler import Compilation
from touchstone_lang.semantics.names import find_symbol
from touchstone_lang.semantics.scope import Scope, Symbol
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.inline import inline


class Place(NamedTuple):
    """Where a `case` block stands."""

    path: Path
    suite: str  # as its file names it; empty outside a suite
    name: str


class Reach(NamedTuple):
    title: str  # such as "The grader polite"
    places: dict[str, Place]  # by `suite/case`
    cases: Counter[str]  # by suite

    @property
    def sentence(self) -> str:
        suites = f"the suite{'s' * (len(self.cases) > 1)} {listed(list(self.cases))}"
        return f"{self.title} grades {counted(self.cases.total(), 'case')}, in {suites}."


def reach_of(target: Symbol, compilation: Compilation) -> Reach:
    """Those that name it, or name a grader, judge or `let` that leads to it."""
    leads: dict[Symbol, bool] = {target: True}

    def uses(node: tree.Node, scope: Scope) -> bool:
        if (symbol := named(node, scope)) and symbol.kind in ("grader", "judge", "let") and symbol.node:
            if symbol not in leads:
                leads[symbol] = False  # a block names itself in its title
                leads[symbol] = uses(symbol.node, symbol.scope)
            return leads[symbol]
        return any(uses(child, scope) for child in tree.children(node))

    places = {
        id_: place
        for id_, place, nodes, scope in _declarations(compilation)
        if any(uses(each, scope) for each in nodes)
    }
    assert compilation.plan is not None
    suites = {case.id: case.suite for _, case in compilation.plan.all_cases()}
    reached = (suite for id_, suite in suites.items() if "/".join(id_.split("/", 2)[:2]) in places)
    return Reach(f"The {target.kind} {target.name}", places, Counter(reached))


def named(node: tree.Node, scope: Scope) -> Symbol | None:
    """What `name` or `module.name` is at the top of a file."""
    if isinstance(node, tree.Name | tree.Field):
        with suppress(Mistake):  # a row may have an import's name
            return find_symbol(node, scope)
    return None


def _declarations(compilation: Compilation) -> Iterator[tuple[str, Place, list[tree.Statement], Scope]]:
    root = compilation.root
    for name, case in root.blocks.get("case", {}).items():
        yield f"{MAIN}/{name}", Place(root.path, "", name), case.node.body, root.scope
    for suite in root.world.blocks("suite"):
        shared = [each for each in suite.node.body if not isinstance(each, tree.Block)]
        for block in suite.node.body:
            if isinstance(block, tree.Block) and block.name:
                place = Place(suite.scope.module.path, suite.name, inline(block.name))
                yield f"{suite.qualified}/{place.name}", place, [*shared, *block.body], suite.scope
