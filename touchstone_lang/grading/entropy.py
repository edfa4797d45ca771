"""How unsure a model was of its tokens, from the alternatives that it gave for each."""

from __future__ import annotations

import math
from typing import Any

from .trace import Entropy, Step

_PLACES = 6


def token_entropy(token: dict[str, Any]) -> float | None:
    """In nats, over the alternatives scaled to sum to 1. A single alternative says nothing, so it gives None."""
    given = [other["logprob"] for other in token.get("top_logprobs") or ()]
    logprobs = [each for each in given if type(each) in (int, float) and math.isfinite(each)]
    if len(given) < 2 or not logprobs:
        return None
    top = max(logprobs)
    weights = [math.exp(each - top) for each in logprobs]
    total = sum(weights)
    return math.log(total) - sum(weight * (each - top) for weight, each in zip(weights, logprobs)) / total


def entropy_of(steps: list[Step]) -> Entropy | None:
    """None when no token came with alternatives."""
    every: list[float] = []
    after_tool: list[float] = []
    for index, step in enumerate(steps):
        own = [value for value in map(token_entropy, step.get("logprobs", ())) if value is not None]
        every += own
        if index and steps[index - 1].get("calls"):
            after_tool += own
    if not every:
        return None
    every.sort()
    entropy: Entropy = {
        "tokens": len(every),
        "mean": _mean(every),
        "max": _quantile(every, 1),
        "median": _quantile(every, 0.5),
        "p90": _quantile(every, 0.9),
    }
    if after_tool:
        entropy["after_tool"] = _mean(after_tool)
    return entropy


def _mean(values: list[float]) -> float:
    return round(math.fsum(values) / len(values), _PLACES)


def _quantile(ordered: list[float], share: float) -> float:
    place = share * (len(ordered) - 1)
    low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
    return round(low + (high - low) * (place % 1), _PLACES)
