"""Multiple choice"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from ..faults import Lack
from ..table import builtin, refinement
from ..values import Value, described, preview

if TYPE_CHECKING:
    from ..options import Reader

Options = Value

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


@refinement("Options", "Value")
def _check_options(options: Value) -> None:
    if options is None:
        return
    if type(options) not in (list, dict):
        raise Lack(f"the options are a list, or a map from label to text, not {described(options)}")
    if len(options) < 2:
        raise Lack("a choice needs at least two options")
    for option in (*options, *(options.values() if type(options) is dict else ())):
        if type(option) is not str or not option.strip():
            raise Lack(f"each option is a text that is not blank, not {described(option)}")
    folded = [option.strip().casefold() for option in options]
    if len(set(folded)) < len(folded):
        raise Lack(f"the option {preview(max(folded, key=folded.count), 60)} appears twice")


@builtin()
def choice(text: str, options: Options = None) -> str:
    """The one option that `text` picks. An answer that picks none, hedges or lists the options fails the line.

    `options` is a list such as `["positive", "negative"]`, by default A to D, or a map such as
    `{ A: "Paris", B: "Rome" }`, where a label or its text picks the label. "The answer is B" and `\\boxed{B}` count
    for more than a passing mention. Prose that names two labels and states neither fails, so ask for the label alone.
    """
    return _reader(_spellings(options)).one(text)


@builtin()
def choices(text: str, options: Options = None) -> list[str]:
    """All the options that `text` picks, in the order of `options`. Picking none fails the line."""
    picked = _reader(_spellings(options)).several(text)
    return [option for option in options or _LETTERS if option in picked]


@builtin()
def lettered(texts: list[str]) -> dict[str, str]:
    """Options labelled A, B, C and so on, as a map for `choice` and for the prompt."""
    if len(texts) > len(_LETTERS):
        raise Lack(f"{len(texts)} options are more than there are letters")
    return dict(zip(_LETTERS, texts))


@builtin()
def yes_no(text: str) -> bool:
    """`true` for an answer of yes or true, `false` for no or false. Both, or neither, fails the line."""
    spellings = (("yes", "yes"), ("true", "yes"), ("no", "no"), ("false", "no"))
    return _reader(spellings, ("no", "true", "false")).one(text) == "yes"


def _spellings(options: Value) -> tuple[tuple[str, str], ...]:
    labels = tuple((label, label) for label in options or _LETTERS[:4])
    if type(options) is not dict:
        return labels
    # A text that two options share, or that is also a label, tells nothing.
    folded = [spelling.strip().casefold() for spelling in (*options, *options.values())]
    return labels + tuple(
        (text, label) for label, text in options.items() if folded.count(text.strip().casefold()) == 1
    )


@lru_cache(maxsize=256)
def _reader(spellings: tuple[tuple[str, str], ...], guarded: tuple[str, ...] = ()) -> Reader:
    from ..options import Reader

    return Reader(dict(spellings), guarded)
