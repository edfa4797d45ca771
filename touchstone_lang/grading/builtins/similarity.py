"""Likeness to a reference"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache

from ..faults import GradingError, Lack
from ..table import Share, builtin, refinement
from .numbers import whole
from .text import normalize

Reference = str
Span = int

_MAX_SPAN = 16
_MAX_PAIRS = 5_000_000_000  # a second or two of bit-parallel work


@refinement("Reference", "str")
def _check_reference(reference: str) -> None:
    if not reference.strip():
        raise Lack("the reference text is blank")


@refinement("Span", "float")
def _check_span(span: float) -> None:
    if not 1 <= whole(span) <= _MAX_SPAN:
        raise Lack(f"expected a number of words from 1 to {_MAX_SPAN}")


@builtin()
def edit_distance(text: str, other: str) -> int:
    """The fewest characters to insert, delete or replace to turn one text into the other (Levenshtein)."""
    if text == other:
        return 0
    short, long = sorted((text, other), key=len)
    if not short:
        return len(long)
    # Myers's algorithm: a column of the usual table is two integers, whose bits mark its steps up and down.
    places = _places(short, long)
    full, top = (1 << len(short)) - 1, 1 << (len(short) - 1)
    up, down, distance = full, 0, len(short)
    for character in long:
        same = places.get(character, 0) | down
        diagonal = (((same & up) + up) ^ up) | same
        rise, fall = down | ~(diagonal | up), up & diagonal
        if rise & top:
            distance += 1
        elif fall & top:
            distance -= 1
        rise = rise << 1 | 1
        up, down = (fall << 1 | ~(diagonal | rise)) & full, rise & diagonal & full
    return distance


@builtin()
def edit_similarity(text: str, other: str) -> Share:
    """1 for equal texts, falling to 0 as `edit_distance` reaches the length of the longer one."""
    return 1 - edit_distance(text, other) / max(len(text), len(other), 1)


@builtin()
def token_f1(text: str, reference: Reference) -> Share:
    """The F1 of the words that two texts share, without case, punctuation or articles, as SQuAD scores answers."""
    found, wanted = (Counter(normalize(each, articles=False).split()) for each in (text, reference))
    return f1_of(size_of(found & wanted), size_of(found), size_of(wanted))


@builtin()
def rouge_n(text: str, reference: Reference, n: Span = 1) -> Share:
    """ROUGE-N: the F1 of shared runs of `n` words. Words are those of `normalize`, with no stemming."""
    found, wanted = (runs_of(_tokens(each), int(n)) for each in (text, reference))
    return f1_of(size_of(found & wanted), size_of(found), size_of(wanted))


@builtin()
def rouge_l(text: str, reference: Reference) -> Share:
    """ROUGE-L: the F1 of the longest sequence of words that both texts hold in the same order."""
    short, long = sorted((_tokens(text), _tokens(reference)), key=len)
    places = _places(short, long)
    unmatched = full = (1 << len(short)) - 1
    for word in long:
        hits = unmatched & places.get(word, 0)
        unmatched = ((unmatched + hits) | (unmatched - hits)) & full
    return f1_of(len(short) - bin(unmatched).count("1"), len(short), len(long))


@builtin()
def rouge_s(text: str, reference: Reference, gap: Span = 4) -> Share:
    """ROUGE-S: the F1 of shared ordered pairs of words that have at most `gap` words between them."""
    found, wanted = (
        Counter(pair for step in range(1, int(gap) + 2) for pair in zip(tokens, tokens[step:]))
        for tokens in (_tokens(text), _tokens(reference))
    )
    return f1_of(size_of(found & wanted), size_of(found), size_of(wanted))


@builtin()
def bleu(text: str, reference: Reference | list[Reference], n: Span = 4) -> Share:
    """Sentence BLEU over runs of 1 to `n` words, against one reference or several.

    One is added to the counts of runs longer than a word (BLEU+1), so that a short answer can score above 0.
    """
    tokens, references = _tokens(text), _references(reference)
    log_precision = 0.0
    for size in range(1, int(n) + 1):
        found = runs_of(tokens, size)
        allowed: Counter[tuple[str, ...]] = Counter()
        for each in references:
            allowed |= runs_of(each, size)
        added = int(size > 1)
        shared = size_of(found & allowed) + added
        if not shared:
            return 0.0
        log_precision += math.log(shared / (size_of(found) + added)) / n
    nearest = min(map(len, references), key=lambda length: (abs(length - len(tokens)), length))
    return math.exp(log_precision + min(0, 1 - nearest / len(tokens)))


@builtin()
def gleu(text: str, reference: Reference | list[Reference], n: Span = 4) -> Share:
    """Google's GLEU: the lesser of precision and recall over runs of 1 to `n` words, for the best reference."""
    return best_gleu(_tokens(text), _references(reference), int(n))


