import click


@click.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # some clients always pass it
def command() -> None:
    """Serve diagnostics, completion and navigation to an editor.

    Your editor starts this, and speaks the Language Server Protocol to it on standard input and output.
    docs/editor.md has the set-up for VS Code and Neovim.
    """
    from touchstone_lang.editor.server import serve

    raise SystemExit(serve())
