"""Splits text into the grammar's terminals with one regular expression. Any text splits, so that editors can ask."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

OPENERS = frozenset({"LPAR", "LSQB", "LBRACE"})
CLOSERS = frozenset({"RPAR", "RSQB", "RBRACE"})
CLOSER_OF = {"(": ")", "[": "]", "{": "}"}
_VALUE_ENDS = CLOSERS | {"NAME", "NUMBER", "STRING", "TRUE", "FALSE", "NULL"}


@dataclass(slots=True)
class Token:
    type: str  # a terminal of the grammar, or UNCLOSED for a string with no end, or STRAY for any other character
    value: str
    start: int
    end: int


class Lexer:
    def __init__(self, patterns: dict[str, str], fixed: dict[str, str]) -> None:
        self._fixed = fixed
        marks = sorted((text for text in fixed if not text.isalpha()), key=len, reverse=True)
        alternatives = {  # the commonest first, where the order does not matter
            "_NEWLINE": patterns["_NEWLINE"],
            "PUNCTUATION": r"[(){}\[\],:]",
            "STRING": patterns["STRING"],
            "UNCLOSED": r'r?"""[\s\S]*|r?"[^\n]*',
            **{name: patterns[name] for name in ("NAME", "NUMBER", "COMMENT")},
            "MARK": "|".join(map(re.escape, marks)),
            "STRAY": ".",
        }
        space = patterns["SPACE"].removesuffix("+") + "*+"
        groups = "|".join(f"(?P<{name}>{pattern})" for name, pattern in alternatives.items())
        self._pattern = re.compile(rf"{space}(?:{groups}|\Z)")
        self._any = f"{space}(?>{'|'.join(alternatives.values())})"

    def tokens(self, text: str, start: int = 0) -> Iterator[Token]:
        """A keyword has its own type here; the parser makes it a NAME where the keyword cannot stand."""
        fixed, new = self._fixed.get, object.__new__
        for match in self._pattern.finditer(text, start):
            if kind := match.lastgroup:
                token = new(Token)  # `Token(...)` costs twice as much
                token.value = value = match[kind]
                token.type = fixed(value, kind)
                token.end = end = match.end()
                token.start = end - len(value)
                yield token

    def count(self, text: str) -> int:
        return re.subn(self._any, "", text.rstrip())[1]

    def has_more_than(self, count: int, text: str) -> bool:
        return len(text) > count and re.match(f"(?:{self._any}){{{count + 1}}}+", text) is not None


def opens_block(previous: str) -> bool:
    """Whether a `{` outside brackets, after a token of this type, opens a block rather than a map."""
    return previous in _VALUE_ENDS
