import shlex
from pathlib import Path

import click


@click.command()
@click.argument("folder", default=".", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Write a small project that runs at once, with no key.

    It never replaces a file.

    \b
    Examples:
      touchstone init
      touchstone init my-evals
    """
    from touchstone_lang.authoring.starter import SPEC, write_starter

    for path in write_starter(folder):
        click.echo(f"wrote {click.format_filename(path)}")
    spec = f" {SPEC}" if len(list(folder.glob("*.tstone"))) > 1 else ""
    steps = [] if folder.resolve() == Path.cwd() else [f"cd {shlex.quote(click.format_filename(folder))}"]
    steps += [f"touchstone run{spec}", f"touchstone watch{spec}    # and edit {SPEC}"]
    click.echo("\nNext:\n" + "\n".join(f"  {step}" for step in steps))
