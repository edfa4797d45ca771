"""The candidates and cases that `--only` keeps."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from touchstone_lang.errors import UserError
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Plan
from touchstone_lang.spelling import suggest


def selection(plan: Plan, only: Sequence[str]) -> tuple[set[str], set[str] | None]:
    """The candidates' names and the case ids (None for all)."""
    names: set[str] = set()
    ids: set[str] = set()
    for pattern in only:
        cases = {case.id for _, case in plan.all_cases() if _matches(case, pattern)}
        candidates = {each.name for each in plan.candidates if each.is_called(pattern)}
        if not cases and not candidates:
            known = [each.name for each in plan.candidates]
            for _, case in plan.all_cases():
                parts = case.id.split("/")
                known += [parts[0], "/".join(parts[:2]), *parts[1:2], *(f"tag:{tag}" for tag in case.tags)]
            hint = suggest(pattern, dict.fromkeys(known), "choices")
            raise UserError(f"`{pattern}` matches no case and no candidate", hint)
        ids |= cases
        names |= set() if cases else candidates
    return names or {each.name for each in plan.candidates}, ids or None


def selected_cases(plan: Plan, only: Sequence[str]) -> dict[str, list[Case]]:
    """By candidate. One that is left out has none."""
    names, ids = selection(plan, only)
    kept = {
        name: each.cases if ids is None else [case for case in each.cases if case.id in ids]
        for name, each in plan.variations.items()
    }
    return {each.name: kept[each.variation] if each.name in names else [] for each in plan.candidates}


def _matches(case: Case, pattern: str) -> bool:
    """`pattern` is whole parts of an id, a glob, or `tag:NAME`."""
    if pattern.startswith("tag:"):
        return pattern.removeprefix("tag:") in case.tags
    return f"/{pattern.strip('/')}/" in f"/{case.id}/" or fnmatchcase(case.id, pattern)
