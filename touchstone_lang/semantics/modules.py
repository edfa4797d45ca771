"""Loads a spec and its imports, and declares their names."""

from pathlib import Path

from touchstone_lang.bundled import STDLIB
from touchstone_lang.semantics.bindings import declare_let
from touchstone_lang.semantics.body import check_header, misplaced
from touchstone_lang.semantics.files import display, read_spec
from touchstone_lang.semantics.kinds import KINDS
from touchstone_lang.semantics.scope import Module, Scope, Symbol, World, declare
from touchstone_lang.semantics.terms import Term, broken, constant
from touchstone_lang.semantics.types import Type
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.size import MAX_CHARACTERS, MAX_TOKENS, USE_A_DATA_FILE
from touchstone_lang.syntax.source import Span

MAX_IMPORT_DEPTH = 32
MAX_BLOCKS = {"matrix": 100, "gate": 100, "model": 1000}  # each is held against every case, or every other of its kind


def load_module(world: World, path: Path, prefix: str = "", importing: tuple[Path, ...] = ()) -> Module:
    session = world.session
    source, file, diagnostics = session.files.spec(path)
    for diagnostic in diagnostics:
        session.report(diagnostic)
    module = world.modules[path] = Module(world, path, source, file, prefix)
    scope = module.scope = Scope(module)
    for statement in file.statements:
        if session.skips(source, statement):
            continue
        if isinstance(statement, tree.Import):
            _import(statement, scope, (*importing, path))
        elif isinstance(statement, tree.Binding):
            declare_let(statement, scope)
        elif isinstance(statement, tree.Block):
            _block(statement, scope)
        else:
            session.report(misplaced(statement, scope.span(statement), "at the top of a file").diagnostic)
    return module


def _block(block: tree.Block, scope: Scope) -> None:
    name = block.name.text if isinstance(block.name, tree.Name) else block.name.value if block.name else ""
    span = scope.span(block.name or block.kind)
    if not check_header(block, scope, None):
        scope.names.setdefault(name, Symbol(name, "let", span, scope, resolved=broken(span)))
        return
    kind = KINDS[block.kind.text]
    symbol = Symbol(name, kind.name, span, scope, _lowered, block)
    declare(scope.module.blocks.setdefault(kind.name, {}), symbol)
    if kind.name in MAX_BLOCKS and len(scope.module.blocks[kind.name]) > MAX_BLOCKS[kind.name]:
        message = f"this file has more than {MAX_BLOCKS[kind.name]:,} `{kind.name}` blocks"
        scope.session.error("limit", message, span, "split it into several specs")
    if kind.referable:
        declare(scope.names, symbol)


def _lowered(symbol: Symbol) -> Term:
    lower = KINDS[symbol.kind].lower
    return constant(lower(symbol) if lower else None, Type(symbol.kind), symbol.span)


def _import(statement: tree.Import, scope: Scope, importing: tuple[Path, ...]) -> None:
    target, world = statement.target, scope.module.world
    last = target[-1] if isinstance(target, list) else target
    default = last.text if isinstance(last, tree.Name) else Path(last.value).stem
    name = statement.alias.text if statement.alias else default
    symbol = Symbol(name, "import", scope.span(statement.alias or last), scope, node=statement)
    declare(scope.names, symbol)
    with scope.session.recovering():
        span = scope.span(last)
        if not name.isidentifier():
            raise Mistake("bad-import", f"`{name}` cannot be used as a name", span, "add `as NAME`")
        path = _standard(target, scope) if isinstance(target, list) else scope.path(target.value)
        _check_size(world, path, span)
        real = scope.session.files.real(path)
        if cycle := [each for each in importing if scope.session.files.real(each) == real]:
            chain = " -> ".join(display(each) for each in (*importing[importing.index(cycle[0]) :], path))
            raise Mistake(
                "import-cycle", f"these files import each other: {chain}", span, "move what they share to a third"
            )
        if len(importing) >= MAX_IMPORT_DEPTH:
            raise Mistake(
                "limit", f"imports go more than {MAX_IMPORT_DEPTH} deep", span, "import it from the spec itself"
            )
        symbol.module = world.modules.get(path) or load_module(world, path, f"{scope.module.prefix}{name}.", importing)


def _check_size(world: World, path: Path, span: Span) -> None:
    """Before the file is parsed. One that is too long by itself is refused as that."""
    files = world.session.files
    text = world.session.open(path, span, lambda path: files.source(path, read_spec)).text
    if path in world.modules or len(text) > MAX_CHARACTERS:
        return
    characters = len(text) + sum(len(each.source.text) for each in world.modules.values())
    if characters > MAX_TOKENS and sum(map(files.tokens, (*world.modules, path))) > MAX_TOKENS:
        message = f"with its imports, the spec is longer than {MAX_TOKENS:,} words and marks"
        raise Mistake("limit", message, span, USE_A_DATA_FILE)


def _standard(names: list[tree.Name], scope: Scope) -> Path:
    if len(names) != 2 or names[0].text != "std":
        hint = f'write `import std.NAME`, or `import "{names[-1].text}.tstone"` for a file of your own'
        raise Mistake("bad-import", "this is not part of the standard library", scope.span(names[0]), hint)
    path = STDLIB / f"{names[1].text}.tstone"
    if not path.is_file():
        hint = suggest(names[1].text, sorted(each.stem for each in STDLIB.glob("*.tstone")), "modules")
        raise Mistake("bad-import", f"the standard library has no `{names[1].text}`", scope.span(names[1]), hint)
    return path
