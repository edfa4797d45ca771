"""What an import could not carry over, or carried over with a difference, and where that was written."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.errors import UserError
from touchstone_lang.scrub import scrub_secrets
from touchstone_lang.syntax.writing import literal

_EXCERPT = 60


class Place(NamedTuple):
    path: Path
    line: int

    def __str__(self) -> str:
        relative = os.path.relpath(self.path)
        return f"{self.path if relative.startswith('..') else relative}:{self.line}"

    def mistake(self, message: str, hint: str = "") -> UserError:
        return UserError(f"{self}: {message}", hint)


class Untranslatable(Exception):
    """The config is sound, but this part has no equivalent. The argument says why."""


class Remark(NamedTuple):
    place: Place
    message: str


@dataclass
class Remarks:
    gaps: set[Remark] = field(default_factory=set)  # each is a `todo` in the spec
    notes: dict[str, Place] = field(default_factory=dict)  # each once, at its first place
    keys: set[str] = field(default_factory=set)  # the credentials that the config spells out

    def todo(self, place: Place, reason: object) -> str:
        """Record a gap, and give the source that stands for it."""
        message = self.scrubbed(str(reason))
        self.gaps.add(Remark(place, message))
        return f"todo({literal(f'{place.path.name}:{place.line}: {message}')})"

    def note(self, place: Place, message: str) -> None:
        self.notes.setdefault(self.scrubbed(message), place)

    def scrubbed(self, text: str) -> str:
        return scrub_secrets(text, sorted(self.keys, key=len, reverse=True))


def excerpt(value: object) -> str:
    # Scrubbed first, since half a key is no longer recognised.
    text = " ".join(scrub_secrets(str(value)).split())
    return f"`{text}`" if len(text) <= _EXCERPT else f"`{text[:_EXCERPT].rpartition(' ')[0]} ...`"
