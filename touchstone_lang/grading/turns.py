"""A scripted conversation is one attempt, in which each turn can be graded by itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from .chat import to_messages
from .entropy import entropy_of
from .faults import GradingError
from .frame import Trial
from .trace import Attempt, Step

_FIGURES = ("cost", "latency", "input_tokens", "output_tokens")
_OWN = ("output", "stop", "entropy", "changes", "workspace", *_FIGURES)


def join_turns(turns: Sequence[Attempt], prompts: Sequence[str]) -> Attempt:
    """One attempt from those of the turns that were reached. `prompts` has what opened each turn after the first.

    The caller adds the whole conversation's `changes`, since a later turn can undo an earlier one's.
    """
    steps: list[Step] = []
    marks: list[dict[str, Any]] = []
    for index, turn in enumerate(turns):
        if index:
            steps.append({"source": "user", "text": prompts[index - 1]})
        marks.append({key: value for key, value in turn.items() if key in _OWN})
        if "steps" in turn:
            marks[-1]["span"] = [len(steps), len(steps) + len(turn["steps"])]
            steps += turn["steps"]
    whole: dict[str, Any] = {"output": turns[-1]["output"], "stop": turns[-1]["stop"], "turns": marks}
    if all("steps" in turn for turn in turns):
        whole["steps"] = steps
    if "workspace" in turns[-1]:
        whole["workspace"] = turns[-1]["workspace"]
    for figure in _FIGURES:
        if all(figure in mark for mark in marks):
            whole[figure] = round(sum(mark[figure] for mark in marks), 12)
    if entropy := entropy_of(steps):
        whole["entropy"] = entropy
    return cast(Attempt, whole)


def turn_of(trial: Trial, index: int) -> Trial:
    """One turn as a trial, whose messages are all that came before it."""
    whole = trial.attempt
    marks = whole.get("turns", [])
    if index >= len(marks):
        raise GradingError("the harness did not record this turn of the conversation")
    own = {key: value for key, value in marks[index].items() if key in _OWN}
    messages = list(trial.messages)
    if "steps" in whole:
        start, end = marks[index]["span"]
        own["steps"] = whole["steps"][start:end]
        messages += to_messages(whole["steps"][:start])
    turn = Trial(cast(Attempt, own), messages, trial.host)
    turn.earlier = [change for mark in marks[:index] for change in mark.get("changes", ())]
    return turn
