from pathlib import Path

import click

from touchstone_lang.cli.options import json_option, run_option
from touchstone_lang.cli.output import print_json
from touchstone_lang.errors import UserError


@click.command()
@click.argument("source", required=False, type=click.Path(), metavar="[SPEC | JOBS]")
@run_option
@click.option(
    "-o",
    "--output",
    "files",
    multiple=True,
    default=["report.html"],
    show_default=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A .html, .md, .xml (JUnit) or .csv file. May be repeated.",
)
@json_option
def command(source: str | None, run_id: str | None, files: tuple[Path, ...], as_json: bool) -> None:
    """Write a report of a stored run, a Harbor job or a folder of jobs. Calls nothing.

    \b
    Examples:
      touchstone report                          the latest run, as report.html
      touchstone report evals.tstone -o summary.md -o junit.xml
      touchstone report jobs/ -o agents.html
    """
    from touchstone_lang.decide.decision import decide
    from touchstone_lang.execute.conclude import conclude
    from touchstone_lang.harbor.job_folders import read_jobs
    from touchstone_lang.report import formats
    from touchstone_lang.report.document import document
    from touchstone_lang.review.staleness import has_changed
    from touchstone_lang.store import runs
    from touchstone_lang.stored import open_run

    notices: list[str] = []
    for file in files:
        formats.check(file)
    if source is not None and _holds_jobs(Path(source)):
        if run_id is not None:
            raise UserError(
                f"{source} holds Harbor jobs, and --run chooses among a spec's runs", "name one job's folder"
            )
        run = read_jobs(Path(source))
        decision = decide(run)
    else:
        run, database = open_run(source, run_id)
        decision = conclude(run, database.folder.parent, database)
        spec = database.folder.parent / runs.find(database, run.id).spec
        if has_changed(spec, run, database):
            notices.append(
                f"{spec.name} has changed since this run, so these scores are by its earlier version. "
                f"Run “touchstone run {spec.name}” for new ones."
            )
    for notice in notices:
        click.echo(f"note: {notice}", err=True)
    for file in files:
        formats.write(file, run, decision, notices)
        if not as_json:
            click.echo(f"wrote {click.format_filename(file)}")
    if as_json:
        print_json(
            document(run, decision) | {"files": [click.format_filename(each) for each in files], "notes": notices}
        )


def _holds_jobs(path: Path) -> bool:
    from touchstone_lang.store.database import Database

    return path.is_dir() and not Database.exists(path) and not any(path.glob("*.tstone"))
