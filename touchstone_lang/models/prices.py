"""What a call costs."""

from touchstone_lang.models.wire import Usage
from touchstone_lang.plan.model import Model, Price


def price_of(model: Model) -> Price | None:
    return model.price


def cost_of(model: Model, usage: Usage) -> float | None:
    price = model.price
    if price is None or usage.input is None or usage.output is None:
        return usage.cost
    return (usage.input * price.input + usage.output * price.output) / 1e6
