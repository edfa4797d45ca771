"""The caps of the commands that may call a model without having been told to spend."""

from collections.abc import Callable
from typing import Any

import click

from touchstone_lang.cli.options import DOLLARS


def max_calls_option(span: str, default: int | None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        "--max-calls",
        type=click.IntRange(0),
        default=default,
        show_default=True,
        metavar="N",
        help=f"Calls to make {span} to models whose price is unknown. Those on this machine are not counted.",
    )


def allowance_options(span: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Adds `budget` and `max_calls`. `span` says what they apply to."""
    budget = click.option("--budget", type=DOLLARS, default=1.0, show_default=True, help=f"Dollars to spend {span}.")
    return lambda command: budget(max_calls_option(span, 100)(command))
