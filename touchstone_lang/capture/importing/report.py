"""The account of an import."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from touchstone_lang.results.episode import Outcome
from touchstone_lang.store.episodes import Change


class Problem(NamedTuple):
    """Something that was left out."""

    where: str  # a file, and the line or item in it
    reason: str


@dataclass(slots=True)
class ImportReport:
    changes: Counter[Change] = field(default_factory=Counter)
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    problems: list[Problem] = field(default_factory=list)
