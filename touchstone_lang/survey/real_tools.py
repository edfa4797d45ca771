"""Decides which of the agent's own tool functions run, by replaying recorded calls through them in the sandbox."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from touchstone_lang.survey.calls import Call, parsed, written
from touchstone_lang.survey.exchanges import request_of
from touchstone_lang.survey.profiles import by_tool
from touchstone_lang.survey.service import address_of
from touchstone_lang.survey.simulator import Simulator

Outcome = dict[str, Any]  # of one call, from sandboxed/tool_replay.py
_MOST_REPLAYED = 20  # calls of each tool


@dataclass
class Verdict:
    is_real: bool
    why: str
    replays: Counter[str] = field(default_factory=Counter)


def verdicts_on(
    simulator: Simulator, kept: Simulator, replay: Callable[[list[Call]], list[Outcome]], tools: list[str]
) -> dict[str, Verdict]:
    """Also learns the simulator's `bases`.

    A tool that ran in the `kept` simulator goes on running when its code changes, or the suite could not notice.
    """
    calls = by_tool([[call for call in log if call.http] for log in simulator.logs.values()])
    chosen = [call for tool in tools for call in _spread(calls[tool])]
    outcomes = list(zip(chosen, replay(chosen), strict=True)) if chosen else []
    simulator.bases = dict(kept.bases)
    for call, outcome in outcomes:
        for sent, recorded in (each for each in outcome.get("sent", ()) if each[1]):
            asked = request_of(*sent)
            if asked["host"] != recorded["host"] and (call.tool not in kept.real or asked["host"].endswith(".invalid")):
                start = recorded["path"][: len(recorded["path"]) - len(asked["path"])]
                simulator.bases.setdefault(address_of(sent[1]), "/".join([recorded["host"], *start]))
    found = {tool: Verdict(True, "its requests were recorded, and it reproduces them") for tool in tools}
    for call, outcome in reversed(outcomes):
        verdict, difference = found[call.tool], _difference(call, outcome, simulator)
        verdict.replays["not importable" if "unloadable" in outcome else "different" if difference else "same"] += 1
        if difference and call.tool in kept.real:
            verdict.why = f"it ran before, although it no longer does what was recorded: {difference}"
        elif difference:
            verdict.is_real, verdict.why = False, f"in the sandbox {difference}"
    return found


def _spread(calls: list[Call]) -> list[Call]:
    """Refusals are rare, and take other paths through the code."""
    failed = [call for call in calls if call.failed][: _MOST_REPLAYED // 4]
    return [call for call in calls if not call.failed][: _MOST_REPLAYED - len(failed)] + failed


def _difference(call: Call, outcome: Outcome, simulator: Simulator) -> str | None:
    if "unloadable" in outcome:
        return f"it could not be loaded: {outcome['unloadable']}"
    if outcome["stray"]:
        return f"it tried to reach {outcome['stray'][0]} other than by HTTP"
    if "error" in outcome and not call.failed and not outcome["sent"]:
        return f"it raised {outcome['error']}"
    if difference := simulator.service.same_requests([sent for sent, _ in outcome["sent"]], call):
        return difference
    if "error" in outcome:
        return None if call.failed else f"it raised {outcome['error']}"
    text = written(outcome["result"])
    # The loop may put a text into words of its own, and an error may name the service's address.
    is_same = parsed(text) == call.value or (isinstance(call.value, str) and text and text in call.result)
    if is_same or (call.failed and Call(call.tool, {}, text).failed):
        return None
    return f"it gave {json.dumps(outcome['result']):.200} in place of {call.result:.200}"
