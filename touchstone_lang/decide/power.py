"""How many cases a decision needs."""

from collections.abc import Callable, Mapping

from touchstone_lang.decide.interval import Z95, Counted, condensed, shown_above
from touchstone_lang.plan.gate import GateLine

MOST_CASES = 1_000_000


def cases_needed(counts: Mapping[float, float], decided: Callable[[Counted], bool]) -> int | None:
    """The fewest units, more than there are, that would decide if they fell as these did. None past MOST_CASES."""
    values = condensed(counts)
    units = round(sum(counts.values()))
    return _fewest(lambda size: decided([(value, count * size / units) for value, count in values]), units)


def fewest_to_pass(line: GateLine, z: float = Z95) -> int | None:
    """The units that a line needs when all goes well: every case a tie, or for a bound, every case a pass."""
    if line.compares:
        return _fewest(lambda size: shown_above([(0.0, size)], -line.limit, -1.0, z), 0)
    if line.statistic == "low":
        return _fewest(lambda size: shown_above([(1.0, size)], line.limit, 0.0, z), 0)
    if line.statistic == "high":
        return _fewest(lambda size: shown_above([(0.0, size)], -line.limit, -1.0, z), 0)
    return 1


def _fewest(enough: Callable[[int], bool], too_few: int) -> int | None:
    size = too_few + 1
    while not enough(size):
        if size >= MOST_CASES:
            return None
        too_few, size = size, min(2 * size, MOST_CASES)
    while size - too_few > 1:
        middle = (too_few + size) // 2
        too_few, size = (too_few, middle) if enough(middle) else (middle, size)
    return size
