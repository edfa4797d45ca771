import shlex
from pathlib import Path

import click

from touchstone_lang.cli.options import Target, json_option, target_options
from touchstone_lang.cli.output import print_json
from touchstone_lang.harbor.dataset import compile_dataset
from touchstone_lang.harbor.environment_files import IMAGE
from touchstone_lang.harbor.sites import SANDBOX
from touchstone_lang.report.wording import counted, printable


@click.command()
@target_options
@click.option(
    "-o", "--output", "out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="The dataset's folder."
)
@click.option("--image", default=IMAGE, show_default=True, help="A container image with bash and Python 3.9 or later.")
@click.option("--on", metavar="PLACE", help="Where the job files run: sandbox, docker, podman, daytona, modal, ...")
@json_option
def command(target: Target, out: Path, image: str, on: str | None, as_json: bool) -> None:
    """Write a spec as a Harbor dataset. Calls nothing.

    \b
    Examples:
      touchstone compile -o dataset
      touchstone compile evals/support.tstone -o dataset --matrix nightly
    """
    project = target.load()
    dataset = compile_dataset(project.plan, project.spec, out, image, on)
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
        environments = (
            each for variation in project.plan.variations.values() for each in variation.environments.values()
        )
        place = "" if on or any(each.needs_container for each in environments) else f" -e {SANDBOX}"
        click.echo(f"Try it: cd {shlex.quote(str(out))} && harbor run -c {dataset.job_files[0]}{place}")
