import math
from pathlib import Path
from typing import Any

import click

from touchstone_lang.cli.options import json_option
from touchstone_lang.cli.output import print_json, show


class _Share(click.ParamType[float]):
    name = "share"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip()
        try:
            share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            share = math.nan
        # A bare 1 is far likelier to mean one point than a margin that lets everything through.
        if not 0 <= share < 1:
            self.fail(f"`{value}` is not a share below 100%; write it like 5% or 0.05", param, ctx)
        return share


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option("--margin", type=_Share(), help="Require no_worse with this margin, such as 5%, not no_regression.")
@click.option("--baseline", metavar="NAME", help="Only this candidate of A.")
@click.option("--candidate", metavar="NAME", help="Only this candidate of B.")
@click.option("--spec", type=click.Path(), help="The spec or folder whose runs the ids name. By default this folder.")
@json_option
def command(
    first: str,
    second: str,
    margin: float | None,
    baseline: str | None,
    candidate: str | None,
    spec: str | None,
    as_json: bool,
) -> int:
    """Say whether B is worse than A. Each is a run's id, a pinned file or a Harbor job folder. Calls nothing.

    \b
    Examples:
      touchstone compare baselines/main.json latest
      touchstone compare jobs/monday jobs/tuesday --margin 5%

    \b
    Exit codes: 0 no regression, 1 a regression, 2 the command is wrong, 3 inconclusive, 4 errors left it undecided.
    """
    from touchstone_lang.execute.comparing import Named, compare_results
    from touchstone_lang.report import gates_json, gates_terminal, terminal
    from touchstone_lang.store.database import Database
    from touchstone_lang.stored import latest_run, open_store

    first, second = (latest_run(spec) if each == "latest" else each for each in (first, second))
    database = open_store(spec)[0] if spec or Database.exists(Path.cwd()) else None
    decision = compare_results(Named(first, baseline), Named(second, candidate), margin, database)
    if as_json:
        print_json(gates_json.comparison(decision))
    else:
        show(terminal.table([*decision.baselines, *decision.summaries]))
        show(gates_terminal.render(decision))
    return decision.exit_code
