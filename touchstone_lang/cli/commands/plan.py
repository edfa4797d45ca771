import click

from touchstone_lang.cli.options import Target, json_option, only_option, target_options
from touchstone_lang.cli.output import print_json, show
from touchstone_lang.errors import UserError


@click.command()
@target_options
@only_option
@click.option("--fresh", is_flag=True, help="What `run --fresh` would do.")
@click.option("--all", "every_case", is_flag=True, help="List every case that would be run.")
@json_option
def command(target: Target, only: tuple[str, ...], fresh: bool, every_case: bool, as_json: bool) -> None:
    """Say what a run would do and cost. Calls nothing.

    It gives what is stored, why the rest is not, and the tokens, cost and time to expect.

    \b
    Examples:
      touchstone plan
      touchstone plan --model openai/gpt-5-mini --trials 5
      touchstone plan --json | jq .estimate.cost_usd
    """
    from touchstone_lang.authoring.forecast import forecast
    from touchstone_lang.execute.settings import Settings

    project = target.load()
    found = forecast(project.plan, project.spec, Settings(only=only, fresh=fresh))
    if not found.candidates:
        raise UserError(f"{project.spec.name} has nothing to run", "it needs a `case`, and a `model` or --model")
    if as_json:
        from touchstone_lang.authoring.reports.forecast_json import document

        print_json(document(found))
    else:
        from touchstone_lang.authoring.reports.forecast_terminal import render

        show(render(found, every_case))
