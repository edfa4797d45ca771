"""A single reply, live or recorded, as an attempt; and an attempt's cost at a new price."""

from typing import Any, cast

from touchstone_lang.grading.entropy import entropy_of
from touchstone_lang.grading.trace import Attempt, single_reply
from touchstone_lang.models.exchange import Reply, stop_of
from touchstone_lang.plan.model import Price, Recording

_FIGURES = ("cost", "latency", "input_tokens", "output_tokens")
_ROUNDING = 1e-10  # dollars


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


def at_price[Paid: (Attempt, Reply)](paid: Paid, price: Price) -> Paid:
    """At a price that may have been given or corrected since. How much of it was cached is not on record."""
    return cast(Paid, _repriced(cast(dict[str, Any], paid), price))


def _repriced(paid: dict[str, Any], price: Price) -> dict[str, Any]:
    sent, received, cost = paid.get("input_tokens"), paid.get("output_tokens"), paid.get("cost")
    if sent is None or received is None:
        return paid
    cached = price.input if price.cached_input is None else price.cached_input
    full, discounted = ((sent * rate + received * price.output) / 1e6 for rate in (price.input, cached))
    if cost is not None and min(full, discounted) - _ROUNDING <= cost <= max(full, discounted) + _ROUNDING:
        return paid
    turns = {"turns": [_repriced(turn, price) for turn in paid["turns"]]} if "turns" in paid else {}
    return paid | turns | {"cost": full}


def from_recording(row: Recording) -> Attempt:
    attempt = single_reply(row.output, row.reasoning, stop_of(row.finish_reason))
    for figure in _FIGURES:
        if (value := getattr(row, figure)) is not None:
            attempt[figure] = value  # type: ignore[literal-required]
    return attempt
