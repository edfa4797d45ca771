"""A hash of what decides a case's grade, which rewording a label or reformatting a line leaves alone."""

from collections.abc import Iterable
from typing import Any

from touchstone_lang.plan.base import digest
from touchstone_lang.plan.case import Case, Grading
from touchstone_lang.plan.plan import Plan

_LENGTH = 10


def grading_hashes(plan: Plan, cases: Iterable[Case]) -> dict[str, str]:
    """By case id. Cases whose grading is not known, such as those of someone else's Harbor tasks, are left out."""
    shared = {key: _shared(grading) for key, grading in plan.gradings.items() if grading.tree}
    hidden = {
        name: digest([files.content() for files in environment.hidden])
        for variation in plan.variations.values()
        for name, environment in variation.environments.items()
    }
    hashes = {}
    for case in cases:
        if case.grading in shared:
            tree, slots = shared[case.grading]
            values = [case.values[slot] for slot in slots]
            hashes[case.id] = digest([tree, values, hidden.get(case.environment or "")], _LENGTH)
        elif case.grading_hash:
            hashes[case.id] = case.grading_hash
    return hashes


def _shared(grading: Grading) -> tuple[str, list[int]]:
    """The hash of all that the cases of one declaration share, and the slots that their grades depend on."""
    slots: dict[int, int] = {}
    memos: dict[int, int] = {}

    def essence(tree: list[Any]) -> list[Any]:
        form, data, *children = tree
        if form == "show":
            return essence(children[0])
        if form == "scored":  # a threshold, then a test, a weight and a label for each line
            children = [child for index, child in enumerate(children) if index == 0 or index % 3]
        elif form == "slot":  # numbered afresh, since a label may take a slot of its own
            data = slots.setdefault(data, len(slots))
        elif form == "once":
            data = memos.setdefault(data, len(memos))
        return [form, data, *map(essence, children)]

    return digest([essence(grading.tree), [file.digest for file in grading.python]]), list(slots)
