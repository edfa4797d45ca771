"""A stored run as another version of its spec grades it."""

from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.decide.decision import Decision
from touchstone_lang.execute.conclude import conclude_anew
from touchstone_lang.grading.scoring import LineResult
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Plan
from touchstone_lang.results.positions import Positions
from touchstone_lang.results.run import Run, TrialDetail, TrialResult
from touchstone_lang.review.grades import Grades
from touchstone_lang.review.shapes import Layout, Shapes, rearranged
from touchstone_lang.store import runs
from touchstone_lang.store.database import Database

Key = tuple[str, str, int]  # candidate, case and trial number


_EVERY_FIELD = set(Case.model_fields)


def shrink(case: Case, twin: Case | None = None) -> None:
    """Halves its memory. A `twin` asks the same, and lends it its messages.

    Pydantic keeps a set of the fields that were given with each instance, and nothing here reads it.
    """
    object.__setattr__(case, "__pydantic_fields_set__", _EVERY_FIELD)
    if twin:
        vars(case).update(id=twin.id, messages=twin.messages)


class Original:
    """The run as it is stored, and what all its regradings share."""

    def __init__(self, database: Database, entry: runs.RunEntry, root: Path) -> None:
        self.database, self.entry, self.root = database, entry, root
        self.run = runs.load(database, entry)
        for _, case in self.run.plan.all_cases():
            shrink(case)
        self.positions, self.shapes, self.grades = Positions(self.run.plan), Shapes(), Grades()
        self.shapes.gradings |= self.run.plan.gradings
        self.variations = {each.name: each.variation for each in self.run.plan.candidates}
        self.indexes = {
            name: {case.id: at for at, case in enumerate(each.cases)} for name, each in self.run.plan.variations.items()
        }
        self._starts = dict(zip(self.variations, self.positions.starts, strict=False))
        self.slots: list[TrialResult | None] = [None] * self.positions.starts[-1]
        for trial in self.run.trials:
            self.slots[self.position(*trial[:3])] = trial

    @cached_property
    def graded(self) -> "Regraded":
        """By its own plan."""
        plan = self.run.plan
        cases: dict[str, list[Case | None]] = {name: [*each.cases] for name, each in plan.variations.items()}
        layouts: dict[str, list[Layout | None]] = {name: [None] * len(each) for name, each in cases.items()}
        grades = array("q", bytes(8 * len(self.slots)))
        return Regraded(self, plan, Marks(self.slots, grades, cases, layouts, frozenset(self.variations), set()))

    def position(self, candidate: str, case: str, number: int) -> int:
        """Raises `KeyError` for a trial that the run's plan does not have."""
        if not 0 < number <= self.run.plan.trials:
            raise KeyError(number)
        index = self.indexes[self.variations[candidate]][case]
        return self._starts[candidate] + index * self.run.plan.trials + number - 1


class Marks(NamedTuple):
    """Trials are listed by their position in the stored run, and cases by variation and their place in it."""

    slots: list[TrialResult | None]  # None for one whose question has changed, or whose judge has yet to be asked
    grades: "array[int]"  # where `Original.grades` has each; 0 if the stored one stands
    cases: dict[str, list[Case | None]]  # with the lines that made those grades
    layouts: dict[str, list[Layout | None]]  # of the lines that the spec has now, where those are others
    candidates: frozenset[str]  # those that the spec still has
    unfinished: set[str]  # the cases with a trial that waits for its judge

    def copy(self) -> "Marks":
        cases = {name: list(each) for name, each in self.cases.items()}
        layouts = {name: list(each) for name, each in self.layouts.items()}
        return Marks(list(self.slots), self.grades[:], cases, layouts, self.candidates, set())


