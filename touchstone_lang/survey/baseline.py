"""The baseline that a survey pins: the recorded agent, which passes every case."""

from collections.abc import Sequence
from pathlib import Path

from touchstone_lang.decide.grading_hash import grading_hashes
from touchstone_lang.decide.pinned import Pinned
from touchstone_lang.decide.side import PinnedCase, Side
from touchstone_lang.decide.tally import Results
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Plan
from touchstone_lang.store.pinned import read_pinned, write_pinned
from touchstone_lang.survey.draft import SPEC

_RECORDED = "recorded"


def is_recorded(path: Path) -> bool:
    """False once the user has pinned a run there, or removed the file."""
    return path.exists() and read_pinned(path).run == _RECORDED


def pin_recorded(plan: Plan, cases: Sequence[Case], path: Path) -> None:
    hashes = grading_hashes(plan, cases)
    groups = {case.id: case.group for case in cases if case.group}
    results = Results(_RECORDED, [], {case.id: (1, 1, 0, 1.0) for case in cases}, groups)
    pinned = {case.id: PinnedCase(case.suite, hashes[case.id], case.tags) for case in cases}
    side = Side(results, None, pinned_cases=pinned, pinned_usage={})
    write_pinned(Pinned(_RECORDED, SPEC.removesuffix(".tstone"), {_RECORDED: side}), path)
