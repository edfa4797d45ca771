"""Markdown's fenced code blocks."""

from __future__ import annotations

import re
from typing import NamedTuple

_FENCE = r"(?<![`~])(`{3,}|~{3,})"
_MARGIN = r"[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?"  # of a quotation or a list item
_INLINE_LANGUAGE = r"(?i)(json|python|sql|xml|html)\b"


class Block(NamedTuple):
    language: str  # in lower case; empty when the fence names none
    code: str


def blocks(text: str) -> list[Block]:
    """Every block, in order. Models also open a fence after prose, close it after code, and leave it open."""
    found: list[Block] = []
    if "```" not in text and "~~~" not in text:
        return found
    fence, language, margin = "", "", ""
    body: list[str] = []
    for line in text.replace("\r\n", "\n").split("\n"):
        if fence:
            line = line[: len(margin)].lstrip(" \t>" if ">" in margin else None) + line[len(margin) :]
            code = line.rstrip().rstrip(fence[0])
            closes = len(line.rstrip()) - len(code) >= len(fence)
            if not closes or code.strip():
                body.append(code if closes else line)
            if closes:
                found.append(Block(language, "\n".join(body)))
                fence = ""
        elif opening := re.search(_FENCE, line):
            before, rest = line[: opening.start()], line[opening.end() :]
            if opening[1] in rest:
                found.append(_inline(rest[: rest.index(opening[1])]))
            elif not before.strip() or (opening[1][0] == "`" and len(rest.split()) <= 1):
                fence, body = opening[1], []
                language = re.split(r"[\s:,{]", rest.strip().lower(), maxsplit=1)[0]
                margin = before if re.fullmatch(_MARGIN, before) else ""
    if fence and any(map(str.strip, body)):
        found.append(Block(language, "\n".join(body)))
    return found


def _inline(content: str) -> Block:
    named = re.match(_INLINE_LANGUAGE, content)
    return Block(named[1].lower(), content[named.end() :].strip()) if named else Block("", content.strip())