class Results(Mapping[Key, TrialResult]):
    def __init__(self, original: Original, slots: list[TrialResult | None]) -> None:
        self._original, self._slots = original, slots

    def __getitem__(self, key: Key) -> TrialResult:
        if (result := self._slots[self._original.position(*key)]) is None:
            raise KeyError(key)
        return result

    def __iter__(self) -> Iterator[Key]:
        return (trial[:3] for trial in self._slots if trial)

    def __len__(self) -> int:
        return len(self._slots) - self._slots.count(None)


@dataclass(frozen=True, eq=False)
class Regraded:
    original: Original
    plan: Plan  # for a draft, only the part that it reaches
    marks: Marks
    unasked: int = 0  # the calls to judges that it would take to grade everything
    calls: int = 0  # those that it made
    serial: int = field(default_factory=count().__next__)

    @cached_property
    def run(self) -> Run:
        original, grades = self.original, self.marks.grades  # not `self`, so that there is no cycle to collect

        def details(trials: Iterable[TrialResult]) -> Iterator[TrialDetail]:
            for detail in original.run.details(trials):
                result, attempt, _ = detail
                kept = grades[original.position(result.candidate, result.case, result.number)]
                yield TrialDetail(result, attempt, original.grades.read(kept)) if kept else detail

        return replace(original.run, plan=self.plan, trials=list(filter(None, self.marks.slots)), details=details)

    @cached_property
    def results(self) -> Results:
        return Results(self.original, self.marks.slots)

    @cached_property
    def decision(self) -> Decision:
        return conclude_anew(self.run, self.original.root, self.original.database)

    @cached_property
    def differs(self) -> bool:
        """Whether a new run would record other grades, or other audits."""
        return any(self.marks.grades) or self.plan.judges != self.original.run.plan.judges

    def detail(self, key: Key) -> TrialDetail:
        return next(self.run.details([self.results[key]]))

    def case(self, key: Key) -> Case:
        variation, index = self._place(key)
        case = self.marks.cases[variation][index]
        assert case is not None
        return case

    def layout(self, key: Key) -> Layout:
        """Of the lines that the spec has now."""
        variation, index = self._place(key)
        return self.marks.layouts[variation][index] or self.original.shapes.of(self.case(key)).layout

    def lines_as_written(self, key: Key, lines: list[LineResult]) -> list[LineResult]:
        """The lines of a trial's grade, in the places that they have in the spec now."""
        graded, now = self.original.shapes.of(self.case(key)).layout, self.layout(key)
        return lines if now is graded else rearranged(lines, graded, now)

    def grade_number(self, trial: TrialResult) -> int:
        """Where `Original.grades` has its grade; 0 if the stored one stands."""
        return self.marks.grades[self.original.position(trial.candidate, trial.case, trial.number)]

    def changes_since(self, earlier: "Regraded") -> "Changes":
        now, then, changes = self.marks, earlier.marks, Changes(set(), set())
        for new, old, number, was in zip(now.slots, then.slots, now.grades, then.grades, strict=True):
            if (number != was or new is not old) and (trial := new or old):
                (changes.graded if new and old else changes.altered).add(trial.case)
        for name, cases in now.cases.items():
            for one, other in zip(cases, then.cases[name], strict=True):
                if one is not other and (case := one or other):
                    is_alike = one and other and one.tags == other.tags and one.solution == other.solution
                    (changes.graded if is_alike else changes.altered).add(case.id)
        return changes

    def _place(self, key: Key) -> tuple[str, int]:
        variation = self.original.variations[key[0]]
        return variation, self.original.indexes[variation][key[1]]


class Changes(NamedTuple):
    """The ids of cases."""

    graded: set[str]  # with other lines or grades
    altered: set[str]  # with other tags, another solution, or trials that came or went


class Move(NamedTuple):
    before: TrialResult
    after: TrialResult | None  # None when it needs a new run


def moves(before: Regraded, after: Regraded) -> list[Move]:
    """The trials whose outcome or score differs."""
    pairs = zip(before.marks.slots, after.marks.slots, strict=True)
    return [Move(then, now) for then, now in pairs if then is not now and then and then != now]
