"""Gates and the recommendation as they appear in a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from touchstone_lang.decide import wording
from touchstone_lang.decide.decision import Decision
from touchstone_lang.decide.verdicts import Flip, GateResult, Verdict
from touchstone_lang.report.headline import sides
from touchstone_lang.report.wording import printable

_STYLES: dict[Verdict, str] = {"pass": "green", "fail": "red", "inconclusive": "yellow", "skipped": "dim"}
_CASES_SHOWN = 5
_SUITES_SHOWN = 12


def render(decision: Decision) -> RenderableType:
    """Each part begins with a blank line. With no gate and no choice to make, it prints nothing."""
    return Group(*(part for gate in decision.gates for part in _gate(gate)), *_recommendation(decision))


def _gate(gate: GateResult) -> Iterator[RenderableType]:
    heading = Text.assemble(
        "\nGate ", _text(gate.name, "bold"), ": ", (gate.verdict.upper(), f"bold {_STYLES[gate.verdict]}")
    )
    heading.append(_text(f"  {sides(gate)}", "dim"))
    yield heading
    rows = _grid()
    if not gate.checks:
        rows.add_row(_text(""), _text(gate.reason))
    for check in gate.checks:
        rows.add_row(
            _text(check.verdict, _STYLES[check.verdict]),
            Text.assemble(_text(check.label, "bold"), "\n", _text(check.reason)),
        )
    for word, cases, count in (
        ("worse", _flips(gate.worse), len(gate.worse)),
        ("better", _flips(gate.better), len(gate.better)),
        ("added", gate.added, len(gate.added)),
        ("vanished", gate.vanished, len(gate.vanished)),
    ):
        if count:
            more = f" and {count - _CASES_SHOWN:,} more" if count > _CASES_SHOWN else ""
            rows.add_row(_text(f"{count:,} {word}", "dim"), _text(", ".join(cases[:_CASES_SHOWN]) + more))
    yield Padding(rows, (0, 0, 0, 2), expand=False)


def _flips(flips: Sequence[Flip]) -> list[str]:
    """A case that went from always to never, or back, needs no figures."""
    return [
        case if abs(after - before) == 1 else f"{case} ({wording.percent(before)} to {wording.percent(after)})"
        for case, before, after in flips[:_CASES_SHOWN]
    ]


def _recommendation(decision: Decision) -> Iterator[RenderableType]:
    choice = decision.recommendation
    if choice is None:
        return
    yield Text.assemble("\n", _text(choice.sentence, "bold"))
    rows = _grid()
    if len(choice.contenders) > 2 and choice.frontier:
        rows.add_row(_text("frontier", "dim"), _text(", ".join(choice.frontier)))
    if len(decision.suites) > 1:
        for suite in decision.suites[:_SUITES_SHOWN]:
            if suite.recommendation:
                rows.add_row(_text(suite.name, "dim"), _text(suite.recommendation.sentence))
    if (hidden := len(decision.suites) - _SUITES_SHOWN) > 0:
        rows.add_row(_text(""), _text(f"--json has {wording.counted(hidden, 'more suite')}", "dim"))
    if rows.row_count:
        yield Padding(rows, (0, 0, 0, 2), expand=False)


def _grid() -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    return grid


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)
