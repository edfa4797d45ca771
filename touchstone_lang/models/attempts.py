"""A single reply, live or recorded, as an attempt."""

from touchstone_lang.grading.entropy import entropy_of
from touchstone_lang.grading.trace import Attempt, single_reply
from touchstone_lang.models.exchange import Reply, stop_of
from touchstone_lang.plan.model import Recording

_FIGURES = ("cost", "latency", "input_tokens", "output_tokens")


def from_reply(reply: Reply) -> Attempt:
    attempt = single_reply(reply["text"], reply.get("reasoning", ""), reply["stop"])
    for figure in _FIGURES:
        if figure in reply:
            attempt[figure] = reply[figure]  # type: ignore[literal-required]
    if "logprobs" in reply:
        attempt["steps"][0]["logprobs"] = reply["logprobs"]
        if entropy := entropy_of(attempt["steps"]):
            attempt["entropy"] = entropy
    return attempt


def from_recording(row: Recording) -> Attempt:
    attempt = single_reply(row.output, row.reasoning, stop_of(row.finish_reason))
    for figure in _FIGURES:
        if (value := getattr(row, figure)) is not None:
            attempt[figure] = value  # type: ignore[literal-required]
    return attempt
