"""Suggestions for misspelt names."""

from bisect import bisect
from collections.abc import Collection, Iterable

_LISTED = 12
_LONGEST = 200
_NEIGHBOURS = 30


def as_spelled(key: str, known: Collection[str]) -> str:
    """The one known key that differs from it at most in letter case, or else itself."""
    alike = [] if key in known else [each for each in known if each.casefold() == key.casefold()]
    return alike[0] if len(alike) == 1 else key


def closest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    word = word.casefold()[:_LONGEST]
    matches = get_close_matches(word, _likely(word, list(by_folded)), n=1, cutoff=0.66)
    return by_folded[matches[0]] if matches else None


def _likely(word: str, names: list[str]) -> list[str]:
    """Comparing is slow, so among many names only those that start or end most like the word are compared."""
    if len(names) <= 20 * _NEIGHBOURS:
        return names
    found = []
    for step in (1, -1):
        ordered = sorted(name[::step] for name in names)
        place = bisect(ordered, word[::step])
        found += [name[::step] for name in ordered[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS]]
    return found


def suggest(word: str, known: Iterable[str], plural: str = "names") -> str:
    """A hint: the nearest known name, or failing that the names to choose from."""
    names = list(known)
    if match := closest(word, names):
        return f"did you mean `{match}`?"
    if not names:
        return f"there are no {plural} here"
    listed = ", ".join(f"`{name}`" for name in names[:_LISTED])
    return f"the {plural} are {listed}" + (f" and {len(names) - _LISTED} more" if len(names) > _LISTED else "")
