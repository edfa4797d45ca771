"""Judges for a terminal: a line on each after a run, or the whole of each audit."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from touchstone_lang.decide.audit import Agreement, Figure, Trust, trust_by_suite
from touchstone_lang.decide.wording import change
from touchstone_lang.grading.values import preview
from touchstone_lang.report.wording import percent, printable
from touchstone_lang.scrub import scrub_secrets

_STYLES = {"passed": "green", "measured": "", "unaudited": "yellow", "incomplete": "yellow", "failed": "red"}
_CHECKS = {"pass": ("✓", "green"), "fail": ("✗", "red"), "inconclusive": ("?", "yellow")}
_DISAGREEMENTS_SHOWN = 5


def mark(judges: Sequence[Trust], suite: str | None = None) -> str:
    """What follows a figure that rests on a judge that has not passed an audit."""
    return "*" if any(_doubted(each) and suite in (None, *each.suites) for each in judges) else ""


def footnote(judges: Sequence[Trust]) -> Iterator[RenderableType]:
    words = {"unaudited": "unaudited", "incomplete": "audit incomplete", "failed": "failed its audit"}
    if doubted := [f"{each.judge} ({words[each.standing]})" for each in judges if _doubted(each)]:
        yield Text(printable(f"* rests on judge {', '.join(doubted)}"), "yellow")


def _doubted(trust: Trust) -> bool:
    return trust.blocks or trust.standing == "unaudited"


def briefly(judges: tuple[Trust, ...], by_suite: bool) -> Iterator[RenderableType]:
    if judges:
        yield Text()
    for trust in judges:
        yield _heading(trust)
        yield from _cautions(trust)
    for suite in trust_by_suite(judges) if by_suite else ():
        yield Text(printable(f"suite {suite.suite} {suite.summary}"), _STYLES[suite.standing])


def in_full(judges: Sequence[Trust]) -> RenderableType:
    parts: list[RenderableType] = []
    for trust in judges:
        parts += [Text()] * bool(parts) + [_heading(trust)]
        for check in trust.checks:
            said = printable(f" require {check.label}: {check.reason}")
            parts.append(_indented(Text.assemble(_CHECKS[check.verdict], said)))
        for agreement in trust.criteria:
            parts += _agreement(agreement) if agreement.labels else ()
        if leanings := [_indented(line) for line in _leanings(trust)]:
            parts += [Text(), *leanings]
        parts += _disagreements(trust)
        if cautions := list(_cautions(trust)):
            parts += [Text(), *cautions]
    return Group(*parts)


def _heading(trust: Trust) -> Text:
    name = (printable(f"judge {trust.judge} "), "bold")
    return Text.assemble(name, (printable(trust.summary), _STYLES[trust.standing]))


def _cautions(trust: Trust) -> Iterator[RenderableType]:
    for rate in trust.corrected:
        passes = f"it passes {percent(rate.judged)} of the answers of {rate.candidate or 'all candidates'}"
        yield _indented(f"{passes}; corrected by {rate.labels:,} labels, {_share(rate.corrected)}")
    for warning in trust.warnings:
        yield _indented(Text(printable(f"warning: {warning}"), "yellow"))


def _agreement(agreement: Agreement) -> Iterator[RenderableType]:
    from touchstone_lang.report.terminal import grid

    yield Text()
    if agreement.criterion:
        yield _indented(Text(printable(agreement.criterion), "bold"))
    yield _indented(f"accuracy        {_share(agreement.accuracy)}")
    coefficients = {"kappa": agreement.kappa, "weighted kappa": agreement.weighted_kappa, "alpha": agreement.alpha}
    for name, figure in coefficients.items():
        if figure is not None:
            yield _indented(f"{name:<16}{_coefficient(figure)}")
    columns = {"label": [printable(name) for name in agreement.classes]}
    for index, name in enumerate(agreement.classes):
        columns[printable(f"judged {name}")] = [f"{row[index]:,}" for row in agreement.confusion]
    yield Text()
    yield _indented(grid(columns))


def _leanings(trust: Trust) -> Iterator[str]:
    if position := trust.position:
        yield f"accuracy over both orders: {percent(position.accuracy)}"
        yield f"same verdict when swapped: {_share(position.consistency)}"
        if position.prefers_first:
            yield f"picks the answer shown first: {_share(position.prefers_first)} (50% is no bias)"
    if trust.length and trust.length.value is not None and trust.length.interval:
        yield f"favour for longer answers, beyond the labels': {change(trust.length.value, trust.length.interval)}"
    if trust.split is not None:
        yield f"the jury was split on {percent(trust.split)} of its verdicts"


def _disagreements(trust: Trust) -> Iterator[RenderableType]:
    if trust.disagreements:
        yield Text()
        yield _indented(Text("worst disagreements", "bold"))
    for each in trust.disagreements[:_DISAGREEMENTS_SHOWN]:
        where = f"{trust.gold}:{each.row}" if trust.gold else f"row {each.row}"
        on = f" on {each.criterion}" if each.criterion else ""
        yield _indented(f"{where}: labelled {each.label}, judged {each.verdict}{on}")
        for name, text in (("prompt", each.prompt), ("output", each.output), ("reason", each.reason)):
            if text:
                yield _indented(Text(printable(f"{name} = {preview(scrub_secrets(text))}"), "dim"), 6)


def _share(figure: Figure) -> str:
    if figure.interval is None:
        return f"undefined: {figure.undefined}"
    return f"{percent(figure.value)}, 95% interval {percent(figure.interval[0])} to {percent(figure.interval[1])}"


def _coefficient(figure: Figure) -> str:
    if figure.interval is None:
        return f"undefined: {figure.undefined}"
    return f"{figure.value:.3f}, 95% interval {figure.interval[0]:.2f} to {figure.interval[1]:.2f}"


def _indented(part: RenderableType, indent: int = 2) -> RenderableType:
    return Padding(Text(printable(part)) if isinstance(part, str) else part, (0, 0, 0, indent), expand=False)
