"""What moved from one run to the next."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from touchstone_lang.decide.decision import Decision
from touchstone_lang.results.run import Run, TrialResult

Tallies = dict[tuple[str, str], tuple[int, int]]  # by candidate and case: the trials passed, and those graded


class Move(NamedTuple):
    candidate: str
    case: str
    before: tuple[int, int]
    after: tuple[int, int]


class GateMove(NamedTuple):
    name: str
    before: str
    after: str


@dataclass(frozen=True)
class Standing:
    """All that is remembered of earlier runs."""

    tallies: Tallies = field(default_factory=dict)
    cases: tuple[str, ...] = ()
    gates: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Movement:
    fixed: list[Move]  # a greater share of their trials passes
    broken: list[Move]
    added: list[str]
    removed: list[str]
    gates: list[GateMove]


def standing_of(run: Run, decision: Decision, earlier: Standing | None = None) -> Standing:
    """A case that this run did not grade stands as it did: an error is neither a fix nor a break."""
    tallies = _tallies(run.trials)
    cases = dict.fromkeys(case.id for _, case in run.plan.all_cases())
    names = {candidate.name for candidate in run.plan.candidates}
    for key, tally in earlier.tallies.items() if earlier else ():
        if key not in tallies and key[0] in names and key[1] in cases:
            tallies[key] = tally
    return Standing(tallies, tuple(cases), {gate.name: gate.verdict for gate in decision.gates})


def _tallies(trials: Iterable[TrialResult]) -> Tallies:
    tallies: Tallies = {}
    for trial in trials:
        if trial.outcome != "error":
            passed, graded = tallies.get(key := trial[:2], (0, 0))
            tallies[key] = passed + (trial.outcome == "passed"), graded + 1
    return tallies


def movement(before: Standing, after: Standing) -> Movement:
    fixed: list[Move] = []
    broken: list[Move] = []
    for key, now in after.tallies.items():
        then = before.tallies.get(key, now)
        if gain := now[0] * then[1] - then[0] * now[1]:
            (fixed if gain > 0 else broken).append(Move(*key, then, now))
    old, new = set(before.cases), set(after.cases)
    return Movement(
        fixed,
        broken,
        [case for case in after.cases if case not in old],
        [case for case in before.cases if case not in new],
        [
            GateMove(name, before.gates[name], now)
            for name, now in after.gates.items()
            if before.gates.get(name, now) != now
        ],
    )
