"""The conditions with which a correction singles a case out, known by their form."""

from collections.abc import Iterator

from touchstone_lang.syntax import tree

FLAG = "for_"  # how the name starts of a grader's parameter that singles a case out
SUITE_FLAG = "is_"  # and that of a `let` which does so among a suite's lines


def exceptions(node: tree.Expression) -> Iterator[tree.Conditional]:
    """The arms of `A if one else B if another else USUAL`."""
    node = node.inner if isinstance(node, tree.Group) else node
    if isinstance(node, tree.Conditional) and _singles_out(node.condition):
        yield node
        yield from exceptions(node.otherwise)


def usual(node: tree.Expression) -> tree.Expression:
    """What applies to the cases that are not singled out."""
    node = [node, *(each.otherwise for each in exceptions(node))][-1]
    return node.inner if isinstance(node, tree.Group) else node


def _singles_out(condition: tree.Expression) -> bool:
    match condition:
        case tree.Name(text=name):
            return name.startswith((FLAG, SUITE_FLAG))
        case tree.Comparison(operators=["=="], operands=[_, right]):
            return is_literal(right)
    return False


def is_literal(node: tree.Node) -> bool:
    if isinstance(node, tree.Map):
        return all(is_literal(value) for _, value in node.entries)
    if isinstance(node, tree.List | tree.Unary):
        return all(map(is_literal, tree.children(node)))
    return isinstance(node, tree.Number | tree.String | tree.Constant)
