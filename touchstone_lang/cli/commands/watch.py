import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from touchstone_lang.cli.options import Target, only_option, spending_options, target_options
from touchstone_lang.cli.output import console, error_document, print_diagnostics, print_error, print_json, show
from touchstone_lang.errors import UserError

if TYPE_CHECKING:
    from touchstone_lang.authoring.watcher import Cycle


@click.command()
@target_options
@only_option
@spending_options(" on each save", dollars=1.0, calls=100)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON summary a line.")
def command(target: Target, only: tuple[str, ...], budget: float, max_calls: int, as_json: bool) -> None:
    """Run on every save, and show what moved.

    It follows the spec and every file that the spec reads. Only what changed is paid for.

    \b
    Examples:
      touchstone watch
      touchstone watch evals/support.tstone --only refunds
      touchstone watch --budget 0      regrade stored answers, and pay for nothing
    """
    from touchstone_lang.authoring.watcher import Watcher
    from touchstone_lang.cli.progress import run_with_progress
    from touchstone_lang.execute.settings import Settings

    settings = Settings(only=only, any_age=True, budget=budget, max_calls=max_calls)
    watcher = Watcher(target.spec, target.options, target.env_files, settings, run_with_progress)
    interactive = not as_json and _is_in_the_foreground()
    if interactive:
        threading.Thread(target=_on_enter, args=(watcher.again, watcher.idle), daemon=True).start()
    watcher.watch(_print_line if as_json else lambda cycle: _show(cycle, interactive))


def _is_in_the_foreground() -> bool:
    """A background job that reads its terminal is stopped."""
    import os

    try:
        return sys.stdout.isatty() and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def _on_enter(again: Callable[[], None], idle: threading.Event) -> None:
    """During a run the keyboard is left alone, for a person who plays a responder."""
    import os
    from select import select

    while idle.wait():
        if select([0], [], [], 0.2)[0] and idle.is_set():
            if not os.read(0, 1024):
                return
            again()


def _print_line(cycle: "Cycle") -> None:
    from touchstone_lang.authoring.reports.watch_json import summary
    from touchstone_lang.semantics.files import display

    if isinstance(cycle.outcome, UserError):
        print_error(cycle.outcome)
        document = error_document(cycle.outcome)
    else:
        print_diagnostics(cycle.warnings)
        document = summary(*cycle.outcome, cycle.moved)
    files = {"changed": list(map(display, cycle.changed)), "ignored": list(map(display, cycle.ignored))}
    print_json(document | files | {"seconds": cycle.seconds}, indent=None)


def _show(cycle: "Cycle", interactive: bool) -> None:
    from touchstone_lang.authoring.reports.watch_terminal import result, status

    console().clear()
    if isinstance(cycle.outcome, UserError):
        print_error(cycle.outcome)
    else:
        print_diagnostics(cycle.warnings)
        show(result(*cycle.outcome, cycle.moved))
    show(status(cycle, interactive))
