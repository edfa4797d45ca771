import click

from touchstone_lang.cli.options import json_option, spec_argument
from touchstone_lang.cli.output import print_json


@click.command()
@spec_argument
@click.option(
    "--keep", type=click.IntRange(1), default=10, show_default=True, help="How many of each spec's runs stay."
)
@click.option("--dry-run", is_flag=True, help="Only list what would go.")
@json_option
def command(spec: str | None, keep: int, dry_run: bool, as_json: bool) -> None:
    """Remove old runs. Pinned and reviewed runs stay, and so does every answer that a run could reuse."""
    from touchstone_lang.report.wording import counted
    from touchstone_lang.store.pruning import prunable, prune
    from touchstone_lang.stored import open_store

    database, name = open_store(spec)
    old = prunable(database, name, keep)
    freed = None if dry_run else prune(database, old)
    if as_json:
        print_json({"format": 1, "dry_run": dry_run, "runs": [entry.id for entry in old], "freed_bytes": freed})
    elif freed is None:
        click.echo("\n".join([*(entry.id for entry in old), f"{counted(len(old), 'run')} would be removed"]))
    else:
        click.echo(f"removed {counted(len(old), 'run')} and freed {freed / 2**20:,.1f} MB")
