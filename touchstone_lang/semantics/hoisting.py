"""Splits grading into a tree that reads the trial and the values that each case fixes.

Whatever does not depend on the trial is computed while compiling. So a lack in the spec's own data is a compile
error, and a case carries only the values that its grading uses.
"""

from collections.abc import Callable

from touchstone_lang.grading.evaluator import Tree
from touchstone_lang.grading.values import Value
from touchstone_lang.semantics.terms import COLUMN, NEEDS, ROW, Term, constant, term
from touchstone_lang.semantics.types import ANY, BOOL, LIST
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.tree import Expression

_LABEL_LENGTH = 120
Guards = tuple[Term, ...]


def hoist(grading: Term, evaluate: Callable[[Term], Value]) -> tuple[Tree, Term]:
    """The tree for the plan, and the term for the list of a case's values."""
    hoister = _Hoister(evaluate, {}, {ROW}, None)
    tree = hoister.residual(grading, (), False)
    return tree, term("list", None, tuple(hoister.slots), LIST, grading.span)


class _Hoister:
    """One table of values: the case's own or, inside a loop over known items, each item's."""

    def __init__(
        self, evaluate: Callable[[Term], Value], numbers: dict[object, int], known: set[str], item: str | None
    ) -> None:
        self.evaluate = evaluate
        self.numbers = numbers  # names by order of appearance, so that a tree never depends on the rest of the spec
        self.known = known
        self.item = item
        self.slots: list[Term] = []

    def is_known(self, source: Term) -> bool:
        for read in source.reads:  # noqa: SIM110  (asked of every term, and `all` costs three times as much)
            if read not in self.known and read[0] not in (COLUMN, NEEDS):
                return False
        return True

    def number(self, key: object) -> int:
        return self.numbers.setdefault(key, len(self.numbers))

    def residual(self, source: Term, guards: Guards, show: bool) -> Tree:
        if source.form == "const" and not (source.reads or (show and source.label)):
            return ["const", source.data]
        if self.is_known(source):
            tree, label = self.fixed(source, guards), _label(source)
        else:
            tree, label = self.varying(source, guards), source.label
        return ["show", inline(label)[:_LABEL_LENGTH], tree] if show and label else tree

    def fixed(self, source: Term, guards: Guards) -> Tree:
        if source.form == "const":
            return ["const", source.data]
        # A branch that this case never takes must not be evaluated for it.
        for guard in reversed(guards):
            source = term("if", None, (guard, source, constant(None, ANY, source.span)), ANY, source.span)
        if source.is_constant:
            return ["const", self.evaluate(source)]
        self.slots.append(source)
        index = len(self.slots) - 1
        return ["operator", "index", ["name", self.item], ["const", index]] if self.item else ["slot", index]

    def varying(self, source: Term, guards: Guards) -> Tree:
        form, data, children = source.form, source.data, source.children
        if form == "for":
            return self.loop(source, guards)
        if form == "name":
            return ["name", f"@{self.number(data)}"]
        if form == "once":
            data = self.number(data)
        tree, branches, wraps = [form, data], form in ("and", "or", "if"), form in ("once", "trusted")
        for position, child in enumerate(children):
            more = self.implied(children[0], position == 1 and form != "or") if branches and position else ()
            # A line's own result, and a wrapper's inner value, would only be said twice.
            repeats = wraps or (form == "scored" and (not child.reads or child.type.kind == "bool"))
            tree.append(self.residual(child, guards + more, not repeats and child.type.kind != "grade"))
        return tree

    def implied(self, condition: Term, truth: bool) -> Guards:
        """The known conditions that must hold for `condition` to come out as `truth`."""
        if self.is_known(condition):
            return (condition if truth else term("not", None, (condition,), BOOL, condition.span),)
        if condition.form == "not":
            return self.implied(condition.children[0], not truth)
        if condition.form == ("and" if truth else "or"):
            return self.implied(condition.children[0], truth) + self.implied(condition.children[1], truth)
        return ()

    def loop(self, source: Term, guards: Guards) -> Tree:
        items, condition, body = source.children
        name = f"@{self.number(source.data)}"
        if not self.is_known(items):
            parts = [self.residual(condition, guards, False), self.residual(body, guards, False)]
            return ["for", name, self.residual(items, guards, True), *map(_unshown, parts)]
        inner = _Hoister(self.evaluate, self.numbers, self.known | {source.data}, name)
        parts = [inner.residual(condition, (), False), inner.residual(body, inner.implied(condition, True), False)]
        values = term("list", None, tuple(inner.slots), LIST, source.span)
        table = term("for", source.data, (items, constant(True, BOOL, source.span), values), LIST, source.span)
        table.reads -= {source.data}
        return ["for", name, self.fixed(table, guards), *map(_unshown, parts)]


def _label(source: Term) -> Expression | None:
    while source.label is None and source.form in ("ensure", "once"):
        source = source.children[0]
    return source.label


def _unshown(tree: Tree) -> Tree:
    """Inside a loop only the last item's values would be shown, which misleads; the loop's own value is shown."""
    if tree[0] == "scored":
        return tree
    return _unshown(tree[2]) if tree[0] == "show" else [*tree[:2], *map(_unshown, tree[2:])]
