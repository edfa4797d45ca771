"""Splits "sorry or apologies" into its terms. Quotes keep a phrase whole."""

import re

_JOINER = r",? (or|and|nor) "
_QUOTED = r"""["“”].+?["“”]|['‘].+?['’]"""
_TERM = re.compile(rf"(?:({_QUOTED})|(.+?))(?:{_JOINER}|, |$)", re.IGNORECASE)


def is_joined(text: str) -> bool:
    return re.search(_JOINER, text, re.IGNORECASE) is not None


def split(text: str) -> tuple[list[str], set[str]]:
    """The terms, and the words that join them. Commas separate only in a list that has such a word."""
    if not is_joined(text):
        return [text], set()
    found = _TERM.findall(re.sub(r"(?i)^(?:either|both) (?!(?:or|and) )", "", text))
    terms = [quoted[1:-1] if quoted else plain for quoted, plain, _ in found]
    return list(dict.fromkeys(terms)), {joiner.lower() for *_, joiner in found if joiner}
