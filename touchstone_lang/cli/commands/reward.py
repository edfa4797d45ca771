from pathlib import Path

import click

from touchstone_lang.cli.options import budget_option
from touchstone_lang.env_files import EnvFiles


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@budget_option
def command(folder: Path, budget: float | None) -> None:
    """Grade a trainer's completions, over standard input and output.

    The touchstone_reward.py in a FOLDER that `touchstone train` wrote starts this by itself.
    """
    from touchstone_lang.train.reward_server import serve

    EnvFiles(folder).load()
    serve(folder, budget)
