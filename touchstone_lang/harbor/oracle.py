"""The grading lines that an oracle can be held to. It is a script: it has no cost, latency, tokens or trace."""

from touchstone_lang.grading.evaluator import Tree
from touchstone_lang.grading.table import BUILTINS

UNMEASURED = frozenset({"cost", "latency", "tokens", "trace"})
# Below one of these, a grader with fewer lines could turn a line that holds into one that does not.
_OPAQUE = ("not", "call")


def oracle_tree(tree: Tree) -> Tree:
    """`tree` without the lines that read those. A grader loses only its own such lines."""
    form, data, *children = tree
    if form != "scored":
        opaque = form in _OPAQUE or (form == "operator" and data in ("<", "<=", "==", "!="))
        return tree if opaque else [form, data, *map(oracle_tree, children)]
    threshold, *parts = children
    lines = [(kind, oracle_tree(parts[3 * n]), *parts[3 * n + 1 : 3 * n + 3]) for n, kind in enumerate(data)]
    kept = [line for line in lines if not any(map(_reads_unmeasured, line[1:]))]
    return [form, [line[0] for line in kept], threshold, *(part for line in kept for part in line[1:])]


def _reads_unmeasured(tree: Tree) -> bool:
    form, data, *children = tree
    if form == "turn":  # a solution is for the end of a conversation
        return True
    if form == "call" and BUILTINS[data[0]].reads & UNMEASURED:
        return True
    return any(map(_reads_unmeasured, children))
