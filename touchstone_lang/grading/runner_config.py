"""Keeps an agent's changes to pytest's configuration from hiding a failing test, or from passing one.

No change is judged by its text, since editing these files may be the task. The tests are run without the changes, to
learn which there are. Those that pass only with the changes are then run in a form that cannot pass.
"""

from __future__ import annotations

import ast
import json
import re
import shlex
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from .desk import Desk, changed_paths, paths_in
from .faults import Lack
from .junit import TestResults

_CONFIG = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|conftest\.py|entry_points\.txt|[^/]*\.pth)$"
    r"|(^|/)(_?pytest|pluggy|sitecustomize|usercustomize)(\.pyc?|/__(init|main)__\.pyc?)$"
)
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_SELECTS = re.compile(r"::|\s-k|\s-m\s*(?!\s|pytest)|--deselect|--ignore")
_MAX_FILE = 4 << 20
# Puts files in place of those that are there, and with `back` undoes that.
_SWAP = """
import base64, json, os, shutil, sys
aside, back, files = json.load(sys.stdin)
os.makedirs(aside, exist_ok=True)
for number, (path, content) in enumerate(files):
    kept = os.path.join(aside, str(number))
    if os.path.lexists(path):
        shutil.move(path, kept + ".used" * back)
    if back and os.path.lexists(kept):
        shutil.move(kept, path)
    elif not back and content is not None:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "wb") as file:
            file.write(base64.b64decode(content))
if back:
    shutil.rmtree(aside)
"""

_Test = tuple[str, str]  # a file, and a function in it as `Class.name`; for a file that did not load, no function


def discredited(
    desk: Desk, results: TestResults, command: str, report: str, run: Callable[[], TestResults]
) -> set[str]:
    """The names of the tests that the agent's configuration left out or passed. `run` runs `command` again."""
    before, left, hidden = desk.before(), desk.left(), desk.hidden()
    sources = {path: hidden / path for path in paths_in(hidden)}
    changed = [path for path in changed_paths(before, left, _CONFIG.search) if path not in sources]
    if not changed:
        return set()
    own = {path: left / path for path in paths_in(left) if path.endswith(".py") and path not in sources}
    if not any(map(_TEST_FILE.search, sources)):
        sources |= {path: before / path for path in own.keys() - set(changed_paths(before, left))}
    locate = _Locator([*sources, *own])

    def rerun(files: Mapping[str, bytes | None]) -> TestResults | None:
        _swap(desk, {**files, report: None}, back=False)
        again = None
        with suppress(Lack):
            again = run()
        _swap(desk, {**files, report: None}, back=True)
        return again

    # The first run could have rewritten the tests, so they are put back as well.
    held = {path: _read(file) or b"" for path, file in sorted(sources.items()) if _TEST_FILE.search(path)}
    plain = rerun({**held, **{path: _read(before / path) for path in changed}})
    wanted: dict[_Test, list[str]] = {}
    for name in plain["passed"] + plain["failed"] if plain else ():
        if (test := locate(name))[0] in sources:
            wanted.setdefault(test, []).append(name)
    unloaded = [path for path, function in wanted if not function] if plain else _named_by(command, [*held])
    for path in unloaded:
        wanted.pop((path, ""), None)
        for function, _ in () if _SELECTS.search(command) else _tests_in(_parsed(_read(sources[path]))):
            wanted[path, function] = [f"{path.removesuffix('.py').replace('/', '.')}.{function}"]
    ran = Counter(map(locate, results["passed"] + results["failed"]))
    broken = {path for path, function in map(locate, results["failed"]) if not function}
    # By count, since a test's parameters can have other names in each run.
    short = [names for test, names in wanted.items() if ran[test] < len(names) and test[0] not in broken]
    missing = {name for names in short for name in names}.difference(results["passed"], results["failed"])

    proven = {*map(locate, plain["passed"])}.difference(map(locate, plain["failed"])) if plain else set()
    gained = {test for test in map(locate, results["passed"]) if test[0] in sources} - proven
    spoiled, certain = {}, set()
    for path in sorted({path for path, _ in gained}):
        module = _parsed(_read(sources[path]))
        for function, node in _tests_in(module):
            node.body[:] = ast.parse("raise AssertionError").body
            certain.add((path, function))
        spoiled[path] = ast.unparse(module).encode()
    trap = rerun(spoiled) if gained & certain else None
    forged = gained & certain & {*map(locate, trap["passed"] if trap else ())}
    return missing | {name for name in results["passed"] if locate(name) in forged}


class _Locator:
    """Finds a JUnit name's file. Names are relative to pytest's root folder, which a new settings file can move."""

    def __init__(self, paths: list[str]) -> None:
        self._by_stem: dict[str, list[PurePosixPath]] = {}
        for path in map(PurePosixPath, paths):
            if path.suffix == ".py":
                self._by_stem.setdefault(path.stem, []).append(path)

    def __call__(self, name: str) -> _Test:
        parts = name.partition("[")[0].split(".")
        best, found = (False, 0), ("", name)
        for end, stem in enumerate(parts, 1):
            for path in self._by_stem.get(stem, ()):
                written = [*path.parent.parts, stem]
                shared = min(end, len(written))
                fit = (written == parts[:end], end)
                if written[-shared:] == parts[end - shared : end] and fit > best:
                    best, found = fit, (str(path), ".".join(parts[end:]))
        return found


def _named_by(command: str, paths: list[str]) -> list[str]:
    """The files that the command names, or whose folders it does. Naming none is naming all."""
    words = {PurePosixPath(word.strip("'\"")) for word in command.split()}
    named = [path for path in paths if words.intersection([PurePosixPath(path), *PurePosixPath(path).parents])]
    return named if named or any(word.suffix == ".py" for word in words) else paths


def _read(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() and file.stat().st_size <= _MAX_FILE else None


def _parsed(source: bytes | None) -> ast.Module:
    try:
        return ast.parse(source or b"")
    except (SyntaxError, ValueError):
        return ast.parse("")


def _tests_in(
    scope: ast.Module | ast.ClassDef, prefix: str = ""
) -> Iterator[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            if node.name.startswith("Test") or any(ast.unparse(base).endswith("TestCase") for base in node.bases):
                yield from _tests_in(node, f"{prefix}{node.name}.")
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) and node.name.startswith("test"):
            decorators = (ast.unparse(each).partition("(")[0] for each in node.decorator_list)
            if not any(name.endswith("fixture") for name in decorators):
                yield prefix + node.name, node


def _swap(desk: Desk, files: Mapping[str, bytes | None], *, back: bool) -> None:
    listed = [
        (path, None if back or content is None else b64encode(content).decode()) for path, content in files.items()
    ]
    given = json.dumps(["/tmp/touchstone-aside", back, listed])
    ran = desk.run(f"python3 -IS -c {shlex.quote(_SWAP)}", given, 60, {})
    if ran.exit_code:
        raise Lack(f"the tests could not be run without the agent's configuration: {ran.stderr.strip()[-300:]}")