@builtin(packages=("snowballstemmer",))
def meteor(text: str, reference: Reference | list[Reference], synonyms: list[list[str]] | None = None) -> Share:
    """METEOR: a mean of precision and recall that favours recall, less up to half for words out of order.

    Words pair up if they are equal, else by their Porter stems, else if one group of `synonyms` has both. The best
    reference counts. Needs snowballstemmer.
    """
    try:
        from snowballstemmer import stemmer
    except ImportError:
        raise GradingError("`meteor` needs a stemmer; install it with `pip install snowballstemmer`") from None
    stem = cache(stemmer("porter").stemWord)
    groups = {stem(word.lower()): str(number) for number, group in enumerate(synonyms or ()) for word in group}
    stages = (str, stem, lambda word: groups.get(stem(word), f" {word}"))
    return max(_meteor(_tokens(text), each, stages) for each in _references(reference))


def _meteor(words: list[str], reference: list[str], stages: Sequence[Callable[[str], str]]) -> float:
    paired: dict[int, int] = {}
    for key in stages:
        free: dict[str, list[int]] = {}
        for position in sorted(set(range(len(reference))) - set(paired.values())):
            free.setdefault(key(reference[position]), []).append(position)
        for position in reversed(range(len(words))):
            if position not in paired and (places := free.get(key(words[position]))):
                paired[position] = places.pop()
    if not paired:
        return 0.0
    chunks = sum(paired.get(position - 1) != place - 1 for position, place in paired.items())
    return len(paired) / (0.9 * len(reference) + 0.1 * len(words)) * (1 - 0.5 * (chunks / len(paired)) ** 3)


def best_gleu(words: list[str], references: list[list[str]], longest: int) -> float:
    found, *others = (
        sum((runs_of(tokens, size) for size in range(2, longest + 1)), runs_of(tokens, 1))
        for tokens in (words, *references)
    )
    return max(size_of(found & wanted) / max(size_of(found), size_of(wanted), 1) for wanted in others)


def listed_references(reference: str | list[str]) -> list[str]:
    if not reference:
        raise Lack("there is no reference text")
    return [reference] if isinstance(reference, str) else reference


def _references(reference: str | list[str]) -> list[list[str]]:
    return [_tokens(each) for each in listed_references(reference)]


def _tokens(text: str) -> list[str]:
    return normalize(text).split()


def runs_of(tokens: list[str], size: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(tokens[start:] for start in range(size))))


def size_of(counts: Counter[tuple[str, ...]] | Counter[tuple[str, str]] | Counter[str]) -> int:
    return sum(counts.values())


def f1_of(shared: int, found: int, wanted: int) -> float:
    return 2 * shared / (found + wanted) if shared else 0.0


def _places(short: Sequence[Hashable], long: Sequence[Hashable]) -> dict[Hashable, int]:
    """For each item of `short`, an integer whose bits are its positions."""
    if len(short) * len(long) > _MAX_PAIRS:
        raise GradingError(f"texts of lengths {len(short):,} and {len(long):,} are too long to compare")
    places: dict[Hashable, int] = {}
    for position, item in enumerate(short):
        places[item] = places.get(item, 0) | 1 << position
    return places
