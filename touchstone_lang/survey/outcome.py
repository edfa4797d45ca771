"""How a recording left the records: what a case expects, and what it lets change."""

import re

from touchstone_lang.grading.values import Value
from touchstone_lang.survey.calls import Profiles, Record, is_timestamp, written
from touchstone_lang.survey.history import Moment, first_versions, with_action


def outcome_of(moments: list[Moment], profiles: Profiles) -> tuple[dict[str, Value], list[str]]:
    """Where a write shows in a record, any way to that record passes. Otherwise the write itself is checked."""
    first, writes = first_versions(moments, profiles), [each for each in moments if each.wrote]
    last = {each.place: each for each in writes if each.place}
    prose = {written(each.call.args.get(name)) for each in writes for name in profiles[each.call.tool].free}
    expected: dict[str, Value] = {}
    may_change = sorted({f"actions.{each.call.tool}" for each in writes})
    visible = set()
    for (table, key), moment in last.items():
        may_change += (f"{table}.{key}{suffix}" for suffix in _touched(first.get((table, key)), writes, moment))
        is_new = any(profiles[each.call.tool].created for each in writes if each.place == moment.place)
        before = first.get((table, key), {})
        changed = {name: value for name, value in (moment.after or {}).items() if before.get(name) != value}
        if not is_new and (steady := _steady(changed, prose)):
            expected.setdefault(table, {})[key] = steady
            visible.add((table, key))
    unseen = {each.call.tool for each in writes if each.place not in visible or each.after in (None, each.before)}
    for each in writes:
        if each.call.tool in unseen:
            args = profiles[each.call.tool].essential(each.call.args)
            expected["actions"] = with_action(expected.get("actions", {}), each.call.tool, args)
    return expected, may_change


def _touched(before: Record | None, writes: list[Moment], last: Moment) -> list[str]:
    if before is None or last.after is None:
        return [""] if any(each.after for each in writes if each.place == last.place) else []
    after = last.after
    return [f".{name}" for name in {**before, **after} if before.get(name, ...) != after.get(name, ...)]


def _steady(value: Value, prose: set[str]) -> Value:
    """Without the parts that differ from one right attempt to the next: the model's own words, and times of day."""
    if isinstance(value, list):
        return [_steady(item, prose) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: _steady(item, prose)
        for name, item in value.items()
        if not (isinstance(item, str) and item in prose)
        and not (is_timestamp(item) and re.search(r"(?i:created|updated|modified|timestamp)|ed_?[aA]t$", name))
    }
