import os
from pathlib import Path

import click

from touchstone_lang.cli.options import json_option
from touchstone_lang.cli.output import print_json
from touchstone_lang.env_files import EnvFiles


@click.command()
@click.argument("repo", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-o", "--output", metavar="DIR", type=click.Path(path_type=Path), help="[default: REPO/survey]")
@click.option("--store", metavar="PATH", help="The episode store's file or folder. [default: REPO/.touchstone]")
@click.option("--per-job", type=click.IntRange(1, 10_000), default=50, metavar="N", help="The most cases for a job.")
@click.option("--group-by", metavar="FIELD", help="An imported column that says which episodes share a task.")
@click.option(
    "--agent",
    type=click.Choice(["auto", "packaged", "replica"]),
    default="auto",
    help="Test your own loop, or Touchstone's with your prompt and tools. By default yours, if it starts.",
)
@click.option("--entry", metavar="FILE:FUNCTION", help="The function that takes a user's message.")
@click.option("--provider", metavar="NAME", help="Improve the suite with a model (ID or ID@URL), `claude` or `codex`.")
@click.option("--keep-personal-data", is_flag=True, help="Do not replace names, addresses and the like with fakes.")
@json_option
def command(
    repo: Path,
    output: Path | None,
    store: str | None,
    per_job: int,
    group_by: str | None,
    agent: str,
    entry: str | None,
    provider: str | None,
    keep_personal_data: bool,
    as_json: bool,
) -> int:
    """Turn your agent's recorded episodes into a suite.

    It writes DIR/survey.tstone with its cases and simulated tools, and changes nothing else. It needs no model.
    Running it again adds what is new and keeps your edits.

    \b
    Examples:
      touchstone survey
      touchstone survey ../shop -o evals --entry agent.py:answer
      touchstone survey --provider openai/gpt-5-mini
    """
    from touchstone_lang.report.wording import printable
    from touchstone_lang.store.episodes import episodes_path, read_episodes
    from touchstone_lang.survey import report
    from touchstone_lang.survey.provider import provider_named
    from touchstone_lang.survey.surveyor import Wishes, survey

    output = output or repo / "survey"
    EnvFiles(repo).load()  # for the provider's key, and so that the app's secrets are known and left out
    if store is None and "TOUCHSTONE_HOME" not in os.environ and episodes_path(repo / ".touchstone").exists():
        store = str(repo / ".touchstone")
    helper = provider_named(provider) if provider else None
    wishes = Wishes(per_job, group_by, agent, entry, helper, not keep_personal_data)
    found = survey(read_episodes(store), repo, output, wishes)
    if as_json:
        print_json(report.document(found))
    else:
        spec = output / found.spec.name
        for line in (*report.summary(found), f"Wrote {spec} and report.md. Next: touchstone run {spec} --model MODEL"):
            click.echo(printable(line))
    return 0
