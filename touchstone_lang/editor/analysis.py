"""One compilation of an open file, and the questions that an editor asks of it."""

from pathlib import Path

from touchstone_lang.editor.cursor import Cursor, cursor_at
from touchstone_lang.project import compile_file
from touchstone_lang.semantics.bindings import settled
from touchstone_lang.semantics.expressions import lower
from touchstone_lang.semantics.files import Files
from touchstone_lang.semantics.names import find_symbol
from touchstone_lang.semantics.scope import Scope, Symbol
from touchstone_lang.semantics.session import Options, Reference
from touchstone_lang.semantics.terms import Term, broken, term
from touchstone_lang.semantics.types import ANY, Type, item_of
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.parser import parse
from touchstone_lang.syntax.source import Source

_MOST_SCOPES = 50  # a suite's lines have one for each of its cases, and a grader's one for each call


class Analysis:
    def __init__(self, path: Path, files: Files) -> None:
        compilation = compile_file(path, Options(index=True, every_matrix=True), files)
        self.module = compilation.root
        self.source = self.module.source
        self.session = compilation.session
        # Copies, because the fragments that are checked later add to the session.
        self.diagnostics = list(compilation.diagnostics)
        self.references = list(self.session.references)
        self._scopes = [(span, scope) for span, scope in self.session.scopes if span.source is self.source]

    def cursor(self, offset: int) -> Cursor:
        return cursor_at(self.source.text, self.module.file, offset)

    def reference(self, cursor: Cursor) -> Reference | None:
        place = (self.source, cursor.start, cursor.end)
        return next((each for each in self.references if each.span == place), None)

    def scopes(self, cursor: Cursor) -> list[Scope]:
        around = [(span, scope) for span, scope in self._scopes if span.start < cursor.start <= span.end]
        innermost = max((span.start for span, _ in around), default=0)
        scopes = [scope for span, scope in around if span.start == innermost][:_MOST_SCOPES] or [self.module.scope]
        return [self._with_loops(scope, cursor) for scope in scopes]

    def names(self, cursor: Cursor) -> dict[str, Symbol]:
        return {name: symbol for scope in reversed(self.scopes(cursor)) for name, symbol in scope.visible().items()}

    def symbol(self, written: str, cursor: Cursor) -> Symbol | None:
        """The declaration that `name` or `module.name` means at the cursor."""
        for scope in self.scopes(cursor):
            if fragment := _fragment(written, scope):
                with self.session.recovering():
                    if symbol := find_symbol(*fragment):
                        return symbol
        return None

    def type_of(self, written: str, cursor: Cursor) -> Type:
        """The type that an expression would have at the cursor: where there are several, one with known keys."""
        found = [_checked(written, scope).type for scope in self.scopes(cursor)]
        return next((type_ for type_ in found if type_.fields), found[0])

    def _with_loops(self, outer: Scope, cursor: Cursor) -> Scope:
        """The checker knows nothing of the variables of a statement that does not parse."""
        scope = outer.child()
        for name, written in cursor.loops:
            known = outer.find(name)
            if known is None or known.kind != "variable":
                items = _checked(written, scope)
                place = self.source.text.find(f"for {name} ", self.source.text.rfind("\n", 0, cursor.start) + 1)
                at = place + len("for ") if place >= 0 else cursor.start
                variable = term(
                    "name", name, (), item_of(items.type) if items.type.item else ANY, items.span, f"@{name}"
                )
                scope.bind(tree.Name(at, at + len(name), name), "variable", variable)
        return scope


def _fragment(written: str, scope: Scope) -> tuple[tree.Expression, Scope] | None:
    source = Source(scope.source.name, f"x = ({written})")
    match parse(source):
        case tree.File(statements=[tree.Setting(value=tree.Group(inner=inner))]), []:
            return inner, Scope(scope.module, scope, source)
    return None


def _checked(written: str, scope: Scope) -> Term:
    if fragment := _fragment(written, scope):
        with scope.session.recovering():
            return settled(lower(*fragment), scope)
    return broken(scope.source.line(1))
