from pathlib import Path

import click

from touchstone_lang.cli.options import Target, budget_option, json_option, target_options
from touchstone_lang.cli.output import print_error, print_json, show
from touchstone_lang.errors import UserError


@click.command()
@target_options
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Where the experiment is kept. One that is already there is continued.",
)
@click.option("--experiment", "name", metavar="NAME", help="Which experiment, when there are several.")
@budget_option
@json_option
def command(target: Target, output: Path, name: str | None, budget: float | None, as_json: bool) -> int:
    """Measure methods that improve a harness.

    Each method works in a sandbox on the practice cases. Touchstone scores what it proposes, on those and on a
    hold-out that it never sees, and writes DIR/curve.jsonl, DIR/report.html and the best candidate.

    \b
    Examples:
      touchstone improve -o tuning
      touchstone improve evals/support.tstone -o tuning --budget 5

    \b
    Exit codes: 0 it finished, whatever it found, 2 the spec or the command is wrong,
    4 the budget ran out or errors left a nominee unscored, 130 interrupted.
    """
    from touchstone_lang.cli.progress import run_with_progress
    from touchstone_lang.improve import terminal
    from touchstone_lang.improve.conduct import find_experiment, improve
    from touchstone_lang.models.exchange import BudgetSpent

    project = target.load()
    try:
        outcome = improve(
            project,
            find_experiment(project, name),
            output,
            budget,
            lambda arm, step: click.echo(terminal.progress(arm, step), err=True),
            run_with_progress,
        )
    except BudgetSpent:
        print_error(UserError(f"the ${budget:g} budget ran out", "run the same command to continue"), as_json)
        return 4
    except KeyboardInterrupt:
        click.echo("interrupted; run the same command to continue", err=True)
        return 130
    if as_json:
        print_json(outcome.document())
    else:
        show(terminal.render(outcome))
    return outcome.exit_code
