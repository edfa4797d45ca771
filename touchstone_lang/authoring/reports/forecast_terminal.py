"""A forecast for a terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from touchstone_lang.authoring.estimate import Estimate
from touchstone_lang.authoring.forecast import Forecast
from touchstone_lang.report.terminal import grid
from touchstone_lang.report.wording import UNKNOWN, counted, dollars, printable, seconds

_CASES_SHOWN = 3

_MAY_REPLAY = ("tools or environment changed", "earlier error", "not reached last time")


def render(forecast: Forecast, every_case: bool = False) -> RenderableType:
    return Group(_table(forecast), *_reasons(forecast, every_case), Text(), *_closing(forecast))


def _table(forecast: Forecast) -> RenderableType:
    rows = [
        (each.candidate.name, each.stored + each.recorded, len(each.misses), each.estimate)
        for each in forecast.candidates
    ]
    rows += [
        (f"judge {each.name}", each.stored, each.calls + each.audit_calls, each.estimate) for each in forecast.judges
    ]
    columns: dict[str, list[str]] = {}
    for name, stored, to_run, estimate in rows:
        cells = {"candidate": printable(name), "stored": f"{stored:,}", "to run": f"{to_run:,}"}
        figures = {
            "tokens in": _tokens(estimate.input_tokens),
            "tokens out": _tokens(estimate.output_tokens),
            "cost": _cost(estimate),
            "time": seconds(estimate.seconds),
        }
        for title, cell in (cells | (figures if to_run else dict.fromkeys(figures, "-"))).items():
            columns.setdefault(title, []).append(cell)
    return grid(columns, bold="to run")


def _tokens(count: int | None) -> str:
    return UNKNOWN if count is None else f"{count:,}"


def _cost(estimate: Estimate) -> str:
    if estimate.cost_at_most is not None:
        return f"{dollars(estimate.cost_at_least or 0)} to {dollars(estimate.cost_at_most)}"
    return f"over {dollars(estimate.cost_at_least)}" if estimate.cost_at_least else dollars(estimate.cost)


def _reasons(forecast: Forecast, every_case: bool) -> Iterator[Text]:
    if any(each.misses for each in forecast.candidates):
        since = f", compared with run {forecast.compared_with}" if forecast.compared_with else ""
        yield Text(f"\nWhy they are not stored{since}:")
    for each in forecast.candidates:
        by_reason: dict[str, list[str]] = {}
        for miss in each.misses:
            by_reason.setdefault(miss.reason, []).append(miss.case.id)
        for reason, trials in by_reason.items():
            cases = list(dict.fromkeys(trials))
            names = "".join(f"\n    {case}" for case in cases) if every_case else f" {', '.join(cases[:_CASES_SHOWN])}"
            if not every_case and len(cases) > _CASES_SHOWN:
                names += f" and {len(cases) - _CASES_SHOWN:,} more"
            head = printable(f"  {each.candidate.name}, {counted(len(trials), 'trial')}, ")
            yield Text.assemble(head, (reason, "bold"), ":", (printable(names), "dim"))


def _closing(forecast: Forecast) -> Iterator[Text]:
    trials = sum(len(each.misses) for each in forecast.candidates)
    judging, auditing = sum(each.calls for each in forecast.judges), sum(each.audit_calls for each in forecast.judges)
    work = [f"run {counted(trials, 'trial')}"] if trials else []
    work += [f"make {counted(auditing, 'call')} to audit judges"] if auditing else []
    work += [f"make up to {counted(judging, 'judge call')}, or more if a reply cannot be read"] if judging else []
    total = forecast.estimate
    if not work:
        yield Text("Nothing to pay for: a run would make no call.", "bold")
    else:
        cost, time = _cost(total), seconds(total.seconds)
        cost = cost if total.cost is None else f"about {cost}"
        time = time if total.seconds is None else f"about {time}"
        yield Text(f"This would {' and '.join(work)}. Cost: {cost}. Time: {time}.", "bold")
        if total.samples:
            yield Text(f"Estimated from {counted(total.samples, 'stored attempt')}.", "dim")
        if any(each.misses and not each.estimate.samples for each in forecast.candidates):
            yield Text("A few cases run with `touchstone run --only CASE` would give it figures to go by.", "dim")
        if any(
            miss.reason in _MAY_REPLAY and miss.case.conversation
            for each in forecast.candidates
            for miss in each.misses
        ):
            yield Text("A conversation's steps before its first difference are replayed, which costs less.", "dim")
        if forecast.may_stop_early:
            yield Text("The run stops early if its gates are decided, and then costs less.", "dim")
    if unfinished := sum(each.unfinished for each in forecast.candidates):
        yield Text(f"{counted(unfinished, 'trial')} would reach a `todo` and be errors.", "yellow")
    for obstacle in forecast.obstacles:
        yield Text(printable(f"It could not start: {obstacle.message}; {obstacle.hint}"), "bold yellow")
