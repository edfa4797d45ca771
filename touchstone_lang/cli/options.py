"""The arguments and options that several commands share, so that they mean the same everywhere."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from touchstone_lang.cli.output import print_diagnostics
from touchstone_lang.env_files import EnvFiles
from touchstone_lang.errors import UserError
from touchstone_lang.garbage import kept_to_the_end
from touchstone_lang.project import Project, find_spec, load_project

if TYPE_CHECKING:
    from touchstone_lang.semantics.session import Options


@dataclass(frozen=True)
class Target:
    """A spec, and how the command line wants it compiled."""

    spec: Path
    options: "Options"
    env_files: EnvFiles

    def load(self, **changes: Any) -> Project:
        """Compile it and print its warnings. Raises `SpecError`."""
        with kept_to_the_end():
            project = load_project(self.spec, replace(self.options, **changes))
        print_diagnostics(project.warnings)
        return project


def _settings(pairs: tuple[str, ...]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise UserError(f"--set `{wrong[0]}` has no value", "write `--set NAME=VALUE`")
    return {name.strip(): value for name, _, value in (pair.partition("=") for pair in pairs)}


spec_argument = click.argument("spec", required=False, type=click.Path())


def compile_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --set, --matrix, --model and --trials, and passes them as `options`."""

    @click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="Set a param. May be repeated.")
    @click.option("--matrix", metavar="NAME", help="Which matrix, when there are several.")
    @click.option(
        "--model",
        "models",
        multiple=True,
        metavar="MODEL",
        help="Use this in place of the matrix's models: a declared name, a LiteLLM id, or ID@URL. May be repeated.",
    )
    @click.option("--trials", type=click.IntRange(1, 10_000), metavar="N", help="Trials for each case.")
    @functools.wraps(command)
    def with_options(
        settings: tuple[str, ...], matrix: str | None, models: tuple[str, ...], trials: int | None, **rest: Any
    ) -> Any:
        from touchstone_lang.semantics.session import Options

        return command(options=Options(_settings(settings), matrix, models, trials), **rest)

    return with_options


def target_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds SPEC to `compile_options`, and passes them all as `target`."""

    @spec_argument
    @compile_options
    @functools.wraps(command)
    def with_target(spec: str | None, options: "Options", **rest: Any) -> Any:
        path = find_spec(spec)
        return command(target=Target(path, options, EnvFiles(path.parent).load()), **rest)

    return with_target


class _Dollars(click.ParamType[float]):
    name = "dollars"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            amount = float(str(value).removeprefix("$"))
        except ValueError:
            amount = math.nan
        if not 0 <= amount < math.inf:
            self.fail(f"`{value}` is not an amount of dollars, such as 2.50", param, ctx)
        return amount


DOLLARS = _Dollars()
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document and nothing else.")
budget_option = click.option("--budget", type=DOLLARS, help="Stop spending at this many dollars.")


def spending_options(span: str = "", dollars: float | None = None, calls: int | None = None) -> Callable[[Any], Any]:
    """Adds `budget` and `max_calls`, with those defaults. `span` says what they apply to."""
    budget = click.option(
        "--budget", type=DOLLARS, default=dollars, show_default=True, help=f"Stop spending{span} at this many dollars."
    )
    max_calls = click.option(
        "--max-calls",
        type=click.IntRange(0),
        default=calls,
        show_default=True,
        metavar="N",
        help=f"With a budget, the calls to make{span} to hosted models whose price is unknown.",
    )
    return lambda command: budget(max_calls(command))


only_option = click.option(
    "--only",
    multiple=True,
    metavar="PATTERN",
    help="Only a suite, a case, a glob of ids, tag:NAME or a candidate. Gates are then skipped. May be repeated.",
)
run_option = click.option(
    "--run", "run_id", metavar="ID", help="A run's id, or its start or end. The latest by default."
)
