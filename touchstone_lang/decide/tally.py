"""Trials added up by case, which is all that summaries, gates and pinned files need of them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import groupby, starmap
from operator import itemgetter

from touchstone_lang.results.run import Run, TrialResult

# Passed trials, graded trials, errors and the sum of the scores. A plain tuple: there can be one for every trial.
Tally = tuple[int, int, int, float]

NEVER_RUN: Tally = (0, 0, 1, 0.0)  # it counts as one error


@dataclass(frozen=True, slots=True)
class Results:
    """What one candidate did, in a run or in a pinned file."""

    name: str
    trials: list[TrialResult]
    tallies: dict[str, Tally]  # by case id
    groups: Mapping[str, str]  # by case id, for the cases that declare one

    @classmethod
    def of(cls, name: str, trials: list[TrialResult], groups: Mapping[str, str]) -> "Results":
        return cls(name, trials, _tallies(trials), groups)

    def within(self, cases: Collection[str]) -> "Results":
        wanted = cases if isinstance(cases, set | frozenset | dict) else set(cases)
        tallies = {case: tally for case, tally in self.tallies.items() if case in wanted}
        if len(tallies) == len(self.tallies):
            return self
        return Results(self.name, [trial for trial in self.trials if trial[1] in wanted], tallies, self.groups)

    def split(self, parts: Mapping[str, str]) -> dict[str, "Results"]:
        """These results divided in one pass, given the part that each case id belongs to."""
        split = {part: Results(self.name, [], {}, self.groups) for part in dict.fromkeys(parts.values())}
        for case, tally in self.tallies.items():
            if case in parts:
                split[parts[case]].tallies[case] = tally
        for trial in self.trials:
            if trial[1] in parts:
                split[parts[trial[1]]].trials.append(trial)
        return split


def results_of(run: Run) -> dict[str, Results]:
    """Each candidate's results, in the plan's order."""
    plan = run.plan
    trials: dict[str, list[TrialResult]] = {candidate.name: [] for candidate in plan.candidates}
    for name, block in groupby(run.trials, itemgetter(0)):
        trials[name].extend(block)
    groups = {
        name: {case.id: case.group for case in variation.cases if case.group is not None}
        for name, variation in plan.variations.items()
    }
    return {each.name: Results.of(each.name, trials[each.name], groups[each.variation]) for each in plan.candidates}


def in_order(cases: list[str], tallies: Mapping[str, Tally]) -> list[Tally]:
    return list(tallies.values()) if _aligned(cases, tallies) else [tallies.get(case, NEVER_RUN) for case in cases]


def shared_cases(cases: list[str], tallies: Mapping[str, Tally]) -> list[str]:
    return cases if _aligned(cases, tallies) else [case for case in cases if case in tallies]


def _aligned(cases: list[str], tallies: Mapping[str, Tally]) -> bool:
    """The usual state, and in a large suite much quicker to confirm than looking each case up."""
    return len(cases) == len(tallies) and cases == list(tallies)


def _tallies(trials: list[TrialResult]) -> dict[str, Tally]:
    if len(trials) < 2 or trials[0].case != trials[1].case:  # probably one trial of each case
        singles = starmap(cache(_tally_of), map(itemgetter(3, 4), trials))
        tallies = dict(zip(map(itemgetter(1), trials), singles, strict=True))
        if len(tallies) == len(trials):
            return tallies
    tallies = {}
    for case, outcome, score in map(itemgetter(1, 3, 4), trials):
        passed, graded, errors, total = tallies.get(case, (0, 0, 0, 0.0))
        if outcome == "error":
            tallies[case] = passed, graded, errors + 1, total
        else:
            tallies[case] = passed + (outcome == "passed"), graded + 1, errors, total + (score or 0.0)
    return tallies


def _tally_of(outcome: str, score: float | None) -> Tally:
    return NEVER_RUN if outcome == "error" else (int(outcome == "passed"), 1, 0, score or 0.0)
