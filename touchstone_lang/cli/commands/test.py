import sys
from contextlib import redirect_stdout

import click

from touchstone_lang.cli.options import Target, json_option, spending_options, target_options
from touchstone_lang.cli.output import print_json, show
from touchstone_lang.errors import UserError


@click.command()
@target_options
@click.option(
    "--only", multiple=True, metavar="PATTERN", help="Only these cases, and no `test` block. May be repeated."
)
@click.option("--strict", is_flag=True, help="Also fail on a case with no solution, or whose prompt gives it away.")
@click.option("--all", "every_case", is_flag=True, help="List every case of each finding.")
@spending_options(dollars=1.0, calls=100)
@json_option
def command(
    target: Target, only: tuple[str, ...], strict: bool, every_case: bool, budget: float, max_calls: int, as_json: bool
) -> int:
    """Run the `test` blocks, and find cases that can be gamed.

    A case is sound when its solution passes, and doing nothing, an echo of the prompt, a refusal and a list of every
    option do not. No candidate is asked.

    \b
    Examples:
      touchstone test
      touchstone test evals/support.tstone --strict

    \b
    Exit codes: 0 all is well, 1 a test failed or a case is unsound, 2 the spec or the command is wrong,
    4 errors or the budget left something ungraded.
    """
    from touchstone_lang.authoring.spec_tests import examine
    from touchstone_lang.execute.settings import Settings

    project = target.load()
    settings = Settings(only=only, any_age=True, budget=budget, max_calls=max_calls)
    with redirect_stdout(sys.stderr):  # where the user's own graders print
        examination = examine(project.plan, project.root, settings)
    if not examination.expected and not examination.cases:
        raise UserError(f"{project.spec.name} has nothing to test", "add a `test` block or a `case`")
    code = examination.exit_code(strict)
    if as_json:
        from touchstone_lang.authoring.reports.spec_tests_json import document

        print_json(document(examination, code))
    else:
        from touchstone_lang.authoring.reports.spec_tests_terminal import render

        show(render(examination, every_case))
    return code
