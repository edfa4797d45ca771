"""An experiment's figures as its tables show them."""

from touchstone_lang.decide.wording import signed
from touchstone_lang.improve.figures import Figures
from touchstone_lang.improve.records import Cost
from touchstone_lang.report.wording import counted, dollars, percent


def score(figures: Figures | None) -> str:
    return percent(figures.score if figures else None)


def points(difference: float | None) -> str:
    return "-" if difference is None else signed(difference)


def gain(figures: Figures | None) -> str:
    if figures is None or figures.difference is None:
        return "-"
    low, high = figures.interval
    return signed(figures.difference) + (f" ({signed(low)} to {signed(high)})" if low < high else "")


def cost(used: Cost) -> str:
    parts = [counted(used.trials, "trial"), *([counted(used.calls, "call")] if used.calls else [])]
    return ", ".join(parts + ([dollars(used.usd)] if used.usd else []))
