"""The caps of the commands that may call a model without having been told to spend."""

from collections.abc import Callable
from typing import Any

import click

from touchstone_lang.cli.options import DOLLARS


def allowance_options(span: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Adds `budget` and `max_calls`. `span` says what they apply to."""
    budget = click.option("--budget", type=DOLLARS, default=1.0, show_default=True, help=f"Dollars to spend {span}.")
    calls = click.option(
        "--max-calls",
        type=click.IntRange(0),
        default=100,
        show_default=True,
        metavar="N",
        help=f"Calls to make {span} to models whose price is unknown. Those on this machine are not counted.",
    )
    return lambda command: budget(calls(command))
