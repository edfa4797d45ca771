"""The paths that Python code puts together, as far as they can be told without running it."""

import ast
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

HOLE = "\0"  # stands for a part that is known only when the code runs
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%(?:\(\w+\))?\d*[sd]")
_JOINS = {"Path", "PurePath", "str", "fspath", "abspath", "realpath", "normpath", "sorted", "list"}
_KEEPS = {"resolve", "absolute", "expanduser", "as_posix", "joinpath"}
_LISTS = {"iterdir": "*", "listdir": "*", "scandir": "*", "walk": "**/*", "glob": "", "iglob": "", "rglob": "**"}


class Spelled(NamedTuple):
    path: str  # from the current folder
    is_listing: bool = False  # then it is a glob
    is_string: bool = False  # it stands in the code as it is


def spelled_paths(text: str, file: str) -> set[Spelled]:
    """Every expression that could be one, plain strings among them. `file` is what `__file__` stands for."""
    try:
        return {*_Speller(ast.parse(text), file).paths()}
    except (SyntaxError, ValueError, RecursionError):
        return set()


class _Speller:
    def __init__(self, module: ast.Module, file: str) -> None:
        self._nodes, self._file = [*ast.walk(module)], file
        self._bound: dict[str, list[ast.expr]] = {}
        self._known: dict[ast.expr, str] = {}
        for node in self._nodes:
            match node:
                case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                    self._bound.setdefault(ast.unparse(target), []).append(value)
                case ast.For(target, value) | ast.comprehension(target, value):
                    self._bound.setdefault(ast.unparse(target), []).append(value)

    def paths(self) -> Iterator[Spelled]:
        compared = {
            each for node in self._nodes if isinstance(node, ast.Compare) for each in ast.iter_child_nodes(node)
        }
        for node in self._nodes:
            if isinstance(node, ast.Call) and (pattern := self._listing(node)):
                yield Spelled(pattern, is_listing=True)
            elif isinstance(node, ast.expr) and not (isinstance(node, ast.Constant) and node in compared):
                path = self._of(node)
                if path.startswith("file:"):  # as SQLite takes it
                    path = path.removeprefix("file:").partition("?")[0]
                yield Spelled(path, is_string=isinstance(node, ast.Constant))

    def _of(self, node: ast.expr) -> str:
        if node not in self._known:
            self._known[node] = HOLE  # for a name that is made from itself
            self._known[node] = self._spell(node)
        return self._known[node]

    def _spell(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(str() as text):
                return text
            case ast.Name(id="__file__"):
                return self._file
            case ast.Attribute(inner, "parent"):
                return _above(self._of(inner))
            case ast.Subscript(ast.Attribute(inner, "parents"), ast.Constant(int() as steps)) if steps < 20:
                return _above(self._of(inner), steps + 1)
            case ast.Name() | ast.Attribute() if len(values := self._bound.get(ast.unparse(node), [])) == 1:
                return self._of(values[0])
            case ast.JoinedStr(parts):
                return "".join(map(self._of, parts))
            case ast.FormattedValue(inner):
                return self._of(inner)
            case ast.BinOp(left, ast.Div(), right):
                return _joined(self._of(left), self._of(right))
            case ast.BinOp(left, ast.Add(), right):
                return self._of(left) + self._of(right)
            case ast.BinOp(left, ast.Mod()) | ast.Call(ast.Attribute(left, "format")):
                return _PLACEHOLDER.sub(HOLE, self._of(left))
            case ast.Call():
                return self._listing(node) or self._result(*self._parts(node))
        return HOLE

    def _parts(self, call: ast.Call) -> tuple[str, list[str], list[str]]:
        """The function's name, what it is a method of unless that is a module, and its arguments."""
        owner, _, name = ast.unparse(call.func).rpartition(".")
        is_method = isinstance(call.func, ast.Attribute) and owner not in ("os", "os.path", "glob", "pathlib")
        own = [self._of(call.func.value)] if is_method and isinstance(call.func, ast.Attribute) else []
        return name, own, [*map(self._of, call.args)]

    def _result(self, name: str, own: list[str], given: list[str]) -> str:
        if name in ("cwd", "getcwd"):
            return "."
        if name in (_KEEPS if own else {"join", *_JOINS}):
            return _joined(*own, *given)
        if name in ("dirname", "with_name") and given:
            folder, *rest = own + given
            return _joined(_above(folder), *rest)
        return os.path.splitext(own[0])[0] + given[0] if name == "with_suffix" and own and given else HOLE  # noqa: PTH122

    def _listing(self, call: ast.Call) -> str | None:
        name, own, given = self._parts(call)
        if name not in _LISTS or (name == "walk" and own == [HOLE]):  # that is a tree of some other kind
            return None
        return _joined(*own, _LISTS[name], *given[:1]) if "glob" in name else _joined(*(own or given[:1]), _LISTS[name])


def _joined(*parts: str) -> str:
    return os.path.join("", *filter(None, parts)) or "."  # noqa: PTH118


def _above(path: str, steps: int = 1) -> str:
    return HOLE if path.endswith(HOLE) else os.path.normpath(_joined(path, *[".."] * steps))
