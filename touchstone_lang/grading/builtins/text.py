"""Text"""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import Literal

from ..faults import Lack
from ..operators import bound_length
from ..table import builtin, refinement
from ..typography import as_typed
from ..values import Value, as_text, preview

Needle = str
Marker = str

_JOINT = re.compile("'|-(?! )")
# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
# `\w` leaves out combining marks, which Indic and Thai words are full of.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff\u0e31-\u0e3a\u0e47-\u0e4e"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[{_MARKS}])"
# As in C++, C#, the grade B+ and the blood group AB-.
_ENDING = r"(?:\+\+|#(?!\w)|(?:(?<=\b[A-Za-z])|(?<=\b(?:AB|ab)))[+-](?![\w+-]))?"
_WORD = rf"[{_UNSPACED}]|{_LETTER}+(?:(?:['’_\u2010\u2011-]|(?<=\d)[.,](?=\d)){_LETTER}+)*{_ENDING}"
_ASCII_WORD = r"[A-Za-z0-9]+(?:(?:['_-]|(?<=\d)[.,](?=\d))[A-Za-z0-9]+)*" + _ENDING
_SENTENCE_END = r"""(?<![.!?…])[.!?…]+["'”’)*_]*(?=\s+[^\sa-z])|[。！？।۔؟]+|\n[ \t\r]*(?=\n|[-*•] |\d+[.)] )"""
_NOT_AN_END = r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|Jr|Sr|vs|Fig|e\.g|i\.e|[A-HJ-Z])|(?:^|\n) *\d+)\Z"


@refinement("Needle", "str")
def _check_needle(part: str) -> None:
    # Spaces alone are far more often an empty cell than something to look for.
    if not part.strip(" \u00a0"):
        raise Lack(
            'the text to look for is blank, so any answer would hold it; for a space, write `matches(text, " ")`'
        )


@refinement("Marker", "str")
def _check_marker(marker: str) -> None:
    if not marker:
        raise Lack("the text to look for is empty")


def _cased(text: str, ignore_case: bool) -> str:
    return text.casefold() if ignore_case else text


@builtin()
def contains(text: str, part: Needle, ignore_case: bool = False, ignore_style: bool = False) -> bool:
    """Whether `part` occurs in `text`. For an item of a list, or a key of a map, write `item in whole`.

    With `ignore_style` both are read as `unstyled` gives them, unless `part` is only symbols, such as a curly quote.
    """
    if ignore_style and any(map(str.isalnum, part)):
        text, part = as_typed(text), as_typed(part)
    return part.casefold() in text.casefold() if ignore_case else part in text


@builtin()
def contains_word(text: str, phrase: Needle, ignore_case: bool = True) -> bool:
    """Whether the words of `phrase` occur together as whole words: "cat" is not in "category", nor "5" in "5.5"."""
    if not (wanted := _spaced_phrase(phrase, ignore_case)):
        raise Lack(f"there is no word in {preview(phrase, 60)}")
    return wanted in _spaced(text, ignore_case)


def _spaced(text: str, ignore_case: bool) -> str:
    """Its words, each between spaces. "Paris" is a word of "Paris's" and of "Paris-based"."""
    found = words(_cased(as_typed(text), ignore_case))
    return _JOINT.sub(" ", f" {' '.join(found)} ") if found else ""


_spaced_phrase = lru_cache(64)(_spaced)


@builtin()
def starts_with(text: str, part: Needle, ignore_case: bool = False) -> bool:
    """Whether `text` begins with `part`."""
    return _cased(text, ignore_case).startswith(_cased(part, ignore_case))


@builtin()
def ends_with(text: str, part: Needle, ignore_case: bool = False) -> bool:
    """Whether `text` ends with `part`."""
    return _cased(text, ignore_case).endswith(_cased(part, ignore_case))


@builtin()
def count(text: str, part: Marker, ignore_case: bool = False) -> int:
    """How often `part` occurs in `text`, without overlaps."""
    return _cased(text, ignore_case).count(_cased(part, ignore_case))


@builtin()
def lower(text: str) -> str:
    """`text` in lower case."""
    return text.lower()


@builtin()
def upper(text: str) -> str:
    """`text` in upper case."""
    return text.upper()


@builtin()
def unicode_form(text: str, form: Literal["NFC", "NFD", "NFKC", "NFKD"] = "NFC") -> str:
    """`text` in a normal form of Unicode, so that é is the same whether it was written as one character or two."""
    return unicodedata.normalize(form, text)


