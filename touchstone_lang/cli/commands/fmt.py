import sys
from pathlib import Path

import click

from touchstone_lang.cli.output import print_diagnostics, print_error
from touchstone_lang.editor.tidy import specs_under, tidy_file, tidy_stream
from touchstone_lang.errors import UserError
from touchstone_lang.report.wording import counted, printable


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, allow_dash=True))
@click.option("--check", is_flag=True, help="Change nothing, and exit with 1 if a file would change.")
def command(paths: tuple[Path, ...], check: bool) -> int:
    """Lay specs out in the standard style.

    PATHS are files or folders, by default the current folder; `-` formats standard input to standard output.
    A file with a syntax error is reported and left as it is.

    \b
    Examples:
      touchstone fmt
      touchstone fmt --check evals
    """
    if paths == (Path("-"),):
        tidied = tidy_stream(sys.stdin.buffer)
        print_diagnostics(tidied.diagnostics)
        if not check and not tidied.diagnostics:
            click.echo(tidied.after.encode(), nl=False)
        return 2 if tidied.diagnostics else int(check and tidied.changed)

    specs = specs_under(list(paths) or [Path()])
    changed = failed = 0
    for spec in specs:
        try:
            tidied = tidy_file(spec, write=not check)
        except UserError as error:
            print_error(error)
            failed += 1
            continue
        print_diagnostics(tidied.diagnostics)
        failed += bool(tidied.diagnostics)
        if tidied.changed:
            changed += 1
            click.echo(f"{'would format' if check else 'formatted'} {printable(str(spec))}")
    outcomes = {
        "to format with `touchstone fmt`" if check else "formatted": changed,
        "already formatted": len(specs) - changed - failed,
        "left alone because of errors": failed,
    }
    click.echo(", ".join(f"{counted(count, 'file')} {outcome}" for outcome, count in outcomes.items() if count))
    return 2 if failed else int(check and changed > 0)
