from pathlib import Path

import click

from touchstone_lang.cli.options import json_option
from touchstone_lang.cli.output import print_json

_MOST_SHOWN = 20


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--store", metavar="PATH", help="The episode store's file or folder. [default: .touchstone]")
@json_option
def command(paths: tuple[Path, ...], store: str | None, as_json: bool) -> int:
    """Add logged conversations to the episodes that `survey` reads.

    A PATH is a file or a folder of JSON Lines with `messages`, ATIF trajectories or OpenInference spans, plain or
    gzipped. Importing the same rows again adds nothing. Exits with 1 if anything had to be skipped.
    """
    from touchstone_lang.capture.importing.files import import_recordings
    from touchstone_lang.report.wording import printable
    from touchstone_lang.store.episodes import episodes_path

    report = import_recordings(paths, store)
    changes = {name: report.changes[name] for name in ("added", "updated", "unchanged")}
    outcomes = {name: report.outcomes[name] for name in ("success", "failure", "unknown")}
    if as_json:
        skipped = [problem._asdict() for problem in report.problems]
        print_json(
            {"format": 1, "store": str(episodes_path(store)), **changes, "outcomes": outcomes, "skipped": skipped}
        )
        return 1 if skipped else 0
    for where, reason in report.problems[:_MOST_SHOWN]:
        click.echo(printable(f"skipped {where}: {reason}"), err=True)
    if len(report.problems) > _MOST_SHOWN:
        click.echo(f"and {len(report.problems) - _MOST_SHOWN:,} more; --json lists them all", err=True)
    counts = {"added": changes["added"], "updated": changes["updated"], "already there": changes["unchanged"]}
    counts["skipped"] = len(report.problems)
    told = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "added")
    click.echo(printable(f"Episodes in {episodes_path(store)}: {told}"))
    if report.outcomes:
        click.echo("Outcomes: " + ", ".join(f"{count:,} {name}" for name, count in outcomes.items() if count))
    return 1 if report.problems else 0
