"""What is being typed at an offset. Read from the tokens around it, so it needs no statement that parses."""

import re
from dataclasses import dataclass, field
from typing import Literal

from touchstone_lang.syntax import tree
from touchstone_lang.syntax.grammar import grammar
from touchstone_lang.syntax.keywords import KEYWORDS
from touchstone_lang.syntax.recovery import SKIPPED_BLOCK
from touchstone_lang.syntax.tokens import CLOSERS, OPENERS, Token, opens_block

_REACH = 2000  # how far from the cursor a `{{`, a word's end or a comprehension's `for` is looked for
_PLACEHOLDER = re.compile(r"(?<!\\)\{[{%]-?((?:(?!\}\}|%\}|\{[{%]).)*)\Z", re.DOTALL)
_JINJA_LOOP = re.compile(r"\{%-?\s*(?:for\s+(\w+)\s+in\s+([\w.]+)|endfor)")
_QUOTES = re.compile(r'r?("""|")')
_WORD = re.compile(r"\w*")


@dataclass
class Bracket:
    """One that is open at the cursor."""

    mark: str
    target: str  # the expression that it calls or indexes, if any
    first: int  # where its first item starts
    commas: list[int] = field(default_factory=list)
    named: list[str] = field(default_factory=list)  # the `name:` labels so far
    label: str | None = None  # that of the item being typed


@dataclass
class Cursor:
    place: Literal["code", "template", "text", "comment"]
    start: int  # of the word being typed, or of a string's text
    end: int
    blocks: list[str]  # the kinds of block around it, outermost first
    before: list[Token] = field(default_factory=list)  # the statement's tokens so far; in a template, those since `{{`
    brackets: list[Bracket] = field(default_factory=list)
    loops: list[tuple[str, str]] = field(default_factory=list)  # each `for NAME in ITEMS` of the statement in force
    owner: str | None = None  # the expression before the `.` that the word follows

    @property
    def previous(self) -> str:
        return self.before[-1].value if self.before else ""

    @property
    def call(self) -> Bracket | None:
        return next((each for each in reversed(self.brackets) if each.mark == "(" and each.target), None)


def cursor_at(text: str, file: tree.File, offset: int) -> Cursor:
    blocks, start = _surroundings(file, offset)
    cursor = _read(text, start, offset, blocks)
    if cursor.place != "text" or text.endswith(('r"', 'r"""'), 0, cursor.start):
        return cursor
    placeholder = _PLACEHOLDER.search(text, max(cursor.start, offset - _REACH), offset)
    if placeholder is None:
        return cursor
    inner = _read(text, placeholder.start(1), offset, blocks)
    loops: list[tuple[str, str]] = []
    for tag in _JINJA_LOOP.finditer(text, cursor.start, offset):
        loops = [*loops, (tag[1], tag[2])] if tag[1] else loops[:-1]
    inner.place, inner.loops = "template", cursor.loops + loops
    return inner


def _surroundings(file: tree.File, offset: int) -> tuple[list[str], int]:
    """The kinds of block around the offset, and a place shortly before it where a statement may begin."""
    blocks: list[str] = []
    body, start = file.statements, 0
    while node := next((each for each in reversed(body) if each.start < offset), None):
        start = node.start
        if not isinstance(node, tree.Block) or offset <= node.opening:
            break
        is_unclosed = any(gap.end == node.end == offset for gap in file.skipped)
        if offset >= node.end and not is_unclosed:
            start = node.end
            break
        written = (gap.words[0] for gap in file.skipped if gap.start == node.start and gap.words)
        blocks.append(next(written, "") if node.kind.text == SKIPPED_BLOCK else node.kind.text)
        body, start = node.body, node.opening + 1
    return blocks, max([start, *(gap.start for gap in file.skipped if gap.start < offset and gap.words)])


def _read(text: str, start: int, offset: int, blocks: list[str]) -> Cursor:
    cursor = Cursor("code", offset, offset, blocks)
    for token in grammar().lexer.tokens(text, start):
        if token.start >= offset:
            break
        if token.end > offset or (token.end == offset and _can_grow(token)):
            _settle(cursor, token)
            break
        _advance(cursor, token, text)
    if cursor.place == "code" and cursor.start == offset and (word := _WORD.match(text, offset, offset + _REACH)):
        cursor.end = word.end()
    if cursor.previous == ".":
        cursor.owner = _operand(cursor.before[:-1], text)
    cursor.loops = _loops(cursor, text, offset)
    return cursor


def _can_grow(token: Token) -> bool:
    return token.type in ("COMMENT", "UNCLOSED", "NUMBER") or token.value.isidentifier()


def _settle(cursor: Cursor, token: Token) -> None:
    cursor.start, cursor.end = token.start, token.end
    if token.type == "COMMENT":
        cursor.place = "comment"
    elif quotes := _QUOTES.match(token.value):
        cursor.place = "text"
        cursor.start += len(quotes[0])
        cursor.end -= len(quotes[1]) if token.type == "STRING" else 0


def _advance(cursor: Cursor, token: Token, text: str) -> None:
    kind, before, brackets = token.type, cursor.before, cursor.brackets
    if kind == "COMMENT" or (kind == "_NEWLINE" and brackets):
        return
    is_brace_of_block = kind == "RBRACE" or (kind == "LBRACE" and before and opens_block(before[-1].type))
    if not brackets and (kind == "_NEWLINE" or is_brace_of_block):
        before.clear()
        return
    if kind in OPENERS:
        brackets.append(Bracket(token.value, "" if kind == "LBRACE" else _operand(before, text), token.end))
    elif brackets and kind in CLOSERS:
        brackets.pop()
    elif brackets and kind == "COMMA":
        brackets[-1].commas.append(token.start)
        brackets[-1].label = None
    elif brackets and kind == "COLON":
        brackets[-1].label = before[-1].value
        brackets[-1].named.append(before[-1].value)
    before.append(token)


def _operand(tokens: list[Token], text: str) -> str:
    """The text of the `a.b(c)[d]` that the tokens end in."""
    depth, first = 0, None
    for index in range(len(tokens) - 1, -1, -1):
        token = tokens[index]
        follows_dot = index > 0 and tokens[index - 1].type == "DOT"
        if depth or token.type in CLOSERS:
            depth += (token.type in CLOSERS) - (token.type in OPENERS)
        elif token.type == "DOT":
            continue
        elif not token.value.isidentifier() or (token.value in KEYWORDS and not follows_dot):
            break
        elif not follows_dot:
            first = token
            break
        first = token
    return text[first.start : tokens[-1].end] if first else ""


def _loops(cursor: Cursor, text: str, offset: int) -> list[tuple[str, str]]:
    """A comprehension names its variable after its body, so the rest of each open bracket counts too."""
    tokens, depth = list(cursor.before), len(cursor.brackets)
    for token in grammar().lexer.tokens(text[: offset + _REACH], cursor.end) if cursor.place == "code" else ():
        depth += (token.type in OPENERS) - (token.type in CLOSERS)
        tokens.append(token)
        if depth <= 0:
            break
    loops = []
    for index, token in enumerate(tokens[:-3]):
        if token.type == "FOR" and tokens[index + 2].type == "IN":
            depth, end = 0, tokens[index + 2].end
            for part in tokens[index + 3 :]:
                depth += (part.type in OPENERS) - (part.type in CLOSERS)
                if depth < 0 or (depth == 0 and part.type in ("IF", "_NEWLINE")):
                    break
                end = part.end
            loops.append((tokens[index + 1].value, text[tokens[index + 2].end : end]))
    return loops
