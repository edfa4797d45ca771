"""What the word at the cursor is, where it is declared and where it is used."""

from pathlib import Path

from touchstone_lang.editor import description, vocabulary
from touchstone_lang.editor.analysis import Analysis
from touchstone_lang.editor.cursor import Cursor
from touchstone_lang.editor.description import Description
from touchstone_lang.semantics.kinds import KINDS
from touchstone_lang.semantics.names import is_value
from touchstone_lang.semantics.scope import Symbol
from touchstone_lang.semantics.types import ANY, item_of
from touchstone_lang.syntax.source import Span


def describe(analysis: Analysis, cursor: Cursor) -> Description | None:
    word = _word(analysis, cursor)
    if not word:
        return None
    if cursor.place == "code" and not cursor.before:
        if key := vocabulary.keys_at(cursor).get(word):
            return description.of_key(word, key)
        if word in KINDS:
            return description.of_kind(KINDS[word])
        if word in vocabulary.KEYWORD_DOCS:
            return Description(word, vocabulary.KEYWORD_DOCS[word])
    if _is_label(analysis, cursor) and cursor.call:
        signature = vocabulary.signature_of_call(cursor.call, cursor, analysis)
        if signature and (parameter := next((each for each in signature.parameters if each.name == word), None)):
            return Description(str(parameter), f"A parameter of `{signature.name}`.")
    if symbol := symbol_at(analysis, cursor):
        return description.of_symbol(symbol)
    written = _dotted(analysis, cursor)
    if function := vocabulary.functions_at(cursor).get(written):
        return description.of_signature(function)
    type_ = analysis.type_of(written, cursor) if cursor.owner else ANY
    return None if type_ == ANY else Description(f"{word}: {description.shown(type_)}")


def symbol_at(analysis: Analysis, cursor: Cursor) -> Symbol | None:
    """By the checker's index where it has the word, and by the names in scope where the statement is broken."""
    if reference := analysis.reference(cursor):
        return reference.symbol
    if not _word(analysis, cursor):
        return None
    blocks = [symbol for symbols in analysis.module.blocks.values() for symbol in symbols.values()]
    for symbol in (*analysis.names(cursor).values(), *blocks):
        if symbol.span == (analysis.source, cursor.start, cursor.end):
            return symbol
    is_heading = cursor.place == "code" and not cursor.before
    if is_heading or _is_label(analysis, cursor):
        return None
    written = _dotted(analysis, cursor)
    if found := analysis.symbol(written, cursor):
        hidden = not is_value(found) and found.kind == "suite" and written in vocabulary.functions_at(cursor)
        return None if hidden else found
    wanted = vocabulary.wanted_at(cursor, analysis, cursor.brackets)
    return analysis.module.blocks.get(wanted.kind, {}).get(written)


def definition(analysis: Analysis, cursor: Cursor) -> Span | Path | None:
    """A declaration, or a file: one that is imported or named, or the data that has a column."""
    if cursor.place == "text":
        written = analysis.source.text[cursor.start : cursor.end]
        paths = (analysis.module.scope.path(each) for each in (written, written.rpartition(":")[0]))
        return next((path for path in paths if path in analysis.session.read and path.is_file()), None)
    if symbol := symbol_at(analysis, cursor):
        return symbol.module.path if symbol.module else symbol.span
    row = analysis.type_of(cursor.owner, cursor) if cursor.owner else ANY
    if _word(analysis, cursor) in (row.fields or ()):
        tables = analysis.session.tables.values()
        return next((table.path for table in tables if row in (table.type, item_of(table.type))), None)
    return None


def uses(analysis: Analysis, declaration: Span) -> list[Span]:
    """A symbol is made anew for each variation and each call, so it is known by where it is declared."""
    return [each.span for each in analysis.references if each.symbol and each.symbol.span == declaration]


def _word(analysis: Analysis, cursor: Cursor) -> str:
    word = analysis.source.text[cursor.start : cursor.end]
    return word if cursor.place in ("code", "template") and word.isidentifier() else ""


def _dotted(analysis: Analysis, cursor: Cursor) -> str:
    return f"{cursor.owner}.{_word(analysis, cursor)}" if cursor.owner else _word(analysis, cursor)


def _is_label(analysis: Analysis, cursor: Cursor) -> bool:
    return cursor.previous in ("(", "{", ",") and analysis.source.text.startswith(":", cursor.end)