@builtin()
def unstyled(text: str) -> str:
    """`text` as a keyboard would type it: with straight quotes, plain spaces and hyphens, no full-width letters, and
    each accent joined to its letter.
    """
    return as_typed(text)


@builtin()
def trim(text: str, characters: str | None = None) -> str:
    """`text` without white space, or without any of `characters`, at either end."""
    return text.strip(characters)


@builtin()
def nonblank(text: str) -> str:
    """`text`, trimmed. A blank one fails the line, or in the spec's own data is a compile error."""
    if not text.strip():
        raise Lack("the text is blank")
    return text.strip()


@builtin()
def string(value: Value) -> str:
    """A value as a template shows it: text as it is, anything else as JSON."""
    return as_text(value)


@builtin()
def normalize(text: str, articles: bool = True) -> str:
    """The words of `text` in lower case, one space apart. With `articles: false`, "a", "an" and "the" go too,
    unless they come last, as in "vitamin A".

    A number keeps its sign and decimal point and loses its commas; `C++`, `C#` and `B+` keep their endings.
    """
    folded = unicodedata.normalize("NFKC", as_typed(text)).casefold()
    folded = re.sub(r"'|(?<=\d),(?=\d{3}(?!\d))", "", folded)
    word = rf"[{_UNSPACED}]|(?:(?<![\w.-])-?\.?(?=\d))?{_LETTER}+(?:(?<=\d)[.,/](?=\d){_LETTER}+)*{_ENDING}"
    found = re.findall(word, folded)
    if not articles:
        found = [each for each in found[:-1] if each not in ("a", "an", "the")] + found[-1:]
    # A text of symbols alone must not equal every other such text.
    return " ".join(found or folded.split())


@builtin()
def words(text: str) -> list[str]:
    """The words of `text`, without punctuation. "don't", "well-known" and "3.14" are one word each."""
    return re.findall(_ASCII_WORD if text.isascii() else _WORD, text)


@builtin()
def lines(text: str) -> list[str]:
    """The lines of `text` that are not blank."""
    return [line for line in text.splitlines() if line.strip()]


@builtin()
def paragraphs(text: str) -> list[str]:
    """The parts of `text` that blank lines separate."""
    return [part.strip() for part in re.split(r"\n[ \t\r]*\n", text) if part.strip()]


@builtin()
def sentences(text: str) -> list[str]:
    """The sentences and list items of `text`. Decimal points, initials and titles such as "Dr." end none."""
    found, start = [], 0
    not_an_end = re.compile(_NOT_AN_END)
    for end in re.finditer(_SENTENCE_END, text):
        if end[0] != "." or not not_an_end.search(text, max(0, end.start() - 8), end.start()):
            found.append(text[start : end.end()].strip())
            start = end.end()
    return [sentence for sentence in (*found, text[start:].strip()) if sentence]


@builtin()
def split(text: str, separator: Marker | None = None) -> list[str]:
    """The parts of `text` between each `separator`, or between runs of white space."""
    return text.split(separator)


@builtin()
def join(items: list[Value], separator: str = "") -> str:
    """The items as one text, with `separator` between them."""
    texts = [as_text(item) for item in items]
    bound_length(sum(map(len, texts)) + len(separator) * len(texts))
    return separator.join(texts)


@builtin()
def replace(text: str, old: Marker, new: str) -> str:
    """`text` with `new` in place of every `old`."""
    bound_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


@builtin()
def after(text: str, marker: Marker) -> str:
    """What follows the last `marker`, trimmed, as in `after(output, "####")`. Fails the line without one."""
    _, found, rest = text.rpartition(marker)
    return _trimmed(rest, found, marker)


@builtin()
def before(text: str, marker: Marker) -> str:
    """What precedes the first `marker`, trimmed. Fails the line without one."""
    head, found, _ = text.partition(marker)
    return _trimmed(head, found, marker)


@builtin()
def between(text: str, start: Marker, end: Marker) -> str:
    """What the last `start` and `end` enclose, trimmed, as in `between(output, "<answer>", "</answer>")`."""
    head, found, _ = text.rpartition(end)
    _trimmed("", found, end)
    _, found, rest = head.rpartition(start)
    return _trimmed(rest.partition(end)[0], found, start)


def _trimmed(part: str, found: str, marker: str) -> str:
    if not found:
        raise Lack(f"the text has no {preview(marker, 60)}")
    return part.strip()
