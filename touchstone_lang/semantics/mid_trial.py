"""Expressions that run during a trial: a tool's `returns` and a responder's rules. Their names are slots."""

from collections.abc import Collection, Iterator

from touchstone_lang.grading.evaluator import Tree
from touchstone_lang.semantics.hoisting import hoist
from touchstone_lang.semantics.scope import Scope, Symbol
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.semantics.terms import Term, term
from touchstone_lang.semantics.types import Type
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Span


def slot(index: int, name: str, type_: Type, span: Span) -> Term:
    return term("slot", index, (), type_, span, name)


def provide(scope: Scope, name: str, value: Term) -> None:
    scope.names[name] = Symbol(name, "parameter", value.span, scope, resolved=value)


def tree_of(found: Term, names: Collection[str], place: str, scope: Scope) -> Tree:
    """`found` may read `names`, and nothing that exists only in grading."""
    if found.is_broken:
        raise Abandoned
    for read in found.trial_reads:
        if read not in names:
            hint = f"here you can read {', '.join(f'`{name}`' for name in names)}"
            raise Mistake("grading-only", f"{place} cannot read `{read}`", found.span, hint)
    return _bare(hoist(found, scope.session.evaluate)[0])


def _bare(tree: Tree) -> Tree:
    """Without the source text that explains a failed line, so that renaming something changes no stored key."""
    return _bare(tree[2]) if tree[0] == "show" else [*tree[:2], *map(_bare, tree[2:])]


def parts(tree: Tree) -> Iterator[Tree]:
    yield tree
    for child in tree[2:]:
        yield from parts(child)
