"""Pairs one case's better answers with its worse ones."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from touchstone_lang.plan.base import canonical, digest
from touchstone_lang.train.examples import Example

MOST_PAIRS = 4  # for one prompt, so that a case with many trials does not outweigh the rest
# A sandbox's host name or a session's id, which an agent's prompt can hold and which changes with every trial.
_RANDOM_ID = re.compile(rb"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{12}\b")


class Side(NamedTuple):
    score: float
    key: str  # of its completion
    example: Example


class Pairing:
    """Keeps only the few best and worst answers to each prompt. Each answer is used at most once."""

    def __init__(self, gap: float) -> None:
        self._gap = gap
        self._sides: dict[bytes, tuple[list[Side], list[Side]]] = {}

    def add(self, example: Example, score: float, *, may_be_chosen: bool) -> None:
        prompt = _RANDOM_ID.sub(b"", canonical([example.prompt, example.tools]))
        best, worst = self._sides.setdefault(prompt, ([], []))
        side = Side(score, digest(example.completion), example)
        if may_be_chosen:
            _keep(best, side, -1)
        _keep(worst, side, 1)

    def pairs(self) -> Iterator[tuple[Example, Example]]:
        for best, worst in self._sides.values():
            # An answer that was graded both ways shows noise in the grading, not a preference.
            scores = {side.key: side.score for side in best}
            unclear = {side.key for side in worst if self._apart(scores.get(side.key, side.score), side.score)}
            best, worst = ([side for side in sides if side.key not in unclear] for sides in (best, worst))
            for chosen, rejected in zip(best, worst, strict=False):
                if self._apart(chosen.score, rejected.score):
                    yield chosen.example, rejected.example

    def _apart(self, higher: float, lower: float) -> bool:
        return higher > lower and round(higher - lower, 9) >= self._gap


def _keep(sides: list[Side], side: Side, sign: int) -> None:
    ranked: dict[str, Side] = {}
    for kept in sorted([*sides, side], key=lambda entry: sign * entry.score):
        ranked.setdefault(kept.key, kept)
    sides[:] = list(ranked.values())[:MOST_PAIRS]
