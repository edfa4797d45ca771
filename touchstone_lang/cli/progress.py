"""Runs an execution with a progress bar, when there is a terminal to show one."""

import sys
from collections import Counter
from contextlib import redirect_stdout

from touchstone_lang.cli.output import console
from touchstone_lang.decide.decision import Decision
from touchstone_lang.execute.execution import Execution
from touchstone_lang.results.run import Run, TrialResult


def run_with_progress(execution: Execution) -> tuple[Run, Decision]:
    typing = any(each.person for each in execution.plan.responders.values())  # a bar would draw over it
    # What the user's own graders and tools print must not end up in a JSON document.
    with redirect_stdout(sys.stderr):
        return _with_bar(execution) if sys.stderr.isatty() and not typing else execution.run()


def _with_bar(execution: Execution) -> tuple[Run, Decision]:
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    from touchstone_lang.report.wording import dollars

    outcomes: Counter[str] = Counter(passed=0, failed=0, error=0)

    def count(result: TrialResult) -> None:
        outcomes[result.outcome] += 1

    def line() -> Table:
        done, workshop = outcomes.total(), getattr(execution, "workshop", None)
        words = Text.assemble(
            f"{done:,}/{execution.total:,}  ",
            (f"{outcomes['passed']:,} passed  ", "green"),
            (f"{outcomes['failed']:,} failed  ", "red"),
            (f"{outcomes['error']:,} errors  " if outcomes["error"] else "", "yellow"),
            (dollars(workshop.calls.spent) if workshop and workshop.calls.spent else "", "dim"),
        )
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(execution.total, done, width=28, pulse=not done), words)
        return row

    with Live(console=console(stderr=True), get_renderable=line, transient=True, refresh_per_second=8):
        return execution.run(count)
