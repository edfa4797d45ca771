import click

from touchstone_lang.cli.commands.serve import port_option
from touchstone_lang.cli.options import Target, budget_option, run_option, target_options


@click.command()
@target_options
@run_option
@port_option
@click.option("--open/--no-open", "opens", default=True, help="Open the room in a browser.")
@click.option("--assistant", metavar="MODEL", help="Understand free speech with this model, named as for --model.")
@click.option("--voice", type=click.Choice(["local", "openai"]), help="Listen and speak, on this machine or by OpenAI.")
@click.option("--listen", metavar="MODEL", help="Speech to text: local, local:NAME_OR_FOLDER, a LiteLLM id or ID@URL.")
@click.option("--speak", metavar="MODEL", help="Text to speech, named likewise.")
@click.option("--speaker", default="alloy", metavar="NAME", help="Which of a provider's voices speaks.")
@budget_option
def command(
    target: Target,
    run_id: str | None,
    port: int | None,
    opens: bool,
    assistant: str | None,
    voice: str | None,
    listen: str | None,
    speak: str | None,
    speaker: str,
    budget: float | None,
) -> None:
    """Go through a run's trials in a browser, and correct the grading by text or voice.

    \b
    Examples:
      touchstone review
      touchstone review support.tstone --voice local
      touchstone review --assistant openai/gpt-5-mini --voice openai
    """
    import threading
    import webbrowser

    from touchstone_lang.report.wording import counted
    from touchstone_lang.review.run_advice import run_command
    from touchstone_lang.review.voice import open_voice
    from touchstone_lang.web.app import App

    app = App(target.spec, target.options, run_id, budget, assistant)
    bench = app.open_room().bench
    app.voice = open_voice(voice, listen, speak, speaker)
    earlier = {each.id for each in bench.reviews.changes()}

    def started(address: str) -> None:
        url = f"{address}/review?token={app.token}"
        click.echo(f"Reviewing {target.spec.name} at {url}")
        if opens:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    try:
        app.serve(port, started)
    finally:
        if made := [each for each in bench.reviews.changes() if each.id not in earlier and not each.undone]:
            again = run_command(bench.snapshot)
            click.echo(f"{counted(len(made), 'change')} made. `{again}` records a run under the new grading.")
