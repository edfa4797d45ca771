"""A file's blocks and names, as the outline that editors show."""

from collections.abc import Iterator, Sequence

from lsprotocol import types
from lsprotocol.types import SymbolKind

from touchstone_lang.editor.positions import Positions
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.recovery import SKIPPED_BLOCK
from touchstone_lang.syntax.source import Source, Span

_KINDS = {  # only those up to `Array`, which every client knows
    "let": SymbolKind.Constant,
    "param": SymbolKind.Variable,
    "suite": SymbolKind.Namespace,
    **dict.fromkeys(("grader", "judge", "tool"), SymbolKind.Function),
    **dict.fromkeys(("case", "test"), SymbolKind.Method),
}


def outline(statements: list[tree.Statement], source: Source, positions: Positions) -> list[types.DocumentSymbol]:
    symbols = []
    for node in statements:
        if isinstance(node, tree.Binding):
            kind, children = node.keyword, []
        elif isinstance(node, tree.Block):
            kind, children = node.kind.text, outline(node.body, source, positions)
            if kind == SKIPPED_BLOCK:
                symbols += children
                continue
        else:
            continue
        label = node.name or node.kind if isinstance(node, tree.Block) else node.name
        symbols.append(
            types.DocumentSymbol(
                name=label.text if isinstance(label, tree.Name) else label.value.strip() or kind,
                detail=kind,
                kind=_KINDS.get(kind, SymbolKind.Class),
                range=positions.range(Span(source, node.start, node.end)),
                selection_range=positions.range(Span(source, label.start, label.end)),
                children=children,
            )
        )
    return symbols


def flattened(
    symbols: Sequence[types.DocumentSymbol], uri: str, parent: str | None = None
) -> Iterator[types.SymbolInformation]:
    """The form for a client that takes no tree."""
    for symbol in symbols:
        yield types.SymbolInformation(
            types.Location(uri, symbol.range), symbol.name, symbol.kind, container_name=parent
        )
        yield from flattened(symbol.children or (), uri, symbol.name)
