"""Suggestions for misspelt names."""

from collections.abc import Iterable

_LISTED = 12


def closest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.66)
    return by_folded[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str], plural: str = "names") -> str:
    """A hint: the nearest known name, or failing that the names to choose from."""
    names = list(known)
    if match := closest(word, names):
        return f"did you mean `{match}`?"
    if not names:
        return f"there are no {plural} here"
    listed = ", ".join(f"`{name}`" for name in names[:_LISTED])
    return f"the {plural} are {listed}" + (f" and {len(names) - _LISTED} more" if len(names) > _LISTED else "")
