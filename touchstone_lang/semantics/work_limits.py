"""Bounds the work that a spec can ask of the compiler. It is counted, not timed, so every machine refuses alike."""

from collections.abc import Callable
from functools import cached_property
from random import Random
from typing import NamedTuple

from touchstone_lang.data.files import MAX_ROWS
from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.frame import Frame
from touchstone_lang.grading.values import Value

# For one value, or for one case.
MAX_STEPS = 5_000_000
MAX_BYTES = 250_000_000
MAX_CHARACTERS = 300_000_000
MAX_DEPTH = 128
# For all the values that read no row. Together they may make no more than one may.
MAX_CONSTANT_STEPS = 10_000_000
STEPS_A_ROW = 20  # more for each row that is loaded, up to as many as one file may have
# For all cases. Their steps are so few that a spec which reaches the total is still refused in seconds.
MAX_CASE_STEPS = 25_000_000
FREE_STEPS = 1000  # of each case, which do not count toward that
MAX_CASE_BYTES = 1_000_000_000

_SHORT = 100  # a list or map of this size is measured sooner than it is remembered
_WRITTEN_ITEM = 3  # the least that an item takes as JSON
_SEARCHED_IN_A_STEP = 20
_FEWEST_SAMPLED, _MOST_SAMPLED = 3, 64


class TooLarge(Lack):
    """Reported with the code `limit`."""


def stepped(frame: Frame, items: list[Value]) -> list[Value]:
    """What a loop is about to go through."""
    _step(frame, len(items))
    return items


def searched(frame: Frame, value: Value) -> Value:
    """What a function or `in` is about to go through."""
    if type(value) is list:
        _step(frame, len(value) // _SEARCHED_IN_A_STEP)
    return value


def _step(frame: Frame, count: int) -> None:
    steps = frame.memo["steps"] = frame.memo.get("steps", 0) + count
    if steps > MAX_STEPS:
        raise TooLarge(f"the loops here take more than {MAX_STEPS:,} steps")


def counted(frame: Frame, value: Value) -> Value:
    """A value that was just made, by about the memory that it takes. Lists and maps in it were counted before."""
    if type(value) is str:
        size = 50 + len(value) * (1 if value.isascii() else 2)
    elif type(value) is list:
        size = 100 + len(value) * (10 if value and type(value[0]) in (list, dict) else 50)
    elif type(value) is dict:
        size = 200 + len(value) * 50
    else:
        return value
    made = frame.memo["made"] = frame.memo.get("made", 0) + size
    if made > MAX_BYTES:
        raise TooLarge(f"with this, the values made come to more than {MAX_BYTES // 10**6:,} MB")
    return value


def measured(frame: Frame, made: list[Value]) -> Value:
    """What a loop made."""
    return counted(frame, within_bounds(made) if len(made) > _SHORT else made)


class ConstantWork:
    """The work of the values that read no row, each of which is computed in a frame of its own."""

    def __init__(self) -> None:
        self._steps = self._made = self._rows = 0

    def allow_for(self, rows: int) -> None:
        self._rows = min(self._rows + rows, MAX_ROWS)

    def frame(self, is_stopped: bool) -> Frame:
        frame = Frame()
        frame.memo = {"steps": MAX_STEPS, "made": MAX_BYTES} if is_stopped else {"steps": 0, "made": self._made}
        return frame

    def add(self, frame: Frame) -> None:
        self._steps += frame.memo["steps"]
        self._made = frame.memo["made"]
        if self._steps > (most := MAX_CONSTANT_STEPS + STEPS_A_ROW * self._rows):
            raise TooLarge(f"with this, the loops of the spec take more than {most:,} steps")


class Cost(NamedTuple):
    steps: float
    made: float

    @staticmethod
    def of(frame: Frame, characters: int) -> "Cost":
        """`characters` is the text that a case takes from its row, which a plan repeats wherever it is used."""
        return Cost(max(frame.memo.get("steps", 0) - FREE_STEPS, 0), max(frame.memo.get("made", 0), characters))


class CaseWork:
    """The work of a known number of cases. Once they have done more than one may, a spec is refused if both their rate
    and a sample of all its cases would end past a total. The rate alone would refuse one whose largest come first."""

    def __init__(self, cases: int, cost_of: Callable[[int], Cost]) -> None:
        self._cases = cases
        self._cost_of = cost_of
        self._done = 0
        self._steps = self._made = 0.0

    def add(self, frame: Frame, characters: int) -> None:
        steps, made = Cost.of(frame, characters)
        self._done += 1
        self._steps += steps
        self._made += made
        if frame.memo.get("steps", 0) > MAX_STEPS or frame.memo.get("made", 0) > MAX_BYTES:
            return  # it has been refused by itself
        if self._steps > MAX_STEPS and self._passes(MAX_CASE_STEPS, self._steps, lambda: self._typical.steps):
            most = f"{MAX_CASE_STEPS:,} steps beyond {FREE_STEPS:,} each"
            raise TooLarge(f"at this rate, the loops of all cases take more than {most}")
        if self._made > MAX_BYTES and self._passes(MAX_CASE_BYTES, self._made, lambda: self._typical.made):
            raise TooLarge(f"at this rate, all cases hold more than {MAX_CASE_BYTES // 10**6:,} MB")

    def _passes(self, most: int, used: float, typical: Callable[[], float]) -> bool:
        return used > most or (used * self._cases > most * self._done and typical() * self._cases > most)

    @cached_property
    def _typical(self) -> Cost:
        steps, made = [], []
        for number in Random(0).sample(range(self._cases), min(self._cases, _MOST_SAMPLED)):
            cost = self._cost_of(number)
            steps.append(cost.steps)
            made.append(cost.made)
            if len(steps) >= _FEWEST_SAMPLED and (sum(steps) > MAX_STEPS or sum(made) > MAX_BYTES):
                break
        return Cost(_low_mean(steps), _low_mean(made))


def _low_mean(sample: list[float]) -> float:
    """With its largest quarter cut down to the next, so that a few large cases do not stand for many."""
    ceiling = sorted(sample)[(len(sample) - 1) * 3 // 4]
    return sum(min(each, ceiling) for each in sample) / len(sample)


def within_bounds(value: Value, deepest: int = MAX_DEPTH) -> Value:
    """A list can hold one value many times, and so be small in memory and vast in a prompt or a plan."""
    known: dict[int, tuple[int, int]] = {}

    def measure(whole: Value) -> tuple[int, int]:
        size, depth = _WRITTEN_ITEM * len(whole), 0
        for part in whole.values() if type(whole) is dict else whole:
            if type(part) is str:
                size += len(part)
            elif type(part) in (list, dict):
                inner_size, inner_depth = known.get(id(part)) or measure(part)
                size, depth = size + inner_size, max(depth, inner_depth)
        if size > MAX_CHARACTERS:
            raise TooLarge(f"written out, this value has more than {MAX_CHARACTERS:,} characters")
        if depth >= deepest:
            raise TooLarge(f"this value nests lists and maps more than {deepest} deep")
        if len(whole) > _SHORT or depth:
            known[id(whole)] = size, depth + 1
        return size, depth + 1

    if type(value) in (list, dict):
        measure(value)
    return value
