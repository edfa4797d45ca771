"""Parses a source, and carries on past syntax errors so that one pass reports them all."""

from collections.abc import Callable
from typing import Any, cast

from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Diagnostic
from touchstone_lang.syntax.explanation import Failure, explain, unclosed_block
from touchstone_lang.syntax.grammar import grammar
from touchstone_lang.syntax.keywords import KEYWORDS
from touchstone_lang.syntax.literals import BadLiteral
from touchstone_lang.syntax.recovery import SKIPPED_BLOCK, broken_statement
from touchstone_lang.syntax.size import MAX_STATEMENT_TOKENS, oversized, too_long
from touchstone_lang.syntax.source import Source, Span
from touchstone_lang.syntax.tokens import CLOSERS, OPENERS, Token, opens_block

MAX_NESTING = 64
MAX_SYNTAX_ERRORS = 20


def parse(source: Source) -> tuple[tree.File, list[Diagnostic]]:
    """The tree of all that parses, and a diagnostic for each statement that does not."""
    parser = _Parser(source)
    try:
        file = parser.file()
    except _PastALimit as refusal:
        file = None
        parser.diagnostics.append(refusal.args[0])
    return file or tree.File([], [], [tree.Skipped(0, len(source.text), [])]), parser.diagnostics


class _PastALimit(Exception):
    """Holds the diagnostic."""


class _Unexpected(Exception):
    """A token that is known to be wrong before the grammar sees it."""


class _Parser:
    def __init__(self, source: Source) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._source = source
        self._grammar = grammar()
        self._state = self._grammar.start()
        self._feed = cast(Callable[..., Any], self._state.feed_token)
        self._comments: list[tree.Comment] = []
        self._skipped: list[tree.Skipped] = []
        self._blocks: list[int] = []  # the offset of each open block's `{`
        self._closed: list[tuple[int, int]] = []  # those of each closed block's `{` and `}`
        self._previous = "_NEWLINE"

    def file(self) -> tree.File | None:
        """None where there are too many errors."""
        if refusal := oversized(self._source):
            raise _PastALimit(refusal)
        position, end = 0, len(self._source.text)
        while failure := self._read(position):
            position = self._recover(failure)
            if len(self.diagnostics) >= MAX_SYNTAX_ERRORS:
                return None
        # A string with no end takes the closing braces with it.
        if self._blocks and not (self._skipped and self._skipped[-1].end == end):
            self.diagnostics.append(unclosed_block(self._source, self._blocks[-1], self._closed))
            self._skipped.append(tree.Skipped(self.diagnostics[-1].span.start, end, []))
        for _ in self._blocks:
            self._feed(Token("RBRACE", "}", end, end))
        statements: list[tree.Statement] = self._feed(Token("$END", "", end, end), True)
        if deep := _too_deep(statements, 0):
            raise _PastALimit(_nested(self._source, deep.start))
        return tree.File(statements, self._comments, self._skipped)

    def _read(self, position: int) -> Failure | None:
        """Feeds the grammar from `position` up to the first mistake, leaving out comments and bracketed newlines."""
        text, feed, blocks, previous = self._source.text, self._feed, self._blocks, self._previous
        table, stack = self._state.parse_conf.states, self._state.state_stack
        brackets: list[int] = []
        statement: int | None = None
        last = 0  # the count of tokens at which that statement is too long
        try:
            for count, token in enumerate(self._grammar.lexer.tokens(text, position)):
                kind = token.type
                if kind == "COMMENT":
                    self._comments.append(tree.Comment(token.start, token.end, token.value.rstrip()))
                    continue
                if kind == "_NEWLINE":
                    if not brackets and previous != kind:
                        feed(token)
                        previous, statement = kind, None
                    continue
                if statement is None:
                    statement, last = token.start, count + MAX_STATEMENT_TOKENS
                elif count >= last:
                    raise _PastALimit(too_long(Span(self._source, statement, statement + 1)))
                if kind not in table[stack[-1]] and token.value in KEYWORDS:
                    kind = token.type = "NAME"
                if kind in CLOSERS and not brackets and not (blocks and kind == "RBRACE"):
                    raise _Unexpected
                feed(token)
                if kind in OPENERS:
                    if kind == "LBRACE" and not brackets and opens_block(previous):
                        blocks.append(token.start)
                        statement = None
                    else:
                        brackets.append(token.start)
                    if len(brackets) + len(blocks) > MAX_NESTING:
                        raise _PastALimit(_nested(self._source, token.start))
                elif kind in CLOSERS:
                    if brackets:
                        brackets.pop()
                    else:
                        self._closed.append((blocks.pop(), token.start))
                        kind, statement = "END_OF_BLOCK", None
                previous = kind
            if statement is not None:
                token = Token("_NEWLINE", "", len(text), len(text))
                feed(token)
            return None
        except (self._grammar.unexpected_token, _Unexpected, BadLiteral) as error:
            self._previous = previous
            literal = error if isinstance(error, BadLiteral) else None
            start = token.start if statement is None else statement
            return Failure(token, start, brackets, bool(blocks), frozenset(table[stack[-1]]), previous, literal)

    def _recover(self, failure: Failure) -> int:
        """Reports the mistake and drops its statement. Returns where to go on reading."""
        text, state = self._source.text, self._state
        broken = broken_statement(text, failure.statement, self._blocks[-1] if self._blocks else None)
        self.diagnostics.append(explain(self._source, failure, broken))
        self._skipped.append(tree.Skipped(broken.start, broken.end, broken.words))
        while self._comments and self._comments[-1].start >= broken.end:
            self._comments.pop()
        if failure.previous == "END_OF_BLOCK":
            self._feed(Token("_NEWLINE", "\n", broken.start, broken.start))
        while "LET" not in state.parse_conf.states[state.position]:
            state.state_stack.pop()
            state.value_stack.pop()
        self._previous = "_NEWLINE"
        if broken.body is None:
            return broken.end
        self._feed(Token("NAME", SKIPPED_BLOCK, broken.start, broken.start + 1))
        self._feed(Token("LBRACE", "{", broken.end, broken.body))
        self._blocks.append(broken.end)
        return broken.body


def _nested(source: Source, start: int) -> Diagnostic:
    message = f"this is nested or chained more than {MAX_NESTING} deep"
    return Diagnostic("limit", message, Span(source, start, start + 1), "give some of the parts names with `let`")


def _too_deep(nodes: list[Any], depth: int) -> tree.Node | None:
    """Long chains of operators nest without brackets. Each level takes a character, so short nodes are safe."""
    for node in nodes:
        if depth > MAX_NESTING:
            return cast(tree.Node, node)
        if depth + node.end - node.start > MAX_NESTING and (deep := _too_deep(tree.children(node), depth + 1)):
            return deep
    return None
