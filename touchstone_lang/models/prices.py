"""What a call costs."""

import re

from touchstone_lang.models.catalog import Entry, entry_of
from touchstone_lang.models.providers import split_id
from touchstone_lang.models.wire import Usage
from touchstone_lang.plan.model import Model, Price

_RATES = (
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
)
_Rates = tuple[float, float, float, float]  # dollars a token, in that order


def price_of(model: Model) -> Price | None:
    """The declared price, or else the provider's list price. An endpoint has no list price, whatever its id."""
    if model.price:
        return model.price
    bands = _listed(model)
    if not bands:
        return None
    sent, received, cached, _ = (round(rate * 1e6, 9) for rate in bands[-1][1])
    return Price(input=sent, output=received, cached_input=None if cached == sent else cached)


class Tariff:
    """Prices a call by the declared price, else by the provider's own figure, else by the list price."""

    def __init__(self, model: Model) -> None:
        self._declared = model.price is not None
        self._bands = [(0, _declared(model.price))] if model.price else _listed(model)

    def cost(self, usage: Usage) -> float | None:
        sent, received, cached, written, reported = usage
        if reported is not None and not self._declared:
            return reported
        for above, rates in self._bands:
            if sent is None or received is None:
                return reported if any(rates) else 0.0
            if sent > above or not above:
                fresh = max(sent - cached - written, 0)
                return fresh * rates[0] + received * rates[1] + cached * rates[2] + written * rates[3]
        return None


def _declared(price: Price) -> _Rates:
    cached = price.input if price.cached_input is None else price.cached_input
    return price.input / 1e6, price.output / 1e6, cached / 1e6, price.input / 1e6


def _listed(model: Model) -> list[tuple[int, _Rates]]:
    """The rates for prompts above each length, longest first."""
    provider, name = split_id(model)
    entry = entry_of(provider, name) if provider else {}
    if tiers := entry.get("tiered_pricing"):
        bands = [(int(tier["range"][0]), _rates(tier, "")) for tier in tiers if "range" in tier]
    else:
        tier = model.options.get("service_tier")
        suffix = f"_{tier}" if f"{_RATES[0]}_{tier}" in entry else ""
        bands = [(0, _rates(entry, suffix))]
        for key in entry:
            if long := re.fullmatch(rf"{_RATES[0]}(_above_(\d+)k_tokens{re.escape(suffix)})", key):
                bands.append((int(long[2]) * 1000, _rates(entry, long[1])))
    # The list says 0 for models that are paid for by the hour or by subscription, which is not the same as free.
    return sorted((band for band in bands if any(band[1])), reverse=True)


def _rates(entry: Entry, suffix: str) -> _Rates:
    sent, received, cached, written = (entry.get(name + suffix, entry.get(name)) for name in _RATES)
    return sent or 0.0, received or 0.0, cached or sent or 0.0, written or sent or 0.0
