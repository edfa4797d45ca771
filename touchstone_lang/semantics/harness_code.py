"""Works out which files a harness of the user's consists of. They are all that it gets to see."""

import ast
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from touchstone_lang.data.folders import files_in, folder_digest
from touchstone_lang.plan.environment import FileSet
from touchstone_lang.semantics.file_sets import folder_set
from touchstone_lang.semantics.python_files import find_function, parse_python
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Span


def command_harness(written: str | list[str], folder: FileSet | None, span: Span, scope: Scope) -> dict[str, Any]:
    try:
        words = shlex.split(written) if isinstance(written, str) else written
    except ValueError as error:
        raise Mistake("bad-value", f"`command`: {error}", span, "write it as a list of words") from None
    if not words or not words[0].strip() or any("\0" in word for word in words):
        raise Mistake("bad-value", "the command is empty or has a null character", span, "name a program")
    if any(re.search(r"\{(prompt|system)\}", word) and not is_placeholder(word) for word in words):
        hint = "make it a word of its own, or read standard input; inside a script it could be run as code"
        raise Mistake("bad-value", "`{prompt}` or `{system}` is inside a longer word", span, hint)
    home = scope.path(".")
    if folder is not None:
        return {"command": tuple(words), "folder": folder}
    paths = (scope.path(word) for word in words if word.isprintable() and len(word) < 200)
    named = [path for path in paths if path.is_relative_to(home) and path.is_file()]
    if words[0].startswith("./") and scope.path(words[0]) not in named:
        scope.session.open(scope.path(words[0]), span, Path.stat)
    if "-m" in words[:-1]:
        named += _module_files(home, words[words.index("-m") + 1])
    only = [path.relative_to(home).as_posix() for path in _with_imports(named, home, span, scope)]
    return {"command": tuple(words), "folder": folder_set(home, span, scope.session, only) if only else None}


def is_placeholder(word: str) -> bool:
    return re.fullmatch(r"(--?[\w-]+=)?\{(prompt|system|model|endpoint)\}", word) is not None


def python_harness(target: str, folder: FileSet | None, span: Span, scope: Scope) -> dict[str, Any]:
    where, _, name = target.rpartition(":")
    if not name.isidentifier() or not (where.endswith(".py") or all(map(str.isidentifier, where.split(".")))):
        hint = 'write it as "package.module:function" or "file.py:function"'
        raise Mistake("bad-python", f"`{target}` does not name a function or a class", span, hint)
    session, home = scope.session, scope.path(".")
    # A name is looked for in the harness's folder, and then beside the spec.
    inside = [session.spec.parent / folder.folder] if folder and folder.folder else []
    stem = where.removesuffix(".py") if where.endswith(".py") else where.replace(".", "/")
    options = [(base, base / f"{stem}{end}") for base in (*inside, home) for end in (".py", "/__init__.py")]
    base, file = next(((base, file) for base, file in options if file.is_file()), (home, None))
    if file is None and folder is None and not where.endswith(".py"):
        return _installed(target, span, scope)
    if file is None and folder is not None and folder.folder is None:
        return {"python": target, "folder": folder}
    file = scope.path(str(file or options[0][1]))
    find_function(f"{file}:{name}", span, scope)
    if folder is None:
        base = file.parent if where.endswith(".py") else home
        named = [file] if where.endswith(".py") else _module_files(home, where)
        only = [path.relative_to(base).as_posix() for path in _with_imports(named, base, span, scope)]
        folder = folder_set(base, span, session, only)
    elif not file.is_relative_to(inside[0].resolve()) and not file.is_relative_to(inside[0]):
        raise Mistake("bad-python", f"`{where}` is not in the harness's `folder`", span, "name a file inside it")
    elif not where.endswith(".py") and base == home and inside[0] != home:  # the folder is the package itself
        return {"python": target, "folder": folder.model_copy(update={"at": inside[0].relative_to(home).as_posix()})}
    if where.endswith(".py"):
        target = f"{file.relative_to(inside[0] if inside else base).as_posix()}:{name}"
    return {"python": target, "folder": folder}


def plugin_harness(name: str, span: Span, scope: Scope) -> dict[str, Any]:
    from touchstone_lang.semantics.plugins import GROUP, plugins

    known = plugins()
    if name not in known:
        hint = suggest(name, known, "plug-ins") if known else f"install a package with an entry point in `{GROUP}`"
        raise Mistake("unknown-name", f"no installed plug-in is called `{name}`", span, hint)
    return _installed(known[name], span, scope)


def _installed(target: str, span: Span, scope: Scope) -> dict[str, Any]:
    from touchstone_lang.semantics.plugins import is_lent, locate

    top = re.split(r"[.:]", target)[0]
    path = locate(top)
    if path is None:
        message = f"there is no module `{target.partition(':')[0]}` beside this file or installed"
        raise Mistake("bad-python", message, span, "correct its name, or install it")
    only = [f"{path.name}/{each}" for each in files_in(path)] if path.is_dir() else [path.name]
    if is_lent(path):
        return {"python": target, "release": folder_digest(path.parent, only)}
    return {"python": target, "folder": folder_set(path.parent, span, scope.session, only)}


def _module_files(home: Path, module: str) -> list[Path]:
    """A package comes whole, with the prompts and settings that lie in it."""
    top = module.partition(".")[0]
    if not top.isidentifier() or top in sys.stdlib_module_names:
        return []
    if (home / f"{top}.py").is_file():
        return [home / f"{top}.py"]
    is_package = (home / top).is_dir() and any((home / top).rglob("*.py"))
    return [home / top / each for each in files_in(home / top)] if is_package else []


def _with_imports(named: list[Path], home: Path, span: Span, scope: Scope) -> list[Path]:
    found = dict.fromkeys(named)
    waiting = list(found)
    bases = dict.fromkeys([home, *(path.parent for path in named[:1])])
    for path in waiting:
        for module in _imports(path, span, scope) if path.suffix == ".py" else ():
            new = [each for base in bases for each in _module_files(base, module) if each not in found]
            found |= dict.fromkeys(new)
            waiting += new
    return waiting


def _imports(path: Path, span: Span, scope: Scope) -> Iterator[str]:
    for node in ast.walk(parse_python(path, span, scope.session)):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
