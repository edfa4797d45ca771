from pathlib import Path

import click

from touchstone_lang.cli.output import show


@click.command()
@click.argument("folder", required=False, type=click.Path(path_type=Path))
def command(folder: Path | None) -> int:
    """Capture, survey and run a small built-in agent. No key is needed.

    The files stay in FOLDER, which must be new or empty. By default it is a new temporary folder.
    """
    from tempfile import mkdtemp

    from touchstone_lang.cli.progress import run_with_progress
    from touchstone_lang.demo import tour
    from touchstone_lang.demo.scripts import MODELS
    from touchstone_lang.demo.server import serving
    from touchstone_lang.execute.execution import Execution
    from touchstone_lang.project import load_project
    from touchstone_lang.report.terminal import render
    from touchstone_lang.semantics.session import Options
    from touchstone_lang.store.database import Database
    from touchstone_lang.survey.report import summary

    folder = folder or Path(mkdtemp(prefix="touchstone-demo-"))
    with serving(MODELS) as url:
        click.secho(f"1. Capture: {folder / tour.APP} answers readers, with `touchstone_lang.trace()` on", bold=True)
        tour.capture(folder, url)
        click.secho("\n2. Survey: touchstone survey --agent replica", bold=True)
        found = tour.surveyed(folder)
        click.echo("\n".join(summary(found)))
        click.secho("\n3. Benchmark two scripted models, of which `hasty` ignores holds: touchstone run", bold=True)
        project = load_project(found.spec, Options(models=tuple(f"{name}@{url}" for name in MODELS)))
        run, decision = run_with_progress(Execution(project.plan, project.spec, Database(project.root)))
    show(render(run, decision))
    click.echo(
        f"\nRead {found.spec} and report.md beside it. For your own agent, start with `touchstone_lang.trace()`."
    )
    return 4 if any(trial.outcome == "error" for trial in run.trials) else 0
