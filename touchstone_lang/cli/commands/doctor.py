from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from touchstone_lang.cli.options import compile_options, json_option, spec_argument
from touchstone_lang.cli.output import print_json, show
from touchstone_lang.env_files import EnvFiles
from touchstone_lang.errors import UserError

if TYPE_CHECKING:
    from touchstone_lang.authoring.doctor import Item
    from touchstone_lang.semantics.session import Options


@click.command()
@spec_argument
@compile_options
@json_option
def command(spec: str | None, options: "Options", as_json: bool) -> int:
    """Say which keys, sandboxes and engines are present.

    It says how to get the rest, and exits 1 if the spec needs something that is missing. No key is shown or tried.

    \b
    Examples:
      touchstone doctor
      touchstone doctor evals/support.tstone
      touchstone doctor --model openai/gpt-5-mini
    """
    from touchstone_lang.authoring.doctor import Item, examine_machine, examine_store
    from touchstone_lang.project import compile_file, find_spec

    try:
        path = find_spec(spec)
    except UserError:
        if spec is not None or options.models:
            raise
        path = None
    EnvFiles(path.parent if path else Path.cwd()).load()
    plan = compile_file(path, replace(options, every_matrix=True)).plan if path else None
    items = [*(examine_store(path.parent) if path else ()), *examine_machine(plan)]
    if path and plan is None:
        items.insert(
            0,
            Item(
                "This spec",
                path.name,
                False,
                "it or a flag has mistakes; `touchstone check` with the same flags lists them",
                True,
            ),
        )
    if as_json:
        print_json({"format": 1, "items": [item._asdict() for item in items]})
    else:
        _show(items)
    return int(any(item.needed and not item.present for item in items))


def _show(items: list["Item"]) -> None:
    from rich.table import Table
    from rich.text import Text

    from touchstone_lang.report.wording import printable

    table = Table.grid(padding=(0, 2))
    for number, (section, own) in enumerate(groupby(items, lambda item: item.section)):
        if number:
            table.add_row()
        table.add_row(Text(section, "bold"))
        for item in own:
            mark = (
                Text("yes", "green") if item.present else Text("NO", "bold red") if item.needed else Text("no", "dim")
            )
            table.add_row(Text(f"  {item.name}"), mark, Text(printable(item.detail), "" if item.needed else "dim"))
    show(table)
