import click

from touchstone_lang.cli.options import Target, json_option, target_options
from touchstone_lang.cli.output import print_json
from touchstone_lang.report.wording import counted


@click.command()
@target_options
@json_option
def command(target: Target, as_json: bool) -> None:
    """Report every mistake in a spec. Calls nothing.

    \b
    Examples:
      touchstone check
      touchstone check evals/support.tstone --set style=terse
    """
    project = target.load(every_matrix=True)
    plan = project.plan
    cases = len({case.id for _, case in plan.all_cases()})
    if as_json:
        from touchstone_lang.report.diagnostics import fields

        candidates = [candidate.name for candidate in plan.candidates]
        print_json(
            {"format": 1, "diagnostics": list(map(fields, project.warnings)), "cases": cases, "candidates": candidates}
        )
    else:
        parts = [counted(cases, "case"), counted(len(plan.candidates), "candidate")]
        parts += [counted(len(plan.gates), "gate")] if plan.gates else []
        click.echo(f"{target.spec.name} has no errors: {', '.join(parts)}")
