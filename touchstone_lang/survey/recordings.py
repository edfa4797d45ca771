"""An episode as the survey reads it: what the user said, and what the agent said and did in between."""

import ast
import json
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from touchstone_lang.results.episode import Episode, Outcome, ToolRun
from touchstone_lang.survey.calls import Call, parsed, written
from touchstone_lang.survey.exchanges import exchanges_of

LARGEST = 1 << 20  # characters of calls and results in one episode
MOST_CALLS = 200


class Step(NamedTuple):
    """One reply of the agent. The user speaks after each that has no calls."""

    say: str
    calls: list[Call]


@dataclass(frozen=True)
class Recording:
    id: str
    name: str
    outcome: Outcome
    system: str
    turns: list[str]
    steps: list[Step]
    calls: list[Call]
    size: int
    offered: list[str] = field(default_factory=list)  # the tools whose schemas were recorded
    group: str = ""
    unfinished: bool = False


class Unusable(Exception):
    """The message is the reason, in words that many episodes share."""


def recording_of(episode: Episode, group_by: str | None = None) -> Recording:
    system = "\n\n".join(each["content"] or "" for each in episode.messages if each["role"] == "system")
    turns, steps = _dialogue(episode)
    calls = [call for step in steps for call in step.calls]
    if not turns:
        raise Unusable("it has no message from a user")
    if not steps:
        raise Unusable("the agent never replied")
    if not calls:
        raise Unusable("the agent called no tool, so there is nothing exact to check")
    size = sum(len(call.result) + len(str(call.args)) + len(call.tool) + 16 for call in calls)
    if size > LARGEST or len(calls) > MOST_CALLS:
        raise Unusable(f"it has over {MOST_CALLS} tool calls, or over 1 MB of them")
    size += sum(len(each.body) + len(str(each.request)) for call in calls for each in call.http or ())
    if steps[-1].calls:
        steps.append(Step("", []))
    answered = sum(not step.calls for step in steps)
    return Recording(
        episode.id,
        episode.name,
        episode.outcome,
        system,
        turns[:answered],
        steps,
        calls,
        size,
        [each["function"]["name"] for each in episode.tools if "name" in (each.get("function") or ())],
        written(episode.metadata[group_by]) if group_by in episode.metadata else "",
        episode.cut_short or episode.error is not None,
    )


def outermost_runs(episode: Episode) -> list[ToolRun]:
    """Each with the requests of the tools that it called."""
    runs: list[ToolRun] = []
    for run in episode.tool_runs:
        if not run.nested:
            runs.append(run)
        elif runs:
            runs[-1] = replace(runs[-1], http=runs[-1].http + run.http)
    return runs


def _dialogue(episode: Episode) -> tuple[list[str], list[Step]]:
    turns: list[str] = []
    steps: list[Step] = []
    runs = {(run.message, run.call_id): run for run in outermost_runs(episode)}
    users_turn = False
    for index, message in enumerate(episode.messages):
        text = message["content"] or ""
        if message["role"] == "user" and text.strip():
            if users_turn:
                turns[-1] += f"\n\n{text}"
            else:
                steps += [Step("", [])] if steps and steps[-1].calls else []
                turns.append(text)
            users_turn = True
        elif message["role"] == "assistant" and turns:
            if steps and not users_turn and not steps[-1].calls:
                text = f"{steps.pop().say}\n\n{text}".strip()
            steps.append(Step(text, _calls(episode, index, runs)))
            users_turn = False
    return turns, steps


def _calls(episode: Episode, index: int, runs: dict[tuple[int | None, str | None], ToolRun]) -> list[Call]:
    asked = episode.messages[index].get("tool_calls", [])
    shown: dict[str, list[str]] = {}
    for later in range(index + 1, len(episode.messages)) if asked else ():
        if (message := episode.messages[later])["role"] == "assistant":
            break
        if message["role"] == "tool":
            shown.setdefault(message.get("tool_call_id", ""), []).append(message["content"] or "")
    calls = []
    for each in asked:
        args, run = parsed(each["function"]["arguments"].strip() or "{}"), runs.get((index, each["id"]))
        text = shown[each["id"]].pop(0) if shown.get(each["id"]) else None
        if not isinstance(args, dict):
            continue  # the model's slip, which no tool ran for
        if text is None and run is None:
            raise Unusable("a tool call has no recorded result")
        http = exchanges_of(run.http) if run and episode.source == "capture" else None
        calls.append(Call(each["function"]["name"], args, _result(text, run), http))
    return calls


def _result(shown: str | None, run: ToolRun | None) -> str:
    """What the model saw, except that a value which the app printed in another notation becomes JSON."""
    if run is not None and run.error is not None:
        return shown if shown is not None and Call("", {}, shown).failed else f"Error: {run.error}"
    if run is not None and (shown is None or (isinstance(run.result, dict | list) and parsed(shown) != run.result)):
        return written(run.result)
    assert shown is not None
    if shown.startswith(("{'", "[{'", "['")) and len(shown) < LARGEST:
        try:
            value: Any = ast.literal_eval(shown)
            return json.dumps(value, ensure_ascii=False, allow_nan=False)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    return shown
