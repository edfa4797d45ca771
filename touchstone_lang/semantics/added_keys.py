"""Which keys the Python tools of a case could add to its state, as far as their source shows."""

import ast
from collections.abc import Iterable

ROOT = ""  # stands for the state itself, among the keys under which something is stored
_READING = ("len", "list", "sorted", "dict", "str", "repr", "print", "dumps", "deepcopy", "isinstance")


class AddedKeys:
    def __init__(self, sources: Iterable[str]) -> None:
        self.named: set[str] = set()  # keys that are written out where something is stored or built
        self.open: set[str] = set()  # the maps that get computed keys, each by the key that holds it
        self.is_loose = False  # some map gets computed keys, and the source does not show which
        self._defined: set[str] = set(_READING)
        try:
            nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
        except (SyntaxError, ValueError, RecursionError):
            self._anything()
            return
        self._defined |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
        for node in nodes:
            self._read(node)

    def _read(self, node: ast.AST) -> None:
        match node:
            case ast.Subscript(value=target, slice=key, ctx=ast.Store()):
                self._store(target, key)
            case ast.Call(func=ast.Attribute(value=target, attr="setdefault"), args=[key, *_]):
                self._store(target, key)
            case ast.Call(func=ast.Attribute(value=target, attr="update"), args=given, keywords=keywords):
                self.named |= {each.arg for each in keywords if each.arg}
                for merged in (*given, *(each.value for each in keywords if each.arg is None)):
                    self._merge(target, merged)
            case ast.AugAssign(target=target, op=ast.BitOr(), value=merged):
                self._merge(target, merged)
            case ast.Call(func=function, args=given, keywords=keywords):
                name = getattr(function, "id", None) or getattr(function, "attr", None)
                if name == "dict":
                    self.named |= {each.arg for each in keywords if each.arg}
                if name not in self._defined and any(map(_is_state, (*given, *(each.value for each in keywords)))):
                    self._anything()
                self.is_loose |= name in ("load", "loads", "zip")
            case ast.Dict(keys=keys):
                for each in filter(None, keys):
                    self._store(node, each)
            case ast.AnnAssign(target=ast.Name(id=field)):
                self.named.add(field)
            case ast.DictComp() | ast.arguments(kwarg=ast.arg()):
                self.is_loose = True

    def _merge(self, target: ast.expr, merged: ast.expr) -> None:
        for key in merged.keys if isinstance(merged, ast.Dict) else [None]:
            self._store(target, key)

    def _store(self, target: ast.expr, key: ast.expr | None) -> None:
        if isinstance(key, ast.Constant):
            self.named.add(str(key.value))
        elif _is_state(target):
            self.open.add(ROOT)
        elif isinstance(target, ast.Subscript) and isinstance(target.slice, ast.Constant):
            self.open.add(str(target.slice.value))
        else:
            self.is_loose = True

    def _anything(self) -> None:
        self.is_loose = True
        self.open.add(ROOT)


def _is_state(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id == "state"
