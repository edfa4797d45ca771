"""An experiment for a terminal: a table for each base, then what it comes to."""

from collections.abc import Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from touchstone_lang.decide.wording import listed
from touchstone_lang.improve import columns, export, page
from touchstone_lang.improve.folder import CURVE
from touchstone_lang.improve.outcome import Line, Outcome
from touchstone_lang.improve.records import Arm, Step
from touchstone_lang.report.wording import counted, dollars, printable
from touchstone_lang.semantics.files import display

_STYLES = {"gained": "green", "worse": "red", "not shown": "yellow", "no change": "dim"}


def progress(arm: Arm, step: Step) -> str:
    what = " ".join(step.reason.split()) or f"practice {columns.score(step.practice)}"
    label = f" ({step.label})" if step.label else ""
    return printable(f"{arm.base}: {arm.method}, {arm.mode}, round {step.round} {step.status}{label}: {what}")


def render(outcome: Outcome) -> RenderableType:
    return Group(*_parts(outcome))


def _parts(outcome: Outcome) -> Iterator[RenderableType]:
    for base in outcome.experiment.bases:
        yield from (_table(base, outcome.on(base)), Text())
    yield from (Text(printable(caution), "yellow") for caution in outcome.cautions())
    best = outcome.best
    yield Text.assemble((printable(f"{outcome.headline}. "), f"bold {_STYLES[best.verdict if best else 'no change']}"))
    yield Text(outcome.evidence)
    if best:
        yield Text(printable(f"\nTo gate it, add this to {outcome.project.spec.name}:\n"))
        yield Text(printable(export.lines_to_paste(outcome, best)))
    calls = outcome.calls
    spent = f" ({dollars(None if calls.unpriced else calls.spent)})" if calls.made else ""
    written = listed([CURVE, page.NAME, *([f"{export.BEST}/"] if best else [])])
    yield Text(
        printable(f"{counted(calls.made, 'call')} made{spent}; {written} are in {display(outcome.folder)}"), "dim"
    )


def _table(base: str, lines: list[Line]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim")
    table.add_column(Text(printable(base), "bold"))
    for title in ("round", "practice", "hold-out", "gain (95% interval)", "gap", "cost"):
        table.add_column(title, justify="right")
    table.add_column("changed")
    start = lines[0].points[0]
    table.add_row("base", "0", columns.score(start.practice), columns.score(start.holdout))
    for line in lines:
        point = line.shown
        table.add_row(
            Text(printable(line.title)),
            str(point.round),
            columns.score(point.practice),
            columns.score(point.holdout),
            Text(columns.gain(point.holdout), _STYLES[line.verdict]),
            columns.points(point.gap),
            columns.cost(line.arm.cost),
            Text(printable(listed(line.touched) if line.touched else "nothing")),
        )
    return table
