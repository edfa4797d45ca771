"""Which verdict a judge's word or a person's label stands for."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection

_YES = ("yes", "y", "true", "t", "1", "pass", "passed", "correct", "✓", "✔", "✅")
_NO = ("no", "n", "false", "f", "0", "fail", "failed", "incorrect", "✗", "✘", "❌")
YES_OR_NO = {**dict.fromkeys(_YES, "yes"), **dict.fromkeys(_NO, "no")}


def visible(text: str) -> str:
    """Without the characters that take no room, such as a zero-width space."""
    if text.isascii():
        return text
    normal = unicodedata.normalize("NFKC", text)
    return "".join(each for each in normal if unicodedata.category(each) != "Cf" and each != "\ufe0f")


def plain(value: object) -> str:
    """One spelling for what differs only in letter case, spacing, quotes or a full stop."""
    if value is None:
        return ""
    text = visible(str(value)).casefold().strip().lstrip("*_`\"' ").rstrip("*_`\"'.! ")
    whole = re.fullmatch(r"(-?\d+)[.,]0{1,2}", text)
    return whole[1] if whole else " ".join(text.replace("_", " ").split())


def verdict_named(value: object, verdicts: Collection[str]) -> str | None:
    """The whole value must name the verdict: a word that only starts with one, or holds one, names none."""
    if not isinstance(value, (str, int, float)):
        return None
    if isinstance(value, str) and value in verdicts:
        return value
    word = plain(value)
    if len(verdicts) == 2 and "yes" in verdicts and "no" in verdicts:
        return YES_OR_NO.get(word)
    return next((verdict for verdict in verdicts if plain(verdict) == word), None)
