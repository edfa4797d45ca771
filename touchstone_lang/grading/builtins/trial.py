"""The trial"""

from __future__ import annotations

from ..faults import GradingError, Lack
from ..frame import Trial
from ..table import Duration, Money, builtin
from ..values import Value


@builtin(reads=("output",), attribute=True)
def output(trial: Trial) -> str:
    """The final answer, without the model's thinking."""
    text = trial.attempt["output"]
    if not text or text.isspace():
        raise Lack("the answer is empty")
    return text


@builtin(reads=("cost",), attribute=True)
def cost(trial: Trial) -> Money:
    """What the attempt cost. Reading an unknown cost makes the trial an error."""
    if "cost" not in trial.attempt:
        raise GradingError("the cost is unknown; give the model a `price`")
    return trial.attempt["cost"]


@builtin(reads=("latency",), attribute=True)
def latency(trial: Trial) -> Duration:
    """How long the answer took, without queueing and retries."""
    if "latency" not in trial.attempt:
        raise GradingError("the latency is unknown")
    return trial.attempt["latency"]


@builtin(reads=("tokens",), attribute=True)
def tokens(trial: Trial) -> int:
    """The tokens that the attempt read and wrote."""
    return input_tokens(trial) + output_tokens(trial)


@builtin("tokens.input", reads=("tokens",), attribute=True)
def input_tokens(trial: Trial) -> int:
    """The tokens that the attempt read."""
    if "input_tokens" not in trial.attempt:
        raise GradingError("the number of input tokens is unknown")
    return trial.attempt["input_tokens"]


@builtin("tokens.output", reads=("tokens",), attribute=True)
def output_tokens(trial: Trial) -> int:
    """The tokens that the attempt wrote, thinking included."""
    if "output_tokens" not in trial.attempt:
        raise GradingError("the number of output tokens is unknown")
    return trial.attempt["output_tokens"]


@builtin(reads=("python",))
def python(trial: Trial, target: str, /, *arguments: Value, **named: Value) -> Value:
    """Call your own function, as in `python("checks.py:valid_sql", output)`. An exception makes the trial an error."""
    return trial.reach("python")(target, list(arguments), named)
