"""A tree's score on one side of the split, paired with its base's."""

from touchstone_lang.decide.interval import Interval, difference_interval
from touchstone_lang.decide.tally import Results
from touchstone_lang.decide.units import by_unit, mean
from touchstone_lang.plan.base import Frozen


class Figures(Frozen):
    score: float | None  # over the graded trials; None with none
    floor: float  # with each error as 0. Every choice uses this, so crashing on a hard case gains nothing
    difference: float | None  # from the base, over the cases that both have graded
    interval: Interval  # of the difference; each end allows for the worst that the errors could hide
    cases: int
    errors: int


def paired(results: Results, base: Results) -> Figures:
    own, theirs = _scores(results), _scores(base)
    shared = [own[case] - theirs[case] for case in own if case in theirs]
    difference = mean(shared) if shared else None

    def end(errors_as: int) -> float:
        one, other = _filled(results, errors_as), _filled(base, 1 - errors_as)
        differences = {case: one[case] - other[case] for case in one}
        return difference_interval(by_unit(differences, results.groups))[errors_as]

    ends = [end(0), end(1), *([] if difference is None else [difference])]
    return Figures(
        score=mean(own.values()) if own else None,
        floor=round(mean(_filled(results, 0).values()), 12),
        difference=difference,
        interval=(0.0, 0.0) if results is base else (min(ends), max(ends)),
        cases=len(results.tallies),
        errors=sum(errors for _, _, errors, _ in results.tallies.values()),
    )


def _scores(results: Results) -> dict[str, float]:
    return {case: total / graded for case, (_, graded, _, total) in results.tallies.items() if graded}


def _filled(results: Results, errors_as: int) -> dict[str, float]:
    return {
        case: (total + errors * errors_as) / (graded + errors)
        for case, (_, graded, errors, total) in results.tallies.items()
    }
