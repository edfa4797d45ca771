import click

from touchstone_lang.cli.options import Target, budget_option, target_options

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="7410 by default, if it is free. 0 takes any free port."
)


@click.command()
@target_options
@port_option
@budget_option
def command(target: Target, port: int | None, budget: float | None) -> None:
    """Show the runs in a browser, live, with the review room.

    \b
    Examples:
      touchstone serve
      touchstone serve support.tstone --port 8080
    """
    from touchstone_lang.web.app import App

    app = App(target.spec, target.options, budget=budget)
    app.resume()
    app.serve(port, lambda address: click.echo(f"Serving {target.spec.name} at {address}/?token={app.token}"))
