"""Bounds the work that a spec can ask of the compiler. It is counted, not timed, so every machine refuses alike."""

from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.frame import Frame
from touchstone_lang.grading.values import Value

# For one value, or for one case.
MAX_STEPS = 5_000_000
MAX_BYTES = 250_000_000
MAX_CHARACTERS = 300_000_000
MAX_DEPTH = 128
# For all the values that read no row. Together they may make no more than one may.
MAX_CONSTANT_STEPS = 50_000_000
# For all cases.
MAX_CASE_STEPS = 200_000_000
MAX_CASE_BYTES = 1_000_000_000

_SHORT = 100  # a list or map of this size is measured sooner than it is remembered
_WRITTEN_ITEM = 3  # the least that an item takes as JSON
_SEARCHED_IN_A_STEP = 20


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
        self._steps = self._made = 0

    def frame(self, is_stopped: bool) -> Frame:
        frame = Frame()
        frame.memo = {"steps": MAX_STEPS, "made": MAX_BYTES} if is_stopped else {"steps": 0, "made": self._made}
        return frame

    def add(self, frame: Frame) -> None:
        self._steps += frame.memo["steps"]
        self._made = frame.memo["made"]
        if self._steps > MAX_CONSTANT_STEPS:
            raise TooLarge(f"with this, the loops of the spec take more than {MAX_CONSTANT_STEPS:,} steps")


class CaseWork:
    """The work of a known number of cases. Once they have done more than one may, they are held to their share of the
    totals, so a spec that would end past them is refused near its start."""

    def __init__(self, cases: int) -> None:
        self._cases = cases
        self._done = self._steps = self._made = 0

    def add(self, frame: Frame, characters: int) -> None:
        """`characters` is the text that the case takes from its row, which a plan repeats wherever it is used."""
        self._done += 1
        self._steps += frame.memo.get("steps", 0)
        self._made += max(frame.memo.get("made", 0), characters)
        if frame.memo.get("steps", 0) > MAX_STEPS or frame.memo.get("made", 0) > MAX_BYTES:
            return  # it has been refused by itself
        if self._steps > MAX_STEPS and self._steps * self._cases > MAX_CASE_STEPS * self._done:
            raise TooLarge(f"at this rate, the loops of all cases take more than {MAX_CASE_STEPS:,} steps")
        if self._made > MAX_BYTES and self._made * self._cases > MAX_CASE_BYTES * self._done:
            raise TooLarge(f"at this rate, all cases hold more than {MAX_CASE_BYTES // 10**6:,} MB")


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
