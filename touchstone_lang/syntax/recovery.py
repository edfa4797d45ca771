"""Finds where a broken statement ends, so that parsing can go on after it."""

import re
from typing import NamedTuple

from touchstone_lang.syntax.grammar import grammar
from touchstone_lang.syntax.keywords import STATEMENT_KEYWORDS
from touchstone_lang.syntax.tokens import CLOSER_OF, CLOSERS, OPENERS, opens_block

SKIPPED_BLOCK = "_"  # the kind of a block whose header did not parse

_RECENT = 64  # how far back a closing bracket looks for its partner, which keeps the scan linear
_KEYWORD = "|".join(STATEMENT_KEYWORDS)
_NEXT_LINE = re.compile(r"(?:[^\S\n]*+(?:#.*+)?\n)*+([^\S\n]*+)(.{0,200})")
_STATEMENT = re.compile(rf"(?:{_KEYWORD})\s+[^\s:]|\w+\s*=(?!=)|\w+ [\w\"].*\{{|\w+ \{{")
_HEADER = re.compile(rf"(?!(?:{_KEYWORD})\b)\w++(?! *[=:])")
_END_OF_LINE = re.compile(r"[^\S\n]*(?:#|\n|\Z)")
_INDENT = re.compile(r"[^\S\n]*")


class Broken(NamedTuple):
    start: int
    end: int
    words: list[str]  # its first few
    body: int | None  # for a block's header, where the statements of that block begin


def indent_at(text: str, offset: int) -> int:
    indent = _INDENT.match(text, text.rfind("\n", 0, offset) + 1)
    assert indent is not None
    return len(indent[0].expandtabs(4))


def next_line(text: str, offset: int) -> tuple[int, str, int]:
    """The indentation, text and start of the first line of code from `offset` on."""
    line = _NEXT_LINE.match(text, offset)
    assert line is not None
    return len(line[1].expandtabs(4)), line[2], line.start(2)


def broken_statement(text: str, start: int, block: int | None) -> Broken:
    """`block` is the offset of the `{` around the statement. Brackets may be unbalanced; indentation then decides."""
    margin = indent_at(text, start)
    may_be_header = _HEADER.match(text, start) is not None
    words: list[str] = []
    waiting: list[str] = []
    previous = "_NEWLINE"

    def ending(end: int, body: int | None = None) -> Broken:
        return Broken(start, end, words, body)

    for token in grammar().lexer.tokens(text, start):
        kind = token.type
        if len(words) < 4 and token.value.isidentifier():
            words.append(token.value)
        if kind == "_NEWLINE" and previous != kind:
            indent, line, at = next_line(text, token.end)
            if may_be_header and not waiting and line.startswith("{"):
                return ending(at, at + 1)
            if may_be_header and not waiting and indent > margin and _STATEMENT.match(line):
                return ending(_end_of_indented(text, token.start, margin))
            if not waiting and not (indent > margin and line and not _STATEMENT.match(line) and line[0] != "}"):
                return ending(token.start)
            if (indent <= margin and _STATEMENT.match(line)) or (indent < margin and line.startswith("}")):
                return ending(token.start)
        elif kind == "UNCLOSED":
            shares_a_line = block is not None and text.find("\n", block, token.end) < 0
            if shares_a_line and token.value.rstrip().endswith("}"):
                return ending(token.start + token.value.rindex("}"))
            if may_be_header and "\n" not in token.value and token.value.rstrip().endswith("{"):
                brace = token.start + token.value.rindex("{")
                return ending(brace, brace + 1)
        elif kind in OPENERS:
            ends_the_line = _END_OF_LINE.match(text, token.end)
            in_place = (not waiting and opens_block(previous)) or (ends_the_line and previous not in ("COLON", "COMMA"))
            if kind == "LBRACE" and may_be_header and in_place and not (waiting and previous in OPENERS):
                return ending(token.start, token.end)
            waiting.append(CLOSER_OF[token.value])
        elif kind in CLOSERS:
            if kind == "RBRACE" and block is not None and token.start > start and "}" not in waiting[-_RECENT:]:
                return ending(token.start)
            if token.value in waiting[-_RECENT:]:
                while waiting.pop() != token.value:
                    pass
            elif waiting:
                waiting.pop()
        if kind != "COMMENT":
            previous = kind
    return ending(len(text))


def _end_of_indented(text: str, end: int, margin: int) -> int:
    """The end of a block that lacks its `{`: the lines indented under it, and its `}` if it has one."""
    while True:
        indent, line, at = next_line(text, end)
        if not line or indent <= margin:
            return at + 1 if indent == margin and line.startswith("}") else end
        end = text.find("\n", at)
        if end < 0:
            return len(text)
