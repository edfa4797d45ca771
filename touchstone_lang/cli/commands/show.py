from pathlib import Path

import click

from touchstone_lang.cli.options import json_option, run_option
from touchstone_lang.cli.output import print_json, show
from touchstone_lang.errors import UserError


@click.command()
@click.argument("arguments", nargs=-1, metavar="[SPEC] [CASE]")
@run_option
@click.option("--candidate", metavar="NAME", help="Only this candidate or model.")
@click.option("--trial", type=click.IntRange(1), metavar="N", help="Only this trial of each case.")
@click.option("--failed", is_flag=True, help="Only trials that failed or could not be graded.")
@json_option
def command(
    arguments: tuple[str, ...],
    run_id: str | None,
    candidate: str | None,
    trial: int | None,
    failed: bool,
    as_json: bool,
) -> None:
    """Print a case's trials in full, or a stored run's summary. Calls nothing.

    \b
    Examples:
      touchstone show                                  the latest run
      touchstone show --failed                         why each trial failed
      touchstone show arithmetic/carry --candidate local --trial 2
    """
    from touchstone_lang.execute.conclude import conclude
    from touchstone_lang.plan.selection import selection
    from touchstone_lang.report import document, terminal, trial_terminal
    from touchstone_lang.report.cleaning import Cleaner
    from touchstone_lang.results.positions import Positions
    from touchstone_lang.spelling import suggest
    from touchstone_lang.store.database import Database
    from touchstone_lang.stored import open_run

    first = arguments[0] if arguments else ""
    names_a_spec = first.endswith(".tstone") or (bool(first) and Database.exists(Path(first)))
    spec, patterns = (first, arguments[1:]) if names_a_spec else (None, arguments)
    run, database = open_run(spec, run_id)
    if not (patterns or candidate or trial or failed):
        decision = conclude(run, database.folder.parent, database)
        print_json(document.document(run, decision)) if as_json else show(terminal.render(run, decision))
        return
    names, ids = selection(run.plan, patterns)
    if candidate is not None:
        known = [each.name for each in run.plan.candidates]
        names = {each.name for each in run.plan.candidates if each.is_called(candidate)}
        if not names:
            raise UserError(f"run {run.id} has no candidate `{candidate}`", suggest(candidate, known, "candidates"))
    if trial is not None and trial > run.plan.trials:
        raise UserError(f"run {run.id} has no trial {trial}", f"give --trial a number up to {run.plan.trials}")
    chosen = [
        each
        for each in run.trials
        if each.candidate in names
        and (ids is None or each.case in ids)
        and trial in (None, each.number)
        and not (failed and each.outcome == "passed")
    ]
    positions, numbered, clean = Positions(run.plan), run.plan.trials > 1, Cleaner(run.plan)
    if as_json:
        trials = [
            each.result._asdict()
            | {"messages": positions.case(*each.result[:2]).messages, "attempt": each.attempt, "grade": each.grade}
            for each in run.details(chosen)
        ]
        print_json({"format": 1, "run": run.id, "trials": trials})
        return
    if not chosen:
        click.echo(f"no trial of run {run.id} {'failed' if failed else 'matches'}")
    for detail in run.details(chosen):
        if ids is not None and len(ids) == 1:
            show(trial_terminal.whole(detail, positions.case(*detail.result[:2]), numbered))
        else:
            show(trial_terminal.explanation(detail, numbered, clean))
        click.echo()
