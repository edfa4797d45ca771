import time
from itertools import islice

import click

from touchstone_lang.cli.options import json_option, spec_argument
from touchstone_lang.cli.output import print_json, show


@click.command()
@spec_argument
@click.option("-n", "--limit", type=click.IntRange(1), default=20, show_default=True, help="How many to list.")
@json_option
def command(spec: str | None, limit: int, as_json: bool) -> None:
    """List stored runs, newest first."""
    from touchstone_lang.report.terminal import grid
    from touchstone_lang.report.wording import printable
    from touchstone_lang.store import runs
    from touchstone_lang.stored import open_store

    entries = list(islice(runs.entries(*open_store(spec)), limit))
    if as_json:
        listed = [
            {"run": each.id, "spec": each.spec, "started": each.started, "status": each.status} | each.facts
            for each in entries
        ]
        print_json({"format": 1, "runs": listed})
        return
    outcomes = [
        "\n".join(
            f"{printable(name)} {tally['passed']:,}/{tally['passed'] + tally['failed']:,}"
            + (f", {tally['error']:,} ungraded" if tally["error"] else "")
            for name, tally in each.facts.get("outcomes", {}).items()
        )
        for each in entries
    ]
    columns = {
        "run": [each.id for each in entries],
        "started": [time.strftime("%Y-%m-%d %H:%M", time.localtime(each.started)) for each in entries],
        "spec": [printable(each.spec) for each in entries],
        "status": [each.status + " (--only)" * bool(each.facts["only"]) for each in entries],
        "passed": outcomes,
        "calls": [f"{each.facts['calls']['made']:,}" if "calls" in each.facts else "-" for each in entries],
    }
    if len({*(matrices := [printable(each.facts.get("matrix") or "") for each in entries])}) > 1:
        columns["matrix"] = matrices
    if any(flags := [printable(each.flags.as_typed()) if each.flags else "" for each in entries]):
        columns["flags"] = flags
    show(grid(columns, left=5))
