"""One side of a comparison: a candidate in a run, or one that was pinned."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from touchstone_lang.decide.grading_hash import grading_hashes
from touchstone_lang.decide.tally import Results, Tally, results_of
from touchstone_lang.decide.usage import Usage, usage_of
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.model import Price
from touchstone_lang.plan.plan import Plan
from touchstone_lang.plan.selection import selected_cases
from touchstone_lang.results.run import Opened, Run

ALL_SUITES = "*"


class PinnedCase(NamedTuple):
    """All that is kept of a case besides its tally and its group."""

    suite: str
    grading: str  # its hash, or "" if that is not known
    tags: tuple[str, ...]


@dataclass(frozen=True)
class Side:
    results: Results
    model: str | None = None  # the model's id
    graded_with: Opened = field(default_factory=dict)  # what its Python graders read
    # Of a candidate in a run:
    plan: Plan | None = None
    planned: list[Case] = field(default_factory=list)
    unrun: Mapping[str, int] = field(default_factory=dict)  # by case id, the trials that the run never reached
    whole: bool = True  # False if the run was cut short, or limited by `--only`
    # Of one that was pinned:
    pinned_cases: dict[str, PinnedCase] = field(default_factory=dict)
    pinned_usage: Mapping[str, Usage] = field(default_factory=dict)  # by suite, and for ALL_SUITES
    price: Price | None = None  # as declared, which its usage was counted at
    graded_as: list[Case] | None = None  # the cases of a plan, once it is known to have their grading

    @cached_property
    def cases(self) -> list[Case]:
        """Pinned ones have only what gates select them by."""
        groups = self.results.groups
        return self.planned or [
            Case(id=id_, suite=suite, messages=[], grading="", values=[], tags=tags, group=groups.get(id_))
            for id_, (suite, _, tags) in self.pinned_cases.items()
        ]

    @cached_property
    def pinned_counts(self) -> Counter[str]:
        """How many cases were pinned, by suite and for ALL_SUITES."""
        counts = Counter(case.suite for case in self.pinned_cases.values())
        counts[ALL_SUITES] = len(self.pinned_cases)
        return counts

    @property
    def name(self) -> str:
        return self.results.name

    def tallies(self) -> dict[str, Tally]:
        """A tally for every case, in which trials that were never run count as errors."""
        if not self.unrun:
            return self.results.tallies
        tallies = dict(self.results.tallies)
        for case, trials in self.unrun.items():
            passed, graded, errors, score = tallies.get(case, (0, 0, 0, 0.0))
            tallies[case] = passed, graded, errors + trials, score
        return tallies

    @cached_property
    def hashes(self) -> dict[str, str]:
        """The hash of each case's grading, where it is known."""
        if self.plan is None:
            return {id_: case.grading for id_, case in self.pinned_cases.items() if case.grading}
        return grading_hashes(self.plan, self.cases)

    def judges(self, cases: Iterable[Case]) -> set[str]:
        plan = self.plan
        if plan is None or not any(grading.judges for grading in plan.gradings.values()):
            return set()
        return {judge for case in cases for judge in plan.judges_of(case)}

    def usage(self, suite: str | None) -> Usage:
        if self.plan is None:
            return self.pinned_usage.get(suite or ALL_SUITES, {})
        if suite is None:
            return usage_of(self.results.trials)
        return usage_of(self.results.within({case.id for case in self.cases if case.suite == suite}).trials)


def sides_of(run: Run) -> dict[str, Side]:
    """Each candidate's side, in the plan's order."""
    plan, whole = run.plan, run.status == "finished" and not run.only
    sides, selected = {}, selected_cases(plan, run.only)
    for candidate, results in zip(plan.candidates, results_of(run).values(), strict=True):
        cases = selected[candidate.name]
        unrun = {} if len(results.trials) >= len(cases) * plan.trials else _unrun(run, cases, results.tallies)
        sides[candidate.name] = Side(
            results, candidate.model.id, run.graded_with, plan, cases, unrun, whole, price=candidate.model.price
        )
    return sides


def as_rival(baseline: Side, candidate: Side, name: str) -> Side:
    """A baseline from outside the run, to be ranked beside it. Its cases are grouped as the run groups them."""
    groups = {**baseline.results.groups, **candidate.results.groups}
    return replace(baseline, results=replace(baseline.results, name=name, groups=groups))


def graded_differently(candidate: Side, baseline: Side) -> list[str]:
    """The shared cases whose results cannot be compared, because their grading changed in between."""
    plan, changed = candidate.plan, []
    if plan is None or not (plan is baseline.plan or candidate.cases is baseline.graded_as):
        before = baseline.hashes
        changed = [case for case, now in candidate.hashes.items() if before.get(case, now) != now]
    if not changed_files(candidate, baseline):
        return changed
    by_code = (case.id for case in candidate.cases if plan is None or plan.gradings[case.grading].may_run_python)
    return [*dict.fromkeys([*changed, *filter(baseline.results.tallies.__contains__, by_code)])]


def changed_files(candidate: Side, baseline: Side) -> list[str]:
    """Those that the Python graders of both read."""
    return sorted(path for path, now in candidate.graded_with.items() if baseline.graded_with.get(path, now) != now)


def _unrun(run: Run, cases: list[Case], tallies: Mapping[str, Tally]) -> dict[str, int]:
    unrun = {}
    for case in cases:
        _, graded, errors, _ = tallies.get(case.id, (0, 0, 0, 0.0))
        done = graded + errors
        # A finished Harbor job may hold more trials of one case than of another.
        if done < (1 if run.status == "finished" else run.plan.trials):
            unrun[case.id] = run.plan.trials - done
    return unrun
