"""Early stopping: a fixed shuffle of the cases, and the few points in it at which gates may be decided."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b

from touchstone_lang.decide.interval import ERROR
from touchstone_lang.plan.gate import Gate
from touchstone_lang.plan.plan import Plan

SIZES = (25, 50, 100, 200, 350)
EARLY_ERROR = 0.002


@dataclass(frozen=True, slots=True)
class Look:
    """The part of a run that intervals are taken over, and the share of the error that its claims may spend."""

    error: float = ERROR
    cases: frozenset[str] | None = None  # None at the end of the run
    units: int | None = None


def stops_early(gates: Iterable[Gate]) -> bool:
    """A gate that has not opted in needs every case, so one such gate keeps the whole run going."""
    choices = [gate.stop_early for gate in gates]
    return bool(choices) and all(choices)


def stages(plan: Plan) -> list[list[str]]:
    """Case ids in the order they are run, cut at each look. A group is never split between stages."""
    units: dict[str, list[str]] = {}
    for case, group in {case.id: case.group for _, case in plan.all_cases()}.items():
        units.setdefault(f"case {case}" if group is None else f"group {group}", []).append(case)
    order = sorted(units, key=lambda unit: blake2b(f"{plan.name}\n{unit}".encode(), digest_size=8).digest())
    cuts = [size for size in SIZES if size < len(order)]
    return [
        [case for unit in order[start:end] for case in units[unit]]
        for start, end in zip([0, *cuts], [*cuts, len(order)], strict=True)
    ]


def final_error(units: int) -> float:
    """What is left for the end of a run that could have stopped early."""
    return _left_after(sum(size < units for size in SIZES))


def latest_look(plan: Plan, unfinished: Collection[str]) -> Look:
    """The last look that comes before any unfinished case. It never depends on which cases happened to be quick."""
    parts = stages(plan)
    final = Look(_left_after(len(parts) - 1))
    return [final, *_early_looks(parts, unfinished)][-1] if unfinished else final


def _left_after(looks: int) -> float:
    return ERROR - EARLY_ERROR * looks


def _early_looks(parts: list[list[str]], unfinished: Collection[str]) -> Iterator[Look]:
    cases: frozenset[str] = frozenset()
    for size, part in zip(SIZES, parts[:-1], strict=False):
        if any(case in unfinished for case in part):
            return
        cases |= set(part)
        yield Look(EARLY_ERROR, cases, size)
