"""Checks a `file.py:function` that a spec names, by reading the file and never by running it."""

import ast
import io
import sys
import tokenize
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from touchstone_lang.plan.case import PythonFile
from touchstone_lang.semantics.arguments import Argument
from touchstone_lang.semantics.calls import Place, refines
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.session import Session
from touchstone_lang.semantics.terms import NEEDS, Term, constant, shared
from touchstone_lang.semantics.types import STRING
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Span

_LAYOUT = (tokenize.INDENT, tokenize.DEDENT, tokenize.NEWLINE)
Function = ast.FunctionDef | ast.AsyncFunctionDef


def find_function(target: str, span: Span, scope: Scope) -> tuple[str, tuple[PythonFile, ...], Function | None]:
    """The target relative to the spec's folder, the files that it needs, and its definition if that is plain."""
    written, _, name = target.rpartition(":")
    if not written.endswith(".py") or not name.isidentifier():
        raise Mistake("bad-python", f"`{target}` does not name a function", span, 'write it as "file.py:function"')
    session, path = scope.session, scope.path(written)
    module = parse_python(path, span, session)
    functions = {node.name: node for node in module.body if isinstance(node, Function)}
    if name not in functions and not any(_may_bind(node, name) for node in ast.walk(module)):
        raise Mistake("bad-python", f"`{written}` has no `{name}`", span, suggest(name, functions, "functions"))
    relative = session.relative(path)
    if relative not in session.python:
        session.python[relative] = _with_imports(path, span, session)
    function = functions.get(name)
    return f"{relative}:{name}", session.python[relative], None if function and function.decorator_list else function


def _may_bind(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.alias):
        return (node.asname or node.name) in (name, "*")
    if isinstance(node, ast.Name):
        return node.id == name and isinstance(node.ctx, ast.Store)
    return isinstance(node, Function | ast.ClassDef) and node.name == name


def parse_python(path: Path, span: Span, session: Session) -> ast.Module:
    source = session.open(path, span, session.files.source)
    try:
        return ast.parse(source.text)
    except SyntaxError as error:
        line = source.line(error.lineno or 1)
        raise Mistake(
            "bad-python", f"this is not valid Python: {error.msg}", line, "correct the Python", (span, "named here")
        ) from None
    except (RecursionError, MemoryError):
        message = f"`{source.name}` is nested too deeply for Python to read"
        raise Mistake("bad-python", message, span, "split its longest expression") from None


def _with_imports(first: Path, span: Span, session: Session) -> tuple[PythonFile, ...]:
    paths, files = [first], []
    for path in paths:
        packages = set()
        for node in ast.walk(parse_python(path, span, session)):
            if not isinstance(node, ast.Import | ast.ImportFrom) or getattr(node, "level", None):
                continue
            modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
            for top in {module.partition(".")[0] for module in modules} - sys.stdlib_module_names:
                beside = [each for each in (first.parent / f"{top}.py",) if each.is_file()]
                beside = beside or sorted((first.parent / top).rglob("*.py"))
                paths += [each for each in beside if each not in paths]
                if not beside:
                    packages.add(top)
        digest = _digest_of_code(session.files.source(path).text)
        files.append(PythonFile(path=session.relative(path), digest=digest, packages=tuple(sorted(packages))))
    return tuple(sorted(files, key=lambda file: file.path))


def _digest_of_code(text: str) -> str:
    """Comments and blank lines are left out. Tokens, unlike a syntax tree's text, are the same in every Python."""
    tokens = tokenize.generate_tokens(io.StringIO(text, None).readline)
    kept = (each for each in tokens if each.type not in (tokenize.COMMENT, tokenize.NL))
    return sha256(
        "\0".join(tokenize.tok_name[each.type] if each.type in _LAYOUT else each.string for each in kept).encode()
    ).hexdigest()[:16]


def check_arguments(function: Function, positional: int, keywords: list[str], span: Span) -> None:
    declared = function.args
    in_order = [each.arg for each in (*declared.posonlyargs, *declared.args)]
    by_name = [each.arg for each in (*declared.args, *declared.kwonlyargs)]
    needed = in_order[: len(in_order) - len(declared.defaults)][positional:]
    needed += [each.arg for each, default in zip(declared.kwonlyargs, declared.kw_defaults, strict=True) if not default]
    usage = f"it is defined as `{function.name}({ast.unparse(declared)})`"
    if positional > len(in_order) and not declared.vararg:
        raise Mistake("bad-arguments", f"`{function.name}` is given too many arguments", span, usage)
    for keyword in keywords:
        if keyword not in by_name and not declared.kwarg:
            message = f"`{function.name}` has no parameter `{keyword}`"
            raise Mistake("unknown-parameter", message, span, suggest(keyword, by_name, "parameters"))
    if missing := [name for name in needed if name not in keywords]:
        raise Mistake("bad-arguments", f"`{function.name}` needs `{missing[0]}`", span, usage)


@refines("python")
def _python(call: Term, arguments: list[Argument], place: Place) -> Term:
    session, written = place.scope.session, arguments[0].term
    if not written.is_constant:
        raise Mistake("bad-python", "the function must be the same for every case", written.span, "name it directly")
    target, _, function = find_function(session.evaluate(written), written.span, place.scope)
    keywords = call.data[1:]
    if function is not None:
        check_arguments(function, len(arguments) - 1 - len(keywords), keywords, call.span)
    children = (constant(target, STRING, written.span), *call.children[1:])
    reads = call.reads | {f"{NEEDS}python:{target.rpartition(':')[0]}"}
    return shared(replace(call, children=children, reads=reads), next(session.counter))
