import math
import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from touchstone_lang.cli.options import Target, budget_option, compile_options, json_option
from touchstone_lang.cli.output import print_json
from touchstone_lang.env_files import EnvFiles
from touchstone_lang.errors import UserError
from touchstone_lang.project import SUFFIX, SpecError, find_spec

if TYPE_CHECKING:
    from touchstone_lang.plan.plan import Plan
    from touchstone_lang.semantics.session import Options
    from touchstone_lang.train.run_options import Latest


def _share(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = math.nan
    if not 0 <= share <= 1:
        raise click.BadParameter(f"`{text}` is not a share from 0% to 100%, such as 20% or 0.2")
    return share


def _holds_a_spec(folder: Path) -> bool:
    """`glob` would hold the whole listing of a job."""
    with os.scandir(folder) as entries:
        return any(entry.name.endswith(SUFFIX) for entry in entries)


def _spec_and_jobs(sources: tuple[str, ...]) -> tuple[Path | None, list[Path]]:
    """A folder stands for the spec in it, or with none for the Harbor jobs in it."""
    specs: list[Path] = []
    jobs: list[Path] = []
    for path in map(Path, sources):
        if not path.exists() and path.suffix != SUFFIX:
            raise UserError(f"there is no spec or folder at {path}")
        is_jobs = path.is_dir() and not _holds_a_spec(path)
        (jobs if is_jobs else specs).append(path)
    if len(specs) > 1:
        raise UserError(
            "only one spec can be given", "export each to a folder of its own, or import one into the other"
        )
    return (find_spec(specs[0] if specs else None) if specs or not jobs else None), jobs


def _compiled(spec: Path, given: "Options", latest: "Latest | None") -> "Plan":

    options = latest.options if latest else given
    try:
        return Target(spec, options, EnvFiles(spec.parent)).load().plan
    except SpecError:
        raise
    except UserError as error:
        if latest is None or replace(given, matrix=options.matrix) == options:
            raise
        hint = (
            f"`train` follows run {latest.entry.id}, with {options.flags.as_typed()}; `touchstone run` makes a new one"
        )
        raise UserError(error.message, hint) from None


@click.command()
@click.argument("sources", nargs=-1, metavar="[SPEC] [JOBS]...", type=click.Path())
@click.option(
    "-o",
    "--output",
    "out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write.",
)
@click.option("--train", "block", metavar="NAME", help="Which train block, when there are several.")
@compile_options
@click.option("--run", "run_id", metavar="ID", help="Use this run as it was graded, and not the spec as it is now.")
@click.option(
    "--teacher", metavar="CANDIDATE", help="Copy only this candidate's trials, running it where they are missing."
)
@click.option("--student", metavar="CANDIDATE", help="Choose the RL tasks by this candidate's pass rates, likewise.")
@click.option("--holdout", metavar="SHARE", callback=_share, help="The cases to keep out of training. 20% by default.")
@click.option("--threshold", metavar="SHARE", callback=_share, help="The lowest score to copy. By default a pass.")
@click.option("--gap", metavar="SHARE", callback=_share, help="The least gap in score within a pair. 25% by default.")
@click.option("--base", metavar="MODEL", help="The weights to train: a Hugging Face name or a folder.")
@click.option("--reasoning/--no-reasoning", default=None, help="Keep the teacher's thinking in the examples.")
@budget_option
@json_option
def command(
    sources: tuple[str, ...],
    out: Path,
    block: str | None,
    options: "Options",
    run_id: str | None,
    budget: float | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Turn a spec's latest run, or Harbor jobs, into training data.

    The spec is compiled with that run's options. If it has changed, the stored answers are graded again first.

    \b
    Examples:
      touchstone train -o data
      touchstone train support.tstone -o data --teacher hosted --student local
      touchstone train jobs/ -o data --base Qwen/Qwen3-0.6B
    """
    from touchstone_lang.cli.progress import run_with_progress
    from touchstone_lang.semantics.session import Options
    from touchstone_lang.train.export import export, figures
    from touchstone_lang.train.roles import check_roles
    from touchstone_lang.train.run_options import latest_run
    from touchstone_lang.train.sources import job_source
    from touchstone_lang.train.spec_source import SpecTrials, chosen_training, named_candidates, run_as_it_was
    from touchstone_lang.train.summary import summary_lines
    from touchstone_lang.train.trainers import in_folder
    from touchstone_lang.train.trust import distrusted_judges

    spec, jobs = _spec_and_jobs(sources)
    if spec is None and (run_id or options != Options()):
        raise UserError("--run, --set, --matrix, --model and --trials are for a spec", "name one before the jobs")
    if run_id and options != Options():
        raise UserError("--run uses a run as it was", "leave out --set, --matrix, --model and --trials")
    plan = latest = own = None
    if spec:
        EnvFiles(spec.parent).load()
        own = run_as_it_was(spec, run_id) if run_id else None
        latest = None if own else latest_run(spec, options)
        plan = own.run.plan if own else _compiled(spec, options, latest)
    given = {name: value for name, value in flags.items() if value is not None}
    training = chosen_training(plan, block).model_copy(update=given)
    found = [job_source(jobs, plan, spec.parent if spec else Path())] if jobs else []
    with ExitStack() as stack:
        if spec and plan and not own and (latest or not jobs or named_candidates(plan, training)):
            plans = [plan, *(source.run.plan for source in found)]
            check_roles(training, {candidate.name for each in plans for candidate in each.candidates})  # before paying
            trials = SpecTrials(spec, plan, latest.options if latest else options, latest, run_with_progress)
            own = stack.enter_context(trials.source(training, budget))
        if spec and plan:  # only now, since a run audits its judges
            distrusted = own.distrusted if own else distrusted_judges(plan, spec.parent)
            found = [replace(source, distrusted=distrusted) for source in found]
        result = export([own, *found] if own else found, training, out)
    if as_json:
        commands = {name: in_folder(out, command) for name, command in result.commands.items()}
        print_json({"format": 1, "files": result.rows, **figures(result), "commands": commands, "notes": result.notes})
    else:
        click.echo("\n".join(summary_lines(result)))
