"""The difference between two states. A trial stores this, so a large state costs only what was touched."""

from __future__ import annotations

import json
from collections.abc import Iterator

from .trace import Change
from .values import Value


def changes_between(before: Value, after: Value) -> list[Change]:
    """In an order in which `with_changes` can apply them."""
    return list(_changes(before, after, []))


def _changes(before: Value, after: Value, path: list[str | int]) -> Iterator[Change]:
    if before == after and (type(before) is bool) == (type(after) is bool):
        return
    if type(before) is type(after) is dict:
        for key, old in before.items():
            if key in after:
                yield from _changes(old, after[key], [*path, key])
            else:
                yield {"path": [*path, key], "before": old}
        yield from (Change(path=[*path, key], after=new) for key, new in after.items() if key not in before)
    elif type(before) is type(after) is list:
        yield from _list_changes(before, after, path)
    else:
        yield {"path": path, "before": before, "after": after}


def _list_changes(before: list[Value], after: list[Value], path: list[str | int]) -> Iterator[Change]:
    """Items that only moved along are no change, so removing a row does not store the rows after it."""
    from difflib import SequenceMatcher

    shared = min(len(before), len(after))
    start = next((index for index in range(shared) if before[index] != after[index]), shared)
    kept = next((index for index in range(shared - start) if before[~index] != after[~index]), shared - start)
    old, new = before[start : len(before) - kept], after[start : len(after) - kept]
    texts = [[json.dumps(item, sort_keys=True) for item in side] for side in (old, new)]
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, texts[0], texts[1]).get_opcodes():
        gone, come, at = old[old_start:old_end], new[new_start:new_end], start + new_start
        paired = min(len(gone), len(come))
        for offset in range(paired):
            yield from _changes(gone[offset], come[offset], [*path, at + offset])
        yield from (Change(path=[*path, at + paired], before=item) for item in gone[paired:])
        yield from (Change(path=[*path, at + offset], after=come[offset]) for offset in range(paired, len(come)))


def with_changes(state: Value, changes: list[Change]) -> Value:
    """`state` is left as it is: the result shares every part that did not change."""
    root = [state]
    copies: dict[int, Value] = {}
    for change in changes:
        parent: Value = root
        *above, last = [0, *change["path"]]
        for key in above:
            if id(parent[key]) not in copies:
                copy = parent[key] = parent[key].copy()
                copies[id(copy)] = copy
            parent = parent[key]
        if "after" not in change:
            del parent[last]
        elif "before" not in change and type(parent) is list:
            parent.insert(int(last), change["after"])
        else:
            parent[last] = change["after"]
    return root[0]
