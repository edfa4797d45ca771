"""Whether a change edits the rule by which its own method accepts changes. The method's word is never taken."""

import ast
import warnings
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

_SIGN = "accept"


def acceptance_edits(
    touched: Sequence[str], before: Mapping[str, bytes], after: Mapping[str, bytes], globs: Collection[str]
) -> list[str]:
    """The touched files that match `globs`, are named for the rule, or have a changed definition that is."""
    return [
        path
        for path in touched
        if any(path == glob or fnmatchcase(path, glob) for glob in globs)
        or _SIGN in path.lower()
        or (path.endswith(".py") and _definitions(before.get(path, b"")) != _definitions(after.get(path, b"")))
    ]


def _definitions(source: bytes) -> list[str]:
    """The functions, classes and constants that are named for the rule, without their layout and comments."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return [ast.dump(node) for node in ast.walk(ast.parse(source)) if _SIGN in _name(node).lower()]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _name(node: ast.AST) -> str:
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name), *_]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return ""
