"""What can be written at the cursor."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from lsprotocol.types import CompletionItemKind as Icon

from touchstone_lang.bundled import STDLIB
from touchstone_lang.data.load import SUFFIXES
from touchstone_lang.editor import description, vocabulary
from touchstone_lang.editor.analysis import Analysis
from touchstone_lang.editor.cursor import Cursor
from touchstone_lang.editor.description import Description
from touchstone_lang.plan.gate import STATISTICS
from touchstone_lang.semantics.coercion import words_of
from touchstone_lang.semantics.gate_lines import FIGURES
from touchstone_lang.semantics.kinds import KINDS
from touchstone_lang.semantics.names import is_value
from touchstone_lang.semantics.parameters import TYPE_NAMES
from touchstone_lang.semantics.scope import Symbol
from touchstone_lang.semantics.signatures import Signature
from touchstone_lang.semantics.types import SHARE, Type
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.keywords import CONSTANTS
from touchstone_lang.syntax.tokens import opens_block

_LINE_KEYWORDS = ("require", "score", "expect")
_RULE_KEYWORDS = ("reply", "allow", "deny", "rewrite")
_PATH_PARAMETERS = ("path", "target")
_MOST_FILES = 500


class Suggestion(NamedTuple):
    label: str
    icon: Icon
    about: Description | None = None
    text: str | None = None  # what is inserted, if not the label
    start: int | None = None  # where that begins, if not at the word


def suggestions(analysis: Analysis, cursor: Cursor) -> list[Suggestion]:
    """The likeliest come first."""
    found: dict[str, Suggestion] = {}
    for suggestion in _suggestions(analysis, cursor):
        found.setdefault(suggestion.label, suggestion)
    return list(found.values())


def _suggestions(analysis: Analysis, cursor: Cursor) -> Iterator[Suggestion]:
    words = [token.value for token in cursor.before]
    if cursor.place == "comment" or analysis.source.text[cursor.start : cursor.end][:1].isdigit():
        return
    if cursor.place == "text":
        yield from _in_text(analysis, cursor)
    elif cursor.place == "code" and not words:
        yield from _statements(analysis, cursor)
    elif words[:1] == ["import"]:
        modules = sorted(path.stem for path in STDLIB.glob("*.tstone"))
        names = {(): ["std"], ("std", "."): modules}.get(tuple(words[1:]), [])
        yield from (Suggestion(name, Icon.Module) for name in names)
    elif cursor.owner is not None:
        yield from _members(analysis, cursor, cursor.owner)
    elif cursor.place == "template":
        yield from _in_template(analysis, cursor)
    elif words == ["vary"]:
        yield from (_symbol(each) for each in analysis.names(cursor).values() if each.kind == "param")
    elif words in (["let"], ["param"]) or cursor.previous in ("for", "as"):
        return
    elif words[0] in KINDS and words[1:2] != ["="] and "for" not in words:
        yield from _in_header(cursor)
    elif opens_block(cursor.before[-1].type):
        yield from map(_keyword, _continuations(cursor))
    else:
        yield from _values(analysis, cursor)


def _statements(analysis: Analysis, cursor: Cursor) -> Iterator[Suggestion]:
    kind = vocabulary.kind_at(cursor)
    given = _keys_given(analysis.module.file.statements, cursor)
    has_sign = analysis.source.text[cursor.end : cursor.end + 20].lstrip(" ").startswith("=")
    for name, key in vocabulary.keys_at(cursor).items():
        if name not in given:
            yield Suggestion(name, Icon.Property, description.of_key(name, key), name if has_sign else f"{name} = ")
    yield from map(_keyword, kind.statements if kind else () if cursor.blocks else vocabulary.TOP_LEVEL_KEYWORDS)
    for each in KINDS.values():
        if each.name in kind.children if kind else each.top_level and not cursor.blocks:
            yield Suggestion(each.name, Icon.Class, description.of_kind(each))


def _keys_given(statements: list[tree.Statement], cursor: Cursor) -> set[str]:
    for node in statements:
        if isinstance(node, tree.Block) and node.opening < cursor.start < node.end:
            return _keys_given(node.body, cursor)
    return {node.key.text for node in statements if isinstance(node, tree.Setting) and node.start != cursor.start}


def _in_header(cursor: Cursor) -> Iterator[Suggestion]:
    if cursor.brackets and cursor.previous in (":", "["):
        yield from (Suggestion(name, Icon.TypeParameter) for name in TYPE_NAMES)
    elif len(cursor.before) == 2 and KINDS[cursor.before[0].value].loop:
        yield _keyword("for")


def _continuations(cursor: Cursor) -> list[str]:
    """The words that can follow a value."""
    first, words = cursor.before[0].value, ["and", "or", "in", "not", "if", "else"]
    if cursor.brackets:
        return [*words, "for"] if cursor.brackets[-1].mark == "[" else words
    if first in _LINE_KEYWORDS:
        return ["weight"] * (first == "score") + ["when", "as", *words]
    return ["when", *words] if first in _RULE_KEYWORDS else words


def _values(analysis: Analysis, cursor: Cursor) -> Iterator[Suggestion]:
    bracket = cursor.brackets[-1] if cursor.brackets and cursor.previous in "({," else None
    if bracket and bracket.mark == "{":
        keys = vocabulary.wanted_at(cursor, analysis, cursor.brackets[:-1]).fields or {}
        yield from (_label(name, type_) for name, type_ in keys.items() if name not in bracket.named)
        return
    if bracket and bracket is cursor.call and (signature := vocabulary.signature_of_call(bracket, cursor, analysis)):
        for position, each in enumerate(signature.parameters):
            is_free = each.form == "named" or position >= len(bracket.commas) - len(bracket.named)
            if each.form in ("either", "named") and is_free and each.name not in bracket.named:
                yield _label(each.name, each.type)

    wanted, names = vocabulary.wanted_at(cursor, analysis, cursor.brackets), analysis.names(cursor)
    yield from (Suggestion(word, Icon.EnumMember) for word in words_of(wanted))
    kinds = [option.kind for option in (wanted, *wanted.options) if option.kind in KINDS]
    yield from (_symbol(each) for kind in kinds for each in analysis.module.blocks.get(kind, {}).values())
    functions = vocabulary.functions_at(cursor)
    if kinds:
        yield from (_symbol(each) for each in names.values() if each.kind == "import" or is_value(each))
        yield from (_function(name, functions[name]) for name in ("pinned",) if name in functions)
        return
    if cursor.before[0].value in _RULE_KEYWORDS and len(cursor.before) == 1:
        yield _keyword("when")
    yield from map(_symbol, reversed(names.values()))
    is_grading = bool(cursor.blocks) and cursor.before[0].value in (*_LINE_KEYWORDS, *_RULE_KEYWORDS, "let")
    for name, function in functions.items():
        if is_grading or not any(read.isalpha() for read in function.reads):
            yield Suggestion(name.partition(".")[0], Icon.Module) if "." in name else _function(name, function)
    yield from map(_keyword, (*CONSTANTS, "not"))


def _members(analysis: Analysis, cursor: Cursor, owner: str) -> Iterator[Suggestion]:
    if vocabulary.in_gate_line(cursor):
        figure = FIGURES.get(owner.removeprefix("baseline.").partition("(")[0])
        statistics = ("low", "high") if figure and figure.returns == SHARE else STATISTICS
        parts = statistics if figure else FIGURES if owner == "baseline" else ()
        yield from (Suggestion(part, Icon.Field) for part in parts)
    symbol = analysis.symbol(owner, cursor)
    if symbol and symbol.module:
        members = [*symbol.module.scope.names.values(), *symbol.module.blocks.get("suite", {}).values()]
        yield from (_symbol(each) for each in members if each.kind != "import")
    if not is_value(symbol):
        for name, function in vocabulary.functions_at(cursor).items():
            if name.startswith(f"{owner}."):
                yield _function(name.removeprefix(f"{owner}."), function)
    type_ = analysis.type_of(owner, cursor)
    if type_.kind == "grade":
        yield from (Suggestion(part, Icon.Field) for part in ("score", "passed"))
    for name, field in (type_.fields or {}).items():
        about = Description(description.shown(field))
        if name.isidentifier():
            yield Suggestion(name, Icon.Field, about)
        elif cursor.place == "code":
            yield Suggestion(
                name, Icon.Field, about, f"[{json.dumps(name, ensure_ascii=False)}]", cursor.before[-1].start
            )
        elif not set(name) & set("'\"\\\n"):
            yield Suggestion(name, Icon.Field, about, f"['{name}']", cursor.before[-1].start)


def _in_template(analysis: Analysis, cursor: Cursor) -> Iterator[Suggestion]:
    if cursor.previous != "|":
        names = reversed(analysis.names(cursor).values())
        yield from (_symbol(each) for each in names if is_value(each) or each.kind == "import")


def _in_text(analysis: Analysis, cursor: Cursor) -> Iterator[Suggestion]:
    if cursor.previous == "import":
        yield from _files(analysis, cursor, (".tstone",))
    bracket = cursor.brackets[-1] if cursor.brackets else None
    row = None
    if bracket and bracket.mark == "[":
        row = bracket.target
    elif bracket and bracket.target == "get" and len(bracket.commas) == 1:
        row = analysis.source.text[bracket.first : bracket.commas[0]]
    elif bracket and bracket is cursor.call and (signature := vocabulary.signature_of_call(bracket, cursor, analysis)):
        parameter = vocabulary.parameter_at(signature, bracket)
        if parameter and parameter.name in _PATH_PARAMETERS and "." not in bracket.target:
            data = tuple(suffix + zipped for suffix in SUFFIXES for zipped in ("", ".gz"))
            yield from _files(analysis, cursor, {"load": data, "python": (".py",)}.get(bracket.target, ("",)))
    for name in (analysis.type_of(row, cursor).fields or ()) if row else ():
        yield Suggestion(name, Icon.Field, text=json.dumps(name, ensure_ascii=False)[1:-1])
    wanted = vocabulary.wanted_at(cursor, analysis, cursor.brackets)
    yield from (Suggestion(word, Icon.EnumMember) for word in words_of(wanted))


def _files(analysis: Analysis, cursor: Cursor, suffixes: tuple[str, ...]) -> Iterator[Suggestion]:
    written = analysis.source.text[cursor.start : cursor.end]
    folder = written[: written.rfind("/") + 1]
    with suppress(OSError, ValueError):
        for path in sorted(analysis.module.scope.path(folder).iterdir())[:_MOST_FILES]:
            if path.name.startswith(".") or path == analysis.module.path:
                continue
            if path.is_dir():
                yield Suggestion(f"{path.name}/", Icon.Folder, start=cursor.start + len(folder))
            elif path.name.lower().endswith(suffixes):
                yield Suggestion(path.name, Icon.File, start=cursor.start + len(folder))


def _keyword(word: str) -> Suggestion:
    doc = vocabulary.KEYWORD_DOCS.get(word)
    return Suggestion(word, Icon.Keyword, Description(word, doc) if doc else None)


def _label(name: str, type_: Type) -> Suggestion:
    return Suggestion(f"{name}:", Icon.Property, Description(f"{name}: {type_}"), f"{name}: ")


def _function(name: str, signature: Signature) -> Suggestion:
    return Suggestion(
        name, Icon.Variable if signature.attribute else Icon.Function, description.of_signature(signature)
    )


def _symbol(symbol: Symbol) -> Suggestion:
    icon = Icon.Variable if is_value(symbol) else Icon.Module if symbol.kind == "import" else Icon.Class
    is_callable = symbol.kind in KINDS and KINDS[symbol.kind].call
    return Suggestion(symbol.name, Icon.Function if is_callable else icon, description.of_symbol(symbol))
