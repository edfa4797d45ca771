"""Chooses the files that a copy of the agent needs, and takes personal data and credentials out of them."""

import ast
import csv
import io
import json
import re
import tokenize
import tomllib
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path

import yaml

from touchstone_lang.grading.values import Value
from touchstone_lang.survey import credentials, literals
from touchstone_lang.survey.fakes import Fakes
from touchstone_lang.survey.scan import Function, Scan

LARGEST_DATA = 1 << 20
_PROSE = (".txt", ".md", ".j2", ".jinja", ".prompt")
_DATA = (*_PROSE, ".json", ".yaml", ".yml", ".toml", ".csv")


class Unsafe(Exception):
    """The message says which file cannot be cleaned, and why."""


class Copy:
    def __init__(self, scan: Scan, entries: list[Function], tools: list[Function]) -> None:
        self._scan = scan
        self.code = scan.with_imports([each.file for each in (*entries, *tools)])
        self.named = self._data(scan.strings(self.code))
        self.needed = self._data(self._strings_of_loop(entries, tools))

    def values(self) -> Iterator[Value]:
        """The literals and records from which personal values are learned."""
        for file in self.code:
            yield from literals.values_in(decode_source(self._read(file)), self._scan.modules[file])
        for path in self.needed:
            try:
                value = _parsed(path, self._read(path))
            except Unsafe:
                continue
            yield from ({Path(path).stem: each} for each in (value if isinstance(value, list) else [value]))

    def cleaned(self, fakes: Fakes) -> dict[str, bytes]:
        files = {path: _cleaned_data(path, self._read(path), fakes) for path in self.needed}
        sent = {name for path in self.code for name in literals.variables_sent(self._scan.modules[path])}
        for path in self.code:
            content = self._read(path)
            encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
            text = literals.cleaned(decode_source(content), self._scan.modules[path], fakes, sent)
            files[path] = text.encode(encoding, "backslashreplace")
        return files

    def emptied(self) -> dict[str, bytes]:
        """For files that only the tools use, and that their module opens as it is imported."""
        return {path: _empty(path, self._read(path)) for path in self.named if path not in self.needed}

    def _read(self, path: str) -> bytes:
        return (self._scan.root / path).read_bytes()

    def _strings_of_loop(self, entries: list[Function], tools: list[Function]) -> Iterator[tuple[str, ast.Constant]]:
        """Those in the top-level statements that the entries lead to by name, other than through a tool's body."""
        giving: dict[str, list[tuple[str, ast.AST]]] = {}
        for file in self.code:
            for statement in self._scan.modules[file].body:
                for name in _given(statement):
                    giving.setdefault(name, []).append((file, statement))
        simulated = {statement for each in tools for statement in each.node.body}
        waiting = [each for name in ("", *(entry.node.name for entry in entries)) for each in giving.pop(name, ())]
        seen: set[ast.AST] = set(simulated)
        for file, node in waiting:
            if node not in seen:
                seen.add(node)
                waiting += ((file, child) for child in ast.iter_child_nodes(node))
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    yield file, node
                elif isinstance(node, ast.Name | ast.Attribute | ast.alias):
                    name = node.id if isinstance(node, ast.Name) else getattr(node, "attr", None) or node.name  # type: ignore[union-attr]
                    waiting += giving.pop(name, ())

    def _data(self, strings: Iterator[tuple[str, ast.Constant]]) -> list[str]:
        """The small text files that these name."""
        root, paths = self._scan.root, []
        for file, node in strings:
            name = str(node.value)
            if (
                name.endswith(_DATA)
                and len(name) < 200
                and name.isprintable()
                and not credentials.is_secret(Path(name).stem)
            ):
                home = (root / file).parent
                near = [root / name, home / name, *(folder / name for folder in home.iterdir() if folder.is_dir())]
                for path in (path.resolve() for path in near if path.is_file()):
                    inside = path.is_relative_to(root) and path.relative_to(root).as_posix()
                    if inside and "/." not in f"/{inside}" and path.stat().st_size < LARGEST_DATA:
                        paths.append(inside)
        return list(dict.fromkeys(paths))


def _given(statement: ast.stmt) -> set[str]:
    """The names that a statement defines or fills. One that is there for its effect has the empty name."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {each.asname for each in statement.names if each.asname}
    if isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test):
        return set()
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            names.add(
                re.split(r"[.\[]", ast.unparse(node.value.func))[0]
                if isinstance(node.value.func, ast.Attribute)
                else ""
            )
        elif isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", None), ast.Store):
            names.add(re.split(r"[.\[]", ast.unparse(node))[0])
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
    return names


def _separator(text: str) -> str:
    return max(",;\t|", key=text.lstrip().partition("\n")[0].count)


def _table(text: str) -> list[Value]:
    lines = [row for row in csv.reader(io.StringIO(text, newline=None), delimiter=_separator(text)) if any(row)]
    header, *rows = [row[:-1] for row in lines] if lines and not any(row[-1] for row in lines) else lines or [[]]
    is_header = all(re.fullmatch(r"\s*[^\W\d][\w ./()#-]{0,40}", each) for each in header)
    if not is_header or len(set(header)) < len(header) or any(len(row) > len(header) for row in rows):
        raise ValueError
    return [dict(zip(header, row, strict=False)) for row in rows]


def _is_table(path: str, text: str) -> bool:
    cells = text.lstrip().partition("\n")[0].split(_separator(text))
    has_fields = len(cells) > 1 and all(re.fullmatch(r"\s*\w+\s*", each) for each in cells) and "\n" in text.strip()
    return path.endswith(".csv") or (path.endswith(".txt") and has_fields)


def _parsed(path: str, content: bytes) -> Value:
    try:
        text = content.decode("utf-8-sig")
        if _is_table(path, text):
            return _table(text)
        if path.endswith(_PROSE):
            return text
        read = {".json": json.loads, ".toml": tomllib.loads}.get(Path(path).suffix, yaml.safe_load)
        return json.loads(json.dumps(read(text), default=str))
    except (ValueError, TypeError, RecursionError, csv.Error, yaml.YAMLError):
        raise Unsafe(f"needs {path}, whose fields cannot be read, so personal data could stay in it") from None


def _cleaned_data(path: str, content: bytes, fakes: Fakes) -> bytes:
    """The file keeps its layout and comments where that gives the same values."""
    real, text = _parsed(path, content), content.decode("utf-8-sig")
    if isinstance(real, str) and path.endswith(_PROSE):
        return fakes.text(text).encode()
    fake, in_place = fakes.value(real, Path(path).stem), fakes.text(text).encode()
    try:
        if _parsed(path, in_place) == fake:
            return in_place
    except Unsafe:
        pass
    if path.endswith(".toml"):
        raise Unsafe(f"needs {path}, which holds personal data or a credential that cannot be replaced")
    if _is_table(path, text):
        rows = [max(fake, key=len), *(row.values() for row in fake)]
        csv.writer(out := io.StringIO(), delimiter=_separator(text), lineterminator="\n").writerows(rows)
        return out.getvalue().encode()
    return (json.dumps(fake, indent=2) if path.endswith(".json") else yaml.safe_dump(fake, sort_keys=False)).encode()


def _empty(path: str, content: bytes) -> bytes:
    if path.endswith((".json", ".yaml", ".yml")):
        return b"[]\n" if content.lstrip().startswith((b"[", b"- ")) else b"{}\n"
    return b""
