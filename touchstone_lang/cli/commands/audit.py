from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from touchstone_lang.cli.options import Target, json_option, spending_options, target_options
from touchstone_lang.cli.output import print_json, show
from touchstone_lang.errors import UserError


@click.command()
@target_options
@click.option("--judge", "names", multiple=True, metavar="NAME", help="Only this judge. May be repeated.")
@click.option("--fresh", is_flag=True, help="Ask the judges again, whatever is stored.")
@spending_options()
@click.option("--gold", metavar="COLUMN", help="For a file: the labels that are taken to be right.")
@click.option("--verdict", "verdicts", multiple=True, metavar="COLUMN", help="For a file: a judge's verdicts.")
@click.option("--swapped", metavar="COLUMN", help="For a file of pairs: its verdicts in the other order, mapped back.")
@click.option("--answer", "answers", multiple=True, metavar="COLUMN", help="For a file: the answer; twice for a pair.")
@click.option("--min-kappa", type=click.FloatRange(0, 1), help="For a file: fail below this kappa.")
@json_option
def command(
    target: Target,
    names: tuple[str, ...],
    fresh: bool,
    budget: float | None,
    max_calls: int | None,
    as_json: bool,
    **columns: Any,
) -> int:
    """Check judges against labelled answers: a spec's judges, or verdicts recorded in a data file.

    \b
    Examples:
      touchstone audit
      touchstone audit evals/support.tstone --judge faithful
      touchstone audit reviews.csv --gold human --verdict judge --min-kappa 0.6

    \b
    Exit codes: 0 no audit failed, 1 one did, 2 the spec, the file or the command is wrong,
    4 errors or the budget left an audit incomplete.
    """
    from touchstone_lang.data.load import SUFFIXES
    from touchstone_lang.execute.audit_alone import audit_file, audit_spec
    from touchstone_lang.execute.settings import Settings
    from touchstone_lang.results.run import Calls

    if target.spec.name.lower().removesuffix(".gz").endswith(SUFFIXES):
        here = Path.cwd()
        path = target.spec.relative_to(here) if target.spec.is_relative_to(here) else target.spec
        judges = tuple(audit_file(path, each, columns["min_kappa"]) for each in _columns(**columns))
        calls = Calls()
    elif any(value not in (None, ()) for value in columns.values()):
        hint = "name a .csv, .tsv, .json or .jsonl file; a spec's judges have their own `audit` blocks"
        raise UserError(f"{target.spec.name} is a spec, and those options are for a data file", hint)
    else:
        project = target.load(every_matrix=True)
        settings = Settings(fresh=fresh, budget=budget, max_calls=max_calls)
        judges, calls = audit_spec(project.plan, project.root, names, settings)
    standings = {each.standing for each in judges}
    code = 1 if "failed" in standings else 4 if "incomplete" in standings else 0
    if as_json:
        from touchstone_lang.report.judges_json import fields

        print_json({"format": 1, "exit_code": code, **fields(judges), "calls": asdict(calls)})
    else:
        from touchstone_lang.report.judges_terminal import in_full
        from touchstone_lang.report.terminal import calls_made

        show(in_full(judges))
        if calls.made or calls.cached:
            click.secho(f"\n{calls_made(calls)}", dim=True)
    return code


def _columns(
    gold: str | None, verdicts: tuple[str, ...], swapped: str | None, answers: tuple[str, ...], min_kappa: object
) -> list[Any]:
    from touchstone_lang.decide.audit_recorded import Columns

    if gold is None or not verdicts:
        raise UserError("a data file needs the names of its columns", "add `--gold COLUMN --verdict COLUMN`")
    if len(answers) > 2 or (swapped and len(verdicts) > 1):
        raise UserError("too many columns are named", "--swapped goes with one --verdict, and --answer at most twice")
    return [Columns(gold, verdict, swapped, answers) for verdict in verdicts]
