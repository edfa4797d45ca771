"""Penn Treebank tokens, in lower case: punctuation, the last full stop and endings such as n't stand alone."""

from __future__ import annotations

import re
import unicodedata

_MARKS = r"\.{3}|--|[:,](?!\d)|[;@#$%&?!\[\](){}<>]"
_LAST_STOP = r"(?<=[^.])(?<!\b[a-z]\.[a-z])\.(?=[\])}>'\s]*$)"
_ENDINGS = (r"(?<=[^'])'(?= )", r"(?:'[smd]|'ll|'re|'ve|n't)(?= )")
_FUSED = r"\b(?:can(?=not\b)|(?:gon|wan)(?=na\b)|got(?=ta\b)|(?:gim|lem)(?=me\b))|(?<!\w)'t(?=(?:is|was)\b)"


def tokens(text: str) -> list[str]:
    text = _with_paired_quotes(" ".join(text.lower().split()))
    for pattern in (_LAST_STOP, _MARKS, *_ENDINGS, _FUSED):
        text = re.sub(pattern, r" \g<0> ", text + " ")
    return text.split()


def _with_paired_quotes(text: str) -> str:
    """An opening quotation mark becomes two backticks, and a closing one two apostrophes."""
    inside = False

    def mark(quote: re.Match[str]) -> str:
        nonlocal inside
        before = text[quote.start() - 1] if quote.start() else " "
        may_open = before in " <" or (unicodedata.category(before)[0] == "P" and before not in ".!?")
        inside = quote[0] == "``" or (quote[0] == '"' and may_open and not inside)
        return " `` " if inside else " '' "

    return re.sub("``|''|\"", mark, text)
