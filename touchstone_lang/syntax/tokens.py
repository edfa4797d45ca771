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
        alternatives = {
            "STRING": patterns["STRING"],
            "UNCLOSED": r'r?"""[\s\S]*|r?"[^\n]*',
            **{name: patterns[name] for name in ("NAME", "NUMBER", "_NEWLINE", "COMMENT")},
            "MARK": "|".join(map(re.escape, marks)),
            "STRAY": ".",
        }
        groups = "|".join(f"(?P<{name}>{pattern})" for name, pattern in alternatives.items())
        self.pattern = re.compile(rf"(?:{patterns['SPACE']})?+(?:{groups}|\Z)")

    def tokens(self, text: str, start: int = 0) -> Iterator[Token]:
        """A keyword has its own type here; the parser makes it a NAME where the keyword cannot stand."""
        fixed = self._fixed.get
        for match in self.pattern.finditer(text, start):
            if kind := match.lastgroup:
                value, end = match[kind], match.end()
                yield Token(fixed(value, kind), value, end - len(value), end)


def opens_block(previous: str) -> bool:
    """Whether a `{` outside brackets, after a token of this type, opens a block rather than a map."""
    return previous in _VALUE_ENDS
