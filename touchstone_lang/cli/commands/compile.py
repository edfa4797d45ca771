import shlex
from pathlib import Path

import click

from touchstone_lang.cli.options import Target, json_option, target_options
from touchstone_lang.cli.output import print_json
from touchstone_lang.errors import UserError
from touchstone_lang.harbor.dataset import write_dataset
from touchstone_lang.harbor.job_files import SANDBOX
from touchstone_lang.harbor.task_files import IMAGE
from touchstone_lang.report.wording import counted, printable


@click.command()
@target_options
@click.option(
    "-o", "--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="The dataset's folder."
)
@click.option("--image", default=IMAGE, show_default=True, help="A container image with bash and Python 3.9 or later.")
@json_option
def command(target: Target, out: Path, image: str, as_json: bool) -> None:
    """Write a spec as a Harbor dataset. Calls nothing.

    \b
    Examples:
      touchstone compile -o dataset
      touchstone compile evals/support.tstone -o dataset --matrix nightly
    """
    project = target.load()
    if next(project.plan.all_cases(), None) is None:
        raise UserError(f"{target.spec.name} has no cases to compile", "add a `case` block")
    dataset = write_dataset(project.plan, project.root, out, image=image)
    if as_json:
        counts = {"tasks": len(dataset.tasks), "written": dataset.written, "removed": dataset.removed}
        print_json({"format": 1, **counts, "job_files": dataset.job_files, "notes": dataset.notes})
        return
    click.echo(
        f"{counted(len(dataset.tasks), 'task')} in {out}: {dataset.written:,} written, {dataset.removed:,} removed"
    )
    for note in dataset.notes:
        click.echo(f"note: {printable(note)}")
    if dataset.job_files:
        click.echo(f"Try it: cd {shlex.quote(str(out))} && harbor run -c {dataset.job_files[0]} -e {SANDBOX}")
