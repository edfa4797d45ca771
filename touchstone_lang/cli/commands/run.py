from pathlib import Path

import click

from touchstone_lang.cli.options import Target, json_option, only_option, spending_options, target_options
from touchstone_lang.cli.output import print_json, show


@click.command()
@target_options
@only_option
@click.option("--fresh", is_flag=True, help="Ask the candidates and judges again, whatever is stored.")
@spending_options()
@click.option("--via", type=click.Choice(["harbor"]), help="Run and grade every trial under Harbor.")
@click.option("--on", metavar="PLACE", help="Where environments run: sandbox, docker, podman, ssh://HOST, modal, ...")
@click.option("--width", type=click.IntRange(min=1), metavar="N", help="How many environments run at once.")
@click.option(
    "--report",
    "reports",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write a .html, .md, .xml (JUnit) or .csv report. May be repeated.",
)
@json_option
def command(
    target: Target,
    only: tuple[str, ...],
    fresh: bool,
    budget: float | None,
    max_calls: int | None,
    via: str | None,
    on: str | None,
    width: int | None,
    reports: tuple[Path, ...],
    as_json: bool,
) -> int:
    """Run what is not stored yet, grade it and decide.

    \b
    Examples:
      touchstone run
      touchstone run evals/support.tstone --only refunds --budget 2
      touchstone run --report report.html --report junit.xml
      touchstone run --model openai/gpt-5-mini
      touchstone run --model qwen3-8b@http://127.0.0.1:8000/v1

    \b
    Exit codes: 0 all is well, 1 a gate or audit failed, 2 the spec or the command is wrong,
    3 a gate is inconclusive, 4 errors or the budget left it undecided, 130 interrupted.
    """
    from touchstone_lang.cli.progress import run_with_progress
    from touchstone_lang.execute.execution import Execution
    from touchstone_lang.execute.settings import Settings
    from touchstone_lang.report import formats
    from touchstone_lang.store.database import Database

    project = target.load()
    for file in reports:
        formats.check(file)
    settings = Settings(only=only, fresh=fresh, budget=budget, max_calls=max_calls, via=via, on=on, width=width)
    run, decision = run_with_progress(Execution(project.plan, project.spec, Database(project.root), settings))
    for file in reports:
        formats.write(file, run, decision)
        click.echo(f"wrote {click.format_filename(file)}", err=True)
    if as_json:
        from touchstone_lang.report.document import document

        print_json(document(run, decision))
    else:
        from touchstone_lang.report.terminal import render

        show(render(run, decision))
    return decision.exit_code
