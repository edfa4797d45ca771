"""How unsure each candidate was of its tokens, in the trials that passed and in those that failed."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from touchstone_lang.decide.usage import quantile
from touchstone_lang.report.html.plots import Tick, linear
from touchstone_lang.results.run import Run, TrialResult

_STATISTICS = {
    "mean": "Mean over a trial's tokens",
    "after_tool": "Mean after a tool's result",
    "median": "Median",
    "p90": "90th percentile",
    "max": "Maximum",
}
_PERCENTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_PROBED = 20


class Spread(NamedTuple):
    candidate: str
    outcome: str
    trials: int
    median: float
    places: list[float]  # of the percentiles


class EntropyPlot(NamedTuple):
    title: str
    ticks: list[Tick]
    spreads: list[Spread]


def entropy_plots(run: Run) -> list[EntropyPlot]:
    """One for each statistic that any trial has. A trial without logprobs is left out, not counted as 0."""
    values: dict[str, dict[tuple[str, str], list[float]]] = {name: defaultdict(list) for name in _STATISTICS}
    for trial, attempt, _ in run.details(_with_logprobs(run)):
        for name, value in (attempt.get("entropy", {}) if attempt else {}).items():
            if name in values and isinstance(value, int | float):
                values[name][trial.candidate, trial.outcome].append(value)
    plots = []
    for name, groups in values.items():
        keys = [(each.name, outcome) for each in run.plan.candidates for outcome in ("passed", "failed")]
        ordered = {key: sorted(groups[key]) for key in keys if key in groups}
        marks = {key: [quantile(own, share) for share in _PERCENTILES] for key, own in ordered.items()}
        if marks:
            scale = linear(0, max(own[-1] for own in marks.values()), "{:g}".format)
            spreads = [Spread(*key, len(ordered[key]), own[2], [*map(scale.at, own)]) for key, own in marks.items()]
            plots.append(EntropyPlot(_STATISTICS[name], scale.ticks, spreads))
    return plots


def _with_logprobs(run: Run) -> Iterator[TrialResult]:
    """Spares reading a whole run that has none. A Harbor job does not say what was asked for, so it is probed."""
    asked = {each.name for each in run.plan.candidates if each.model.logprobs is not None}
    for name, block in groupby(run.trials, lambda trial: trial.candidate):
        graded = [trial for trial in block if trial.outcome != "error"]
        if name in asked or any("entropy" in (each.attempt or ()) for each in list(run.details(graded[:_PROBED]))):
            yield from graded
