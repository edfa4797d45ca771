"""Numbers a plan's trials: by candidate, then case, then trial."""

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Plan


class Positions:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.starts = [0, *accumulate(len(plan.cases_of(each)) * plan.trials for each in plan.candidates)]

    @cached_property
    def _candidates(self) -> dict[str, tuple[int, list[Case], dict[str, int]]]:
        plan = self._plan
        indexes = {name: {case.id: at for at, case in enumerate(each.cases)} for name, each in plan.variations.items()}
        return {
            each.name: (start, plan.cases_of(each), indexes[each.variation])
            for each, start in zip(plan.candidates, self.starts, strict=False)
        }

    def of(self, candidate: str, case: str, number: int) -> int:
        start, _, indexes = self._candidates[candidate]
        return start + indexes[case] * self._plan.trials + number - 1

    def case(self, candidate: str, case: str) -> Case:
        """The case as this candidate was given it."""
        _, cases, indexes = self._candidates[candidate]
        return cases[indexes[case]]

    def trial_at(self, position: int) -> tuple[str, str, int]:
        index = bisect_right(self.starts, position) - 1
        candidate = self._plan.candidates[index]
        case, number = divmod(position - self.starts[index], self._plan.trials)
        return candidate.name, self._plan.cases_of(candidate)[case].id, number + 1
