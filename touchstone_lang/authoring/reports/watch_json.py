"""One cycle of `watch --json`: the document of `run --json`, and what moved."""

from typing import Any

from touchstone_lang.authoring.movement import Move, Movement
from touchstone_lang.decide.decision import Decision
from touchstone_lang.report.document import document
from touchstone_lang.results.run import Run


def summary(run: Run, decision: Decision, moved: Movement | None) -> dict[str, Any]:
    return document(run, decision) | {"moved": moved and _fields(moved)}


def _fields(moved: Movement) -> dict[str, Any]:
    return {
        "fixed": list(map(_move, moved.fixed)),
        "broken": list(map(_move, moved.broken)),
        "added": moved.added,
        "removed": moved.removed,
        "gates": [gate._asdict() for gate in moved.gates],
    }


def _move(move: Move) -> dict[str, Any]:
    before, after = (passed / graded for passed, graded in (move.before, move.after))
    return {"candidate": move.candidate, "case": move.case, "before": before, "after": after}
