import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from touchstone_lang.cli.options import json_option
from touchstone_lang.cli.output import error_document, print_error, print_json
from touchstone_lang.editor.tidy import specs_under, tidy_file, tidy_stream
from touchstone_lang.errors import UserError
from touchstone_lang.project import SpecError
from touchstone_lang.report.wording import counted, printable

_OUTCOMES = {
    "formatted": "formatted",
    "would format": "to format with `touchstone fmt`",
    "unchanged": "already formatted",
    "error": "left alone because of errors",
}


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, allow_dash=True))
@click.option("--check", is_flag=True, help="Change nothing, and exit with 1 if a file would change.")
@json_option
def command(paths: tuple[Path, ...], check: bool, as_json: bool) -> int:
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
        if as_json:
            files = [{"file": "-", "status": _status(tidied.changed, check)}]
            print_json({"format": 1, "files": files} | ({} if check else {"text": tidied.after}))
        elif not check:
            click.echo(tidied.after.encode(), nl=False)
        return int(check and tidied.changed)

    statuses: dict[Path, str] = {}
    errors: list[UserError] = []
    for spec in specs_under(list(paths) or [Path()]):
        try:
            statuses[spec] = _status(tidy_file(spec, write=not check).changed, check)
        except UserError as error:
            print_error(error)
            statuses[spec] = "error"
            errors.append(error)
        if statuses[spec] in ("formatted", "would format") and not as_json:
            click.echo(f"{statuses[spec]} {printable(str(spec))}")
    counts = Counter(statuses.values())
    if as_json:
        files = [{"file": str(spec), "status": status} for spec, status in statuses.items()]
        print_json(_envelope(errors) | {"files": files})
    else:
        click.echo(
            ", ".join(f"{counted(counts[key], 'file')} {text}" for key, text in _OUTCOMES.items() if counts[key])
        )
    return 2 if errors else int(counts["would format"] > 0)


def _status(changed: bool, check: bool) -> str:
    return "unchanged" if not changed else "would format" if check else "formatted"


def _envelope(errors: list[UserError]) -> dict[str, Any]:
    if not errors:
        return {"format": 1}
    whole = SpecError([each for error in errors for each in getattr(error, "diagnostics", ())])
    whole.message = "\n".join(error.message for error in errors)
    whole.hint = next((error.hint for error in errors if error.hint), whole.hint)
    return error_document(whole)
