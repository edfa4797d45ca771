"""A parameter search that needs no model: changes one setting of a JSON file at a time."""

import json
import sys
from collections.abc import Iterator
from typing import Any

from touchstone_lang.improve.methods.climbing import Round, climb, target


def propose(round_: Round) -> str | None:
    """Takes the settings in turn, so that none has its second value tried before each has had its first."""
    file = target(round_, ("settings.json", "config.json", "*.json"), "settings")
    settings = json.loads(file.read_text(encoding="utf-8-sig"))
    current = dict(_leaves(settings, ())) if isinstance(settings, dict) else {}
    space = round_.options.get("space") or {name: _near(holder[key]) for name, (holder, key) in current.items()}
    if unknown := [name for name in space if name not in current]:
        sys.exit(f"{file.name} has no setting `{unknown[0]}`; it has {', '.join(current) or 'none'}")
    seen = round_.notes.setdefault("seen", [json.dumps(settings)])
    turns = round_.notes.setdefault("turns", {})
    for name in sorted(space, key=lambda name: turns.get(name, 0)):
        holder, key = current[name]
        before = holder[key]
        for value in space[name]:
            holder[key] = value
            if json.dumps(settings) not in seen:
                seen.append(json.dumps(settings))
                turns[name] = turns.get(name, 0) + 1
                file.write_text(json.dumps(settings, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
                return f"{name} = {json.dumps(value)}"
        holder[key] = before
    return None


def _leaves(holder: dict[str, Any], path: tuple[str, ...]) -> Iterator[tuple[str, tuple[dict[str, Any], str]]]:
    for key, value in holder.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*path, key))
        else:
            yield ".".join((*path, key)), (holder, key)


def _near(value: object) -> list[object]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value * 2 or 1, value // 2]
    return [value * 2 or 0.5, value / 2] if isinstance(value, float) else []


if __name__ == "__main__":
    climb(propose)
