"""Entropy and perplexity"""

from __future__ import annotations

import math

from ..faults import GradingError, Lack
from ..frame import Trial
from ..table import builtin
from ..trace import Entropy
from .trace import steps_of

_READS = ("tokens",)
_LARGEST_EXPONENT = 700  # some servers give -9999 for a token outside their likeliest


def _entropy(trial: Trial) -> Entropy:
    if "entropy" not in trial.attempt:
        raise GradingError("the entropy is unknown; it needs `logprobs = 2` or more, and a provider that gives them")
    return trial.attempt["entropy"]


@builtin("entropy.mean", reads=_READS, attribute=True)
def mean(trial: Trial) -> float:
    """The mean entropy of the model's tokens, in nats. Without logprobs the trial is an error."""
    return _entropy(trial)["mean"]


@builtin("entropy.max", reads=_READS, attribute=True)
def highest(trial: Trial) -> float:
    """The entropy of the token that the model was least sure of."""
    return _entropy(trial)["max"]


@builtin("entropy.median", reads=_READS, attribute=True)
def median(trial: Trial) -> float:
    """The median entropy of the model's tokens."""
    return _entropy(trial)["median"]


@builtin("entropy.p90", reads=_READS, attribute=True)
def p90(trial: Trial) -> float:
    """The 90th percentile of the entropy of the model's tokens."""
    return _entropy(trial)["p90"]


@builtin("entropy.after_tool", reads=_READS, attribute=True)
def after_tool(trial: Trial) -> float:
    """The mean entropy in the replies that followed a tool's result. With no tool call, the line fails."""
    entropy = _entropy(trial)
    if "after_tool" in entropy:
        return entropy["after_tool"]
    if any("calls" in step for step in trial.attempt.get("steps", ())):
        raise GradingError("no reply after a tool's result came with logprobs")
    raise Lack("no tool was called")


@builtin(reads=("trace",), attribute=True)
def perplexity(trial: Trial) -> float:
    """How surprised the model was by its own tokens, from 1 upwards. Without logprobs the trial is an error."""
    logprobs = [token.get("logprob") for step in steps_of(trial) for token in step.get("logprobs", ())]
    known = [each for each in logprobs if isinstance(each, (int, float))]
    if not known or len(known) < len(logprobs):
        raise GradingError("the perplexity is unknown; it needs `logprobs = 1` or more, and a provider that gives them")
    return math.exp(min(-sum(known) / len(known), _LARGEST_EXPONENT))
