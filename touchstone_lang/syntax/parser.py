"""Parses a source, and carries on past syntax errors so that one pass reports them all."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, UnexpectedInput
from lark.lark import PostLex

from touchstone_lang.bundled import GRAMMAR
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.builder import Builder
from touchstone_lang.syntax.diagnostic import Diagnostic
from touchstone_lang.syntax.literals import BadLiteral
from touchstone_lang.syntax.recovery import Progress, explain, skip_statement
from touchstone_lang.syntax.source import Source, Span

MAX_NESTING = 64
MAX_SYNTAX_ERRORS = 20

_BEFORE_A_BLOCK = {"NAME", "NUMBER", "STRING", "TRUE", "FALSE", "NULL", "RPAR", "RSQB", "RBRACE"}
_NESTING_HINT = "give some of the parts names with `let`"


class _KeepLayout(PostLex):
    always_accept = ("_NEWLINE", "COMMENT")

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


def load_grammar(**options: Any) -> Lark:
    text = (GRAMMAR / "touchstone.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", transformer=Builder(), postlex=_KeepLayout(), **options)


@cache
def _parser() -> Lark:
    # Lark's default cache is a pickle in the shared temporary folder; this one is the user's own.
    with suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "touchstone"
        folder.mkdir(parents=True, exist_ok=True)
        return load_grammar(cache=str(folder / f"grammar-{sys.implementation.cache_tag}.pickle"))
    return load_grammar()


def parse(source: Source) -> tuple[tree.File, list[Diagnostic]]:
    """The tree of all that parses, and a diagnostic for each statement that does not."""
    text = source.text
    skipped: list[tree.Skipped] = []
    diagnostics: list[Diagnostic] = []
    while len(diagnostics) < MAX_SYNTAX_ERRORS:
        progress = Progress()
        try:
            statements = _feed(text, progress)
        except UnexpectedInput as error:
            diagnostic = explain(error, source, text, progress)
        except BadLiteral as error:
            diagnostic = Diagnostic(error.code, str(error), Span(source, error.start, error.end), error.hint)
        else:
            if deep := _too_deep(statements):
                message = f"this is nested more than {MAX_NESTING} deep"
                diagnostics.append(
                    Diagnostic("limit", message, Span(source, deep.start, deep.start + 1), _NESTING_HINT)
                )
                break
            return tree.File(statements, progress.comments, skipped), diagnostics
        if diagnostic not in diagnostics:
            diagnostics.append(diagnostic)
        repaired, gap = skip_statement(text, progress, diagnostic)
        if diagnostic.code == "limit" or repaired == text:
            break
        text = repaired
        skipped.append(gap)
    return tree.File([], [], [tree.Skipped(0, len(source.text), [])]), diagnostics


def _feed(text: str, progress: Progress) -> list[tree.Statement]:
    parser = _parser().parse_interactive(text)
    feed = parser.parser_state.feed_token
    brackets, blocks = progress.brackets, progress.blocks
    previous = "_NEWLINE"
    for token in parser.lexer_thread.lex(parser.parser_state):
        kind = token.type
        if kind == "COMMENT":
            progress.comments.append(tree.Comment(token.start_pos, token.end_pos, token.value.rstrip()))
            continue
        if kind == "_NEWLINE" and (brackets or previous == kind):
            continue
        if progress.statement is None and kind != "_NEWLINE":
            progress.statement = token.start_pos
        feed(token)
        if kind == "_NEWLINE":
            progress.statement = None
        elif kind == "LBRACE" and not brackets and previous in _BEFORE_A_BLOCK:
            blocks.append(token.start_pos)
            progress.statement = None
        elif kind in ("LPAR", "LSQB", "LBRACE"):
            brackets.append(token.start_pos)
        elif kind in ("RPAR", "RSQB", "RBRACE"):
            if not brackets:
                progress.statement = None
            (brackets or blocks).pop()
        if len(brackets) + len(blocks) > MAX_NESTING:
            message = f"this is nested more than {MAX_NESTING} deep"
            raise BadLiteral("limit", message, token.start_pos, token.end_pos, _NESTING_HINT)
        previous = kind
    statements: list[tree.Statement] = feed(Token("$END", "", len(text)), True)
    return statements


def _too_deep(statements: list[tree.Statement]) -> tree.Node | None:
    """Long chains of operators nest without brackets. Each level takes a character, so short nodes are safe."""
    pending: list[tuple[tree.Node, int]] = [(statement, 0) for statement in statements]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_NESTING:
            return node
        if depth + node.end - node.start > MAX_NESTING:
            pending.extend((child, depth + 1) for child in tree.children(node))
    return None
