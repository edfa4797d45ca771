from pathlib import Path

import click

from touchstone_lang.cli.options import json_option
from touchstone_lang.cli.output import print_json
from touchstone_lang.errors import UserError

_MOST_SHOWN = 50


@click.command()
@click.argument("config", default="promptfooconfig.yaml", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    metavar="SPEC",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The spec to write. [default: evals.tstone beside CONFIG]",
)
@click.option("--force", is_flag=True, help="Replace SPEC if it exists.")
@json_option
def command(config: Path, output: Path | None, force: bool, as_json: bool) -> int:
    """Turn a promptfoo config into a spec.

    Nothing in the config is run or fetched. Whatever cannot be translated is listed by file and line and becomes
    `todo(...)`, and the exit code is then 1.

    \b
    Example:
      touchstone import promptfoo promptfooconfig.yaml -o evals.tstone
    """
    from touchstone_lang.importers.promptfoo.convert import convert
    from touchstone_lang.report.wording import counted, printable

    spec = output or config.with_name("evals.tstone")
    if spec.suffix != ".tstone":
        raise UserError(f"`{spec}` is not a spec's name", "end it with .tstone")
    if spec.exists() and not force:
        raise UserError(f"`{spec}` already exists", "choose another name with -o, or replace it with --force")
    imported = convert(config.parent.resolve() / config.name, spec.parent.resolve() / spec.name)
    spec.parent.mkdir(parents=True, exist_ok=True)
    spec.write_text(imported.text, encoding="utf-8", newline="\n")
    remarks = {"todo": imported.gaps, "notes": imported.notes}
    if as_json:
        listed = {
            name: [{"file": str(place.path), "line": place.line, "message": message} for place, message in found]
            for name, found in remarks.items()
        }
        print_json(
            {"format": 1, "spec": str(spec), "cases": imported.cases, "assertions": imported.assertions, **listed}
        )
        return 1 if imported.gaps else 0
    for name, found in remarks.items():
        for place, message in found[:_MOST_SHOWN]:
            click.echo(printable(f"{place}: {name.removesuffix('s')}: {message}"), err=True)
        if len(found) > _MOST_SHOWN:
            click.echo(f"and {len(found) - _MOST_SHOWN:,} more; --json lists them all", err=True)
    size = f"{counted(imported.cases, 'case')}, {counted(imported.assertions, 'assertion')}"
    click.echo(printable(f"Wrote {spec}: {size}."))
    if imported.gaps:
        click.echo(f"Not translated: {counted(len(imported.gaps), 'part')}. Each is a `todo`, which can never pass.")
        return 1
    click.echo(printable(f"Next: touchstone run {spec}"))
    return 0
