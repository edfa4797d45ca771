"""The grading lines that an oracle can be held to. It is a script: it has no cost, latency, tokens or trace."""

from touchstone_lang.grading.evaluator import Tree
from touchstone_lang.grading.table import BUILTINS

UNMEASURED = frozenset({"cost", "latency", "tokens", "trace"})
# Below one of these, a grader with fewer lines could turn a line that holds into one that does not.
_OPAQUE = ("not", "call")


def oracle_tree(tree: Tree, is_played: bool = False) -> Tree:
    """`tree` without the lines that read those. A grader loses only its own such lines.

    Steps that are played in the tool loop do have a trace and turns.
    """
    form, data, *children = tree
    if form != "scored":
        opaque = form in _OPAQUE or (form == "operator" and data in ("<", "<=", "==", "!="))
        return tree if opaque else [form, data, *(oracle_tree(child, is_played) for child in children)]
    threshold, *parts = children
    lines = [(kind, oracle_tree(parts[3 * n], is_played), *parts[3 * n + 1 : 3 * n + 3]) for n, kind in enumerate(data)]
    kept = [line for line in lines if not any(_reads_unmeasured(part, is_played) for part in line[1:])]
    return [form, [line[0] for line in kept], threshold, *(part for line in kept for part in line[1:])]


def _reads_unmeasured(tree: Tree, is_played: bool) -> bool:
    form, data, *children = tree
    if form == "turn" and not is_played:  # a solution is for the end of a conversation
        return True
    if form == "call" and BUILTINS[data[0]].reads & (UNMEASURED - {"trace"} if is_played else UNMEASURED):
        return True
    return any(_reads_unmeasured(child, is_played) for child in children)
