"""Bounds the work that a spec can ask of the compiler. It is counted, not timed, so every machine refuses alike."""

from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.frame import Frame
from touchstone_lang.grading.values import Value

# For one value, or for one case.
MAX_STEPS = 30_000_000
MAX_ITEMS = 10_000_000
MAX_CHARACTERS = 300_000_000
MAX_DEPTH = 128
_ITEM = MAX_CHARACTERS // MAX_ITEMS
_SHORT = 100  # a list or map of this size is measured sooner than it is remembered
_WRITTEN_ITEM = 3  # the least that an item takes as JSON


class TooLarge(Lack):
    """Reported with the code `limit`."""


def stepped(frame: Frame, items: list[Value]) -> list[Value]:
    """What a loop is about to go through."""
    steps = frame.memo["steps"] = frame.memo.get("steps", 0) + len(items)
    if steps > MAX_STEPS:
        raise TooLarge(f"the loops here take more than {MAX_STEPS:,} steps")
    return items


def counted(frame: Frame, value: Value) -> Value:
    """A value that was just made."""
    size = len(value) if type(value) is str else len(value) * _ITEM if type(value) in (list, dict) else 0
    made = frame.memo["made"] = frame.memo.get("made", 0) + size
    if made > MAX_CHARACTERS:
        raise TooLarge(f"this makes more than {MAX_ITEMS:,} list items or {MAX_CHARACTERS:,} characters")
    return value


def measured(frame: Frame, made: list[Value]) -> Value:
    """What a loop made."""
    return counted(frame, within_bounds(made) if len(made) > _SHORT else made)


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
